"""Reads `A[i * m + j]` as `A[i][j]` with rows of m elements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import gcd
from typing import NamedTuple, TypeAlias

import islpy as isl

from ...support.isltools import IN
from .parameters import Parameters, parameter_names
from .polynomials import Product, Value, factor_name, plain
from .scans import Scans
from .scope import as_number, deepened, is_linear, number, parameter, varies

_CARRIES = (0, 1, -1, 2, -2, 3, -3)
Exclude: TypeAlias = Callable[[isl.Set, isl.Set], bool]  # as `Parameters.exclude`


class _Limits(NamedTuple):
    parameters: Parameters
    exclude: Exclude


@dataclass(frozen=True)
class Shape:
    """The dimensions found for a flat array, and each use's subscripts in them."""

    sizes: tuple[isl.PwAff, ...]  # of all dimensions but the first, on a domain without coordinates
    subscripts: tuple[tuple[isl.PwAff, ...] | None, ...]  # None for an affine one that runs through rows


def delinearize(uses: Sequence[tuple[Value, isl.Set]], parameters: Parameters, scans: Scans) -> Shape | None:
    """One shape for all subscripts of an array, each given with the points where it is used."""
    products = [product for value, _ in uses for product in value.products]
    factors = {factor_name(factor): plain(factor) for product in products for factor in product.factors}
    moving = [product for product in products if varies(product.coefficient)]
    strides = sorted({tuple(sorted(map(factor_name, product.factors))) for product in moving}, key=len)
    names: list[str] = []  # innermost first
    for stride in strides:
        extra = Counter(stride) - Counter(names)
        if len(stride) - len(names) != extra.total():
            return None
        names += extra.elements()
    if not names:
        return None
    # In `2 * (i * m + j) + 1` the rows have 2m elements.
    common = reduce(
        gcd, (_content(p.coefficient) for p in products if names[0] in map(factor_name, p.factors))
    )
    limits = _Limits(parameters, scans.exclude)
    for scale in dict.fromkeys((1, common)):
        relied = parameters.relied, scans.relied
        sizes = [factors[name].mul(number(1 if at else scale, 0)) for at, name in enumerate(names)]
        found = [_subscripts(value, where, names, sizes, scale, limits) for value, where in uses]
        if all(split or not value.products for split, (value, _) in zip(found, uses, strict=True)):
            return Shape(tuple(sizes[::-1]), tuple(found))
        parameters.relied, scans.relied = relied
    return None


def _subscripts(
    value: Value, where: isl.Set, names: list[str], sizes: list[isl.PwAff], scale: int, limits: _Limits
) -> tuple[isl.PwAff, ...] | None:
    parameters, exclude = limits
    depth = value.affine.dim(IN)
    if runs_through_rows(value, where, parameters):
        return None
    levels = [value.affine, *(number(0, depth) for _ in names)]
    for product in value.products:
        if (placed := _placed(product.normalized(), names, parameters)) is None:
            return None
        level, term = placed
        levels[level] = levels[level].add(term.div(number(scale, depth)) if level else term)
    for level, size in enumerate(deepened(size, depth) for size in sizes):
        if (carry := _carry(levels[level], size, where, exclude)) is None:
            return None
        levels[level], levels[level + 1] = levels[level].sub(size.mul(carry)), levels[level + 1].add(carry)
    if value.limit is not None and not exclude(levels[-1].lt_set(number(0, depth)), where):
        return None
    return tuple(levels[::-1])


def _carry(index: isl.PwAff, size: isl.PwAff, where: isl.Set, exclude: Exclude) -> isl.PwAff | None:
    """The rows that an index moves on: `i * m + m - 1` ends row i, and `i * m - 1` ends the row before."""
    depth = index.dim(IN)
    for carry in (number(carry, depth) for carry in _CARRIES):
        rest = index.sub(size.mul(carry))
        if exclude(rest.lt_set(number(0, depth)).union(rest.ge_set(size)), where):
            return carry
    if index.n_piece() < 2:
        return None
    pieces = []  # as in `y == 0 ? c : c - m`
    for points, affine in index.get_pieces():
        if (own := _carry(isl.PwAff.from_aff(affine), size, where.intersect(points), exclude)) is None:
            return None
        pieces.append(own.intersect_domain(points))
    return reduce(isl.PwAff.union_add, pieces).coalesce()


def runs_through_rows(value: Value, where: isl.Set, parameters: Parameters) -> bool:
    """Whether a subscript is affine, and counts up to a product such as `n * m`."""
    if value.products:
        return False
    used = where.apply(isl.Map.from_pw_aff(value.affine)).gist_params(where.params())
    return any(map(parameters.is_product, parameter_names(used)))


def affine_product(
    coefficient: isl.PwAff, factors: Sequence[isl.PwAff], parameters: Parameters
) -> isl.PwAff | None:
    """The product as an affine function, for which two factors become one parameter."""
    if not factors:
        return coefficient
    if not coefficient.is_cst() or len(factors) > 2:
        return None
    if len(factors) == 1:
        return coefficient.mul(factors[0])
    if not all(map(is_linear, factors)):
        return None
    return coefficient.mul(parameter(parameters.product(*factors).name, coefficient.dim(IN)))


def _placed(product: Product, names: list[str], parameters: Parameters) -> tuple[int, isl.PwAff] | None:
    """The outermost dimension whose stride divides a product, and the quotient."""
    rest, level = list(product.factors), 0
    while level < len(names) and names[level] in (left := [*map(factor_name, rest)]):
        del rest[left.index(names[level])]
        level += 1
    # A product that is left inside a row is unlikely to fit it.
    term = (
        affine_product(product.coefficient, rest, parameters)
        if len(rest) < 2 or level == len(names)
        else None
    )
    return None if term is None else (level, term)


def _content(value: isl.PwAff) -> int:
    """The greatest number that divides all coefficients, or 1."""
    if (known := as_number(value)) is not None:
        return abs(known) or 1
    if value.n_piece() != 1 or (affine := value.get_pieces()[0][1]).dim(isl.dim_type.div):
        return 1
    kinds = (IN, isl.dim_type.param)
    numbers = [affine.get_coefficient_val(kind, at) for kind in kinds for at in range(affine.dim(kind))]
    return gcd(*(int(str(n)) for n in (*numbers, affine.get_constant_val()))) or 1
