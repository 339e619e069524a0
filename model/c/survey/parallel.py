"""Says whether a loop of a region's original tree is parallel, and if not, what is in the way."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import islpy as isl

from ...analysis.dependences import Conflict, dependences_of
from ...analysis.privacy import can_be_private
from ...analysis.scope import crossing_at
from ...analysis.walk import unshareable_reductions
from ...analysis.witness import causes
from ...ir.program import Program
from ...ir.statements import NO_ALIAS, Access, Statement
from ...support.isltools import PARAM, maps_of
from ...tree.cursor import Loop


class Parallelism(NamedTuple):
    parallel: bool | None
    reason: str


def parallelism_of(program: Program, loop: Loop, pragma: str | None) -> Parallelism:
    """`pragma` is the source's directive on the loop, whose clauses count."""
    crossing, plain = crossing_at(program, loop)
    carried = crossing.carried.union(crossing.carried_reductions)
    private = _listed(pragma, r"(?:first|last)?private\s*\(")
    reduced = _listed(pragma, r"reduction\s*\([^:)]*:")
    doubt = None
    # Without a directive, the question is whether `parallel` can be taken, after `privatize` if need be.
    shares = pragma is None and crossing.above.is_empty(unshareable_reductions(crossing))
    is_reused = cache(lambda array: pragma is None and can_be_private(program, loop, array))
    reused = set()
    for conflict, pairs in causes(program, carried):
        name = program.label(conflict.first.array)
        if name in private or name in reduced:
            continue
        if shares and dependences_of(program).commutes(conflict):
            continue
        if is_reused(conflict.first.array):
            reused.add(name)
        elif not _is_certain(conflict):
            doubt = doubt or _doubt(program, conflict)
        elif unknown := _deciding_parameters(program, plain, conflict, pairs):
            values = ", ".join(program.parameters[p].text if p in program.parameters else p for p in unknown)
            doubt = (
                doubt
                or f"{_clash(program, conflict)} for some values of {values}; `assume` can rule them out"
            )
        else:
            return Parallelism(False, _clash(program, conflict) + _remedy(program, conflict))
    if doubt:
        return Parallelism(None, doubt)
    return Parallelism(
        True, f"with a copy of {', '.join(sorted(reused))} for each iteration" if reused else ""
    )


def _listed(pragma: str | None, opening: str) -> set[str]:
    lists = re.findall(rf"\b{opening}([^)]*)", pragma or "")
    return set(re.findall(r"\w+", re.sub(r"\[[^]]*]", "", " ".join(lists))))


def _is_certain(conflict: Conflict) -> bool:
    return conflict.is_certain and conflict.first.evaluated and conflict.second.evaluated


def _deciding_parameters(program: Program, loop: Loop, conflict: Conflict, pairs: isl.Map) -> list[str]:
    """The parameters of the subscripts, if they have values for which the conflict never happens.

    The others only bound loops, and count as large enough.
    """
    used = {name for access in (conflict.first, conflict.second) for name in _parameters(access.relation)}
    if not used:
        return []
    values = loop.values.intersect_domain(conflict.source.domain)
    times = maps_of(values)[0].range()
    later = isl.Map.lex_lt(times.get_space()).intersect_domain(times).intersect_range(times)
    for outer in range(loop.depth):
        later = later.equate(isl.dim_type.in_, outer, isl.dim_type.out, outer)
    repeats = later.intersect_params(program.valid_parameters).params()
    clashes = pairs.params()
    for position in reversed(range(clashes.dim(PARAM))):
        if clashes.get_dim_name(PARAM, position) not in used:
            clashes = clashes.project_out(PARAM, position, 1)
    return [] if repeats.is_subset(clashes) else sorted(used)


def _parameters(relation: isl.Map) -> Collection[str]:
    moving = relation.gist_domain(relation.domain())
    return [
        moving.get_dim_name(PARAM, at) or ""
        for at in range(moving.dim(PARAM))
        if moving.involves_dims(PARAM, at, 1)
    ]


def _clash(program: Program, conflict: Conflict) -> str:
    first = _spelled(program, conflict.source, conflict.first)
    second = _spelled(program, conflict.sink, conflict.second)
    if conflict.kind == "output" and conflict.first is conflict.second:
        return f"several iterations write {first}"
    earlier, later = ("writes" if access.writes else "reads" for access in (conflict.first, conflict.second))
    return f"one iteration {earlier} {first} and a later one {later} {'it' if first == second else second}"


def _remedy(program: Program, conflict: Conflict) -> str:
    if dependences_of(program).commutes(conflict):
        return f"; it is a reduction with {conflict.first.reduction}"
    if conflict.first.reduction and conflict.first.reduction == conflict.second.reduction:
        return f"; it is a reduction with {conflict.first.reduction}: `assume reassociate` allows it"
    return ""


def _doubt(program: Program, conflict: Conflict) -> str:
    sides = ((conflict.source, conflict.first), (conflict.sink, conflict.second))
    for statement, access in sides:
        if access.barrier:
            return f"{access.barrier.rpartition(' at ')[0]}{_line(statement)} keeps the iterations in order"
        if access.callee == NO_ALIAS:
            name = program.label(access.array)
            return f"{name} may overlap other memory; if it does not, use restrict or `assume no-alias`"
        if access.callee:
            name = access.callee
            return f"{name}(){_line(statement)} may have side effects; if it has none, `assume pure {name}`"
    for statement, access in sides:
        if not access.exact:
            return f"which elements {_spelled(program, statement, access)} touches is not known"
    return f"depending on data, {_clash(program, conflict)}{_remedy(program, conflict)}"


def _spelled(program: Program, statement: Statement, access: Access) -> str:
    text = statement.spelling((statement.accesses or ()).index(access)) or program.label(access.array)
    return " ".join(text.split()) + _line(statement)


def _line(statement: Statement) -> str:
    return f" (line {statement.span.line})" if statement.span else ""
