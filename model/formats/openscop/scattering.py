"""A tree as scatterings of the form that Clay works on: position, loop, position, …, position."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import islpy as isl

from ...support.isltools import IN, OUT, maps_of, natural_key, value_of
from ...tree.cursor import Cursor
from ...tree.nests import nests_of
from ...tree.nodes import Domain, Leaf
from ...tree.tags import Tags


@dataclass(frozen=True)
class TaggedLoop:
    depth: int
    statements: tuple[str, ...]
    tags: Tags


@dataclass
class Scattering:
    times: list[isl.Map] = field(default_factory=list)
    tagged: list[TaggedLoop] = field(default_factory=list)


def scattering_of(tree: Domain) -> Scattering:
    """Scatterings in the order of `timeline`, with a position before and after every loop."""
    result, positions = Scattering(), count()
    for nest in nests_of(tree):
        _visit(Cursor(nest.tree), (), positions, result)
    return result


def _visit(cursor: Cursor, outer: tuple[int, ...], positions: Iterator[int], result: Scattering) -> None:
    """`outer` has the position of each loop around the node; `positions` counts the innermost one's body."""
    for loop in cursor.loops:
        outer, positions = (*outer, next(positions)), count()
        if tags := loop.member.tags.concurrent:
            result.tagged.append(TaggedLoop(loop.depth, cursor.statements, tags))
    for child in cursor.children:
        _visit(child, outer, positions, result)
    if isinstance(cursor.node, Leaf):
        parts = maps_of(cursor.prefix_schedule)
        for times in sorted(parts, key=lambda part: natural_key(part.get_tuple_name(IN) or "")):
            if not times.is_injective():
                times = times.flat_range_product(
                    times.domain().identity().flatten_range().reset_tuple_id(OUT)
                )
            constants = [*outer, next(positions)] + [0] * (times.dim(OUT) - len(outer))
            for depth, constant in enumerate(constants):
                times = times.insert_dims(OUT, 2 * depth, 1).fix_val(OUT, 2 * depth, value_of(constant))
            result.times.append(times)
