"""Turns a flat schedule into a tree of sequences and named bands."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import islpy as isl

from .. import limits
from ..support.errors import SchedtreeError
from ..support.isltools import (
    CONTEXT,
    IN,
    OUT,
    PARAM,
    SET,
    isl_errors,
    maps_of,
    natural_key,
    sets_of,
    tuple_name,
    union_of_maps,
    union_of_sets,
    value_of,
)
from .naming import name_loops
from .nodes import LEAF, Band, Domain, Filter, LoopType, Member, Node, Sequence, Set
from .tags import Tags
from .timeline import padded


class UnevenSchedule(SchedtreeError):
    """A flat schedule that runs some instance never, or more than once."""

    domain: isl.UnionSet
    schedule: isl.UnionMap


@dataclass(frozen=True)
class _TimedInstances:
    """Some instances of one statement, with their time vector."""

    instances: isl.Set
    selector: isl.Set  # picks `instances` out of the whole statement
    vector: isl.Map
    times: tuple[isl.PwAff, ...]

    def constant(self, value: int) -> isl.PwAff:
        zero = isl.Aff.zero_on_domain(isl.LocalSpace.from_space(self.selector.get_space()))
        return isl.PwAff.from_aff(zero.set_constant_val(value_of(value)))

    def coordinate(self, position: int) -> isl.PwAff:
        if position >= self.selector.n_dim():
            return self.constant(0)
        return isl.PwAff.var_on_domain(isl.LocalSpace.from_space(self.selector.get_space()), SET, position)

    def time(self, position: int) -> isl.PwAff:
        """One dimension of the time vector, as a single expression if possible. It is zero past the end."""
        if position >= len(self.times):
            return self.constant(0)
        time = self.times[position]
        pieces = time.get_pieces()
        if len(pieces) == 1:
            return isl.PwAff.from_aff(pieces[0][1])
        time = time.intersect_domain(self.instances)
        for _, expression in pieces:
            if time.ne_set(isl.PwAff.from_aff(expression)).is_empty():
                return isl.PwAff.from_aff(expression)
        return time.coalesce().gist(self.instances)


def natural_tree(
    domain: isl.UnionSet, schedule: isl.UnionMap, loop_types: Mapping[int, LoopType] | None = None
) -> Domain:
    """A tree in exactly the schedule's order: constant dimensions become sequences, the others bands.

    Short vectors are padded with zeros. Vectors with different names have no order, so they
    go below a set. `loop_types` is by position in the vector.
    """
    return TreeBuilder(loop_types=loop_types or {}).build(domain, schedule)


@dataclass
class TreeBuilder:
    """Does the work of `natural_tree`, with options for readers that know more about the schedule."""

    loop_types: Mapping[int, LoopType] = field(default_factory=dict)
    tags: Mapping[tuple[str, int], frozenset[str]] = field(default_factory=dict)  # by statement and position
    ranks: Mapping[str, int] | None = None  # if given, ties go by coordinates and then by this order
    places: Mapping[str, str] = field(default_factory=dict)  # where each statement's schedule is written
    broke_ties: bool = False

    def build(self, domain: isl.UnionSet, schedule: isl.UnionMap) -> Domain:
        with isl_errors("cannot turn the schedule into a tree"):
            by_statement = defaultdict(list)
            for times in maps_of(schedule):
                by_statement[times.get_tuple_name(IN) or ""].append(times)
            spaces: dict[str, list[_TimedInstances]] = defaultdict(list)
            for instances in sets_of(domain):
                name = tuple_name(instances)
                try:
                    for space, part in _parts(instances, by_statement[name]):
                        spaces[space].append(part)
                except UnevenSchedule as error:
                    error.domain, error.schedule, error.place = domain, schedule, self.places.get(name)
                    raise
            branches = [self._branch(spaces[space], 0) for space in sorted(spaces, key=natural_key)]
            child = Set(tuple(branches)) if len(branches) > 1 else branches[0].child if branches else LEAF
            tree = name_loops(Domain(child, domain))
        assert isinstance(tree, Domain)
        return tree

    def _branch(self, parts: list[_TimedInstances], position: int) -> Filter:
        return Filter(self._subtree(parts, position), union_of_sets(part.selector for part in parts))

    def _subtree(self, parts: list[_TimedInstances], position: int) -> Node:
        members: list[Member] = []
        below: Node = LEAF
        while below is LEAF:
            if all(position >= len(part.times) for part in parts):
                if self.ranks is None or not (untied := _with_ties_broken(parts, position, self.ranks)):
                    break
                parts, self.broke_ties = untied, True
            times = [part.time(position) for part in parts]
            if not all(_is_constant(time) for time in times):
                members.append(self._member(parts, times, position))
            elif len(groups := _grouped(parts, times)) > 1:
                below = Sequence(tuple(self._branch(groups[key], position + 1) for key in sorted(groups)))
            position += 1
        return Band(below, tuple(members)) if members else below

    def _member(self, parts: list[_TimedInstances], times: list[isl.PwAff], position: int) -> Member:
        tags = [self.tags.get((tuple_name(part.selector), position), frozenset()) for part in parts]
        loop_type = self.loop_types.get(position, "default")
        return Member(_joined(parts, times), "", Tags.of(frozenset.intersection(*tags)), loop_type)


def example_of(instances: isl.Set) -> str:
    """One instance, for a message."""
    small = instances
    for position in range(instances.dim(PARAM)):
        small = small.lower_bound_val(PARAM, position, value_of(0)).upper_bound_val(
            PARAM, position, value_of(9)
        )
    point = (instances if small.is_empty() else small).sample_point()
    coordinates = ", ".join(str(point.get_coordinate_val(SET, i)) for i in range(instances.n_dim()))
    sizes = ", ".join(
        f"{instances.get_dim_name(PARAM, i)}={point.get_coordinate_val(PARAM, i)}"
        for i in range(instances.dim(PARAM))
    )
    return f"{tuple_name(instances)}[{coordinates}]" + (f" (with {sizes})" if sizes else "")


def _parts(instances: isl.Set, candidates: list[isl.Map]) -> list[tuple[str, _TimedInstances]]:
    """A statement's instances with their times, split where the time vectors differ in length or name."""
    parts: list[tuple[str, _TimedInstances]] = []
    left = instances
    for times in candidates:
        if not times.get_space().domain().has_equal_tuples(instances.get_space()):
            continue
        if times.dim(OUT) > limits.TIME_DIMENSIONS:
            raise SchedtreeError(f"a time vector is longer than the limit of {limits.TIME_DIMENSIONS}")
        covered = instances.intersect(times.domain())
        if covered.is_empty():
            continue
        again = covered.subtract(left) if parts else isl.Set.empty(instances.get_space())
        if not times.is_single_valued():
            times = times.intersect_domain(instances)
            again = again.union(repeated_by(times))
        if not again.is_empty():
            raise UnevenSchedule(f"the schedule runs {example_of(again)} more than once")
        left = left.subtract(covered)
        whole = not parts and left.is_empty()
        selector = isl.Set.universe(instances.get_space()) if whole else covered.gist(instances)
        vector = times.flatten_range().reset_tuple_id(OUT)
        function = isl.PwMultiAff.from_map(vector)
        part = _TimedInstances(
            covered, selector, vector, tuple(function.get_at(i) for i in range(times.dim(OUT)))
        )
        parts.append((times.get_tuple_name(OUT) or "", part))
    if not left.is_empty():
        raise UnevenSchedule(f"the schedule gives no time to {example_of(left)}")
    return parts


