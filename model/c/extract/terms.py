"""Spells the code that the reader adds: guards, control variables and the closed forms of running variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import islpy as isl

from ...ir.expressions import (
    Assignment,
    Compound,
    Constant,
    Counter,
    Expression,
    Opaque,
    Operation,
    Reference,
    separated,
)
from ...ir.guards import Guarded
from ...ir.statements import Access
from ...ir.types import INDEX, INT
from ...support.isltools import IN, SET
from ..parse.syntax import CNode, Symbol
from .drafts import Setting
from .effects import Touch
from .polynomials import Value
from .scope import GuardDraft, Running, Term, as_number, deepened
from .typed_tree import value_type


class TermSpeller:
    """For one statement, whose instances are in `space`."""

    def __init__(
        self, space: isl.Space, accesses: Sequence[tuple[Touch, Access]], temporaries: Mapping[Symbol, str]
    ) -> None:
        self._space, self._accesses, self._temporaries = space, accesses, temporaries

    def guarded(self, guards: Sequence[GuardDraft], body: Expression) -> Expression:
        for guard in reversed(guards):
            body = Guarded.of(self._term(guard.test), body, guard.loop)
        return body

    def setting(self, setting: Setting, source: Expression | None) -> Expression:
        """`source` is the tree of the source's expression that it uses."""
        pieces: list[str | Expression] = []
        for piece in setting.value:
            if isinstance(piece, CNode):
                assert source
                pieces.append(source)
            elif isinstance(piece, Running):
                pieces.append(self.moved(self._variable(setting.variable), setting.variable, piece))
            else:
                pieces.append(piece if isinstance(piece, str) else self._term(piece))
        target = self._variable(setting.variable, is_target=True)
        if setting.array_type:
            copy = ("__builtin_memcpy(", target, ", (", *pieces, f"), sizeof({setting.array_type}));")
            return replace(Opaque.of(copy), extent=source.extent if source else None)
        assignment = Assignment.of(target, Opaque(*separated(pieces), target.type, has_memory=False))
        return replace(Compound.of(assignment), extent=source.extent if source else None)

    def moved(self, start: Expression, variable: Symbol, fact: Running) -> Expression:
        """The value of a running variable, which itself still holds `start`."""
        if fact.offset.is_zero:
            return start
        pieces = ["(", start, *self._addends(fact.offset, "" if fact.fits_int else "(long long)"), ")"]
        if not variable.is_pointer:
            pieces = [f"(({variable.type.spelling})", *pieces, ")"]
        return Opaque(*separated(pieces), value_type(variable.type), has_memory=False)

    def _addends(self, value: Value, cast: str) -> list[str | Expression]:
        pieces: list[str | Expression] = []
        for product in value.products:
            pieces += [f" + {cast}", self._term(product.coefficient)]
            pieces += [piece for factor in product.factors for piece in (" * ", self._term(factor))]
        return pieces if as_number(value.affine) == 0 else [*pieces, " + ", self._term(value.affine)]

    def _term(self, term: Term) -> Expression:
        if isinstance(term, Counter):
            return term
        if isinstance(term, Symbol):
            return self._variable(term)
        if isinstance(term, int):
            return Constant((str(term),), (), INT, integer=term)
        if isinstance(term, isl.PwAff):
            value = deepened(term, self._space.dim(SET)).set_tuple_id(IN, self._space.get_tuple_id(SET))
            return Counter.of(_text(term), value, INDEX)
        operator, *parts = term
        operands = (self._term(part) for part in parts)
        bracketed = (
            Operation(("(", ")"), (each,), INT, operator="()") if isinstance(each, Operation) else each
            for each in operands
        )
        return Operation(("", f" {operator} ", ""), tuple(bracketed), INT, operator=str(operator))

    def _variable(self, variable: Symbol, is_target: bool = False) -> Reference:
        """A thread's private copy may have taken the variable's place."""
        found = {
            at: touch.place.variable
            for at, (touch, access) in enumerate(self._accesses)
            if touch.place and not touch.node and access.writes == is_target
            if variable in (touch.place.variable, touch.place.variable.original)
        }
        name = self._temporaries.get(next(iter(found.values()), variable), variable.name)
        return Reference.of(name, (), tuple(found), value_type(variable.type))


def _text(value: isl.PwAff) -> str:
    """For the statement as it is shown. The coordinates go by their positions."""
    pieces = value.get_pieces()
    return f"({str(pieces[0][1]).rpartition('[(')[2].partition(')]')[0]})" if len(pieces) == 1 else "(…)"
