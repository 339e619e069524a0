"""Cells: instances that lie in one part of the present tree and in one part of the goal."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import islpy as isl

from ...support.errors import SchedtreeError
from ...support.memo import cached_property, memo
from ...tree.cursor import Loop
from .parts import TreePart, equalities_of, grouped, overlap
from .rows import ONE, Number, Quotient, Row, RowSpan, denominator, plus, quotients, substituted, times


class NoLoopSteps(SchedtreeError):
    """Some part of the goal cannot be reached by loop steps. The message says why."""


@dataclass(frozen=True, eq=False)
class MatchCell:
    now: TreePart
    goal: TreePart
    instances: isl.Set

    @cached_property
    def rows(self) -> list[Row]:
        """The present values of the loops."""
        return [self.simplified(row) for row in self.now.rows]

    @cached_property
    def wanted(self) -> list[Row]:
        """The values that the loops have in the goal."""
        return [self.simplified(row) for row in self.goal.rows]

    def simplified(self, row: Row) -> Row:
        """Without the variables that equalities of the instances determine. isl drops those at will."""
        fixed = _fixed_variables(self.instances)
        return substituted(row, fixed) if fixed else row

    def span(self, free: Iterable[Row] = ()) -> RowSpan:
        return RowSpan([*map(self.simplified, equalities_of(self.instances)), *free])

    def is_zero(self, row: Row) -> bool:
        return not row or not self.span().remainder(row)

    def terms(self, depth: int, rows: Iterable[Row]) -> list[tuple[Hashable, Row]]:
        """What an expression inside `depth` loops can use to make up `rows`, each with its value.

        The keys are ONE, the parameters' names, the loops' depths, and quotients of sums of those.
        """
        rows = [*rows, *self.rows[:depth], *equalities_of(self.instances)]
        names = {key for row in rows for key in row if isinstance(key, str)}
        found: list[tuple[Hashable, Row]] = [(name, {name: 1}) for name in sorted(names | {ONE})]
        found += enumerate(self.rows[:depth])
        for quotient in dict.fromkeys(q for row in rows for q in quotients(row)):
            if (inside := self._numerator(quotient, depth)) is not None:
                scale = denominator(inside)
                terms = tuple((key, int(value * scale)) for key, value in inside.items())
                found.append((Quotient(terms, quotient.divisor * scale), {quotient: 1}))
        return found

    def in_outer_terms(self, row: Row, depth: int) -> Row | None:
        """The row as a sum of `terms`; None if it varies inside the `depth` outer loops."""
        span = self.span()
        for label, value in self.terms(depth, [row]):
            span.add(value, label)
        return span.factors(row)

    def _numerator(self, quotient: Quotient, depth: int) -> Row | None:
        span, numerator = self.span(), quotient.numerator
        for name in {key for row in (numerator, *self.rows[:depth]) for key in row if isinstance(key, str)}:
            span.add({name: 1}, name)
        for outer, row in enumerate(self.rows[:depth]):
            span.add(row, outer)
        for inner in quotients(numerator):
            if (inside := self._numerator(inner, depth)) is not None and denominator(inside) == 1:
                terms = tuple((key, int(value)) for key, value in inside.items())
                span.add({inner: 1}, Quotient(terms, inner.divisor))
        return span.factors(numerator)


def cells_of(now: Iterable[TreePart], goal: Iterable[TreePart]) -> list[MatchCell]:
    """In the order of the present tree."""
    by_name = {group[0].statement: group for group in grouped(goal, lambda part: part.statement)}
    return [
        MatchCell(part, other, both)
        for part in now
        for other in by_name.get(part.statement, ())
        if (both := overlap(part.instances, other.instances)) is not None
    ]


def shared_loops(cells: Sequence[MatchCell]) -> list[Loop]:
    """The present loops that are around all of the cells."""
    first = cells[0].now
    depth = len(first.loops)
    for cell in cells[1:]:
        while cell.now.places[:depth] != first.places[:depth]:
            depth -= 1
    return list(first.loops[:depth])


def common_factors(
    cells: Sequence[MatchCell], wanted: Sequence[Row], offered: dict[int, list[Row]], outer: int
) -> Row | None:
    """One combination of the `offered` loops that gives every cell its `wanted` row, or None.

    Each cell may be off by an expression in the parameters and the `outer` outermost loops.
    """
    columns = [wanted, *offered.values()]
    stacked: list[dict[Hashable, Number]] = [{} for _ in columns]
    for number, cell in enumerate(cells):
        own = [column[number] for column in columns]
        free = cell.span(value for _, value in cell.terms(outer, own))
        for stack, row in zip(stacked, own, strict=True):
            stack.update(((number, key), value) for key, value in free.remainder(row).items())
    span = RowSpan()
    for label, stack in zip(offered, stacked[1:], strict=True):
        span.add(stack, label)
    return span.factors(stacked[0])


def expression(row: Row, loops: Sequence[Loop]) -> str:
    """A sum of `MatchCell.terms` as a step's argument, in the names of these outer loops."""
    if (scale := denominator(row)) > 1:
        return f"({expression(times(row, scale), loops)})/{scale}"
    text = ""
    for key, value in sorted(row.items(), key=lambda term: (term[0] == ONE, term[1] < 0)):
        if isinstance(key, Quotient):
            inside = expression(key.numerator, loops)
            name = f"floor({inside if inside.isidentifier() else f'({inside})'}/{key.divisor})"
        elif isinstance(key, int):
            name, value = _loop_name(loops, key), -value if loops[key].member.descending else value
        else:
            name = str(key)
        term = str(abs(value)) if key == ONE else name if abs(value) == 1 else f"{abs(value)}*{name}"
        text += f"-{term}" if value < 0 else f"+{term}"
    return text.removeprefix("+") or "0"


def _loop_name(loops: Sequence[Loop], depth: int) -> str:
    """A name of the loop that no loop inside it hides."""
    names = [[loop.name, *dict(loop.member.aliases).values()] for loop in loops[depth:]]
    for name in names[0]:
        if not any(name in inner for inner in names[1:]):
            return name
    raise NoLoopSteps(f"two loops are called {names[0][0]}")


@memo
def _fixed_variables(instances: isl.Set) -> dict[Hashable, Row]:
    fixed: dict[Hashable, Row] = {}
    for equality in equalities_of(instances):
        row = substituted(equality, fixed)
        units = [key for key, value in row.items() if isinstance(key, int) and abs(value) == 1]
        if units and not quotients(row):
            key = max(units)
            value = plus({key: 1}, row, -row[key])
            fixed = {other: substituted(old, {key: value}) for other, old in fixed.items()} | {key: value}
    return fixed
