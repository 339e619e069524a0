"""Integer values that are affine but for products with parameters."""

from __future__ import annotations

from dataclasses import dataclass

import islpy as isl

from ...support.isltools import IN
from .scope import as_number, deepened, number, varies


@dataclass(frozen=True, eq=False)
class Product:
    """An affine coefficient times some factors, such as `i * m * p`."""

    coefficient: isl.PwAff
    factors: tuple[isl.PwAff, ...]  # these depend on parameters only

    def normalized(self) -> Product:
        """With a coefficient that depends on parameters alone among the factors."""
        if varies(self.coefficient) or self.coefficient.is_cst():
            return self
        return Product(number(1, self.coefficient.dim(IN)), (*self.factors, self.coefficient))


@dataclass(frozen=True, eq=False)
class Value:
    """An affine part plus products such as `i * m`, which delinearization takes apart."""

    affine: isl.PwAff
    products: tuple[Product, ...] = ()
    limit: int | None = None  # the products were computed in a type that wraps above this

    @property
    def is_zero(self) -> bool:
        return not self.products and as_number(self.affine) == 0

    @property
    def parts(self) -> list[isl.PwAff]:
        return [self.affine, *(part for p in self.products for part in (p.coefficient, *p.factors))]

    def by_factors(self) -> dict[tuple[str, ...], Product]:
        """The products, added up where their factors have the same names."""
        found: dict[tuple[str, ...], Product] = {}
        for product in (product.normalized() for product in self.products):
            key = tuple(sorted(map(factor_name, product.factors)))
            total = product.coefficient.add(found[key].coefficient) if key in found else product.coefficient
            found[key] = Product(total, product.factors)
        return found

    def plus(self, other: Value) -> Value:
        limits = [limit for limit in (self.limit, other.limit) if limit is not None]
        return Value(self.affine.add(other.affine), self.products + other.products, min(limits, default=None))

    def times(self, factor: isl.PwAff) -> Value:
        """The value times a constant."""
        products = tuple(Product(p.coefficient.mul(factor), p.factors) for p in self.products)
        return Value(self.affine.mul(factor), products, self.limit)

    def at_depth(self, depth: int) -> Value:
        products = tuple(
            Product(deepened(p.coefficient, depth), tuple(deepened(f, depth) for f in p.factors))
            for p in self.products
        )
        return Value(deepened(self.affine, depth), products, self.limit)


def repeated(value: Value, count: isl.PwAff) -> Value:
    """`count` times a value that depends on parameters alone."""
    depth = count.dim(IN)
    value = value.at_depth(depth)
    parts = [Value(value.affine), *(Value(number(0, depth), (product,)) for product in value.products)]
    total = Value(number(0, depth))
    for part in parts:
        product = multiply(Value(count), part)
        assert product
        total = total.plus(product)
    return total


def plain(factor: isl.PwAff) -> isl.PwAff:
    """A function of the parameters, on a domain without coordinates."""
    return factor.drop_dims(IN, 0, factor.dim(IN)).drop_unused_params()


def factor_name(factor: isl.PwAff) -> str:
    return str(plain(factor))


def either(holds: isl.Set, chosen: Value, other: Value) -> Value:
    """The value of `holds ? chosen : other`."""
    fails, zero = holds.complement(), number(0, chosen.affine.dim(IN))

    def joined(one: isl.PwAff, two: isl.PwAff) -> isl.PwAff:
        if one.is_equal(two):
            return one
        return one.intersect_domain(holds).union_add(two.intersect_domain(fails)).coalesce()

    sides, products = (chosen.by_factors(), other.by_factors()), []
    for key, product in (sides[0] | sides[1]).items():
        coefficients = (side[key].coefficient if key in side else zero for side in sides)
        products.append(Product(joined(*coefficients), product.factors))
    return Value(joined(chosen.affine, other.affine), tuple(products))


def multiply(value: Value, by: Value) -> Value | None:
    """The product, if `by` is a constant or has only factors that depend on parameters alone."""
    if not by.products and by.affine.is_cst():
        return value.times(by.affine)
    if not value.products and value.affine.is_cst():
        return by.times(value.affine)
    zero = number(0, value.affine.dim(IN))
    if not by.products:
        factors: tuple[isl.PwAff, ...] = (by.affine,)
    elif len(by.products) == 1 and as_number(by.affine) == 0:
        (product,) = by.products
        if product.coefficient.is_cst():
            value, factors = value.times(product.coefficient), product.factors
        else:
            factors = (product.coefficient, *product.factors)
    else:
        return None
    if any(map(varies, factors)):
        return None
    products = [Product(p.coefficient, p.factors + factors) for p in value.products]
    if as_number(value.affine) != 0:
        products.append(Product(value.affine, factors))
    return Value(zero, tuple(products), value.limit or by.limit)
