"""Statements and their accesses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

import islpy as isl

from .expressions import Assignment, Compound, Counter, Expression, Lvalue, Reference

NO_ALIAS = "no-alias"  # an assumption, and the `callee` of accesses that stand for an untestable overlap


@dataclass(frozen=True)
class Span:
    """Lines of a source file, counted from 1."""

    file: str
    line: int
    last_line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Mode(Enum):
    READ = "read"
    WRITE = "write"
    MAY_WRITE = "may-write"


@dataclass(frozen=True, eq=False)
class Access:
    """The elements that a statement's instances touch. The range is named after the array."""

    array: str
    mode: Mode
    relation: isl.Map  # need not be restricted to the statement's domain
    exact: bool = True  # False: a superset, as for a subscript that is not affine
    callee: str | None = None  # a possible side effect of this function; `assume pure` removes it
    overlapping: frozenset[str] = (
        frozenset()
    )  # with `NO_ALIAS`: the arrays whose use may be a use of this one
    reduction: str | None = None  # the operator, on the reads and the write of `x = x op …`
    reduction_is_exact: bool = False  # every order of those updates gives the same result
    evaluated: bool = True  # False: it happens only under a condition, so the element need not even exist
    barrier: str | None = None  # what keeps the statement in order with all others, such as `omp atomic`

    @property
    def is_certain(self) -> bool:
        """Whether each instance surely uses just these elements, so that they may be loaded early."""
        return self.exact and self.evaluated

    @property
    def writes(self) -> bool:
        return self.mode is not Mode.READ


@dataclass(frozen=True, eq=False)
class Statement:
    """What runs once for each point of `domain`."""

    name: str
    domain: isl.Set
    accesses: tuple[Access, ...] | None = None  # None: not known
    body: Expression | None = None  # with its `;` or braces; later lines are indented from 0
    span: Span | None = None
    hidden_counters: tuple[Counter, ...] = ()  # used inside macros, so declared around the body
    implicit: bool = False  # not in the source: a copy, or the last value of a counter
    declares: bool = False  # whether its body has variables of its own, which can hide a parameter
    excerpt: str = ""  # the source that a compiler made it from, to show in place of a body

    @property
    def source_text(self) -> str:
        return str(self.body or self.excerpt)

    @property
    def assignment(self) -> Assignment | None:
        """The assignment that is the whole statement, if it is one."""
        node = self.body
        while isinstance(node, Compound) and len(node.operands) == 1:
            node = node.operands[0]
        return node if isinstance(node, Assignment) else None

    @property
    def counters(self) -> list[Counter]:
        """The counters that generated code has to give a value."""
        holes = self.body.holes if self.body else ()
        return [*(hole for hole in holes if isinstance(hole, Counter)), *self.hidden_counters]

    @property
    def references(self) -> list[Reference]:
        return [hole for hole in (self.body.holes if self.body else ()) if isinstance(hole, Reference)]

    def reference(self, access: int) -> Reference | None:
        """Where the body spells an access."""
        return next((each for each in self.references if access in each.accesses), None)

    def without_accesses(self, is_dropped: Callable[[int, Access], bool]) -> Statement:
        """The statement less some accesses, which are chosen by their position and themselves."""
        accesses = self.accesses or ()
        kept = [at for at, access in enumerate(accesses) if not is_dropped(at, access)]
        if len(kept) == len(accesses):
            return self

        def renumbered(node: Expression) -> Expression:
            if not isinstance(node, Lvalue):
                return node
            return replace(node, accesses=tuple(kept.index(at) for at in node.accesses if at in kept))

        body = self.body and self.body.rewritten(renumbered)
        return replace(self, accesses=tuple(accesses[at] for at in kept), body=body)

    def spelling(self, access: int) -> str | None:
        reference = self.reference(access)
        return str(reference) if reference else None
