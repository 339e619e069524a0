"""Where an expression is evaluated: the iterations, and what the variables are known to hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

import islpy as isl

from ...ir.expressions import Counter
from ...ir.guards import DataLoop
from ...support.isltools import IN, SET
from ..parse.syntax import CNode, Symbol

if TYPE_CHECKING:
    from .polynomials import Value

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
class KnownValue:
    """The value of an integer variable."""

    value: Value


@dataclass(frozen=True, eq=False)
class Expected:
    """What a variable was given just before the region. If the model uses that, the export tests it."""

    number: int


@dataclass(frozen=True, eq=False)
class Running:
    """A variable that has advanced by `offset` since the start of a loop."""

    base: Fact | None  # what was known about it then
    offset: Value
    is_pending: bool = True  # generated code has not added the offset to the variable yet
    is_as_on_entry: bool = False  # at the start of the loop, it had the value that the region found
    fits_int: bool = False  # every part of the offset does


Fact: TypeAlias = Count | Formula | KnownValue | Expected | Running
# A variable, a function of the counters, a counter, a number, or an operator with two operands.
Term: TypeAlias = "Symbol | isl.PwAff | Counter | int | tuple[str, Term, Term]"


@dataclass(frozen=True, eq=False)
class GuardDraft:
    """A test that depends on data, and that has to hold for some code to run."""

    test: Term
    loop: DataLoop | None = None  # the loop whose superset it narrows


def leaves_of(term: Term) -> list[Term]:
    return [*leaves_of(term[1]), *leaves_of(term[2])] if isinstance(term, tuple) else [term]


@dataclass(frozen=True, eq=False)
class CScope:
    """The iterations in which some code runs, and the known values of variables there."""

    where: isl.Set  # one coordinate for each loop around
    known: Mapping[Symbol, Fact] = field(default_factory=dict)
    certain: bool = True  # False: only some points of `where` get here, depending on data
    entered: isl.Set | None = None  # in a loop's test: where the loop is started
    guards: tuple[GuardDraft, ...] = ()
    conditions: tuple[
        tuple[CNode, CScope, bool], ...
    ] = ()  # on data, inside its statement, with their outcomes

    @property
    def depth(self) -> int:
        return self.where.dim(SET)

    def within(self, points: isl.Set) -> CScope:
        return replace(self, where=self.where.intersect(points).coalesce(), entered=None)

    def perhaps(self) -> CScope:
        return replace(self, certain=False)

    def under(self, *guards: GuardDraft) -> CScope:
        return replace(self, certain=False, guards=(*self.guards, *guards)) if guards else self

    @property
    def has_running(self) -> bool:
        return any(map(_is_pending, self.known.values()))

    def given(self, condition: CNode, holds: bool) -> CScope:
        """Inside a branch of a condition on data."""
        return replace(self, certain=False, conditions=(*self.conditions, (condition, self, holds)))

    def forgetting(self, variables: Collection[Symbol]) -> CScope:
        """Running variables stay, because all their changes are accounted for."""
        if not any(variable in self.known for variable in variables):
            return self
        kept = {v: fact for v, fact in self.known.items() if v not in variables or _is_pending(fact)}
        return replace(self, known=kept)

    def knowing(self, variable: Symbol, fact: Fact | None) -> CScope:
        if fact is None:
            return replace(self, known={v: old for v, old in self.known.items() if v is not variable})
        return replace(self, known={**self.known, variable: fact})

    def advancing(self, variable: Symbol, gain: Value) -> CScope:
        """After a running variable has gained so much."""
        fact = self.known[variable]
        assert isinstance(fact, Running)
        offset = fact.offset.at_depth(self.depth).plus(gain.at_depth(self.depth))
        return self.knowing(variable, replace(fact, offset=offset))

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


def _is_pending(fact: Fact) -> bool:
    return isinstance(fact, Running) and fact.is_pending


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


def is_linear(value: isl.PwAff) -> bool:
    return value.n_piece() == 1 and not value.get_pieces()[0][1].dim(isl.dim_type.div)


def varies(value: isl.PwAff) -> bool:
    """Whether it depends on a counter."""
    return value.involves_dims(IN, 0, value.dim(IN))


def _coordinates(depth: int) -> str:
    return ", ".join(f"_c_{position}" for position in range(depth))
