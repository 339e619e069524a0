"""Gives each iteration of a loop its own copy of a variable."""

from dataclasses import replace

import islpy as isl

from ..analysis.dataflow import Uses, accesses_to
from ..analysis.scope import crossing_at
from ..analysis.witness import dependence_witness, instance_witness
from ..ir.program import Program
from ..ir.statements import Statement
from ..support.errors import SchedtreeError
from ..support.isltools import IN, NO_PAIRS, maps_of
from ..tree.cursor import Cursor, Loop
from ..tree.nodes import Band, Domain, Expansion, Filter, Sequence
from . import redirection
from .arguments import ArrayName
from .declaration import Topic
from .registry import step
from .state import State
from .surgery import flat_branches, split

TOPIC = Topic(70, "Storage")


@step("scratch", "privatize i t")
def privatize(state: State, loop: Loop, *arrays: ArrayName) -> State:
    """Give each iteration of a loop its own copy of some scalars or arrays.

    This is scalar expansion too: the copies are kept only as long as the tree needs them. They are a
    variable in the loop's body at first, and become an array if the loop is distributed or jammed. A value
    that is needed after the loop is copied back by a new statement.
    """
    for array in arrays:
        state = _privatized(state, loop, array)
        loop = Loop(state.root.descend(loop.cursor.child_positions), loop.index)
    return state


def _privatized(state: State, loop: Loop, array: str) -> State:
    program = state.program
    redirection.require_legal(state)
    accesses = redirection.accesses_below(state, loop.cursor, array)
    redirection.require_movable(program, accesses)
    iteration = crossing_at(program, loop)[1].values
    needed = _needed_afterwards(state, array, Uses.of(accesses), iteration)
    old = redirection.array_of(program, array)
    name = redirection.new_name(state, f"{array}_p")
    new = redirection.temporary_like(old, name, loop.depth + 1 + old.rank)
    by_statement = {part.get_tuple_name(IN): part for part in maps_of(iteration)}
    changed = redirection.redirected(
        [(s, a) for s, a in accesses if s.name in by_statement],
        name,
        lambda statement, access: by_statement[statement.name].flat_range_product(access.relation),
    )
    if needed is None:
        return redirection.rebased(state, state.tree, changed, [], new)
    points = needed.wrap().flatten()
    element = redirection.coordinates(points, loop.depth + 1, old.rank)
    source = (new, redirection.coordinates(points, 0, new.rank))
    copy = redirection.copy_statement(
        redirection.new_name(state, f"{array}_out", name), points, source, (old, element)
    )
    return redirection.rebased(state, _with_copy(loop, copy, element), changed, [copy], new)


def _needed_afterwards(state: State, array: str, inside: Uses, iteration: isl.UnionMap) -> isl.Map | None:
    """From an iteration to the elements whose value in it outlives the loop."""
    program, label = state.program, state.program.label(array)
    everywhere = Uses.of(accesses_to(program, array))
    flow = everywhere.sources(everywhere.reads, state.tree)
    same_iteration = iteration.apply_range(iteration.reverse())
    crossing = flow.get_may_dependence().intersect_range(iteration.domain()).subtract(same_iteration)
    if _any(program, crossing):
        witness = "\n  ".join(dependence_witness(program, crossing).lines)
        raise SchedtreeError(f"an iteration reads a value of {label} that it has not written\n  {witness}")
    unwritten = flow.get_may_no_source().intersect_domain(iteration.domain())
    if _any(program, unwritten):
        example = instance_witness(program, unwritten.domain()).lines[0]
        raise SchedtreeError(f"an iteration reads a value of {label} from before the region\n  {example}")
    outside = everywhere.reads.subtract_domain(iteration.domain())
    used = everywhere.sources(outside, state.tree).get_full_may_dependence().range_factor_range()
    last = everywhere.last_writes(state.tree) if redirection.array_of(program, array).live_out else NO_PAIRS
    needed = used.union(last).apply_domain(iteration)
    if _any(program, needed.subtract(inside.must_writes.apply_domain(iteration))):
        raise SchedtreeError(f"which iteration leaves the last value of {label} depends on data")
    return redirection.single(needed)


def _any(program: Program, pairs: isl.UnionMap) -> bool:
    return not pairs.intersect_params(program.valid_parameters).is_empty()


def _with_copy(loop: Loop, copy: Statement, element: isl.Map) -> Domain:
    """The copy runs last in the loop's body. Its first coordinates are the values of the loops around it."""
    branch = redirection.copy_branch(copy, element, (each.name for each in (*loop.outer_loops, loop)))
    band = split(loop.cursor, loop.index + 1)
    body = flat_branches(Filter(band.child, loop.cursor.instances.universe()))
    cursor = loop.cursor.replace(replace(band, child=Sequence((*body, branch))))
    values = isl.MultiAff.identity_on_domain_space(copy.domain.get_space())
    while True:
        node = cursor.node
        if isinstance(node, Expansion):
            raise SchedtreeError(f"the expansion at {cursor.path} stands in the way")
        if isinstance(node, Band):
            own = (isl.UnionPwAff.from_aff(values.get_at(each.depth)) for each in cursor.loops)
            members = (
                replace(m, schedule=m.schedule.union_add(v)) for m, v in zip(node.members, own, strict=True)
            )
            cursor = cursor.replace(replace(node, members=tuple(members)))
        elif isinstance(node, Filter):
            cursor = cursor.replace(replace(node, instances=node.instances.union(branch.instances)))
        elif isinstance(node, Domain):
            return replace(node, instances=node.instances.union(isl.UnionSet.from_set(copy.domain)))
        assert isinstance(cursor.parent, Cursor)
        cursor = cursor.parent
