"""Carries an order over to a region that still has the statements which Polly's Simplify removes."""

import islpy as isl

from ..analysis.dependences import dependences_of
from ..ir.program import Program
from ..support.isltools import OUT, maps_of, union_of_maps, value_of
from ..tree.cursor import Cursor
from ..tree.natural import natural_tree
from ..tree.nodes import Domain
from ..tree.timeline import padded, timeline


def completed(tree: Domain, program: Program) -> Domain:
    """`tree` with the program's other statements. The result need not be legal.

    Each added instance runs just after the last one that it depends on, or else just before the first one
    that depends on it.
    """
    missing = [each for each in program.statements if each.name not in Cursor(tree).statements]
    if not missing:
        return tree
    dependences = dependences_of(program).among(frozenset(program.by_name))[0]
    parts = maps_of(timeline(Cursor(tree)))
    for statement in missing:
        length = max(part.dim(OUT) for part in parts)
        parts = [padded(part, length) for part in parts]
        times, left, own = union_of_maps(parts), statement.domain, []
        for neighbours, side in ((dependences.reverse(), 1), (dependences, -1)):
            for near in maps_of(neighbours.intersect_domain(isl.UnionSet.from_set(left)).apply_range(times)):
                nearest = near.lexmax() if side > 0 else near.lexmin()
                own.append(nearest.add_dims(OUT, 1).fix_val(OUT, length, value_of(side)))
                left = left.subtract(nearest.domain())
        own.append(padded(isl.Map.from_domain(left), length + 1))
        parts += own
    length = max(part.dim(OUT) for part in parts)
    return natural_tree(program.instances, union_of_maps(padded(part, length) for part in parts).coalesce())
