"""Reads `A[i * m + j]` as `A[i][j]` with rows of m elements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import gcd

import islpy as isl

from ...support.isltools import IN
from .parameters import Parameters, parameter_names
from .polynomials import Product, Value
from .scope import as_number, deepened, number, varies

_CARRIES = (0, 1, -1, 2, -2, 3, -3)


@dataclass(frozen=True)
class Shape:
    """The dimensions found for a flat array, and each use's subscripts in them."""

    sizes: tuple[isl.PwAff, ...]  # of all dimensions but the first, on a domain without coordinates
    subscripts: tuple[tuple[isl.PwAff, ...] | None, ...]  # None for an affine one that runs through rows


def delinearize(uses: Sequence[tuple[Value, isl.Set]], parameters: Parameters) -> Shape | None:
    """One shape for all subscripts of an array, each given with the points where it is used."""
    products = [product for value, _ in uses for product in value.products]
    factors = {_name(factor): _plain(factor) for product in products for factor in product.factors}
    moving = [product for product in products if varies(product.coefficient)]
    strides = sorted({tuple(sorted(map(_name, product.factors))) for product in moving}, key=len)
    names: list[str] = []  # innermost first
    for stride in strides:
        extra = Counter(stride) - Counter(names)
        if len(stride) - len(names) != extra.total():
            return None
        names += extra.elements()
    if not names:
        return None
    # In `2 * (i * m + j) + 1` the rows have 2m elements.
    common = reduce(gcd, (_content(p.coefficient) for p in products if names[0] in map(_name, p.factors)))
    for scale in dict.fromkeys((1, common)):
        relied = parameters.relied
        sizes = [factors[name].mul(number(1 if at else scale, 0)) for at, name in enumerate(names)]
        found = [_subscripts(value, where, names, sizes, scale, parameters) for value, where in uses]
        if all(split or not value.products for split, (value, _) in zip(found, uses, strict=True)):
            return Shape(tuple(sizes[::-1]), tuple(found))
        parameters.relied = relied
    return None


def _subscripts(
    value: Value, where: isl.Set, names: list[str], sizes: list[isl.PwAff], scale: int, parameters: Parameters
) -> tuple[isl.PwAff, ...] | None:
    depth = value.affine.dim(IN)
    if not value.products and any(
        map(
            parameters.is_product,
            parameter_names(where.apply(isl.Map.from_pw_aff(value.affine)).gist_params(where.params())),
        )
    ):
        return None  # as in a loop up to n * m
    levels = [value.affine, *(number(0, depth) for _ in names)]
    for product in value.products:
        if (placed := _placed(product, names)) is None:
            return None
        level, term = placed
        levels[level] = levels[level].add(term.div(number(scale, depth)) if level else term)
    for level, plain in enumerate(sizes):
        size = deepened(plain, depth)
        # `i * m + m - 1` is the end of row i, and `i * m - 1` the end of the row before.
        for carry in _CARRIES:
            rest = levels[level].sub(size.mul(number(carry, depth)))
            if parameters.exclude(rest.lt_set(number(0, depth)).union(rest.ge_set(size)), where):
                levels[level], levels[level + 1] = rest, levels[level + 1].add(number(carry, depth))
                break
        else:
            return None
    if value.limit is not None and not parameters.exclude(levels[-1].lt_set(number(0, depth)), where):
        return None
    return tuple(levels[::-1])


def _placed(product: Product, names: list[str]) -> tuple[int, isl.PwAff] | None:
    """The outermost dimension whose stride divides a product, and the quotient."""
    rest = list(product.factors)
    coefficient = product.coefficient
    if not varies(coefficient) and not coefficient.is_cst():
        rest, coefficient = [*rest, coefficient], number(1, coefficient.dim(IN))
    level = 0
    while level < len(names) and names[level] in (left := [*map(_name, rest)]):
        del rest[left.index(names[level])]
        level += 1
    if not rest:
        return level, coefficient
    return (level, coefficient.mul(rest[0])) if len(rest) == 1 and coefficient.is_cst() else None


def _plain(factor: isl.PwAff) -> isl.PwAff:
    return factor.drop_dims(IN, 0, factor.dim(IN)).drop_unused_params()


def _name(factor: isl.PwAff) -> str:
    return str(_plain(factor))


def _content(value: isl.PwAff) -> int:
    """The greatest number that divides all coefficients, or 1."""
    if (known := as_number(value)) is not None:
        return abs(known) or 1
    if value.n_piece() != 1 or (affine := value.get_pieces()[0][1]).dim(isl.dim_type.div):
        return 1
    kinds = (IN, isl.dim_type.param)
    numbers = [affine.get_coefficient_val(kind, at) for kind in kinds for at in range(affine.dim(kind))]
    return gcd(*(int(str(n)) for n in (*numbers, affine.get_constant_val()))) or 1
