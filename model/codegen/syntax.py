"""Generated code as plain data: isl's AST with the loops named and the statements resolved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ..ir.statements import Counter, Reference, Statement
from ..tree.tags import NO_TAGS, Tags


class Op(NamedTuple):
    """`op` is a C operator, or `neg`, `?:`, `min`, `max` or `floord`. `/` and `%` are C's."""

    op: str
    args: tuple[Expr, ...]


Expr: TypeAlias = int | str | Op  # text is a loop variable, or a parameter by its isl name
Positions: TypeAlias = tuple[int, ...]  # of a node in its nest's tree


@dataclass(frozen=True, slots=True)
class For:
    """`for (variable = start; test; variable += step)`. Without a test it runs once."""

    variable: str
    start: Expr
    test: Expr | None
    step: int
    body: Block
    positions: Positions
    member: int | None = None
    tags: Tags = NO_TAGS
    reductions: tuple[tuple[str, str], ...] = ()  # (operator, array) that the iterations share


@dataclass(frozen=True, slots=True)
class If:
    test: Expr
    then: Block
    otherwise: Block


@dataclass(frozen=True, slots=True)
class Marked:
    name: str
    body: Block


@dataclass(frozen=True, slots=True)
class Buffer:
    """Storage for a temporary. `sizes` are the generated dimensions that did not shrink away."""

    array: str
    sizes: tuple[Expr, ...]
    on_heap: bool


@dataclass(frozen=True, slots=True)
class Declare:
    buffers: tuple[Buffer, ...]
    body: Block


@dataclass(frozen=True, slots=True)
class Run:
    """One statement instance."""

    name: str
    statement: Statement | None
    coordinates: tuple[Expr, ...]
    positions: Positions
    counters: Mapping[Counter, Expr]  # those that are not simply a coordinate
    subscripts: Mapping[Reference, tuple[Expr, ...]]  # the generated ones, for temporaries

    def value(self, counter: Counter) -> Expr:
        return self.coordinates[counter.value] if isinstance(counter.value, int) else self.counters[counter]


Item: TypeAlias = For | If | Marked | Declare | Run
Block: TypeAlias = tuple[Item, ...]


def runs(block: Block) -> Iterator[Run]:
    for item in block:
        if isinstance(item, Run):
            yield item
        else:
            yield from runs(item.then + item.otherwise if isinstance(item, If) else item.body)
