"""Helpers for formats that store a flat schedule, which gives each instance exactly one time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import islpy as isl

from ..support.errors import SchedtreeError
from ..support.isltools import IN, OUT, PARAM, union_all
from ..tree.natural import example_of, repeated_by
from ..tree.timeline import padded


def times_by_statement(
    times: Iterable[isl.Map], domains: Mapping[str, isl.Set], context: isl.Set, target: str
) -> dict[str, isl.Map]:
    """Each statement's times, without the constraints of its domain. `target` names the tool in errors."""
    parts = defaultdict(list)
    for part in times:
        parts[part.get_tuple_name(IN) or ""].append(part)
    for name in sorted(parts.keys() - domains.keys()):
        raise SchedtreeError(f"{target} cannot take the added statement {name}")
    result = {}
    for name, domain in domains.items():
        if not all(part.get_space().domain().has_equal_tuples(domain.get_space()) for part in parts[name]):
            raise SchedtreeError(f"{target} cannot take other coordinates for {name}")
        length = max((part.dim(OUT) for part in parts[name]), default=0)
        nothing = isl.Map.from_domain(isl.Set.empty(domain.get_space())).add_dims(OUT, length)
        own = union_all((padded(part, length) for part in parts[name]), nothing)
        runs, wanted = own.domain().intersect_params(context), domain.intersect_params(context)
        if not (dropped := wanted.subtract(runs)).is_empty():
            raise SchedtreeError(f"{target} runs every instance, but the tree drops {example_of(dropped)}")
        if not (added := runs.subtract(wanted)).is_empty():
            raise SchedtreeError(f"{target} cannot take the added instance {example_of(added)}")
        if not own.is_single_valued() and not (again := repeated_by(own.intersect_domain(wanted))).is_empty():
            raise SchedtreeError(
                f"{target} runs each instance once, but the tree repeats {example_of(again)}"
            )
        result[name] = _simplified(own, domain)
    return result


def _simplified(times: isl.Map, domain: isl.Set) -> isl.Map:
    """The times as one expression if all pieces share it, else without the constraints of the domain."""
    if times.is_single_valued():
        expressions: list[isl.MultiAff] = []
        isl.PwMultiAff.from_map(times).foreach_piece(lambda _, expression: expressions.append(expression))
        for expression in expressions:
            if times.is_subset(whole := isl.Map.from_multi_aff(expression)):
                return whole
    return times.coalesce().gist_domain(domain)


def parameters_of(value: isl.Set | isl.Map) -> list[str]:
    return [str(value.get_dim_name(PARAM, i)) for i in range(value.dim(PARAM))]


def over_parameters(relation: isl.Map, space: isl.Space, target: str) -> isl.Map:
    """The relation with exactly the parameters of `space`, in their order."""
    relation = relation.align_params(space.params())
    known = space.dim(PARAM)
    for position in range(known, relation.dim(PARAM)):
        if relation.involves_dims(PARAM, position, 1):
            raise SchedtreeError(
                f"{target} cannot take the new parameter {parameters_of(relation)[position]}"
            )
    return relation.project_out(PARAM, known, relation.dim(PARAM) - known)
