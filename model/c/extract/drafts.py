"""A region's loops and statements, before its arrays and names are settled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import islpy as isl

from ..parse.syntax import Node, Symbol
from .effects import Touch
from .loops import Header, Iterations
from .scope import Scope


@dataclass(eq=False)
class Draft:
    """A statement."""

    scope: Scope
    touches: list[Touch]
    nodes: tuple[Node, ...] = ()  # none for a statement that the source does not have
    begin: int = 0
    end: int = 0
    label: str | None = None
    opening: tuple[str, ...] = ()  # lines around the text, such as `do {`
    closing: str = ""
    reason: str | None = None  # why several statements of the source are one in the model
    last_value: tuple[Symbol, isl.PwAff] | None = None


@dataclass(eq=False)
class Loop:
    header: Header
    iterations: Iterations
    outer: Scope
    body: list[Item] = field(default_factory=list)

    @property
    def counter(self) -> Symbol | None:
        return self.header.counter


Item: TypeAlias = Draft | Loop


def drafts_in(items: Iterable[Item]) -> Iterator[Draft]:
    for item in items:
        yield from drafts_in(item.body) if isinstance(item, Loop) else (item,)


def loops_in(items: Iterable[Item]) -> Iterator[Loop]:
    for item in items:
        if isinstance(item, Loop):
            yield item
            yield from loops_in(item.body)
