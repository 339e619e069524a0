"""Compiles a file to an object, with Polly generating its regions in the order of our trees."""

import json
import re
from dataclasses import replace

from ..analysis.check import verdict_of
from ..formats.jscop import write_jscop
from ..formats.polly_region import PollyRegion, program_of
from ..formats.polly_result import has_same_accesses
from ..formats.polly_run import recorded_result
from ..ir.program import Program
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.isltools import isl_errors
from ..tree.cursor import Cursor
from ..tree.nodes import Domain
from ..tree.timeline import timeline
from .polly_clang import UNSIMPLIFIED, ClangCommand, PollyClang
from .polly_order import completed
from .process import scratch_folder

_EARLY_IMPORT = (
    "LLVM 22 imports a schedule before Simplify and OpTree, and this one needs what they do; "
    "with --unsimplified you work on the region without them"
)
_AFTER_EARLY_IMPORT = ("-polly-enable-optree=0", "-polly-enable-delicm=0")
_BLOCK_ACCESS = (
    "Polly's importer rejects a memset, memcpy or specially aligned access that depends on a parameter, even "
    "an unchanged one. `-- -mllvm -disable-loop-idiom-all` keeps clang from turning loops into such calls"
)


def compile_object(command: ClangCommand, state: State, force: bool) -> tuple[bytes, list[str]]:
    """The object file, and notes on it. A region that no step has been taken on gets Polly's own order.

    Polly wants a file for each region under the name that it has while code is generated, so a first run
    exports them all.
    """
    options = ["-polly-optimizer=none", "-polly-enable-prune-unprofitable=0", "-polly-import-jscop-dir=."]
    # Where the import comes first, the files carry DeLICM's accesses, and Simplify can still run after it.
    is_early = command.imports_before_simplifying
    exporting, importing = (UNSIMPLIFIED, _AFTER_EARLY_IMPORT) if is_early else ((), ())
    states = {each.region: each for each in (state, *state.others)}
    document, notes = state.document, list[str]()
    with scratch_folder() as scratch, isl_errors("cannot hand the schedule to Polly"):
        clang = PollyClang(command, scratch)
        # Polly generates no code for an imported order unless it is asked to look for parallel loops.
        # That would go by the old accesses, so new ones need the option that also finds more regions.
        is_remapped = is_early or any(_has_new_accesses(each.program) for each in states.values())
        options.append("-polly-process-unprofitable" if is_remapped else "-polly-ast-detect-parallel")
        clang.analyse([*options, *exporting, "-polly-export"])
        exported = list(clang.exported())
        for number, title in enumerate(document.titles):
            original = document.region(number)
            pollys = recorded_result(document, number, original)
            program, tree = (states[number].program, states[number].tree) if number in states else pollys
            function = document.outlines[number].function
            own = [(f, r) for f, name, r in exported if name == function and _overlaps(r, original)]
            try:
                if len(own) != 1:
                    raise SchedtreeError("Polly divides the function differently when it generates code")
                own[0][0].write_text(_jscop_for(own[0][1], program, tree, command, force))
            except SchedtreeError as error:
                is_pollys = not _has_new_accesses(program) and _times_are_equal(tree, pollys[1])
                if number == state.region or not is_pollys:
                    raise SchedtreeError(f"cannot compile region {number} ({title}): {error}") from None
                notes.append(f"Region {number} ({title}) keeps the order of the source: {error}")
        for file, _, _ in exported if command.crashes_on_arrays else ():
            file.write_text(json.dumps(json.loads(file.read_text()) | {"arrays": []}))
        edited = {document.outline(number).function for number in states}
        notes += _import(clang, [*options, *importing], edited)
        return (scratch / "output.o").read_bytes(), notes


def _import(clang: PollyClang, options: list[str], edited: set[str]) -> list[str]:
    """Compile with the files. A function that Polly cannot import, and that has no edits, is left to clang."""
    # Our verdict has been given. Polly's own check rejects changed accesses and reordered reductions.
    options = [*options, "-polly-import", "-polly-import-jscop-postfix=", "-disable-polly-legality"]
    skipped: list[str] = []
    while True:
        ignored = [f"-polly-ignore-func=^{re.escape(function)}$" for function in skipped]
        try:
            clang.optimize([*options, *ignored], "-c", "-o", "output.o")
        except SchedtreeError as error:
            found = re.search(r"in function '([^']*)'.*\s+JScop file changes the accessed memory", str(error))
            if found is None or found[1] in skipped:
                raise
            if found[1] in edited:
                raise SchedtreeError(f"cannot compile {found[1]}: {_BLOCK_ACCESS}") from None
            skipped.append(found[1])
        else:
            return [f"{function} is compiled without Polly: {_BLOCK_ACCESS}" for function in skipped]


def _times_are_equal(one: Domain, other: Domain) -> bool:
    return bool(timeline(Cursor(one)).is_equal(timeline(Cursor(other))))


def _overlaps(region: PollyRegion, program: Program) -> bool:
    return any(statement.name in program.by_name for statement in region.statements)


def _has_new_accesses(program: Program) -> bool:
    region = PollyRegion.of(program)
    assert region
    old = {statement.name: statement.accesses for statement in region.statements}
    return any(statement.accesses != old.get(statement.name) for statement in program.statements)


def _jscop_for(
    target: PollyRegion, program: Program, tree: Domain, command: ClangCommand, force: bool
) -> str:
    """The file for the region that the importer sees. If that is not ours, the tree is checked against it."""
    ours = PollyRegion.of(program)
    assert ours
    known = {access.array for statement in ours.statements for access in statement.accesses}
    if command.crashes_on_arrays and (new := sorted(program.arrays.keys() - known)):
        raise SchedtreeError(
            f"the importer of LLVM 22 crashes on a list of arrays, so it cannot create {new[0]}"
        )
    if _is_same(ours, target):
        scalars = tuple(array for array in ours.arrays if not array.sizes)
        origin = replace(ours, name=target.name, arrays=target.arrays + scalars)
        return write_jscop(replace(program, origin=origin), tree)
    theirs = program_of(target, target.name)
    if program.instances.is_subset(theirs.instances) and not _has_new_accesses(program):
        theirs, whole = replace(theirs, tested=program.tested), completed(tree, theirs)
        if verdict_of(theirs, whole).legal or (force and verdict_of(program, tree).legal is False):
            return write_jscop(theirs, whole)
    if command.imports_before_simplifying and not set(UNSIMPLIFIED) <= set(command.flags):
        raise SchedtreeError(_EARLY_IMPORT)
    raise SchedtreeError(
        "Polly models it differently now; if the source has changed, run `schedtree polly` again"
    )


def _is_same(one: PollyRegion, other: PollyRegion) -> bool:
    """Also in the order of statements and accesses, by which the importer matches them."""

    def layout(region: PollyRegion) -> list[tuple[str, list[tuple[str, bool]]]]:
        return [(s.name, [(a.array, a.writes) for a in s.accesses]) for s in region.statements]

    times = [region.schedule.intersect_domain(region.instances) for region in (one, other)]
    return layout(one) == layout(other) and has_same_accesses(one, other) and times[0].is_equal(times[1])
