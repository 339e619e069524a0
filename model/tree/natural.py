"""A flat schedule as the tree that a person would draw for it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import islpy as isl

from .. import limits
from ..errors import SchedtreeError
from .isltools import IN, OUT, isl_errors, maps_of, natural_key, sets_of, tuple_name, union_of_sets
from .naming import name_loops
from .nodes import LEAF, Band, Domain, Filter, LoopType, Member, Node, Sequence, Set


@dataclass(frozen=True)
class _Part:
    """Some instances of one statement, with their time vector."""

    instances: isl.Set
    selector: isl.Set  # picks `instances` out of the whole statement
    times: tuple[isl.PwAff, ...]

    def time(self, position: int) -> isl.PwAff:
        """One expression for all instances if there is one; zero past the end of the vector."""
        if position >= len(self.times):
            return isl.PwAff.from_aff(isl.Aff.zero_on_domain(isl.LocalSpace.from_space(self.selector.space)))
        time = self.times[position]
        pieces = time.get_pieces()
        if len(pieces) > 1:
            time = time.intersect_domain(self.instances)
            for _, expression in pieces:
                if time.ne_set(isl.PwAff.from_aff(expression)).is_empty():
                    return isl.PwAff.from_aff(expression)
            return time.coalesce().gist(self.instances)
        return isl.PwAff.from_aff(pieces[0][1])


def natural_tree(
    domain: isl.UnionSet, schedule: isl.UnionMap, loop_types: Mapping[int, LoopType] | None = None
) -> Domain:
    """Constant dimensions become sequences and the others named bands, in exactly the same order.

    Short vectors are padded with zeros. Vectors with different names have no order, so they
    go below a set. `loop_types` is by position in the vector.
    """
    with isl_errors("cannot turn the schedule into a tree"):
        by_statement = defaultdict(list)
        for times in maps_of(schedule):
            by_statement[times.get_tuple_name(IN) or ""].append(times)
        spaces: dict[str, list[_Part]] = defaultdict(list)
        for instances in sets_of(domain):
            for space, part in _parts(instances, by_statement[tuple_name(instances)]):
                spaces[space].append(part)
        types = loop_types or {}
        branches = [_branch(spaces[space], 0, types) for space in sorted(spaces, key=natural_key)]
        child = Set(tuple(branches)) if len(branches) > 1 else branches[0].child if branches else LEAF
        tree = name_loops(Domain(child, domain))
    assert isinstance(tree, Domain)
    return tree


def example_of(instances: isl.Set) -> str:
    """One instance, for a message."""
    return str(instances.sample_point())


def _parts(instances: isl.Set, candidates: list[isl.Map]) -> list[tuple[str, _Part]]:
    """A statement has several parts if its vectors differ in length or name."""
    parts = []
    left = instances
    for times in candidates:
        if not times.get_space().domain().has_equal_tuples(instances.get_space()):
            continue
        if times.dim(OUT) > limits.TREE_DEPTH // 2:
            raise SchedtreeError(f"a time vector is longer than the limit of {limits.TREE_DEPTH // 2}")
        covered = instances.intersect(times.domain())
        if covered.is_empty():
            continue
        if not times.is_single_valued():
            times = times.intersect_domain(instances)
        if parts and not covered.is_subset(left):
            raise SchedtreeError(f"the schedule runs {example_of(covered.subtract(left))} more than once")
        if not times.is_single_valued():
            again = times.subtract(times.lexmin()).domain() if _is_bounded(times) else covered
            raise SchedtreeError(f"the schedule runs {example_of(again)} more than once")
        left = left.subtract(covered)
        whole = not parts and left.is_empty()
        selector = isl.Set.universe(instances.get_space()) if whole else covered.gist(instances)
        vector = isl.PwMultiAff.from_map(times.flatten_range())
        part = _Part(covered, selector, tuple(vector.get_at(i) for i in range(times.dim(OUT))))
        parts.append((times.get_tuple_name(OUT) or "", part))
    if not left.is_empty():
        raise SchedtreeError(f"the schedule gives no time to {example_of(left)}")
    return parts


def _is_bounded(times: isl.Map) -> bool:
    try:
        times.lexmin()
    except isl.Error:
        return False
    return True


def _branch(parts: list[_Part], position: int, types: Mapping[int, LoopType]) -> Filter:
    return Filter(_subtree(parts, position, types), union_of_sets(part.selector for part in parts))


def _subtree(parts: list[_Part], start: int, types: Mapping[int, LoopType]) -> Node:
    members: list[Member] = []
    below: Node = LEAF
    for position in range(start, max(len(part.times) for part in parts)):
        times = [part.time(position) for part in parts]
        if not all(_is_constant(time) for time in times):
            members.append(Member(_joined(parts, times), "", loop_type=types.get(position, "default")))
        elif len(groups := _grouped(parts, times)) > 1:
            below = Sequence(tuple(_branch(groups[key], position + 1, types) for key in sorted(groups)))
            break
    return Band(below, tuple(members)) if members else below


def _is_constant(time: isl.PwAff) -> bool:
    return all(expression.is_cst() for _, expression in time.get_pieces())


def _grouped(parts: list[_Part], times: list[isl.PwAff]) -> dict[int, list[_Part]]:
    groups = defaultdict(list)
    for part, time in zip(parts, times, strict=True):
        pieces = time.get_pieces()
        for where, expression in pieces:
            if len(pieces) == 1:
                piece = part
            elif (instances := part.instances.intersect(where)).is_empty():
                continue
            else:
                piece = replace(part, instances=instances, selector=part.selector.intersect(where))
            groups[expression.get_constant_val().to_python()].append(piece)
    return groups


def _joined(parts: list[_Part], times: list[isl.PwAff]) -> isl.UnionPwAff:
    names = [tuple_name(part.selector) for part in parts]
    if len(set(names)) < len(names):
        times = [time.intersect_domain(part.instances) for part, time in zip(parts, times, strict=True)]
    level = [isl.UnionPwAff.from_pw_aff(time) for time in times]
    while len(level) > 1:
        joined = [a.union_add(b) for a, b in zip(level[::2], level[1::2], strict=False)]
        level = joined + level[2 * len(joined) :]
    return level[0]
