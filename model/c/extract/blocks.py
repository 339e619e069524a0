"""The elements that `memset`, `memcpy` and `memmove` touch."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import NamedTuple

import islpy as isl

from ...support.isltools import SET, value_of
from ..parse.syntax import CNode, CType, Symbol, access_path, operands
from ..parse.unit import Unit
from .conditionals import has_chosen_types
from .declarations import bracketed, specifiers
from .places import MemoryPlace, Places
from .polynomials import Value, multiply
from .scope import CScope, coordinate, deepened, number
from .values import Values

_FLOAT_BYTES = {"float": 4, "double": 8}
_MOST_ELEMENTS = 1 << 48  # so that the number of bytes does not wrap


class _Extent(NamedTuple):
    elements: isl.PwAff
    is_exact: bool  # False: the last one may be touched only in part


class MemoryBlocks:
    """Reads a pointer and a number of bytes as a run of elements."""

    def __init__(self, unit: Unit, values: Values, places: Places) -> None:
        self._unit, self._values, self._places = unit, values, places

    def touched(self, pointer: CNode, size: CNode, scope: CScope) -> tuple[MemoryPlace | None, CScope]:
        """The place of each element, in a scope that has one more coordinate to count them."""
        pointer = _before_void(pointer)
        first, element = self._places.pointee(pointer, scope), pointer.type.target
        if first is None or element is None:
            return None, scope.perhaps()
        if pointer.bare.operator == "&" and self._is_one(size.bare, pointer, element):
            return first, scope
        extent = None if first.vague else self._extent(size, pointer, element, scope)
        if extent is None:
            return first.whole(), scope.perhaps()
        depth = scope.depth + 1
        offset = coordinate(scope.depth, depth)
        inside = offset.nonneg_set().intersect(offset.lt_set(deepened(extent.elements, depth)))
        inner = replace(scope, where=scope.where.add_dims(SET, 1).intersect(inside))
        place = self._places.advanced(first.at_depth(depth), Value(offset))
        return place, inner if extent.is_exact else inner.perhaps()

    def _extent(self, size: CNode, pointer: CNode, element: CType, scope: CScope) -> _Extent | None:
        factors = operands(size, "*")
        one = next((each for each in factors if self._is_one(each.bare, pointer, element)), None)
        if one is not None:
            count: Value | None = Value(number(1, scope.depth))
            for factor in (each for each in factors if each is not one):
                value = self._values.value(factor, scope)
                count = count and value and (multiply(count, value) or multiply(value, count))
            elements = None if count is None or count.limit else self._values.flattened(count)
            return self._in_range(elements, True, scope)
        if (length := self._declared_length(size.bare, pointer)) is not None:
            return _Extent(number(length, scope.depth), True)
        width = element.bits // 8 if element.kind == "integer" else _FLOAT_BYTES.get(element.canonical)
        total = self._values.affine(size, scope) if width and not has_chosen_types(self._unit) else None
        if total is None or not width:
            return None
        rest = total.mod_val(value_of(width)).non_zero_set().intersect(scope.where)
        return self._in_range(total.scale_down_val(value_of(width)).ceil(), rest.is_empty(), scope)

    def _in_range(self, elements: isl.PwAff | None, is_exact: bool, scope: CScope) -> _Extent | None:
        if elements is None:
            return None
        wraps = elements.lt_set(number(0, scope.depth))
        wraps = wraps.union(elements.gt_set(number(_MOST_ELEMENTS, scope.depth)))
        return _Extent(elements, is_exact) if self._values.parameters.exclude(wraps, scope.where) else None

    def _is_one(self, size: CNode, pointer: CNode, element: CType) -> bool:
        """Whether it is the `sizeof` of one element, under any flags."""
        if not self._is_sizeof(size):
            return False
        root = _root(pointer)
        words = self._unit.source.between(size.begin, size.end)[2:-1]
        if size.children and access_path(size.children[0])[:1] == (root,):
            # Two members can have the same type now, and different ones under other flags.
            is_plain = len(access_path(size.children[0])) == 1 or not has_chosen_types(self._unit)
            return is_plain and size.children[0].type.canonical == element.canonical
        if size.children or not words:
            return False
        if root and root.type.base is element and " ".join(words) == specifiers(root, self._unit):
            return root.type.derivations == _levels(root.type)
        names = (element.spelling, element.canonical, element.canonical.removesuffix(" int"))
        return " ".join(words) in names and not has_chosen_types(self._unit)

    def _declared_length(self, size: CNode, pointer: CNode) -> int | None:
        """The length of `a` for `sizeof a`, if its declaration spells a number."""
        array = pointer.variable
        if not self._is_sizeof(size) or not size.children or array is None or array.is_pointer:
            return None
        tokens = next(iter(bracketed(array, self._unit)), [])
        is_number = all(t.isdecimal() and t[0] != "0" for t in tokens[::2]) and set(tokens[1::2]) <= {"*"}
        return (
            prod(map(int, tokens[::2]))
            if size.children[0].variable is array and tokens and is_number
            else None
        )

    def _is_sizeof(self, node: CNode) -> bool:
        return node.kind == "sizeof" and self._unit.source.token_at(node.begin) == "sizeof"


def _before_void(pointer: CNode) -> CNode:
    while pointer.kind in ("convert", "cast", "paren") and pointer.children[-1].type.target:
        if pointer.type.target is None or pointer.type.target.canonical != "void":
            break
        pointer = pointer.children[-1]
    return pointer


def _root(pointer: CNode) -> Symbol | None:
    """The variable that an address starts from."""
    path = access_path(pointer)
    return path[0] if path and isinstance(path[0], Symbol) else None


def _levels(c_type: CType) -> int:
    return 1 + _levels(c_type.target) if c_type.target else 0
