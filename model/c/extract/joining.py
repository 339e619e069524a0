"""Finds the regions of a function that has no `#pragma scop`: as few as possible, with no loop worse off for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ... import limits
from ...support.errors import SchedtreeError
from ...support.isltools import isl_errors
from ...support.memo import cached_property
from ..parse.syntax import LOOPS, CNode, assigned
from ..parse.unit import Unit
from .assemble import ModelledRegion
from .candidates import Candidate
from .drafts import NO_EFFECT, drafts_in
from .pragmas import lines_before
from .regions import Region, has_gap, region_of, stands_apart, statements_in


class _Piece(NamedTuple):
    """A statement with loops, which is best modelled whole. `first` and `last` count its siblings."""

    first: int
    last: int
    alone: Candidate


class RegionFinder:
    """Tries runs of statements with `model`, and compares each with its parts."""

    def __init__(self, unit: Unit, function: CNode, model: Callable[[Region], ModelledRegion]) -> None:
        self._unit, self._function, self._model = unit, function, model
        self._candidates: dict[tuple[CNode, CNode], Candidate] = {}
        self._reasons: dict[CNode, str] = {}

    @cached_property
    def regions(self) -> list[Candidate]:
        return self._within(self._function.children[-1])

    def why_outside(self, loop: CNode) -> str:
        """Why a loop is in none of the `regions`."""
        return self._reasons.get(loop) or (
            "it is in an included file"
            if loop.begin < 0
            else "a macro holds it with other code; write the loop out"
            if loop.in_macro
            else "it is inside an expression or a macro's argument"
        )

    def _within(self, parent: CNode) -> list[Candidate]:
        return [region for run in self._runs(parent) for region in self._divided(run, parent.kind != "block")]

    def _runs(self, parent: CNode) -> Iterator[list[CNode]]:
        """The longest runs of statements that have a text of their own, and nothing between them."""
        children, run = statements_in(parent), list[CNode]()
        for at, node in enumerate(children):
            is_before_include = at + 1 < len(children) and children[at + 1].begin < 0
            apart = stands_apart(parent, children[: at + 1] if is_before_include else children, at)
            if run and (not apart or parent.kind != "block" or has_gap(self._unit, run[-1], node)):
                yield run
                run = []
            if apart:
                run.append(node)
        yield run

    def _divided(self, run: Sequence[CNode], is_body: bool) -> Iterator[Candidate]:
        with_loops = [at for at, node in enumerate(run) if any(inner.kind in LOOPS for inner in node.walk())]
        if whole := self._whole(run, with_loops):
            yield whole
            return
        pieces: list[_Piece] = []
        for at in with_loops:
            piece = self._piece(run, at, is_body)
            inner = self._better_inside(run[at], piece.alone)
            if inner or (pieces and piece.first - pieces[-1].last > limits.JOINED_STATEMENTS):
                yield from self._joined(run, pieces)
                yield from inner
                pieces = []
            if piece.alone.flaws and not inner:
                pieces.append(piece)
        yield from self._joined(run, pieces)

    def _whole(self, run: Sequence[CNode], with_loops: Sequence[int]) -> Candidate | None:
        """One region from the first loop to the last, if that will do. This spares modelling most parts alone."""
        if len(with_loops) < 2 or with_loops[-1] - with_loops[0] > limits.JOINED_STATEMENTS:
            return None
        whole = self._candidate(run[with_loops[0] : with_loops[-1] + 1], False)
        for at in (at for at in with_loops if not whole.is_flawless_in(run[at])):
            alone = self._piece(run, at, False).alone
            is_idle_end = not alone.flaws and at in (with_loops[0], with_loops[-1])
            if is_idle_end or whole.harmed(alone) or self._better_inside(run[at], alone):
                return None
        return whole

    def _piece(self, run: Sequence[CNode], at: int, is_body: bool) -> _Piece:
        """With the assignments just before it, such as the `i = 0` of a `while`, if they help."""
        alone, first = self._candidate(run[at : at + 1], is_body), at
        changed = assigned(run[at])
        while first and _is_assignment(run[first - 1]) and not changed.isdisjoint(assigned(run[first - 1])):
            first -= 1
        if first < at and not alone.is_flawless:
            started = self._candidate(run[first : at + 1], is_body)
            if alone.harmed(started) and not started.harmed(alone):
                return _Piece(first, at, started)
        return _Piece(at, at, alone)

    def _better_inside(self, node: CNode, alone: Candidate) -> list[Candidate]:
        """The regions inside a statement, unless it is better to take it whole."""
        if alone.is_flawless or (node in alone.flaws and self._is_worth_keeping(node, alone)):
            return []
        if node.kind in LOOPS and node not in alone.flaws:
            self._reasons[node] = alone.refusal or self._why_whole(node, alone)
        inner = self._within(node)
        harmed = [loop for region in inner for loop in alone.harmed(region)]
        if harmed and node in alone.flaws:
            self._reasons[node] = self._why_harmful(alone, harmed[0])
        return inner if harmed else []

    def _is_worth_keeping(self, loop: CNode, alone: Candidate) -> bool:
        """Whether an outer loop is worth more than what the loops inside it could gain without it."""
        marked = [node for node in loop.walk() if node.kind == "for" and self._has_openmp(node)]
        if marked:
            return marked[0] is loop
        return not any(flaw.kind in ("not exported", "any memory") for flaw in alone.flaws[loop])

    def _joined(self, run: Sequence[CNode], pieces: Sequence[_Piece]) -> Iterator[Candidate]:
        """Each region takes as many pieces as it can. Doubling finds that number with few tries."""
        step = len(pieces) - 1
        while pieces:
            best, size = pieces[0].alone, 1
            while step := min(step, len(pieces) - size):
                joined = self._candidate(run[pieces[0].first : pieces[size + step - 1].last + 1], False)
                if any(joined.harmed(piece.alone) for piece in pieces[: size + step]):
                    step //= 2
                else:
                    best, size, step = joined, size + step, step * 2
            yield best
            pieces, step = pieces[size:], 1

    def _candidate(self, statements: Sequence[CNode], is_body: bool) -> Candidate:
        key = statements[0], statements[-1]
        if key not in self._candidates:
            region = region_of(self._unit, self._function, statements, is_body)
            try:
                with isl_errors("isl cannot model it"):
                    self._candidates[key] = Candidate(region, self._model(region))
            except SchedtreeError as error:
                self._candidates[key] = Candidate(region, None, error.in_a_line(self._unit.source.name))
        return self._candidates[key]

    def _has_openmp(self, loop: CNode) -> bool:
        return loop.begin >= 0 and any(
            "omp" in line.words[:2] for line in lines_before(self._unit, loop.begin)
        )

    def _why_whole(self, loop: CNode, alone: Candidate) -> str:
        drafts = drafts_in(alone.model.items) if alone.model else ()
        return next((d.reason for d in drafts if d.reason and loop in d.nodes), NO_EFFECT)

    def _why_harmful(self, alone: Candidate, harmed: CNode) -> str:
        inner = f"the loop at line {self._unit.source.line(harmed.begin)}"
        if harmed not in alone.flaws:
            harm = f"{inner} would be part of one statement"
        elif any(flaw.kind == "not exported" for flaw in alone.flaws[harmed]):
            harm = f"a call or a pointer could change a bound of {inner}"
        else:
            harm = f"less would be known about the memory that {inner} uses"
        return f"in a region with it, {harm}; `#pragma scop` around it takes it in"


def _is_assignment(node: CNode) -> bool:
    parts = node.children if node.kind == "declaration" else [node.bare]
    return any(part.definition for part in parts) and not any(n.kind in ("call", *LOOPS) for n in node.walk())
