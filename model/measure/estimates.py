"""Estimates for a state, at sizes that are named and chosen as for a timing. Nothing is compiled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..analysis.cost.estimate import estimate
from ..analysis.cost.machine import Machine, this_machine
from ..analysis.cost.results import Estimate
from ..c.harness.surroundings import Size
from ..c.origin import COrigin
from ..ir.document import Document
from ..ir.program import Program
from ..steps.state import State
from ..support.isltools import SET, parameters_of
from ..support.memo import memo
from .settings import Settings, params_text
from .sizes import SizeSpace

# By the depth of the deepest nest: sizes at which it does much work, and its data outgrows the inner caches.
_USUAL_SIZES = (1_000_000, 1_000_000, 2000, 1000, 120, 48, 24)


def estimate_state(
    state: State, params: Mapping[str, int] | None = None, threads: int = 1, machine: Machine | None = None
) -> Estimate:
    """Sizes that neither `params` nor the file gives are guessed, alike for all states of a region."""
    settings = Settings(params or {}, threads=threads)  # it checks them
    original = state.document.region(state.region)
    sizes = _sizes_of(original, state.document)
    added = _parameters_in(state.program) | parameters_of(state.tree.instances)
    sizes += tuple(Size(name, name, name) for name in sorted(added - {size.parameter for size in sizes}))
    space = SizeSpace(sizes, state.program.valid_parameters)
    given = space.given(settings.params)
    depth = max((statement.domain.dim(SET) for statement in original.statements), default=0)
    chosen = space.near([_USUAL_SIZES[min(depth, len(_USUAL_SIZES) - 1)]], given, keep_known=True)
    modelled = {size.parameter: size for size in sizes if size.parameter}
    values = {parameter: chosen[size.name] for parameter, size in modelled.items()}
    found = estimate(state.program, state.tree, values, machine or this_machine(), threads)
    named = {size.name: chosen[size.name] for size in modelled.values()}
    guessed = {s.name: chosen[s.name] for s in modelled.values() if s.known is None and s.name not in given}
    note = (f"the file does not give {', '.join(guessed)}, so {params_text(guessed)}",) if guessed else ()
    return replace(found, params=named, guesses=(*note, *found.guesses))


@memo
def _sizes_of(program: Program, document: Document) -> tuple[Size, ...]:
    if not COrigin.of(program):
        return ()
    from ..c.harness.survey import surroundings_of  # it loads libclang

    return surroundings_of(document, program).sizes


@memo
def _parameters_in(program: Program) -> frozenset[str]:
    relations = (access.relation for statement in program.statements for access in statement.accesses or ())
    return parameters_of(program.instances).union(*(parameters_of(each.range()) for each in relations))
