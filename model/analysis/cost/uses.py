"""A program's accesses at given sizes, as numbers that need isl no more."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from operator import mul

import islpy as isl

from ...ir.program import Program
from ...ir.statements import Access, Statement
from ...support.isltools import IN, OUT, SET, value_of
from .sets import Box, Point, at_sizes, box_of, limited

GUESSED_TRIPS = 100
_GUESSED_ELEMENTS = 1000  # along a subscript that has no known bounds
_SHORTEST_ROW = 16


@dataclass(frozen=True, eq=False)
class ArrayUse:
    """One access. It is given by `rows` if it is affine, and else by `relation`."""

    array: str
    writes: bool
    text: str
    rows: tuple[Point, ...] | None  # for each subscript, the counters' coefficients and then the constant
    relation: isl.Map
    is_irregular: bool = False  # which element of its range an instance takes depends on data

    def box(self, instances: Box) -> Box:
        """Bounds for the elements that a box of instances touches."""
        if self.rows is None:
            relation = self.relation
            for at, (low, high) in enumerate(instances):
                relation = relation.lower_bound_val(IN, at, value_of(low)).upper_bound_val(
                    IN, at, value_of(high)
                )
            elements = relation.range()
            return ((0, 0),) * elements.dim(SET) if elements.is_empty() else box_of(elements)
        spans = []
        for row in self.rows:
            least = most = row[-1]
            for factor, (low, high) in zip(row, instances, strict=False):
                if factor:
                    least += factor * (low if factor > 0 else high)
                    most += factor * (high if factor > 0 else low)
            spans.append((least, most))
        return tuple(spans)

    def element(self, instance: Point) -> Point:
        if self.rows is None:
            return tuple(low for low, _ in self.box(tuple(zip(instance, instance, strict=True))))
        return tuple([sum(map(mul, row, instance), row[-1]) for row in self.rows])


@dataclass(eq=False)
class SizedProgram:
    """A program with a value for each parameter."""

    program: Program
    parameters: Mapping[str, int]
    are_constants: bool  # whether the compiler knows the values too
    uses: dict[str, dict[int, ArrayUse]] = field(default_factory=dict)  # by statement and position
    row_lengths: dict[str, Point] = field(default_factory=dict)  # of flat arrays that were cut into rows

    def __post_init__(self) -> None:
        by_array: dict[str, list[tuple[str, int]]] = {}
        for statement in self.program.statements:
            own = self.uses[statement.name] = {}
            for at, access in enumerate(statement.accesses or ()):
                if not access.callee and not access.barrier:
                    own[at] = self._use(statement, at, access)
                    by_array.setdefault(access.array, []).append((statement.name, at))
        for array, places in by_array.items():
            self._cut_into_rows(array, places)

    @property
    def longest(self) -> int:
        """A loop or subscript with more values than this is taken to be bounded only by its type."""
        return max([2**30, *(4 * abs(value) for value in self.parameters.values())])

    def element_bytes(self, array: str) -> int:
        known = self.program.arrays.get(array)
        return max(known.value_type.bits // 8, 1) if known and known.value_type.bits else 8

    def _use(self, statement: Statement, at: int, access: Access) -> ArrayUse:
        relation = at_sizes(access.relation, self.parameters)
        text = " ".join((statement.spelling(at) or self.program.label(access.array)).split())
        if not relation.dim(OUT):
            return ArrayUse(access.array, access.writes, text, (), relation)
        if (rows := _affine_rows(relation)) is not None:
            return ArrayUse(access.array, access.writes, text, rows, relation)
        domain = at_sizes(statement.domain, self.parameters)
        if (inside := relation.intersect_domain(domain)).is_single_valued():
            return ArrayUse(access.array, access.writes, text, _affine_rows(inside), inside)
        if not domain.is_empty():
            relation = relation.intersect_domain(limited(domain, GUESSED_TRIPS, self.longest) or domain)
            if not relation.is_empty() and (
                cut := limited(relation.range(), _GUESSED_ELEMENTS, self.longest)
            ):
                relation = relation.intersect_range(cut)
        return ArrayUse(access.array, access.writes, text, None, relation, is_irregular=True)

    def _cut_into_rows(self, array: str, places: list[tuple[str, int]]) -> None:
        """Read `a[1000 * i + j]` as `a[i][j]`, so that a tile or a column of it is a box."""
        uses = [self.uses[name][at] for name, at in places]
        while all(use.rows for use in uses):
            factors = {abs(factor) for use in uses if use.rows for factor in use.rows[0][:-1]}
            length = min((factor for factor in factors if factor >= _SHORTEST_ROW), default=0)
            is_flat = array in self.row_lengths or all(len(use.rows or ()) == 1 for use in uses)
            if not is_flat or not length or any(factor > length and factor % length for factor in factors):
                return
            self.row_lengths[array] = (length, *self.row_lengths.get(array, ()))
            uses = [_with_rows_of(use, length) for use in uses]
            for (name, at), use in zip(places, uses, strict=True):
                self.uses[name][at] = use


def _with_rows_of(use: ArrayUse, length: int) -> ArrayUse:
    assert use.rows
    first, *others = use.rows
    outer = (
        *(factor // length if abs(factor) >= length else 0 for factor in first[:-1]),
        round(first[-1] / length),
    )
    inner = tuple(factor - length * part for factor, part in zip(first, outer, strict=True))
    return replace(use, rows=(outer, inner, *others))


def _affine_rows(relation: isl.Map) -> tuple[Point, ...] | None:
    if not relation.is_single_valued():
        return None
    pieces: list[isl.MultiAff] = []
    isl.PwMultiAff.from_map(relation).foreach_piece(lambda _, function: pieces.append(function))
    if len(pieces) != 1:
        return None
    rows = []
    for at in range(relation.dim(OUT)):
        subscript = pieces[0].get_at(at)
        if subscript.involves_locals() or not subscript.get_denominator_val().is_one():
            return None
        values = [subscript.get_coefficient_val(IN, i) for i in range(relation.dim(IN))]
        rows.append(tuple(int(value.to_str()) for value in (*values, subscript.get_constant_val())))
    return tuple(rows)
