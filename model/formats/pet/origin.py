"""What a program from pet remembers of the model, to understand PPCG's schedules for it."""

from dataclasses import dataclass, replace

import islpy as isl

from ...analysis.dataflow import Uses, accesses_to
from ...ir.origin import ProgramOrigin
from ...ir.program import Program
from ...support.errors import SchedtreeError
from ...support.isltools import names_of, natural_key, union_of_sets
from ...tree.nodes import Domain
from ..pruning import only


@dataclass(frozen=True, eq=False)
class PetOrigin(ProgramOrigin):
    callers: frozenset[str]  # the statements that call a function, which PPCG never removes
    idle: isl.UnionSet  # kills, assumptions and updates of counters

    def adopt_tree(self, program: Program, tree: Domain) -> tuple[Program, Domain]:
        tree = _without_idle_updates(self, program, tree)
        return _without_dead_code(self, program, tree), tree

    def check_tree_export(self, original: Program, program: Program) -> None:
        if program.arrays.keys() != original.arrays.keys():
            raise SchedtreeError("PPCG takes only the order, and would run it with the original storage")


def _without_idle_updates(origin: PetOrigin, program: Program, tree: Domain) -> Domain:
    """The tree without kills and counter updates, which pet's own tree and some of PPCG's still have."""
    idle = tree.instances.intersect(origin.idle)
    if idle.is_empty() or not tree.is_plain:
        return tree
    return only(tree, tree.instances.subtract(idle.subtract(program.instances)).coalesce())


def _without_dead_code(origin: PetOrigin, program: Program, tree: Domain) -> Program:
    """The program without the instances that PPCG left out, if it is proved that nothing uses their results."""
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
