"""A tree as a flat list of parts, each with its place and the values of the loops around it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, permutations
from typing import TypeVar

import islpy as isl

from ...support.isltools import pieces_of, sets_by_name, tuple_name
from ...support.memo import memo, recent_memo
from ...tree.cursor import Cursor, Loop
from ...tree.nodes import Band, Branching, Context, Domain, Filter, Leaf, Mark
from .rows import ONE, Row, RowSpan, constraints_of, floor_of, plus, quotients, row_of, times

T = TypeVar("T")
Place = tuple[int, ...]  # a position in a body; it grows longer where a loop around it is taken out


@dataclass(frozen=True, eq=False)
class TreePart:
    """Instances of one statement that end at one node, and on which every loop has one affine expression."""

    statement: str
    instances: isl.Set
    end: Cursor  # a leaf, or a node that loop steps cannot make, such as an extension
    loops: tuple[Loop, ...]
    rows: tuple[Row, ...]  # one for each loop
    places: tuple[Place, ...]  # its position in the root's body, and in the body of each loop

    @property
    def is_opaque(self) -> bool:
        return not isinstance(self.end.node, Leaf)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items with equal keys together, in the order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


@memo
def parts_of(tree: Domain) -> list[TreePart]:
    """In the order of the tree. Statements that share a leaf get places by name, as ties are broken."""
    root = Cursor(tree)
    start = [
        TreePart(name, piece, root, (), (), ())
        for name, pieces in sets_by_name(tree.instances).items()
        for piece in pieces
        if not piece.is_empty()
    ]
    return list(_parts(root.child(), start, count()))


def without_tile_offsets(parts: list[TreePart], depth: int = 0) -> list[TreePart]:
    """The same order with tiles as the `tile` step makes them.

    isl and Polly let tile loops take steps of the tile size, or point loops start at 0 in each tile.
    """
    result = []
    for group in grouped(parts, lambda part: part.places[depth]):
        if len(group[0].rows) > depth:
            rows = plain_rows(group, depth)
            group = [_with_row(part, depth, row) for part, row in zip(group, rows, strict=True)]
            group = without_tile_offsets(group, depth + 1)
        result += group
    return result


def without_zero_loops(parts: list[TreePart], depth: int = 0) -> list[TreePart]:
    """The parts without the loops whose value is always 0, which tiles of size 1 leave."""
    result = []
    for group in grouped(parts, lambda part: part.places[depth]):
        if len(group[0].rows) <= depth:
            result += group
        elif any(part.rows[depth] for part in group):
            result += without_zero_loops(group, depth + 1)
        else:
            result += without_zero_loops([_without_loop(part, depth) for part in group], depth)
    return result


def untiled(parts: list[TreePart], hoist: bool, depth: int = 0) -> list[TreePart]:
    """The parts without their tile loops. With `hoist`, each point loop takes the place of its tile loop."""
    result = []
    for group in grouped(parts, lambda part: part.places[depth]):
        if len(group[0].rows) <= depth:
            result += group
        elif not (points := _point_loops(group, depth)):
            result += untiled(group, hoist, depth + 1)
        else:
            is_shared = len({part.places[: at + 1] for part, at in zip(group, points, strict=True)}) == 1
            if hoist or not is_shared:
                pairs = zip(group, points, strict=True)
                group = [_without_loop(_with_row(part, depth, part.rows[at]), at) for part, at in pairs]
            else:
                group = [_without_loop(part, depth) for part in group]
            result += untiled(group, hoist, depth)
    return result


def permuted(parts: list[TreePart], depth: int = 0) -> Iterator[list[TreePart]]:
    """The parts with up to three perfectly nested loops in another order, for each such nest and order."""
    for group in grouped(parts, lambda part: part.places[depth]):
        end = depth
        while len(group[0].rows) > end and len({part.places[: end + 1] for part in group}) == 1:
            end += 1
        others = [part for part in parts if part not in group]
        for order in list(permutations(range(depth, min(end, depth + 3))))[1:]:
            depths = [*range(depth), *order]
            yield others + [
                replace(part, rows=(*(part.rows[at] for at in depths), *part.rows[len(depths) :]))
                for part in group
            ]
        if end > depth:
            yield from (others + inner for inner in permuted(group, end))


def tile_number(row: Row, size: int, descending: bool) -> Row:
    """The row of the tile loop that `tile` makes for a loop."""
    return floor_of(plus(row, {ONE: size - 1}) if descending else row, size)


def tile_sizes(tile: Row, point: Row) -> list[int]:
    """The sizes that could turn the row `point` into one with the quotients of `tile`."""
    inner = [1, *(each.divisor for each in quotients(point))]
    factors = [1, *(abs(int(value)) for key, value in point.items() if key != ONE)]
    found = {q.divisor * f // d for q in quotients(tile) for d in inner for f in factors}
    return sorted(size for size in found if size > 1)


@recent_memo
def overlap(instances: isl.Set, other: isl.Set) -> isl.Set | None:
    """The intersection, or None if it is empty. It is the first set itself if that lies in the second."""
    if instances is other or other.plain_is_universe():
        return instances
    if (both := instances.intersect(other)).is_empty():
        return None
    return instances if instances.is_subset(other) else both


@memo
def equalities_of(instances: isl.Set) -> list[Row]:
    """Rows that are zero for all of the instances."""
    return [
        row for row, is_zero in constraints_of(isl.Set.from_basic_set(instances.affine_hull())) if is_zero
    ]


def _parts(cursor: Cursor, parts: list[TreePart], places: Iterator[int]) -> Iterator[TreePart]:
    node = cursor.node
    if not parts:
        return
    if isinstance(node, Filter):
        filters = sets_by_name(node.instances)
        parts = [kept for p in parts for each in filters.get(p.statement, ()) for kept in _within(p, each)]
    elif isinstance(node, Band):
        for loop in cursor.loops:
            values, place, places = (
                _rows_of(loop.member.schedule),
                (next(places),),
                count(),
            )
            parts = [
                replace(own, loops=(*own.loops, loop), rows=(*own.rows, row), places=(*own.places, place))
                for part in parts
                for where, row in values.get(part.statement, ())
                for own in (_within(part, where) if len(values[part.statement]) > 1 else [part])
            ]
    elif not isinstance(node, Branching | Mark) and not (isinstance(node, Context) and not node.is_anchored):
        for group in grouped(parts, lambda part: part.statement if isinstance(node, Leaf) else None):
            place = (next(places),)
            yield from (replace(part, end=cursor, places=(*part.places, place)) for part in group)
        return
    for child in cursor.children:
        yield from _parts(child, parts, places)


def _within(part: TreePart, where: isl.Set) -> list[TreePart]:
    instances = overlap(part.instances, where)
    return [] if instances is None else [replace(part, instances=instances)]


@memo
def _rows_of(schedule: isl.UnionPwAff) -> dict[str, list[tuple[isl.Set, Row]]]:
    """For each statement, the pieces of a loop's value, each with where it holds."""
    return {
        tuple_name(piece.get_domain_space()): [(where, row_of(value)) for where, value in piece.get_pieces()]
        for piece in pieces_of(schedule)
    }


