"""The step that puts another tool's schedule on the loaded program."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import islpy as isl

from ..analysis.dataflow import Uses, accesses_to
from ..formats.pet.origin import PetInput
from ..formats.pruning import only
from ..ir.program import Program
from ..support.files import read_named_file
from ..support.isltools import names_of, natural_key, sets_of, tuple_name, union_of_sets
from ..tree.nodes import Domain
from .arguments import Range
from .registry import step
from .state import State


@step("square", 'use-tree "{ S0[i, j] -> [j, i] }"')
def use_tree(state: State, file: Path, *, scop: Annotated[int, Range(0)] | None = None) -> State:
    """Put the schedule of another file on this program, to check it or to go on from it.

    The file is an isl tree or map, such as PPCG saves, a JSCoP or OpenScop file, or Polly's log; a map can
    also be typed in its place. Statements are matched by name, or in order if the names differ. `scop`
    chooses among the file's regions. A schedule that drops, repeats or adds instances is illegal.
    """
    from ..formats.foreign import foreign_tree, matching_region
    from .reading import read_data

    name, program = str(file), state.program
    is_typed = "{" in name and not file.is_absolute()
    document = (
        read_data(name.encode(), "the schedule") if is_typed else read_data(read_named_file(name), name)
    )
    region = matching_region(program, document, state.region) if scop is None else scop
    tree = foreign_tree(program, document, region)
    if isinstance(program.origin, PetInput):
        tree = _without_idle_updates(program.origin, program, tree)
        program = _without_dead_code(program.origin, program, tree)
    if document.format == "polly" and tree.is_plain:
        program, tree = _without_copies(program, tree)
    return replace(state, program=program, tree=tree)


def _without_copies(program: Program, tree: Domain) -> tuple[Program, Domain]:
    """Polly packs the operands of a matrix product, and its tree does not say which accesses it redirects."""
    parts = sets_of(tree.instances)
    kept = [part for part in parts if not re.fullmatch(r"CopyStmt_\d+", tuple_name(part))]
    if len(kept) == len(parts):
        return program, tree
    note = "Polly's copy statements are left out and not checked; the verdict is about the order of the rest."
    return replace(program, notes=(*program.notes, note)), only(tree, union_of_sets(kept))


def _without_idle_updates(origin: PetInput, program: Program, tree: Domain) -> Domain:
    """pet's own tree, and some of PPCG's, still have the kills and counter updates that we left out."""
    idle = tree.instances.intersect(origin.idle)
    if idle.is_empty() or not tree.is_plain:
        return tree
    return only(tree, tree.instances.subtract(idle.subtract(program.instances)).coalesce())


def _without_dead_code(origin: PetInput, program: Program, tree: Domain) -> Program:
    """PPCG leaves out the instances whose results nothing uses. That is checked here, and then accepted."""
    kept = Program.bare(tree, program.name).instances
    lost = program.instances.subtract(kept).intersect_params(program.valid_parameters)
    names = names_of(lost)
    if lost.is_empty() or not names.isdisjoint(origin.callers):
        return program
    for array in {a.array for name in names for a in program.by_name[name].accesses or () if a.writes}:
        uses = Uses.of(accesses_to(program, array))
        needed = uses.sources(uses.reads.subtract_domain(lost), program.tree).get_may_dependence().domain()
        if program.arrays[array].live_out:
            needed = needed.union(uses.last_writes(program.tree).domain())
        if not needed.is_disjoint(lost):
            return program

    def remaining(domain: isl.Set) -> isl.Set:
        return domain.intersect(kept.extract_set(domain.get_space())).coalesce()

    shrunk = (replace(s, domain=remaining(s.domain)) if s.name in names else s for s in program.statements)
    statements = tuple(statement for statement in shrunk if not statement.domain.is_empty())
    listed = ", ".join(sorted(names, key=natural_key))
    note = f"The schedule leaves out instances of {listed} whose results nothing uses."
    reference = only(program.tree, union_of_sets(statement.domain for statement in statements))
    return replace(program, tree=reference, statements=statements, notes=(*program.notes, note))
