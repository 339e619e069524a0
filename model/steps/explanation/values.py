"""Steps that give the outermost loop of a nest the values that it has in the goal.

A nest is the cells of one loop or leaf at some depth. The loops around it are right already.
"""

from collections.abc import Sequence
from enum import Enum, auto
from fractions import Fraction
from itertools import product
from math import gcd

from ...tree.cursor import Loop
from ..call import quote
from .cells import MatchCell, NoLoopSteps, cells_of, common_factors, expression, shared_loops
from .parts import grouped, parts_of, plain_rows, tile_number, tile_sizes
from .rows import ONE, Quotient, Row, denominator, floor_of, plus, quotients, times
from .separation import separate
from .trail import StepTrail, name_of, permutation

Nest = list[MatchCell]


class Progress(Enum):
    STEPPED = auto()  # a step was taken, so the cells are out of date
    ALIGNED = auto()  # the loop is right, but for an offset that the outer loops and the parameters give
    CONSTANT = auto()  # the wanted values are such an offset, so the nest belongs in one iteration of a loop


def align(trail: StepTrail, nest: Nest, wanted: list[Row], depth: int) -> Progress:
    """Take one step towards a loop at `depth` that has the `wanted` rows, unless none is needed."""
    loops = shared_loops(nest)
    offered = _offered(nest, depth)
    for at, rows in offered.items():
        if _are_equal(nest, rows, wanted):
            return _combine(trail, nest, {at: 1}, depth)
    factors = common_factors(nest, wanted, offered, depth)
    if factors and factors == {depth: Fraction(1, divisor := denominator(factors))} and divisor > 1:
        # The division is exact only once the loop has its offset.
        if not offset(trail, nest, [times(row, divisor) for row in wanted], depth):
            trail.take(f"scale-down {name_of(loops[depth])} factor={divisor}")
        return Progress.STEPPED
    if factors:
        return _combine(trail, nest, factors, depth)
    if factors is not None:
        runs_once = depth in offered and common_factors(nest, offered[depth], {}, depth) is not None
        return Progress.ALIGNED if runs_once else Progress.CONSTANT
    if _tile(trail, nest, wanted, depth):
        return Progress.STEPPED
    missing = [_missing_quotient(cell, row, depth) for cell, row in zip(nest, wanted, strict=True)]
    sizes = {cell: quotient and quotient.divisor for cell, quotient in zip(nest, missing, strict=True)}
    if len(set(sizes.values())) > 1:
        separate(trail, nest, depth, sizes.__getitem__)
    elif size := sizes[nest[0]]:
        points = [_point_row(row, q) for row, q in zip(wanted, missing, strict=True) if q]
        progress = align(trail, nest, points, depth)
        if progress is Progress.CONSTANT:
            raise NoLoopSteps("no loop can be tiled to give these values")
        if progress is Progress.ALIGNED:
            start: Row = {ONE: 1 - size} if loops[depth].member.descending else {}
            if not offset(trail, nest, [plus(row, start) for row in points], depth):
                trail.take(f"tile {name_of(loops[depth])} sizes={size}")
    else:
        separate(trail, nest, depth, _agreeing(nest, wanted, depth).__getitem__)
    return Progress.STEPPED


def offset(trail: StepTrail, nest: Nest, wanted: list[Row], depth: int) -> bool:
    """Take one skew or shift that brings an aligned loop closer to the `wanted` rows. False if it has them."""
    loops = shared_loops(nest)
    gaps = [plus(row, cell.rows[depth], -1) for cell, row in zip(nest, wanted, strict=True)]
    if all(cell.is_zero(gap) for cell, gap in zip(nest, gaps, strict=True)):
        return False
    name = name_of(loops[depth])
    for outer, factor in common_skew(nest, gaps, depth).items():
        assert isinstance(outer, int)
        trail.take(f"skew {name} {name_of(loops[outer])} factor={factor}")
        return True
    amounts = {cell: outer_expression(cell, gap, depth) for cell, gap in zip(nest, gaps, strict=True)}
    if any(len(grouped(own, amounts.get)) > 1 for own in grouped(nest, lambda cell: cell.now.statement)):
        separate(trail, nest, depth, amounts.get)
        return True
    group = next(group for group in grouped(nest, amounts.get) if amounts[group[0]] != "0")
    names = ",".join(dict.fromkeys(cell.now.statement for cell in group))
    only = f" only={quote(names)}" if len(group) < len(nest) else ""
    trail.take(f"shift {name} by={quote(amounts[group[0]])}{only}")
    return True


def common_skew(cells: Nest, gaps: list[Row], depth: int) -> Row:
    """How often to add each outer loop so that only constants and parameters are left of the gaps."""
    outer = {at: [cell.rows[at] for cell in cells] for at in range(depth)}
    factors = common_factors(cells, gaps, outer, 0) if any(gaps) else None
    return factors if factors and denominator(factors) == 1 else {}


