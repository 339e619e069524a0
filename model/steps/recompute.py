"""A step that computes values again where they are read, as overlapped tiling does."""

from dataclasses import replace

import islpy as isl

from ..analysis.dataflow import Uses, accesses_to
from ..analysis.scope import scope_at
from ..analysis.witness import instance_witness
from ..ir.program import Program
from ..ir.statements import Access, Mode, Statement
from ..support.errors import SchedtreeError
from ..support.isltools import IN, OUT, maps_of, names_of
from ..tree.cursor import Cursor
from ..tree.nodes import Domain, Extension, Filter, Node, Sequence
from . import redirection
from .arguments import ArrayName
from .declaration import Topic
from .instances import restated
from .registry import step
from .state import State
from .surgery import insertion_point

TOPIC = Topic(72, "Storage")


@step("pipeline", "assume dead v", "tile S1.i sizes=64", "recompute S1.i v", nodes=("band", "filter", "mark"))
def recompute(state: State, node: Cursor, array: ArrayName) -> State:
    """Compute the elements that a subtree reads anew, into a buffer just before it.

    Each tile then has its own, so neighbouring tiles repeat a little work and need no large array between
    them. One statement outside the subtree has to assign all those elements, from values that are still
    there. It is removed if nothing else needs the array. As with `pack`, the loops around can no longer change.
    """
    program, cursor = state.program, insertion_point(node)
    redirection.require_legal(state)
    if program.team or not program.origin.declares_storage:
        raise SchedtreeError("that needs a region of a C file that starts its own threads, if any")
    reads = redirection.accesses_below(state, cursor, array)
    if any(access.writes for _, access in reads):
        raise SchedtreeError(f"{program.label(array)} is written here; choose a node that only reads it")
    redirection.require_movable(program, reads)
    producer, write, readers = _producer(state, array, Uses.of(reads).reads)

    tile, depth = scope_at(program, cursor)[1].prefix_schedule, cursor.schedule_depth
    needed = redirection.single(readers.apply_range(tile).reverse())
    assert needed is not None
    points = needed.wrap().flatten()
    name = redirection.new_name(state, f"{producer.name}_again")
    outer, instance = (
        redirection.coordinates(points, first, count).intersect_domain(points).set_tuple_name(IN, name)
        for first, count in ((0, depth), (depth, producer.domain.n_dim()))
    )
    original = instance.set_tuple_name(OUT, producer.name)
    again = replace(restated(program, original), implicit=True)
    own_write = (again.accesses or ())[(producer.accesses or ()).index(write)]
    if not outer.flat_range_product(own_write.relation).is_injective():
        raise SchedtreeError(f"one run of this subtree reads several values of one element of {array}")

    old, buffer = redirection.array_of(program, array), redirection.new_name(state, f"{array}_p")
    tiles = {part.get_tuple_name(IN): part for part in maps_of(tile)} | {name: outer}
    changed = redirection.redirected(
        [(again, own_write), *((s, access) for s, access in reads if s.name in tiles)],
        buffer,
        lambda statement, access: tiles[statement.name].flat_range_product(access.relation),
    )
    again = changed.pop(name)
    branch = redirection.copy_branch(
        again, _all_coordinates(points, depth), (x.name for x in cursor.outer_loops)
    )
    body = Sequence((branch, Filter(cursor.node, cursor.instances.universe())))
    tree = cursor.replace(Extension(body, isl.UnionMap.from_map(outer.reverse()))).tree
    new = redirection.temporary_like(old, buffer, depth + old.rank)
    result = redirection.rebased(state, tree, changed, [again], new)
    _require_same_inputs(state, result, producer, original)
    is_needed = old.live_out or any(s is not producer for s, _ in accesses_to(result.program, array))
    return result if is_needed else _without(result, producer)


def _all_coordinates(points: isl.Set, first: int) -> isl.Map:
    return redirection.coordinates(points, first, points.n_dim() - first)


def _producer(state: State, array: str, reads: isl.UnionMap) -> tuple[Statement, Access, isl.UnionMap]:
    """The statement whose values these reads get, its write, and the readers of each of its instances."""
    program, label = state.program, state.program.label(array)
    flow = Uses.of(accesses_to(program, array)).sources(reads, state.tree)
    sure = flow.get_must_dependence()
    unsure = flow.get_may_dependence().subtract(sure).range().union(flow.get_may_no_source().domain())
    if not unsure.intersect_params(program.valid_parameters).is_empty():
        example = instance_witness(program, unsure).lines[0]
        raise SchedtreeError(f"no statement is sure to have assigned what this reads of {label}\n  {example}")
    names = sorted(names_of(sure.domain()))
    if len(names) != 1:
        raise SchedtreeError(f"one statement has to assign these values of {label}, not {len(names)}")
    producer = program.by_name[names[0]]
    accesses = producer.accesses or ()
    write, *others = (access for access in accesses if access.writes or access.array == array)
    if others or write.mode is not Mode.WRITE or any(access.callee or access.barrier for access in accesses):
        raise SchedtreeError(f"{producer.name} does more than assign to {label}, so it cannot run twice")
    redirection.require_movable(program, [(producer, write)])
    return producer, write, sure


def _require_same_inputs(before: State, after: State, producer: Statement, original: isl.Map) -> None:
    """Each new instance has to read the values that the instance which it repeats has read."""
    program = after.program
    for array in sorted({access.array for access in producer.accesses or () if not access.writes}):
        reads = Uses.of(
            (producer, access) for access in producer.accesses or () if access.array == array
        ).reads
        reads = reads.intersect_domain(original.range())
        repeated = isl.UnionMap.from_map(original).apply_range(reads)
        expected = _sources(before.program, before.tree, array, reads).apply_range(original.reverse())
        spoiled = _sources(program, after.tree, array, repeated).subtract(expected)
        if not spoiled.intersect_params(program.valid_parameters).is_empty():
            example = instance_witness(program, spoiled.domain()).lines[0]
            raise SchedtreeError(
                f"{producer.name} reads {program.label(array)}, which may be overwritten by then\n  {example}"
            )


def _sources(program: Program, tree: Domain, array: str, reads: isl.UnionMap) -> isl.UnionMap:
    return Uses.of(accesses_to(program, array)).sources(reads, tree).get_may_dependence()


def _without(state: State, statement: Statement) -> State:
    """Without a statement whose values nothing reads."""
    if statement.name not in names_of(state.tree.instances):
        return state  # an extension adds it
    gone = isl.UnionSet.from_set(statement.domain).universe()

    def pruned(node: Node) -> Node:
        if isinstance(node, Sequence):
            kept = tuple(each for each in node.filters if not each.instances.is_subset(gone))
            if len(kept) == 1 < len(node.filters):
                return pruned(kept[0].child)
            node = replace(node, filters=kept or node.filters)
        elif isinstance(node, Domain | Filter):
            node = replace(node, instances=node.instances.subtract(gone))
        return node.with_children([pruned(child) for child in node.children])

    tree = pruned(state.tree)
    assert isinstance(tree, Domain)
    others = tuple(each for each in state.program.statements if each.name != statement.name)
    return replace(state, tree=tree, program=replace(state.program, tree=tree, statements=others))
