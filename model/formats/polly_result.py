"""Puts a schedule that Polly computed on the region that it was computed for.

Simplify, OpTree and DeLICM change a region's accesses and remove statements before the scheduler sees it.
Its schedule is legal for those accesses in the order of the source, and often not for the earlier ones.
"""

from dataclasses import replace

import islpy as isl

from ..analysis.check import verdict_of
from ..ir.program import Program
from ..ir.statements import Statement
from ..support.errors import SchedtreeError
from ..support.isltools import names_of, union_of_maps
from ..tree.natural import natural_tree
from ..tree.nodes import Domain
from .polly_packing import unpacked, without_copies
from .polly_region import PollyRegion, PollyStatement, is_copy, program_of
from .pruning import only

_SUPPLY = "-polly-optimized-scops prints them, on standard error"
_SIMPLIFIED = (
    "The statements and accesses are those that Polly scheduled with, after Simplify, OpTree and DeLICM. "
    "What those passes did is not checked."
)
_COPIES_CHECKED = "Polly's copy statements give every read its value; they are left out of the tree."


def as_scheduled(source: PollyRegion, result: PollyRegion) -> PollyRegion:
    """The statements and accesses of `result`, which has no copies, in the order of `source`."""
    before = {statement.name: statement for statement in source.statements}
    statements = []
    for statement in result.statements:
        if (old := before.get(statement.name)) is None or not _has_same_instances(old, statement):
            raise SchedtreeError(f"the result is for another region: its {statement.name} differs")
        statements.append(replace(old, accesses=statement.accesses))
    return replace(
        source,
        statements=tuple(statements),
        arrays=result.arrays,
        assumed=source.assumed.intersect(result.assumed),
    )


def has_same_accesses(one: PollyRegion, other: PollyRegion) -> bool:
    def touched(region: PollyRegion, writes: bool) -> isl.UnionMap:
        accesses = (a.relation for s in region.statements for a in s.accesses if a.writes == writes)
        return union_of_maps(accesses).intersect_domain(region.instances)

    return one.instances.is_equal(other.instances) and all(
        touched(one, writes).is_equal(touched(other, writes)) for writes in (False, True)
    )


def scheduled_program(source: PollyRegion, result: PollyRegion, file: str) -> Program:
    region = as_scheduled(source, unpacked(result, source))
    if has_same_accesses(source, region):
        return program_of(source, file)
    return program_of(region, file, (_SIMPLIFIED,))


def with_result(program: Program, result: PollyRegion, tree: Domain | None = None) -> tuple[Program, Domain]:
    """The program with the accesses of `result`, and `tree` or else the tree of its flat schedule."""
    source = PollyRegion.of(program)
    assert source
    plain = unpacked(result, source)
    if not has_same_accesses(source, region := as_scheduled(source, plain)):
        changed = program_of(region, program.name, (*program.notes, _SIMPLIFIED))
        program = replace(changed, context=program.context, assumed=program.assumed)
    if not program.tested.is_subset(result.assumed):
        program = replace(program, tested=program.tested.intersect(result.assumed))
    if len(plain.statements) < len(result.statements):
        program = replace(program, notes=(*program.notes, _COPIES_CHECKED))
    return program, without_copies(tree) if tree else natural_tree(region.instances, plain.schedule)


def with_bare_tree(program: Program, tree: Domain) -> tuple[Program, Domain]:
    """For a tree that comes without its accesses. If it does not fit the program's, the verdict is unknown."""
    has_copies = any(map(is_copy, names_of(tree.instances)))
    tree = without_copies(tree)
    verdict = verdict_of(program, tree)
    if verdict.legal is False and names_of(tree.instances) <= program.by_name.keys():
        names = names_of(tree.instances)
        kept = tuple(Statement(s.name, s.domain) for s in program.statements if s.name in names)
        reference = only(program.tree, program.instances.intersect(tree.instances.universe()))
        doubt = f"the log lacks the accesses that Polly scheduled with ({_SUPPLY})"
        note = f"For the accesses from before Simplify, OpTree and DeLICM, the tree is {verdict.summary}."
        notes, changes = (*program.notes, note), (*program.changes, doubt)
        program = replace(program, statements=kept, tree=reference, changes=changes, notes=notes)
    elif has_copies:
        note = (
            f"Polly's copy statements are left out and not checked: the log lacks their accesses ({_SUPPLY})."
        )
        program = replace(program, notes=(*program.notes, note))
    return program, tree


def _has_same_instances(one: PollyStatement, other: PollyStatement) -> bool:
    return isl.UnionSet.from_set(one.domain).is_equal(isl.UnionSet.from_set(other.domain))
