"""The geometry of an iteration-space plot: points, their order, tiles and dependence arrows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, product

import islpy as isl

from .. import limits
from ..analysis.dataflow import Dependence, direct_dependences
from ..analysis.witness import Instance
from ..steps.arguments import parameter_names
from ..steps.selectors import leaves_of
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.isltools import IN, NO_PAIRS, isl_errors, maps_of, natural_key, union_all, union_of_sets
from ..tree.cursor import Loop
from .axes import counterpart, default_axes, find_axes, is_coarse, tile_loops
from .focus import WINDOW, Spot, largest_tile, tile_corner, violated_pair, witness_statements
from .instances import (
    Centre,
    Coordinates,
    Piece,
    at_parameters,
    choose_parameters,
    pairs_of,
    parameters_of,
    windows,
)

_USUAL_SIZE = 8  # of a parameter


@dataclass(frozen=True)
class Point:
    """The instances of one statement at one position. There are several where loops are not on an axis."""

    statement: str
    position: Coordinates  # a value for each axis
    instances: tuple[str, ...]  # in the order in which they run, each such as `S0[t=0, x=4]`
    times: tuple[int, ...]  # when each runs, counted from 0 over all plotted instances
    tile: int | None = None  # tiles are numbered in the order in which they start
    shade: int = 0  # a small number that differs between tiles that touch

    @property
    def instance(self) -> str:
        """The first one."""
        return self.instances[0]


@dataclass(frozen=True)
class Arrow:
    """A direct dependence between points, by their indices. The two are equal if no axis shows it."""

    source: int
    sink: int
    kind: str
    array: str | None
    violated: bool


@dataclass(frozen=True)
class Plot:
    loops: tuple[str, ...]  # selectors
    axes: tuple[str, ...]  # their names
    parameters: Mapping[str, int]  # those that matter, with the values used
    statements: tuple[str, ...]
    points: tuple[Point, ...]  # in the order in which they first run
    arrows: tuple[Arrow, ...]
    notes: tuple[str, ...]  # what was left out; always show these
    focus: int | None = None  # the point to look at first: a violated dependence's source, or a tile's corner

    def _repr_svg_(self) -> str:
        from .plot_svg import figure_svg

        return figure_svg([("", self)])

    @property
    def instances(self) -> int:
        return sum(len(point.times) for point in self.points)

    @property
    def tiles(self) -> int:
        return len({point.tile for point in self.points} - {None})

    @property
    def bounds(self) -> list[tuple[int, int]]:
        """The least and greatest value on each axis."""
        columns = zip(*(point.position for point in self.points), strict=True)
        return [(min(column), max(column)) for column in columns] or [(0, 0)] * len(self.axes)


def plot_of(
    state: State,
    loops: Sequence[str] = (),
    parameters: Mapping[str, int] | None = None,
    *,
    statements: Sequence[str] = (),
    limit: int = limits.PLOTTED_INSTANCES,
) -> Plot:
    """Instances placed by the values of one to three loops, by default those of `default_axes`.

    The statements are by default those in the outermost of the loops. One that is not in a chosen loop is
    placed by its own loop of that name. Parameters that are not given get small values.
    The plot holds the witness of an illegal state, and else the corner where large tiles meet.
    """
    selectors = tuple(loops or default_axes(state))
    axes = find_axes(state, selectors)
    notes: list[str] = []
    with isl_errors("cannot plot"):
        placed = _placed(state, axes, statements, notes)
        names = sorted({piece.statement for piece, _ in placed}, key=natural_key)
        dependences = direct_dependences(state.program, names) if state.program.has_accesses else []
        values = _parameter_values(state, placed, dependences, parameters or {})
        placed = [(replace(piece, times=at_parameters(piece.times, values)), own) for piece, own in placed]
        placed = [(piece, own) for piece, own in placed if not piece.times.is_empty()]
        pair = violated_pair(state, dependences, values) if {*witness_statements(state)} <= {*names} else []
        spots = pair or _tile_corner(placed)
        limit = min(limit, limits.PLOTTED_INSTANCES)
        corners, width = windows(
            [piece.times.domain() for piece, _ in placed],
            limit,
            [_centres(state, piece, placed, spots) for piece, _ in placed],
            WINDOW if spots and not parameters else None,
        )
        if width and spots:
            place = "the violated dependence" if pair else "a corner where tiles meet"
            notes.append(f"only {width} iterations around {place} are shown")
        elif width:
            notes.append(f"over {limit} instances: only a corner is shown, {width} iterations wide")
        placed = [
            (replace(piece, times=piece.times.intersect_domain(corner)), own)
            for (piece, own), corner in zip(placed, corners, strict=True)
        ]
        points, index = _points(state, placed, limit)
        arrows = _arrows(state, dependences, values, union_of_sets(corners), index, notes)
    ends = [index[spot] for spot in spots if spot in index]
    if ends[1:] and not any([arrow.source, arrow.sink] == ends and arrow.violated for arrow in arrows):
        witness = state.verdict.witness  # it is no direct dependence
        assert witness
        arrows += (Arrow(ends[0], ends[1], witness.kind or "", witness.array, violated=True),)
    axis_names, focus = tuple(axis.name for axis in axes), next(iter(ends), None)
    plot = Plot(selectors, axis_names, values, tuple(names), points, arrows, (), focus)
    return replace(plot, notes=(*notes, *_remarks(state, plot)))


def check_parameters(state: State, values: Mapping[str, object]) -> None:
    """Raises SchedtreeError unless they are whole numbers for parameters of the program."""
    known = parameter_names(state)
    subscripts = (access.relation for each in state.program.statements for access in each.accesses or ())
    known += parameters_of(subscripts) if values.keys() - known else ()
    for name, value in values.items():
        if name not in known:
            listed = ", ".join(dict.fromkeys(known)) or "none"
            raise SchedtreeError(f"there is no parameter {name}; the parameters are {listed}")
        if not isinstance(value, int):
            raise SchedtreeError(f"{name}: expected a whole number, got {value!r}")


Placed = list[tuple[Piece, list[Loop | None]]]  # each piece with its loop for each axis, if it has one
_OUTSIDE = -1  # where a statement goes on an axis that it has no loop for


def _placed(state: State, axes: list[Loop], statements: Sequence[str], notes: list[str]) -> Placed:
    leaves = min(axes, key=lambda axis: axis.depth).cursor.leaves
    if statements:
        leaves = list(dict.fromkeys(leaf for name in statements for leaf in leaves_of(state.tree, name)))
    violating = () if statements else witness_statements(state)
    if any(name in leaf.statements for leaf in leaves for name in violating):
        leaves = list(
            dict.fromkeys([*(leaf for name in violating for leaf in leaves_of(state.tree, name)), *leaves])
        )
    innermost = max(axes, key=lambda axis: axis.depth).cursor
    placed: Placed = []
    outside: dict[str, None] = {}
    for leaf in sorted(
        leaves, key=lambda leaf: ({*violating}.isdisjoint(leaf.statements), not innermost.contains(leaf))
    ):
        if len({piece.statement for piece, _ in placed}) >= limits.PLOTTED_STATEMENTS:
            break
        for times in maps_of(leaf.prefix_schedule):
            piece = Piece(leaf, times)
            own = [counterpart(axis, leaf, piece.statement) for axis in axes]
            if statements and piece.statement not in statements:
                continue
            if all(own):
                placed.append((piece, own))
            elif piece.statement in violating:
                placed.append((piece, _stand_ins(piece, axes, own, notes)))
            else:
                outside[piece.statement] = None
    if not placed:
        raise SchedtreeError(f"no statement is in all of the loops {', '.join(axis.name for axis in axes)}")
    kept = list(dict.fromkeys(piece.statement for piece, _ in placed))[: limits.PLOTTED_STATEMENTS]
    present = {name for leaf in leaves for name in leaf.statements if not statements or name in statements}
    if present.difference(kept, outside):
        notes.append(f"only {len(kept)} of {len(present)} statements are shown")
    if outside:
        listed = ", ".join(list(outside)[:6]) + (", …" if len(outside) > 6 else "")
        notes.append(f"left out, as outside these loops: instances of {listed}")
    return [(piece, own) for piece, own in placed if piece.statement in kept]


def _stand_ins(piece: Piece, axes: list[Loop], own: list[Loop | None], notes: list[str]) -> list[Loop | None]:
    """For a statement that has to be shown: its other loops take the places of the axes that it is not in."""
    spare = [loop for loop in piece.leaf.outer_loops if loop not in own and not is_coarse(loop)]
    found = []
    for axis, loop in zip(axes, own, strict=True):
        found.append(loop or next((each for each in spare if each.depth == axis.depth), None))
        place = f"by its loop {found[-1].name}" if found[-1] else f"at {_OUTSIDE}"
        if (
            not loop
            and (note := f"{piece.statement} is not in {axis.name}, and is placed {place}") not in notes
        ):
            notes.append(note)
    return found


def _tiling(placed: Placed) -> tuple[Piece, list[Loop], list[Loop]] | None:
    """The first piece that is in tiles too large to show whole, with its axes and its tile loops."""
    for piece, own in placed:
        axes = list(filter(None, own))
        if largest_tile(tiles := tile_loops(piece.leaf, axes)) > _USUAL_SIZE // 2:
            return piece, axes, tiles
    return None


def _tile_corner(placed: Placed) -> list[Spot]:
    return tile_corner(*tiling) if (tiling := _tiling(placed)) else []


def _centres(state: State, piece: Piece, placed: Placed, spots: list[Spot]) -> list[Centre]:
    """Each spot in a piece's coordinates. Those of another statement are matched by their names."""
    found: list[Centre] = []
    for statement, values in spots:
        if statement == piece.statement:
            found.append(dict(enumerate(values)))
        elif theirs := next((each for each, _ in placed if each.statement == statement), None):
            named = dict(zip(_counters(state, theirs), values, strict=False))
            found.append({at: named[n] for at, n in enumerate(_counters(state, piece)) if n and n in named})
    return found or [{}]


