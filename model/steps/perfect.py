"""Makes an imperfect nest perfect, so that steps which permute loops work on any nest."""

from collections.abc import Callable, Iterator
from collections.abc import Sequence as List
from dataclasses import replace
from functools import lru_cache

import islpy as isl

from ..support.errors import SchedtreeError
from ..support.isltools import IN, NO_INSTANCES, OUT, maps_of, union_all
from ..tree.cursor import Cursor, Loop
from ..tree.nodes import Band, Branching, Expansion, Filter, Sequence, partial_schedule
from .state import State
from .surgery import (
    body_of,
    copies,
    flat_branches,
    in_sequence,
    nested,
    new_loop_name,
    require_unanchored,
    starting_at,
)


def on_perfect_nest(
    state: State, loops: List[Loop], transform: Callable[[list[Loop]], Cursor | State]
) -> State:
    """Call `transform` with the same loops, in a tree where nothing stands beside the inner ones.

    What stood beside them gets loops of its own. If only that is illegal, it moves into the inner loops.
    """
    chain = nested(loops)

    def transformed(top: Loop) -> State:
        inside = [top, *top.inner_loops]
        if chain[-1].depth > inside[-1].depth:
            raise SchedtreeError(f"no instance runs in {chain[-1].name}")
        result = transform([inside[loop.depth - chain[0].depth] for loop in loops])
        return result if isinstance(result, State) else state.at(result)

    return first_legal(map(transformed, _perfect_forms(chain[0], chain[-1])))


def first_legal(states: Iterator[State]) -> State:
    """The first of the candidates that is legal, or the very first if none is."""
    first = next(states)
    return first if first.verdict.legal is not False else next((s for s in states if s.verdict.legal), first)


def _perfect_forms(outer: Loop, inner: Loop) -> Iterator[Loop]:
    if not any(isinstance(c.node, Branching) and len(c.node.filters) > 1 for c in _path(outer, inner)):
        yield outer
        return
    require_unanchored(outer.cursor)
    yield _distributed(outer, inner)
    if sunk := _sunk(outer, inner):
        yield sunk


def _path(outer: Loop, inner: Loop) -> list[Cursor]:
    return [*inner.cursor.ancestors[outer.cursor.depth :], inner.cursor]


@lru_cache(maxsize=16)  # several moves start from the same form, and share what is proved of it
def _distributed(outer: Loop, inner: Loop) -> Loop:
    top = starting_at(outer)
    before, after, inside = NO_INSTANCES, NO_INSTANCES, top.instances.universe()
    for cursor in _path(outer, inner)[1:]:
        if cursor.parent and isinstance(cursor.parent.node, Branching):
            filters = [branch.instances.intersect(inside) for branch in cursor.parent.node.filters]
            before = union_all([before, *filters[: cursor.position]], NO_INSTANCES)
            after = union_all([after, *filters[cursor.position + 1 :]], NO_INSTANCES)
            inside = filters[cursor.position]
    earlier = copies(top, [before])
    middle = copies(top, [inside]) or [Filter(top.node, NO_INSTANCES)]
    branches = in_sequence(top, [*earlier, *middle, *copies(top, [after])])
    return Loop(branches[len(earlier)].child(), 0)


@lru_cache(maxsize=16)
def _sunk(outer: Loop, inner: Loop) -> Loop | None:
    """Make the nest perfect by sinking: what stood beside an inner loop runs at its first or last value."""
    if any(isinstance(cursor.node, Expansion) for cursor in inner.cursor.ancestors):
        return None
    wanted, root = inner.cursor.instances, outer.cursor.root
    while True:
        top = Loop(root.descend(outer.cursor.child_positions), outer.index)
        last = [top, *top.inner_loops][-1]
        if last.depth >= inner.depth:
            return top
        sequence = last.cursor.child()
        if not isinstance(sequence.node, Sequence):
            return None
        branches = [flat for branch in sequence.node.filters for flat in flat_branches(branch)]
        sequence = sequence.replace(Sequence(tuple(branches)))
        holder = next(child for child in sequence.children if not child.instances_below.is_disjoint(wanted))
        if not holder.child().loops:
            return None
        root = _pull_out(sequence, holder).root


def _pull_out(sequence: Cursor, holder: Cursor) -> Cursor:
    (loop,) = holder.first_loops
    points = union_all([part.range() for part in maps_of(loop.values)], maps_of(loop.values)[0].range())
    values = isl.Map.from_range(points).move_dims(IN, 0, OUT, 0, loop.depth)
    first, last = (bound.get_pieces()[0][1] for bound in (values.dim_min(0), values.dim_max(0)))
    outer = partial_schedule(each.member for each in sequence.outer_loops)
    assert isinstance(holder.node, Filter)
    schedule = loop.member.schedule.intersect_domain_union_set(holder.node.instances)
    branches: list[Filter] = []
    aliases = dict(loop.member.aliases)
    for child in sequence.children:
        assert isinstance(child.node, Filter)
        if child.position == holder.position:
            branches += flat_branches(Filter(body_of(loop.cursor), child.node.instances))
        else:
            bound = first if child.position < holder.position else last.add_constant_val(isl.Val(1))
            schedule = schedule.union_add(outer.intersect_domain(child.node.instances).apply_aff(bound))
            branches.append(child.node)
            if (free := new_loop_name(loop.name, child)) != loop.name:  # its own loop keeps the name
                aliases |= dict.fromkeys(child.statements, free)
    member = replace(loop.member, schedule=schedule, coincident=False, aliases=tuple(aliases.items()))
    return sequence.replace(Band(Sequence(tuple(branches)), (member,)))