def repeated_by(times: isl.Map) -> isl.Set:
    """The instances that have several times."""
    return times.lex_lt_map(times).intersect(times.domain().identity()).domain()


def _with_ties_broken(
    parts: list[_TimedInstances], length: int, ranks: Mapping[str, int]
) -> list[_TimedInstances]:
    """The parts with extra time dimensions that order tied instances. The list is empty if there is no tie."""
    vectors = [padded(part.vector.intersect_domain(part.instances), length) for part in parts]
    if union_of_maps(vectors).is_injective():
        return []
    columns = [[part.coordinate(i) for part in parts] for i in range(max(p.selector.n_dim() for p in parts))]
    columns.append([part.constant(ranks.get(tuple_name(part.selector), 0)) for part in parts])
    times = [[part.time(position) for position in range(length)] for part in parts]
    for column in columns:
        values = [isl.Map.from_pw_aff(value) for value in column]
        follows = union_of_maps(v.reverse().apply_range(w) for v, w in zip(vectors, values, strict=True))
        if not follows.is_single_valued():
            vectors = [vector.flat_range_product(w) for vector, w in zip(vectors, values, strict=True)]
            times = [[*known, value] for known, value in zip(times, column, strict=True)]
    if len(times[0]) == length:
        return []
    return [replace(p, vector=v, times=tuple(t)) for p, v, t in zip(parts, vectors, times, strict=True)]


def _is_constant(time: isl.PwAff) -> bool:
    return all(expression.is_cst() for _, expression in time.get_pieces())


def _grouped(parts: list[_TimedInstances], times: list[isl.PwAff]) -> dict[int, list[_TimedInstances]]:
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


def _joined(parts: list[_TimedInstances], times: list[isl.PwAff]) -> isl.UnionPwAff:
    names = [tuple_name(part.selector) for part in parts]
    if len(set(names)) < len(names):
        times = [time.intersect_domain(part.instances) for part, time in zip(parts, times, strict=True)]
    return joined_pieces(times)


def joined_pieces(pieces: list[isl.PwAff]) -> isl.UnionPwAff:
    """One function from those of several statements, joined pairwise because each union copies."""
    level = [isl.UnionPwAff.from_pw_aff(piece) for piece in pieces] or [isl.UnionPwAff.empty_ctx(CONTEXT)]
    while len(level) > 1:
        joined = [a.union_add(b) for a, b in zip(level[::2], level[1::2], strict=False)]
        level = joined + level[2 * len(joined) :]
    return level[0]
