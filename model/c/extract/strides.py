"""Reads `A[t * width + h * size + i]` as `A[t][h][i]`, although no stride is a multiple of the next.

Two such elements differ if all that the inner subscripts can add stays below the next stride. The export tests that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import islpy as isl

from ...support.isltools import ANY_PARAMETERS, IN, union_all
from ..origin import IndexTerm, StrideCheck
from .delinearize import affine_product, runs_through_rows
from .parameters import Parameters, parameter_names
from .polynomials import Product, Value, factor_name, plain
from .scope import number, varies

_Stride = tuple[str, ...]  # the names of its factors


@dataclass(frozen=True)
class StridedShape:
    """The dimensions found for a flat array, and each use's subscripts in them."""

    strides: tuple[tuple[isl.PwAff, ...], ...]  # the factors for each dimension but the last, outermost first
    subscripts: tuple[tuple[isl.PwAff, ...] | None, ...]  # None for an affine one that runs through rows
    checks: tuple[StrideCheck, ...]


def find_strides(uses: Sequence[tuple[Value, isl.Set]], parameters: Parameters) -> StridedShape | None:
    """One dimension for each stride in the subscripts, which come with the points where they are used."""
    moving = [product for value, _ in uses for product in value.products if varies(product.coefficient)]
    factors = {factor_name(factor): plain(factor) for product in moving for factor in product.factors}
    names = (name for factor in factors.values() for name in parameter_names(factor))
    if all(parameters.by_name[name].known is not None for name in names) or any(v.limit for v, _ in uses):
        return None  # macros are better taken at their present values
    strides = [(), *_inner_first(moving, uses, factors, parameters)]
    levels = [_levels(value, where, strides, parameters) for value, where in uses]
    shaped = [(found, where) for found, (_, where) in zip(levels, uses, strict=True) if found]
    if any(value.products and not found for found, (value, _) in zip(levels, uses, strict=True)):
        return None
    relied, checks, terms = parameters.relied, [], []
    holds = all(parameters.exclude(f.le_set(number(0, 0)).params(), ANY_PARAMETERS) for f in factors.values())
    for level, (inner, outer) in enumerate(pairwise(strides)):
        parts = [where.apply(isl.Map.from_pw_aff(found[level])).remove_divs() for found, where in shaped]
        used = union_all(parts, parts[0]).coalesce()
        terms.append(IndexTerm(used, tuple(factors[name] for name in inner)))
        holds = holds and used.is_bounded()
        if len(outer) == len(inner) + 1 and Counter(inner) <= Counter(outer):
            (quotient,) = Counter(outer) - Counter(inner)
            gaps = used.sum(used.neg())
            too_far = isl.PwAff("{ [gap] -> [(gap)] }").ge_set(factors[quotient].add_dims(IN, 1))
            holds = holds and parameters.exclude(too_far, gaps)
        else:
            checks.append(StrideCheck(tuple(terms), tuple(factors[name] for name in outer)))
    if not holds:
        parameters.relied = relied
        return None
    outermost_first = tuple(tuple(factors[name] for name in stride) for stride in strides[:0:-1])
    subscripts = tuple(tuple(found[::-1]) if found else None for found in levels)
    return StridedShape(outermost_first, subscripts, tuple(checks))


def _inner_first(
    moving: Sequence[Product],
    uses: Sequence[tuple[Value, isl.Set]],
    factors: dict[str, isl.PwAff],
    parameters: Parameters,
) -> list[_Stride]:
    """A guess: a divisor comes first, then a stride that bounds the last subscript, then that of an inner loop."""
    depths: dict[_Stride, int] = {}
    for product in moving:
        coefficient = product.coefficient
        depth = max(at for at in range(coefficient.dim(IN)) if coefficient.involves_dims(IN, at, 1))
        depths[_stride_of(product)] = max(depth, depths.get(_stride_of(product), 0))

    def is_row_length(stride: _Stride) -> bool:
        beyond = (
            value.affine.ge_set(factors[stride[0]].add_dims(IN, value.affine.dim(IN))).intersect(where)
            for value, where in uses
        )
        return len(stride) == 1 and any(map(parameters.is_impossible, beyond))

    pending, ordered = sorted(depths, key=lambda stride: (not is_row_length(stride), -depths[stride])), []
    while pending:
        ordered.append(next(s for s in pending if not any(Counter(other) < Counter(s) for other in pending)))
        pending.remove(ordered[-1])
    return ordered


def _levels(
    value: Value, where: isl.Set, strides: list[_Stride], parameters: Parameters
) -> list[isl.PwAff] | None:
    """The multiple of each stride."""
    if runs_through_rows(value, where, parameters):
        return None
    levels = [value.affine, *(number(0, value.affine.dim(IN)) for _ in strides[1:])]
    for product in value.products:
        if varies(product.coefficient):
            level, term = strides.index(_stride_of(product)), product.coefficient
        elif placed := _placed(product.normalized(), strides, parameters):
            level, term = placed
        else:
            return None
        levels[level] = levels[level].add(term)
    return levels


def _placed(product: Product, strides: list[_Stride], parameters: Parameters) -> tuple[int, isl.PwAff] | None:
    """For a product of parameters: the outermost dimension whose stride divides it, and the quotient."""
    by_name = {factor_name(factor): factor for factor in product.factors}
    own = Counter(_stride_of(product))
    level = max(at for at, stride in enumerate(strides) if Counter(stride) <= own)
    rest = [by_name[name] for name in (own - Counter(strides[level])).elements()]
    term = affine_product(product.coefficient, rest, parameters)
    return None if term is None else (level, term)


def _stride_of(product: Product) -> _Stride:
    return tuple(sorted(map(factor_name, product.factors)))
