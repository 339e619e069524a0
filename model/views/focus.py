"""Where an iteration-space plot looks: at a violated dependence, or else where tiles meet."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import islpy as isl

from ..analysis.dataflow import Dependence
from ..analysis.witness import small_point
from ..steps.state import State
from ..support.isltools import IN, OUT, maps_of, pieces_of, value_of
from ..tree.cursor import Loop
from .instances import Coordinates, Piece, at_parameters

WINDOW = 12  # iterations to show around such a place, along each loop
_MARGIN = 4  # iterations that should exist on each side of a tile's corner


class Spot(NamedTuple):
    """A statement instance."""

    statement: str
    values: Coordinates


def witness_statements(state: State) -> tuple[str, ...]:
    """Those of the two instances that make the state illegal; none if no dependence does."""
    witness = state.verdict.witness
    return (witness.source.statement, witness.sink.statement) if witness and witness.sink else ()


def violated_pair(state: State, dependences: Iterable[Dependence], values: Mapping[str, int]) -> list[Spot]:
    """The witness if it is violated at these parameter values, else a pair like it, else nothing."""
    violation, names = state.verdict.violation, witness_statements(state)
    if not (names and violation and violation.witness.sink and isinstance(violation.culprits, isl.UnionMap)):
        return []
    own = violation.witness.source.values, violation.witness.sink.values
    for part in maps_of(violation.culprits):
        if (part.get_tuple_name(IN), part.get_tuple_name(OUT)) != names:
            continue
        pairs = at_parameters(part, values)
        direct = (at_parameters(d.relation, values) for d in dependences if (d.source, d.sink) == names)
        alike = (pairs.intersect(each) for each in direct if each.get_space().is_equal(pairs.get_space()))
        for some in _fixed(pairs, *own), *alike, pairs:
            if not some.is_empty():
                point, split = small_point(some.wrap().flatten())[1], some.dim(IN)
                return [Spot(names[0], point[:split]), Spot(names[1], point[split:])]
    return []


def largest_tile(loops: Iterable[Loop]) -> int:
    """The greatest divisor in these tile loops' values."""
    functions = (each for loop in loops for each in pieces_of(loop.member.schedule)[:8])
    affs = (aff for function in functions for _, aff in function.get_pieces())
    divisions = (aff.get_div(at) for aff in affs for at in range(aff.dim(isl.dim_type.div)))
    return max((int(each.get_denominator_val().to_str()) for each in divisions), default=1)


def tile_corner(piece: Piece, axes: Sequence[Loop], tiles: Sequence[Loop]) -> list[Spot]:
    """An instance at which a new tile starts along as many axes as it can. Nothing if there is only one tile."""
    position, tile = _chosen(piece.times, axes), _chosen(piece.times, tiles)
    tile_at, places = position.reverse().apply_range(tile), position.range()
    same_tile, corners, is_found = tile_at.apply_range(tile_at.reverse()), places, False
    for axis in range(len(axes)):
        starts = _shift(places, axis, -1).subtract(same_tile).domain().intersect(corners)
        if not starts.is_empty():
            corners, is_found = starts, True
    for axis in range(len(axes)):
        for distance in -_MARGIN, _MARGIN:
            inner = _shift(places, axis, distance).domain().intersect(corners)
            corners = corners if inner.is_empty() else inner
    if not is_found:
        return []
    return [Spot(piece.statement, small_point(position.intersect_range(corners).domain())[1])]


def _fixed(pairs: isl.Map, source: Coordinates, sink: Coordinates) -> isl.Map:
    for kind, values in (IN, source), (OUT, sink):
        for at, value in enumerate(values[: pairs.dim(kind)]):
            pairs = pairs.fix_val(kind, at, value_of(value))
    return pairs


def _chosen(times: isl.Map, loops: Sequence[Loop]) -> isl.Map:
    """The map from instances to the values of just these loops."""
    outer, kept = (
        ", ".join(f"c{at}" for at in ats) for ats in (range(times.dim(OUT)), [p.depth for p in loops])
    )
    return times.flatten_range().reset_tuple_id(OUT).apply_range(isl.Map(f"{{ [{outer}] -> [{kept}] }}"))


def _shift(places: isl.Set, axis: int, distance: int) -> isl.Map:
    """The map from a place to the one that far along an axis, where both exist."""
    move = isl.MultiAff.identity_on_domain_space(places.get_space())
    move = move.set_at(axis, move.get_at(axis).add_constant_val(value_of(distance)))
    return isl.Map.from_multi_aff(move).intersect_domain(places).intersect_range(places)
