"""The boxes of elements that the model says a region touches. Data starts at that size, and can grow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import islpy as isl

from ...analysis.dataflow import accesses_to
from ...codegen.expressions import convert
from ...codegen.syntax import Expr
from ...ir.program import Array, Program
from ...support.isltools import ANY_PARAMETERS, OUT, SET, union_all, value_of
from ...support.memo import memo

Subscript = tuple[str | int, ...]  # pieces of C; a number stands for that coordinate of the element


@dataclass(frozen=True)
class ArrayFootprint:
    array: str
    variable: str
    path: tuple[str | Subscript, ...]  # from the variable to an element: names of members, and subscripts
    bounds: tuple[tuple[Expr, Expr] | None, ...]  # for each coordinate; None where it is not known
    is_written: bool


@memo
def footprints_of(program: Program) -> list[ArrayFootprint]:
    arrays = dict(program.arrays)
    for statement in program.statements:
        for access in statement.accesses or ():
            arrays.setdefault(access.array, Array(access.array, access.relation.dim(OUT)))
    return [
        _footprint(program, a)
        for a in arrays.values()
        if not a.temporary and (a.path or a.element or not a.label)
    ]


def _footprint(program: Program, array: Array) -> ArrayFootprint:
    plain = (array.name, *(part for at in range(array.rank) for part in ("[", at, "]")))
    variable, *pieces = array.path or array.element or plain
    if variable == "(&":  # `(&x)[0]` is the object that the reference x stands for
        variable, pieces = pieces[0], []
    accesses = accesses_to(program, array.name)
    parts = [a.relation.intersect_domain(s.domain).range().remove_divs() for s, a in accesses if not a.callee]
    used = union_all(parts, parts[0]).coalesce() if parts else None
    bounds = tuple(None if used is None else _bounds(used, at) for at in range(array.rank))
    is_written = any(access.writes for _, access in accesses)
    return ArrayFootprint(array.name, str(variable), tuple(_path(pieces)), bounds, is_written)


def _path(pieces: list[str | int]) -> Iterator[str | Subscript]:
    """`Array.element` has each bracket and each member as a piece of its own."""
    while pieces:
        end = pieces.index("]") if pieces[0] == "[" else 0
        yield tuple(pieces[1:end]) if end else str(pieces[0]).removeprefix(".")
        pieces = pieces[end + 1 :]


def _bounds(elements: isl.Set, at: int) -> tuple[Expr, Expr] | None:
    """An empty range for the parameter values that leave no element."""
    line = elements.project_out(SET, at + 1, elements.dim(SET) - at - 1).project_out(SET, 0, at).remove_divs()
    if not line.is_bounded():
        return None
    nowhere = line.params().complement()
    low, high = (isl.PwAff.val_on_domain(nowhere, value_of(value)) for value in (0, -1))
    return _expression(line.dim_min(0).union_add(low)), _expression(line.dim_max(0).union_add(high))


def _expression(value: isl.PwAff) -> Expr:
    build = isl.AstBuild.from_context(ANY_PARAMETERS.align_params(value.get_space()))
    return convert(build.expr_from_pw_aff(value.coalesce()), {})
