"""Rows: the value of one loop for one statement, as a linear form, and linear algebra on them.

A rounded quotient counts as a variable of its own, so a tile loop is a row like any other.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import gcd, lcm

import islpy as isl

from ...support.isltools import IN, PARAM

Number = int | Fraction
# A key is a statement's coordinate by position, a parameter by name, ONE, or a Quotient. No value is zero.
Row = Mapping[Hashable, Number]
ONE = ""
_DIV = isl.dim_type.div


@dataclass(frozen=True)
class Quotient:
    """The numerator divided by `divisor` and rounded down, in the normal form that `floor_of` gives."""

    terms: tuple[tuple[Hashable, int], ...]
    divisor: int

    @property
    def numerator(self) -> Row:
        return dict(self.terms)


def plus(row: Row, other: Row, factor: Number = 1) -> Row:
    """`row + factor * other`."""
    result = dict(row)
    for key, value in other.items():
        if total := result.get(key, 0) + factor * value:
            result[key] = total.numerator if total.denominator == 1 else total
        else:
            result.pop(key, None)
    return result


def times(row: Row, factor: Number) -> Row:
    return plus({}, row, factor)


def denominator(row: Row) -> int:
    return lcm(*(value.denominator for value in row.values()))


def quotients(row: Row) -> list[Quotient]:
    return [key for key in row if isinstance(key, Quotient)]


def floor_of(row: Row, divisor: int) -> Row:
    """`floor(row / divisor)`, in a normal form, so that equal quotients are found equal however isl spells them."""
    scale = denominator(row)
    terms = {key: int(value * scale) for key, value in row.items()}
    common = gcd(divisor * scale, *(value for key, value in terms.items() if key != ONE))
    divisor = divisor * scale // common
    exact = {key: value // common for key, value in terms.items()}
    # floor(x / d) is also -floor((d - 1 - x) / d). The form with the smaller coefficients is taken.
    forms = []
    for sign, form in (1, exact), (-1, plus({ONE: divisor - 1}, exact, -1)):
        whole = times({key: value // divisor for key, value in form.items()}, sign)
        order = sorted(form, key=lambda key: (key == ONE, repr(key)))
        rest = {key: int(form[key] % divisor) for key in order if form[key] % divisor}
        if rest.keys() <= {ONE}:
            return whole
        for inner in quotients(rest):
            if rest[inner] == 1:
                flat = plus(inner.numerator, plus(rest, {inner: -1}), inner.divisor)
                return plus(whole, floor_of(flat, divisor * inner.divisor), sign)
        forms.append((list(rest.values()), plus(whole, {Quotient(tuple(rest.items()), divisor): sign})))
    return min(forms, key=lambda form: form[0])[1]


def row_of(value: isl.Aff) -> Row:
    row: Row = times({ONE: _number(value.get_constant_val())}, 1)
    for kind in (IN, PARAM, _DIV):
        for position in range(value.dim(kind)):
            if not (factor := value.get_coefficient_val(kind, position)).is_zero():
                term: Row = (
                    floor_of(row_of(value.get_div(position)), 1)
                    if kind == _DIV
                    else {position if kind == IN else value.get_dim_name(PARAM, position): 1}
                )
                row = plus(row, term, _number(factor))
    return row


def constraints_of(points: isl.Set) -> Iterator[tuple[Row, bool]]:
    """Each constraint as a row that is not negative, and whether the row is zero."""
    for piece in points.compute_divs().get_basic_sets():
        for constraint in piece.get_constraints():
            yield row_of(constraint.get_aff()), constraint.is_equality()


def substituted(row: Row, values: Mapping[Hashable, Row]) -> Row:
    """The row with some variables replaced, in its quotients too."""
    result: Row = {}
    for key, factor in row.items():
        if isinstance(key, Quotient):
            term = floor_of(substituted(key.numerator, values), key.divisor)
        else:
            term = values.get(key, {key: 1})
        result = plus(result, term, factor)
    return result


class RowSpan:
    """The linear combinations of some rows. Of rows that depend on each other, the earlier ones are used."""

    def __init__(self, free: Iterable[Row] = ()) -> None:
        """`free` rows can be used at will, and are not reported."""
        self._basis: list[tuple[Hashable, Row, Row]] = []
        for row in free:
            self.add(row)

    def add(self, row: Row, label: Hashable = None) -> None:
        rest, used = self._reduce(row)
        if rest:
            pivot = min(rest, key=lambda key: isinstance(key, str))
            made_of = plus({} if label is None else {label: 1}, used, -1)
            scale = 1 if rest[pivot] == 1 else 1 / Fraction(rest[pivot])
            self._basis.append((pivot, times(rest, scale), times(made_of, scale)))

    def remainder(self, row: Row) -> Row:
        """What no combination accounts for. It is a linear function of the row."""
        return self._reduce(row)[0]

    def factors(self, row: Row) -> Row | None:
        """How often each labelled row is in this one; None if it is no combination."""
        rest, used = self._reduce(row)
        return None if rest else used

    def _reduce(self, row: Row) -> tuple[Row, Row]:
        used: Row = {}
        for pivot, base, made_of in self._basis:
            if factor := row.get(pivot):
                row, used = plus(row, base, -factor), plus(used, made_of, factor)
        return row, used


def _number(value: isl.Val) -> Number:
    text = value.to_str()
    return Fraction(text) if "/" in text else int(text)
