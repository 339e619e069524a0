"""The copies with which Polly packs the operands of a matrix product: checks them, and takes them out."""

from dataclasses import replace

import islpy as isl

from ..ir.statements import Access
from ..support.errors import SchedtreeError
from ..support.isltools import OUT, sets_of, tuple_name, union_of_sets
from ..tree.natural import example_of
from ..tree.nodes import Domain
from ..tree.timeline import padded
from .polly_region import PollyRegion, PollyStatement, is_copy
from .pruning import only


def without_copies(tree: Domain) -> Domain:
    parts = sets_of(tree.instances)
    kept = [part for part in parts if not is_copy(tuple_name(part))]
    return tree if len(kept) == len(parts) or not tree.is_plain else only(tree, union_of_sets(kept))


def unpacked(result: PollyRegion, source: PollyRegion) -> PollyRegion:
    """`result` without its copies, and with each read of a packed array put back as `source` has it.

    Raises unless every such read gets the value that the element of `source` has at that time.
    """
    copies = {a.array: s for s in result.statements if is_copy(s.name) for a in s.accesses if a.writes}
    statements = []
    for statement in (each for each in result.statements if not is_copy(each.name)):
        accesses = [
            _original_read(result, source, statement, access, copies[access.array])
            if access.array in copies
            else access
            for access in statement.accesses
        ]
        statements.append(replace(statement, accesses=tuple(accesses)))
    arrays = tuple(array for array in result.arrays if array.name not in copies)
    return replace(result, statements=tuple(statements), arrays=arrays)


def _original_read(
    result: PollyRegion, source: PollyRegion, reader: PollyStatement, packed: Access, copy: PollyStatement
) -> Access:
    def require_none(instances: isl.Set, fault: str) -> None:
        if not (instances := instances.intersect_params(result.context)).is_empty():
            raise SchedtreeError(f"the packing of {packed.array} is wrong: {example_of(instances)} {fault}")

    def times(statement: PollyStatement) -> isl.Map:
        return padded(statement.schedule, length).intersect_domain(statement.domain)

    length = max(statement.schedule.dim(OUT) for statement in result.statements)
    if packed.writes or [access.writes for access in copy.accesses] != [True, False]:
        raise SchedtreeError(f"{copy.name} is not a plain copy into {packed.array}", copy.place)
    write, read = copy.accesses
    now, then = times(reader), times(copy)
    earlier = packed.relation.apply_range(write.relation.reverse()).intersect(now.lex_gt_map(then))
    require_none(reader.domain.subtract(earlier.domain()), "reads a place that no copy has filled")
    filled = earlier.apply_range(then).lexmax()
    held = earlier.intersect(filled.apply_range(then.reverse())).apply_range(read.relation)
    own = [a for s in source.statements if s.name == reader.name for a in s.accesses if not a.writes]
    wanted = [a for a in own if a.array == read.array and a.relation.space.has_equal_tuples(held.space)]
    original = next((a for a in wanted if held.is_subset(a.relation)), None)
    if original is None:
        misled = held.subtract(wanted[0].relation).domain() if wanted else reader.domain
        require_none(misled, "reads the copy of another element")
        original = wanted[0]
    for writer in result.statements:
        for access in (a for a in writer.accesses if a.writes and a.array == read.array):
            between = filled.lex_lt_map(times(writer)).intersect(now.lex_gt_map(times(writer)))
            stale = original.relation.apply_range(access.relation.reverse()).intersect(between)
            require_none(stale.domain(), f"reads a copy from before {writer.name} changed {read.array}")
    return original
