"""A region's loops and statements, before its arrays and names are settled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import islpy as isl

from ..parse.syntax import CNode, Symbol
from .effects import Touch
from .loops import Header, Iterations
from .scope import CScope

NO_EFFECT = "it runs no statement that has an effect"  # why a loop is not in the tree


@dataclass(eq=False)
class StatementDraft:
    """A statement of the model, with its place in the source and what it touches."""

    scope: CScope
    touches: list[Touch]
    nodes: tuple[CNode, ...] = ()  # none for a statement that the source does not have
    begin: int = 0
    end: int = 0
    label: str | None = None
    opening: tuple[str, ...] = ()  # lines around the text, such as `do {`
    closing: str = ""
    reason: str | None = None  # why several statements of the source are one in the model
    barrier: str | None = None  # what it uses that is not modelled
    last_value: tuple[Symbol, isl.PwAff] | None = None


@dataclass(eq=False)
class LoopDraft:
    """A loop of the model, with the scope around it and what is in it."""

    node: CNode
    header: Header
    iterations: Iterations
    outer: CScope
    body: list[Item] = field(default_factory=list)

    @property
    def counter(self) -> Symbol | None:
        return self.header.counter


Item: TypeAlias = StatementDraft | LoopDraft


def drafts_in(items: Iterable[Item]) -> Iterator[StatementDraft]:
    for item in items:
        yield from drafts_in(item.body) if isinstance(item, LoopDraft) else (item,)


def loops_in(items: Iterable[Item]) -> Iterator[LoopDraft]:
    for item in items:
        if isinstance(item, LoopDraft):
            yield item
            yield from loops_in(item.body)
