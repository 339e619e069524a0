"""Statements and their accesses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

import islpy as isl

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
    reduction: str | None = None  # the operator, on both the read and the write of `x = x op …`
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
class Counter:
    """A source variable whose value follows from the instance. As a part of a text, a use of it."""

    name: str
    value: int | isl.PwAff  # a coordinate of the instance, or a function of it (a counter that wraps)
    c_type: str = "int"  # empty for a subscript that a step made, which needs no cast


@dataclass(frozen=True, eq=False)
class Reference:
    """`name[subscript]…` in a statement's text, so that storage steps can redirect it."""

    name: str
    subscripts: tuple[Text, ...]
    accesses: tuple[int, ...]  # positions in Statement.accesses, all with the same relation


Text: TypeAlias = tuple[str | Counter | Reference, ...]


@dataclass(frozen=True, eq=False)
class Statement:
    name: str
    domain: isl.Set
    accesses: tuple[Access, ...] | None = None  # None: not known
    text: Text | None = None  # one C statement with its `;` or braces; later lines are indented from 0
    span: Span | None = None
    hidden_counters: tuple[Counter, ...] = ()  # used inside macros, so declared around the text
    implicit: bool = False  # not in the source: a copy, or the last value of a counter
    declares: bool = False  # whether its text has variables of its own, which can hide a parameter

    @property
    def source_text(self) -> str:
        return "".join(_spell(self.text)) if self.text else ""

    def reference(self, access: int) -> Reference | None:
        """Where the text spells an access."""
        return next(
            (h for h in holes(self.text or ()) if isinstance(h, Reference) and access in h.accesses), None
        )

    def spelling(self, access: int) -> str | None:
        reference = self.reference(access)
        return "".join(_spell((reference,))) if reference else None


def holes(text: Text) -> Iterator[Counter | Reference]:
    """The parts of a text that code generation fills in, those inside subscripts too."""
    for part in text:
        if not isinstance(part, str):
            yield part
        if isinstance(part, Reference):
            for subscript in part.subscripts:
                yield from holes(subscript)


def _spell(text: Text) -> Iterator[str]:
    for part in text:
        yield part if isinstance(part, str) else part.name
        if isinstance(part, Reference):
            yield from (f"[{''.join(_spell(subscript))}]" for subscript in part.subscripts)