def plain_rows(group: list[TreePart], depth: int) -> list[Row]:
    """The rows of one loop, as `without_tile_offsets` gives them."""
    rows = [part.rows[depth] for part in group]
    choices = [rows]
    for outer in reversed(range(depth)):
        tiles = [part.rows[outer] for part in group]
        pairs = list(zip(rows, tiles, strict=True))
        for size in {int(-row.get(q, 0) * tile[q]) for row, tile in pairs for q in quotients(tile)}:
            whole = [plus(row, tile, size) for row, tile in pairs]
            if size > 1 and [floor_of(row, size) for row in whole] == tiles:
                choices.append(whole)
    if (simplest := min(choices, key=lambda some: sum(len(quotients(row)) for row in some))) is not rows:
        return simplest
    for size in {abs(int(row[q])) for row in rows for q in quotients(row)} - {0, 1}:
        is_multiple = all(value % size == 0 for row in rows for key, value in row.items() if key != ONE)
        if is_multiple and len({row.get(ONE, 0) % size for row in rows}) == 1:
            return [floor_of(row, size) for row in rows]
    return rows


def _point_loops(group: list[TreePart], depth: int) -> list[int]:
    """For each part, the depth of the innermost loop of which the loop at `depth` counts the tiles."""
    if not any(quotients(part.rows[depth]) for part in group):
        return []
    sizes = {size for part in group for row in part.rows for size in tile_sizes(part.rows[depth], row)}
    for size in sorted(sizes):
        points = [_point_loop(part, depth, size) for part in group]
        if all(points):
            return points
    return []


def _point_loop(part: TreePart, depth: int, size: int) -> int:
    zero = RowSpan(equalities_of(part.instances))
    for at in reversed(range(depth + 1, len(part.rows))):
        for descending in (False, True):
            if not zero.remainder(
                plus(times(part.rows[depth], -1), tile_number(part.rows[at], size, descending))
            ):
                return at
    return 0


def _with_row(part: TreePart, depth: int, row: Row) -> TreePart:
    return replace(part, rows=(*part.rows[:depth], row, *part.rows[depth + 1 :]))


def _without_loop(part: TreePart, depth: int) -> TreePart:
    """The body of the loop takes its place, between the loop's neighbours."""
    places = (*part.places[:depth], part.places[depth] + part.places[depth + 1], *part.places[depth + 2 :])
    loops, rows = list(part.loops), list(part.rows)
    del loops[depth], rows[depth]
    return replace(part, loops=tuple(loops), rows=tuple(rows), places=places)
