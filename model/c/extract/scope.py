"""Where an expression is evaluated: the iterations, and what the variables are known to hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import islpy as isl

from ...support.isltools import IN, SET
from ..parse.syntax import CNode, Symbol

_LONGEST_CHAIN = 400  # nodes in a formula, with those of the formulas that it uses


@dataclass(frozen=True, eq=False)
class Count:
    """The value of a loop's counter."""

    value: isl.PwAff
    position: int | None  # the coordinate that it equals, unless it wraps


@dataclass(frozen=True, eq=False)
class Formula:
    """The expression that a variable was last given. It is evaluated only if a subscript or bound asks."""

    node: CNode
    scope: CScope
    size: int


@dataclass(frozen=True, eq=False)
class CScope:
    """The iterations in which some code runs, and the known values of variables there."""

    where: isl.Set  # one coordinate for each loop around
    known: Mapping[Symbol, Count | Formula] = field(default_factory=dict)
    certain: bool = True  # False: only some points of `where` get here, depending on data
    entered: isl.Set | None = None  # in a loop's test: where the loop is started

    @property
    def depth(self) -> int:
        return self.where.dim(SET)

    def within(self, points: isl.Set) -> CScope:
        return replace(self, where=self.where.intersect(points).coalesce(), entered=None)

    def perhaps(self) -> CScope:
        return replace(self, certain=False)

    def forgetting(self, variables: Collection[Symbol]) -> CScope:
        if not any(variable in self.known for variable in variables):
            return self
        return replace(self, known={v: fact for v, fact in self.known.items() if v not in variables})

    def knowing(self, variable: Symbol, fact: Count | Formula) -> CScope:
        return replace(self, known={**self.known, variable: fact})

    def defining(self, variable: Symbol, node: CNode, before: CScope) -> CScope:
        """After `variable = node`, which was evaluated in the scope `before`."""
        used = {
            n.symbol: before.known[n.symbol] for n in node.walk() if n.symbol and n.symbol in before.known
        }
        facts = (used.get(n.symbol) if n.symbol else None for n in node.walk())
        size = sum(fact.size if isinstance(fact, Formula) else 1 for fact in facts)
        if size > _LONGEST_CHAIN:
            return self.forgetting([variable])
        return self.knowing(variable, Formula(node, replace(before, known=used), size))


@lru_cache(maxsize=4096)
def number(value: int, depth: int) -> isl.PwAff:
    return isl.PwAff(f"{{ [{_coordinates(depth)}] -> [({value})] }}")


@lru_cache(maxsize=4096)
def parameter(name: str, depth: int) -> isl.PwAff:
    return isl.PwAff(f"[{name}] -> {{ [{_coordinates(depth)}] -> [({name})] }}")


@lru_cache(maxsize=1024)
def coordinate(position: int, depth: int) -> isl.PwAff:
    return isl.PwAff(f"{{ [{_coordinates(depth)}] -> [(_c_{position})] }}")


def deepened(value: isl.PwAff, depth: int) -> isl.PwAff:
    missing = depth - value.dim(IN)
    return value.add_dims(IN, missing) if missing else value


def as_number(value: isl.PwAff) -> int | None:
    if not value.is_cst() or value.n_piece() != 1:
        return None
    return int(str(value.get_pieces()[0][1].get_constant_val()))


def varies(value: isl.PwAff) -> bool:
    """Whether it depends on a counter."""
    return value.involves_dims(IN, 0, value.dim(IN))


def _coordinates(depth: int) -> str:
    return ", ".join(f"_c_{position}" for position in range(depth))
