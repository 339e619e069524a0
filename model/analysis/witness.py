"""Concrete instances that show why a state is illegal."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePath

import islpy as isl

from ..ir.program import Program
from ..ir.statements import NO_ALIAS, Span
from ..support.isltools import (
    IN,
    OUT,
    PARAM,
    SET,
    maps_of,
    natural_key,
    reread,
    sets_of,
    tuple_name,
    value_of,
)
from ..support.readable import Readable
from .dependences import Conflict, dependences_of

_KINDS = ("flow", "anti", "output")


@dataclass(frozen=True)
class Instance:
    statement: str
    counters: tuple[str, ...]  # empty text where a coordinate has no name
    values: tuple[int, ...]
    span: Span | None = None

    def __str__(self) -> str:
        pairs = zip(self.counters, self.values, strict=True)
        return f"{self.statement}[{', '.join(f'{name}={v}' if name else str(v) for name, v in pairs)}]"


@dataclass(frozen=True)
class Witness(Readable):
    """One instance, or two with a dependence from `source` to `sink`, at these parameter values."""

    source: Instance
    parameters: tuple[tuple[str, int], ...]
    sink: Instance | None = None
    kind: str | None = None  # flow, anti, output, or validity where the file states the dependence
    array: str | None = None
    element: str | None = None
    conservative: bool = False  # the accesses are over-approximated, so this might not happen
    callee: str | None = None

    @property
    def distance(self) -> tuple[int, ...]:
        """Over the leading counters that both instances have."""
        if self.sink is None:
            return ()
        a, b = self.source, self.sink
        shared = takewhile(lambda names: names[0] == names[1], zip(a.counters, b.counters, strict=False))
        return tuple(y - x for _, x, y in zip(shared, a.values, b.values, strict=False))

    @property
    def lines(self) -> list[str]:
        at = ", ".join(f"{name}={value}" for name, value in self.parameters)
        if self.sink is None:
            return [f"{self.source}   {_place(self.source)}".rstrip() + (f"   at {at}" if at else "")]
        verbs = {"flow": ("writes", "reads "), "anti": ("reads ", "writes"), "output": ("writes", "writes")}
        first, second = verbs.get(self.kind or "", ("comes first", "depends on it"))
        width = max(len(str(self.source)), len(str(self.sink)))
        element = f" {self.element}" if self.element else ""
        distance = f", distance ({', '.join(map(str, self.distance))})" if self.distance else ""
        lines = [
            f"{self.source!s:{width}} {first}{element}   {_place(self.source)}".rstrip(),
            f"{self.sink!s:{width}} {second}{element}   {_place(self.sink)}".rstrip(),
            f"{self.kind} dependence{distance}" + (f", at {at}" if at else ""),
        ]
        if self.conservative:
            cause = (
                f"{self.callee}() may have side effects"
                if self.callee
                else "the access is not affine, or depends on data"
            )
            cause = "two arrays may overlap" if self.callee == NO_ALIAS else cause
            lines.append(f"conservative: {cause}, so the two might never meet")
        return lines

    def __str__(self) -> str:
        return "\n".join(self.lines)


def instance_witness(program: Program, instances: isl.UnionSet) -> Witness:
    first = next(s for s in sets_of(instances.intersect_params(program.valid_parameters)) if not s.is_empty())
    parameters, values = small_point(first.flatten())
    return Witness(_instance(program, first, values), parameters)


def dependence_witness(program: Program, pairs: isl.UnionMap) -> Witness:
    """The most telling of these dependent pairs: a certain one before a possible one, flow before the rest."""
    best = min(
        causes(program, pairs),
        key=lambda found: (not found[0].is_certain, _KINDS.index(found[0].kind)),
        default=None,
    )
    conflict, part = best or (None, _parts(program, pairs)[0])
    sources, sinks = part.dim(IN), part.dim(OUT)
    joined = part
    if conflict:
        elements = isl.Map.range_map(part).apply_range(conflict.second.relation)
        joined = elements.intersect(isl.Map.domain_map(part).apply_range(conflict.first.relation))
    parameters, values = small_point(joined.wrap().flatten())
    source = _instance(program, part.domain(), values[:sources])
    sink = _instance(program, part.range(), values[sources : sources + sinks])
    if conflict is None:
        return Witness(source, parameters, sink, "validity")
    array = conflict.first.array
    hidden = program.arrays[array].generated if array in program.arrays and _is_declared(conflict) else 0
    element = program.label(array) + "".join(f"[{v}]" for v in values[sources + sinks + hidden :])
    callee = conflict.first.callee or conflict.second.callee
    return Witness(source, parameters, sink, conflict.kind, array, element, not conflict.is_certain, callee)


def causes(program: Program, pairs: isl.UnionMap) -> Iterator[tuple[Conflict, isl.Map]]:
    """The conflicting accesses behind some dependent pairs, each with the pairs that it explains."""
    if program.validity is not None:
        return
    for part in _parts(program, pairs):
        source, sink = part.get_tuple_name(IN) or "", part.get_tuple_name(OUT) or ""
        conflicts = sorted(
            dependences_of(program).conflicts(source, sink), key=dependences_of(program).commutes
        )
        for conflict in conflicts:
            if not (explained := part.intersect(conflict.pairs)).is_empty():
                yield conflict, explained


def small_point(points: isl.Set) -> tuple[tuple[tuple[str, int], ...], tuple[int, ...]]:
    """Parameter values and a point of a non-empty set, as near to zero as is cheap to find."""
    points = points.drop_unused_params()
    names = [points.get_dim_name(PARAM, i) or "" for i in range(points.dim(PARAM))]
    flat = points.move_dims(SET, 0, PARAM, 0, len(names))
    for low, high in ((0, 16), (-16, 16), (0, 4096), (-4096, 4096)):
        box = flat
        for position in range(flat.n_dim()):
            box = box.lower_bound_val(SET, position, value_of(low)).upper_bound_val(
                SET, position, value_of(high)
            )
        if not box.is_empty():
            flat = reread(box).lexmin()
            break
    point = flat.sample_point()
    values = tuple(int(point.get_coordinate_val(SET, i).to_python()) for i in range(flat.n_dim()))
    return tuple(zip(names, values, strict=False)), values[len(names) :]


def _is_declared(conflict: Conflict) -> bool:
    """Whether the source spells the variable, so that the copy for each iteration is best left unsaid."""
    return not (conflict.source.implicit or conflict.sink.implicit)


def _parts(program: Program, pairs: isl.UnionMap) -> list[isl.Map]:
    parts = [p for p in maps_of(pairs.intersect_params(program.valid_parameters)) if not p.is_empty()]
    return sorted(parts, key=lambda p: [natural_key(p.get_tuple_name(side) or "") for side in (IN, OUT)])


def _instance(program: Program, space: isl.Set, values: tuple[int, ...]) -> Instance:
    name = tuple_name(space)
    statement = program.by_name.get(name)
    domain = statement.domain if statement and statement.domain.n_dim() == len(values) else space
    counters = tuple(domain.get_dim_name(SET, i) or "" for i in range(len(values)))
    return Instance(name, counters, values, statement.span if statement else None)


def _place(instance: Instance) -> str:
    return f"{PurePath(instance.span.file).name}:{instance.span.line}" if instance.span else ""
