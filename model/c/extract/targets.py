"""The integer types that differ between common machines, and constant tests that they are as modelled."""

from __future__ import annotations

from collections.abc import Iterable

from ..parse.syntax import CNode, CType
from ..parse.unit import Unit

_AS_WIDE_AS_POINTERS = frozenset({"size_t", "ssize_t", "ptrdiff_t", "intptr_t", "uintptr_t"})


def target_tests(unit: Unit, types: Iterable[CType], stored: Iterable[CNode]) -> tuple[str, ...]:
    """C that holds on each machine where these types, and those in `stored`, have their present ranges."""
    operands = [node for whole in stored for node in whole.walk()]
    literals = (char_behind(unit, node) for node in operands)
    every = (*types, *(node.type for node in operands), *filter(None, literals))
    return tuple(sorted({test for c_type in every if (test := _test(c_type))}))


def char_behind(unit: Unit, node: CNode) -> CType | None:
    """`char`, if its sign decides the value of a literal such as `'\\xff'`, or of an enumerator made from one."""
    if node.kind == "name" and node.symbol and node.symbol.kind == "enumerator":
        parts = (part for part in unit.enumeration(node.symbol).walk() if part.kind == "integer")
        return next(filter(None, (char_behind(unit, part) for part in parts)), None)
    value = unit.constant(node) if unit.is_character(node) else None
    return None if value is None or 0 <= value < 128 else CType("integer", "char", "char", 8, value < 0)


def _test(c_type: CType) -> str | None:
    # Where `long` has 64 bits, pointers have too.
    if c_type.canonical in ("long", "unsigned long"):
        return f"sizeof(long) == {c_type.bits // 8}"
    if c_type.spelling.removeprefix("std::") in _AS_WIDE_AS_POINTERS:
        return f"sizeof(void *) == {c_type.bits // 8}"
    if c_type.canonical == "char":
        return f"(int)(char)-1 == {-1 if c_type.signed else c_type.most}"
    return None
