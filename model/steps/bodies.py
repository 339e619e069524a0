"""Steps that change what a loop's body holds: the order of its parts, and the loops around a part."""

from dataclasses import replace

import islpy as isl

from ..support.errors import SchedtreeError
from ..support.isltools import NO_INSTANCES, union_all
from ..tree.cursor import Cursor, Loop
from ..tree.nodes import Band, Branching, Filter, Member, Node, Sequence
from .expressions import evaluate_one
from .fusion import TOPIC as TOPIC
from .registry import step
from .state import State
from .surgery import body_of, flat_branches, new_loop_name, require_unanchored, without_claims


@step("pair", "arrange S1 S0", candidates=None)
def arrange(state: State, *parts: Cursor) -> Cursor:
    """Put statements and loops that stand side by side in the given order.

    They take each other's places, and those that are not named stay where they are.
    """
    if len(parts) < 2:
        raise SchedtreeError("name at least two statements or loops")
    body, branches, places = _side_by_side(parts)
    arranged = list(branches)
    for new, old in zip(sorted(places), places, strict=True):
        arranged[new] = branches[old]
    return body.replace(Sequence(tuple(arranged)))


@step("product", "embed S0 into=k at=0", candidates=None)
def embed(state: State, *parts: Cursor, into: Loop | None = None, at: str) -> Cursor:
    """Move statements or loops into a loop beside them, to run in its iteration `at`.

    `at` may use parameters and outer loops. What stood before the loop comes first in its body, and the rest
    last. Without `into`, they get a new loop of one iteration.
    """
    if into and into.index:
        raise SchedtreeError(f"nothing stands beside {into.name}")
    body, branches, places = _side_by_side([*parts, into.cursor] if into else parts)
    for part in parts:
        require_unanchored(part)
    moved = union_all((branches[place].instances for place in places[: len(parts)]), NO_INSTANCES)
    value = evaluate_one(state, at, body.outer_loops, moved.universe()).intersect_domain_union_set(moved)
    if into:
        own = branches[places[-1]].instances
        branches[places[-1]] = Filter(body_of(into.cursor), own)
        member = _extended(into, own, value, parts)
    else:
        member = Member(value, new_loop_name(f"c{body.schedule_depth}", body))
    inside = [flat for place in sorted(places) for flat in flat_branches(branches[place])]
    band = without_claims(Band(Sequence(tuple(inside)) if inside[1:] else inside[0].child, (member,)))
    branches[places[-1]] = Filter(band, union_all((each.instances for each in inside), moved).coalesce())
    kept = [branch for place, branch in enumerate(branches) if place not in places[:-1]]
    if len(kept) > 1:
        return body.replace(Sequence(tuple(kept)))
    return body.replace(band if body.instances.is_subset(kept[0].instances) else kept[0])


@step("grid", "tile i j sizes=8", "remove-loop j_t", candidates=None)
def remove_loop(state: State, loop: Loop) -> Cursor:
    """Take out a loop that others make redundant, such as a tile loop or a loop of one iteration.

    What it put in order is then ordered by the loops inside it.
    """
    require_unanchored(loop.cursor)
    band = loop.band.with_member(loop.index)
    return loop.cursor.replace(without_claims(_untiled(band if band.members else band.child, loop.name)))


def _side_by_side(parts: tuple[Cursor, ...] | list[Cursor]) -> tuple[Cursor, list[Filter], list[int]]:
    """The body that holds the parts, its branches with nested sequences dissolved, and each part's place."""
    body = parts[0] if parts[0].parent else parts[0].child()
    while body.parent and isinstance(body.parent.node, Branching | Filter):
        body = body.parent
    found = _branches(body, body.instances.universe())
    places = []
    for part in parts:
        inside = [n for n, (top, _) in enumerate(found) if part.contains(top) or top == part]
        if len(inside) != 1 or not body.contains(part):
            raise SchedtreeError(f"the {part.kind} at {part.path} does not stand beside the others")
        if inside[0] in places:
            raise SchedtreeError(f"the {part.kind} at {part.path} is named twice")
        places += inside
    return body, [Filter(top.node, instances) for top, instances in found], places


def _branches(cursor: Cursor, instances: isl.UnionSet) -> list[tuple[Cursor, isl.UnionSet]]:
    if isinstance(cursor.node, Filter):
        return _branches(cursor.child(), instances.intersect(cursor.node.instances))
    if isinstance(cursor.node, Branching):
        return [branch for child in cursor.children for branch in _branches(child, instances)]
    return [(cursor, instances)]


def _extended(loop: Loop, own: isl.UnionSet, value: isl.UnionPwAff, parts: tuple[Cursor, ...]) -> Member:
    """The loop with a value for the parts too. They know it by another name if they have a loop of its name."""
    member = loop.member
    aliases = dict(member.aliases)
    for part in parts:
        if (free := new_loop_name(loop.name, part)) != loop.name:
            aliases = dict.fromkeys(part.statements, free) | aliases
    schedule = member.schedule.intersect_domain_union_set(own)
    schedule = schedule.union_add(value.neg() if member.descending else value)
    return replace(member, schedule=schedule, aliases=tuple(sorted(aliases.items())))


def _untiled(node: Node, tile_loop: str) -> Node:
    """The subtree in which no loop is a point loop of `tile_loop` any more."""
    if isinstance(node, Band) and any(member.tile_loop == tile_loop for member in node.members):
        members = (
            replace(m, tile_loop=None, tags=m.tags.concurrent) if m.tile_loop == tile_loop else m
            for m in node.members
        )
        node = replace(node, members=tuple(members))
    return node.with_children([_untiled(child, tile_loop) for child in node.children])