def outer_expression(cell: MatchCell, row: Row, depth: int) -> str:
    terms = cell.in_outer_terms(row, depth)
    if terms is None:
        raise NoLoopSteps("the outer loops do not give the offset of a loop")
    return expression(terms, cell.now.loops[:depth])


def _offered(nest: Nest, depth: int) -> dict[int, list[Row]]:
    """The rows of each loop from `depth` on that holds the whole nest."""
    return {at: [cell.rows[at] for cell in nest] for at in range(depth, len(shared_loops(nest)))}


def _are_equal(nest: Nest, rows: Sequence[Row], others: Sequence[Row]) -> bool:
    return all(cell.is_zero(plus(a, b, -1)) for cell, a, b in zip(nest, rows, others, strict=True))


def _combine(trail: StepTrail, nest: Nest, factors: Row, depth: int) -> Progress:
    """One step towards making the loop at `depth` this combination of loops, which are given by depth."""
    if factors == {depth: 1}:
        return Progress.ALIGNED
    loops, cell = shared_loops(nest), nest[0]
    used = sorted(at for at in factors if isinstance(at, int))
    # The loop to change is one whose present values are not wanted further in.
    pivot = min(used, key=lambda at: (cell.rows[at] in cell.wanted[depth + 1 :], abs(factors[at]) != 1))
    others, own, name = [at for at in used if at != pivot], Fraction(factors[pivot]), name_of(loops[pivot])
    whole = times(factors, denominator(factors))
    sizes = {at: abs(int(whole[at])) for at in used}
    if depth not in factors and _is_spare(nest, depth):
        line = f"remove-loop {name_of(loops[depth])}"
    elif not others and own.numerator == 1:
        line = permutation([name_of(loop) for loop in (loops[pivot], *loops[depth:pivot])])
    elif len(used) > 1 and min(sizes.values()) > 1 and gcd(*sizes.values()) == 1:
        # Euclid's algorithm: skews alone get there, where scaling a loop would leave gaps in it.
        small, *_, large = sorted(used, key=sizes.__getitem__)
        line = (
            f"skew {name_of(loops[small])} {name_of(loops[large])} factor={int(whole[large] / whole[small])}"
        )
    elif others and own > 0 and all(at > pivot and whole[at] == 1 for at in others):
        factor = f" factor={whole[pivot]}" if whole[pivot] > 1 else ""
        line = f"wavefront {' '.join(name_of(loops[at]) for at in used)}{factor}"
    elif whole[pivot] != 1:
        line = f"reverse {name}" if whole[pivot] == -1 else f"scale {name} factor={whole[pivot]}"
    else:
        line = f"skew {name} {name_of(loops[others[0]])} factor={whole[others[0]]}"
    trail.take(line)
    return Progress.STEPPED


def _is_spare(nest: Nest, depth: int) -> bool:
    """Whether the loop at `depth` counts tiles that the goal does not have, or runs once."""
    for cell in nest:
        row, others = cell.rows[depth], cell.rows[:depth] + cell.rows[depth + 1 :]
        span = cell.span([*others, *(value for _, value in cell.terms(0, cell.rows))])
        if row in cell.wanted[depth:] or any(map(span.remainder, cell.wanted)):
            return False
    return True


def _tile(trail: StepTrail, nest: Nest, wanted: list[Row], depth: int) -> bool:
    """Tile loops as they stand, if that gives the wanted rows or something to make them from."""
    loops, offered = shared_loops(nest), _offered(nest, depth)
    run: dict[int, int] = {}
    rows = wanted
    while found := [
        t for t in _tilings(nest, rows, depth) if t[0] not in run and _are_equal(nest, t[2], rows)
    ]:
        at, size, _ = found[0]
        following = depth + len(run) + 1
        if run and _is_unrolled(nest, at, depth):
            break
        run[at] = size
        if any(len(cell.wanted) <= following for cell in nest) or _is_unrolled(nest, at, depth):
            break
        if len({cell.goal.places[: following + 1] for cell in nest}) > 1:
            break
        rows = [cell.wanted[following] for cell in nest]
    if len(run) == 1 and _unroll(trail, nest, *next(iter(run.items())), depth):
        return True
    if not run and _diamond(trail, nest, wanted, depth):
        return True
    for at, size, tiles in () if run else _tilings(nest, wanted, depth):
        if common_factors(nest, wanted, offered | {-1: tiles}, depth) is not None:
            run = {at: size}
            break
    if run:
        sizes = list(run.values())
        text = ",".join(map(str, sizes if len(set(sizes)) > 1 else sizes[:1]))
        trail.take(f"tile {' '.join(name_of(loops[at]) for at in run)} sizes={text}")
    return bool(run)