def _parameter_values(
    state: State, placed: Placed, dependences: list[Dependence], given: Mapping[str, int]
) -> dict[str, int]:
    times = [piece.times for piece, _ in placed]
    names = parameters_of([*times, *(each.relation for each in dependences)])
    witness = dict(state.verdict.witness.parameters if state.verdict.witness else ())
    size = _USUAL_SIZE // 2 if len(placed[0][1]) == 3 else _USUAL_SIZE
    if not witness_statements(state) and (tiling := _tiling(placed)):
        size = 2 * largest_tile(tiling[2]) + _USUAL_SIZE
    running = [each.domain().params() for each in times]

    def near(usual: Mapping[str, int]) -> dict[str, int]:
        return choose_parameters(names, given, usual, state.program.valid_parameters, running)

    least = {name: witness.get(name, 0) for name in names}
    values = near({name: size if value <= size else value + WINDOW // 2 for name, value in least.items()})
    if witness_statements(state) and not violated_pair(state, dependences, values):
        return near({name: witness.get(name, size) for name in names})
    return values


def _points(
    state: State, placed: Placed, limit: int
) -> tuple[tuple[Point, ...], dict[tuple[str, Coordinates], int]]:
    """The points, and for each instance the index of its point."""
    runs = []
    for piece, own in placed:
        tiles = [loop.depth for loop in tile_loops(piece.leaf, list(filter(None, own)))]
        axes = [(loop.depth, -1 if loop.member.descending else 1) if loop else None for loop in own]
        nest = piece.leaf.outer_loops[tiles[-1]].cursor.child_positions if tiles else ()
        for instance, values in pairs_of(piece.times, limit):
            position = tuple([axis[1] * values[axis[0]] if axis else _OUTSIDE for axis in axes])
            tile = (nest, *[values[depth] for depth in tiles]) if tiles else None
            runs.append((piece.time(instance, values), piece, instance, position, tile))
    runs.sort(key=lambda run: run[0])
    numbers: dict[tuple[str, Coordinates], int] = {}
    tile_numbers: dict[object, int] = {}
    firsts: list[Point] = []
    times: list[dict[int, str]] = []  # for each point, its instances by when they run
    index = {}
    for time, (_, piece, instance, position, tile) in enumerate(runs):
        name = piece.statement
        number = index[name, instance] = numbers.setdefault((name, position), len(numbers))
        if number == len(firsts):
            tile_number = tile_numbers.setdefault(tile, len(tile_numbers)) if tile else None
            firsts.append(Point(name, position, (), (), tile_number))
            times.append({})
        times[number][time] = _spelled(state, piece, instance)
    shades = _shades(firsts)
    points = (
        replace(p, instances=tuple(t.values()), times=tuple(t), shade=shades.get(p.tile, 0))
        for p, t in zip(firsts, times, strict=True)
    )
    return tuple(points), index


def _counters(state: State, piece: Piece) -> tuple[str, ...]:
    statement, count = state.program.by_name.get(piece.statement), piece.times.dim(IN)
    known = statement and statement.domain.n_dim() == count
    space = isl.Map.from_domain(statement.domain) if statement and known else piece.times
    return tuple(space.get_dim_name(IN, i) or "" for i in range(count))


def _spelled(state: State, piece: Piece, instance: Coordinates) -> str:
    return str(Instance(piece.statement, _counters(state, piece), instance))


def _shades(points: list[Point]) -> dict[int | None, int]:
    """A greedy colouring of the tiles."""
    tiles_at: dict[Coordinates, set[int]] = {}
    for point in points:
        if point.tile is not None:
            tiles_at.setdefault(point.position, set()).add(point.tile)
    touching: dict[int, set[int]] = {}
    for position, tiles in tiles_at.items():
        near = product(*((value - 1, value, value + 1) for value in position))
        around = {tile for each in near for tile in tiles_at.get(each, ())}
        for tile in tiles:
            touching.setdefault(tile, set()).update(around)
    shades: dict[int | None, int] = {}
    for tile in sorted(touching):
        taken = {shades.get(other) for other in touching[tile]}
        shades[tile] = next(shade for shade in count() if shade not in taken)
    return shades


def _arrows(
    state: State,
    dependences: list[Dependence],
    values: Mapping[str, int],
    shown: isl.UnionSet,
    index: Mapping[tuple[str, Coordinates], int],
    notes: list[str],
) -> tuple[Arrow, ...]:
    found: dict[tuple[int, int, str, str | None], bool] = {}
    room = limits.PLOTTED_DEPENDENCES
    # The violated ones come first, so that the limit cuts off others.
    for violated, dependence, relation in sorted(_parts(state, dependences), key=lambda part: not part[0]):
        among = isl.UnionMap.from_map(at_parameters(relation, values))
        for part in maps_of(among.intersect_domain(shown).intersect_range(shown)):
            for source, sink in pairs_of(part, room):
                ends = index.get((dependence.source, source)), index.get((dependence.sink, sink))
                if ends[0] is not None and ends[1] is not None:
                    found.setdefault((ends[0], ends[1], dependence.kind, dependence.array), violated)
                room -= 1
    if room <= 0:
        notes.append(f"only {limits.PLOTTED_DEPENDENCES} dependent pairs are shown")
    return tuple(
        Arrow(*key, violated) for key, violated in sorted(found.items(), key=lambda item: item[0][:3])
    )


def violated_pairs(state: State) -> isl.UnionMap:
    """The dependent pairs that the verdict objects to."""
    culprits = (violation.culprits for violation in state.verdict.violations)
    return union_all((pairs for pairs in culprits if isinstance(pairs, isl.UnionMap)), NO_PAIRS)


def _parts(state: State, dependences: list[Dependence]) -> Iterator[tuple[bool, Dependence, isl.Map]]:
    wrong = violated_pairs(state)
    for dependence in dependences:
        pairs = isl.UnionMap.from_map(dependence.relation)
        yield from ((True, dependence, part) for part in maps_of(pairs.intersect(wrong)))
        yield from ((False, dependence, part) for part in maps_of(pairs.subtract(wrong)))


def _remarks(state: State, plot: Plot) -> Iterator[str]:
    if not plot.points:
        yield "nothing runs at these parameter values"
    elif plot.instances > len(plot.points):
        yield "a point stands for all iterations of the loops that are not on an axis"
    if plot.tiles == 1:
        yield "all points are in one tile: raise the parameters or choose smaller tiles"
    if not state.program.has_accesses:
        yield "no arrows, as the accesses are not known"
    elif not violated_pairs(state).is_empty() and not any(arrow.violated for arrow in plot.arrows):
        yield "the violated dependences are not among these points"
