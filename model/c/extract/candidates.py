"""Runs of statements that could be a region, and how well each of their loops would be modelled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...ir.statements import NO_ALIAS
from ...support.memo import cached_property
from ..origin import c_origin
from ..parse.syntax import CNode
from .assemble import ModelledRegion
from .drafts import StatementDraft, drafts_in, loops_in
from .regions import Region
from .scope import Expected


class Flaw(NamedTuple):
    """Something that limits what can be done with a loop."""

    kind: Literal["not exported", "any memory", "overlap", "inexact", "flags", "data bounds"]
    where: int | str = 0  # a statement's offset, or the condition of an `#if`


@dataclass(frozen=True, eq=False)
class Candidate:
    region: Region
    model: ModelledRegion | None
    refusal: str = ""  # why there is no model, in a line

    @cached_property
    def flaws(self) -> dict[CNode, frozenset[Flaw]]:
        """For each of the source's loops that is a loop of the tree."""
        if self.model is None:
            return {}
        checks = c_origin(self.model.program).checks
        shared = {Flaw("flags", condition) for condition in checks.conditions}
        accesses = (
            access for statement in self.model.program.statements for access in statement.accesses or ()
        )
        if any(access.writes and access.array in checks.constants for access in accesses):
            shared.add(Flaw("not exported"))
        own = {draft: set(_flaws_of(self.model, draft)) for draft in drafts_in(self.model.items)}
        bodies = {
            loop.node: [own[draft] for draft in drafts_in(loop.body)] for loop in loops_in(self.model.items)
        }
        for loop in loops_in(self.model.items):
            is_tested = (
                loop.counter
                and not loop.header.first
                and isinstance(loop.outer.known.get(loop.counter), Expected)
            )
            if (is_tested or not loop.is_affine) and bodies[loop.node]:
                bodies[loop.node].append({Flaw("data bounds")})
        return {node: frozenset(shared).union(*body) for node, body in bodies.items() if body}

    @cached_property
    def is_flawless(self) -> bool:
        """If so, no other choice of regions can do better for its loops."""
        with_loops = filter(_loops_in, self.region.statements)
        return bool(self.flaws) and all(map(self.is_flawless_in, with_loops))

    def is_flawless_in(self, statement: CNode) -> bool:
        loops = _loops_in(statement)
        return bool(loops) and all(node in self.flaws and not self.flaws[node] for node in loops)

    def harmed(self, other: Candidate) -> list[CNode]:
        """The loops that are worse off here than in another candidate."""
        return [
            node for node, flaws in other.flaws.items() if node not in self.flaws or self.flaws[node] - flaws
        ]


def _loops_in(statement: CNode) -> list[CNode]:
    return [node for node in statement.walk() if node.kind in ("for", "while")]


def _flaws_of(model: ModelledRegion, draft: StatementDraft) -> Iterator[Flaw]:
    if any(touch.place is None for touch in draft.touches):
        yield Flaw("any memory", draft.begin)
    for access in model.program.by_name[model.names[draft]].accesses or ():
        if access.callee == NO_ALIAS:
            yield Flaw("overlap", draft.begin)
        elif not (access.exact or access.callee or access.barrier):
            yield Flaw("inexact", draft.begin)