def _tilings(nest: Nest, wanted: list[Row], depth: int) -> list[tuple[int, int, list[Row]]]:
    """The depth, the size and the resulting rows of each tiling of one loop that might be of use."""
    loops = shared_loops(nest)
    return [
        (at, size, [tile_number(row, size, loops[at].member.descending) for row in rows])
        for at, rows in _offered(nest, depth).items()
        for size in sorted({s for tile, row in zip(wanted, rows, strict=True) for s in tile_sizes(tile, row)})
    ]


def _is_unrolled(nest: Nest, at: int, depth: int) -> bool:
    """Whether the goal has the values of the loop `at` in an unrolled loop, and no other tiles of them."""
    cell = nest[0]
    inner = [n for n in range(depth + 1, len(cell.wanted)) if cell.wanted[n] == cell.rows[at]]
    if not inner or cell.goal.loops[inner[0]].member.loop_type != "unroll":
        return False
    point = cell.rows[at]
    return sum(_is_tile_of(row, point) for row in cell.wanted[depth : inner[0]]) <= 1


def _is_tile_of(row: Row, point: Row) -> bool:
    return any(floor_of(point, size) == row for size in tile_sizes(row, point))


def _unroll(trail: StepTrail, nest: Nest, at: int, size: int, depth: int) -> bool:
    """Say `unroll` or `unroll-jam` for a tiling whose point loop is unrolled, if the strides start alike."""
    if at != depth or not _is_unrolled(nest, at, depth):
        return False
    loop, cell = shared_loops(nest)[at], nest[0]
    verb = "unroll" if cell.wanted[depth + 1] == cell.rows[at] else "unroll-jam"
    line, place = f"{verb} {name_of(loop)} factor={size}", cell.now.places[: depth + 1]
    for step in trail.outcomes([line]):
        after = cells_of(parts_of(step.state.tree), dict.fromkeys(each.goal for each in nest))
        if counts_tiles([each for each in after if each.now.places[: depth + 1] == place], depth):
            trail.take(line)
            return True
    return False


def counts_tiles(cells: Nest, depth: int) -> bool:
    """Whether the loop at `depth` has the wanted values, or steps through the wanted tiles by their size."""
    if any(len(cell.rows) <= depth for cell in cells):
        return False
    wanted = [cell.wanted[depth] for cell in cells]
    plain = [
        cell.simplified(row)
        for cell, row in zip(cells, plain_rows([c.now for c in cells], depth), strict=True)
    ]
    return _are_equal(cells, [cell.rows[depth] for cell in cells], wanted) or _are_equal(cells, plain, wanted)


def _diamond(trail: StepTrail, nest: Nest, wanted: list[Row], depth: int) -> bool:
    loops: list[Loop] = shared_loops(nest)
    offered = _offered(nest, depth)
    for size in {q.divisor for row in wanted for q in quotients(row)}:
        for time, space, slope in product(offered, offered, (1, 2, 3)):
            rows = [
                plus(floor_of(plus(x, t, slope), size), floor_of(plus(times(x, -1), t, slope), size))
                for t, x in zip(offered[time], offered[space], strict=True)
            ]
            if time != space and _are_equal(nest, rows, wanted):
                steeper = f" slope={slope}" if slope > 1 else ""
                trail.take(f"diamond {name_of(loops[time])} {name_of(loops[space])} size={size}{steeper}")
                return True
    return False


def _missing_quotient(cell: MatchCell, row: Row, depth: int) -> Quotient | None:
    """A quotient in the row that the cell's loops cannot make up."""
    span = cell.span([*cell.rows, *(value for _, value in cell.terms(depth, [row, *cell.rows]))])
    if not span.remainder(row):
        return None
    for quotient in quotients(row):
        if span.remainder({quotient: 1}):
            return quotient
    raise NoLoopSteps(f"the loops around {cell.now.statement} do not tell its instances apart")


def _point_row(row: Row, quotient: Quotient) -> Row:
    """A row whose tiles give `row`, or at least the quotient in it."""
    size, sign = quotient.divisor, row[quotient]
    if abs(sign) != 1 or len(quotients(row)) > 1:
        return quotient.numerator
    point = plus(times(plus(row, {quotient: -sign}), size), quotient.numerator, sign)
    return point if sign > 0 else plus(point, {ONE: size - 1})


def _agreeing(nest: Nest, wanted: list[Row], depth: int) -> dict[MatchCell, int]:
    """A number for each cell, the same for neighbours that one combination of their common loops serves."""
    numbers: dict[MatchCell, int] = {}
    group: Nest = []
    rows: list[Row] = []
    number = 0
    for cell, row in zip(nest, wanted, strict=True):
        both = [*group, cell]
        if group and common_factors(both, [*rows, row], _offered(both, depth), depth) is None:
            group, rows, number = [], [], number + 1
        group.append(cell)
        rows.append(row)
        numbers[cell] = number
    if not number:
        raise NoLoopSteps("no combination of the loops gives these values")
    return numbers
