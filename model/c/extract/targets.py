"""The integer types that differ between common machines, and constant tests that they are as modelled."""

from __future__ import annotations

from collections.abc import Iterable

from ..parse.syntax import CType

_AS_WIDE_AS_POINTERS = frozenset({"size_t", "ssize_t", "ptrdiff_t", "intptr_t", "uintptr_t"})


def target_tests(types: Iterable[CType]) -> tuple[str, ...]:
    """C that holds on each machine where these types have the ranges that they have now."""
    return tuple(sorted({test for c_type in types if (test := _test(c_type))}))


def _test(c_type: CType) -> str | None:
    # Where `long` has 64 bits, pointers have too.
    if c_type.canonical in ("long", "unsigned long"):
        return f"sizeof(long) == {c_type.bits // 8}"
    if c_type.spelling.removeprefix("std::") in _AS_WIDE_AS_POINTERS:
        return f"sizeof(void *) == {c_type.bits // 8}"
    if c_type.canonical == "char":
        return f"(int)(char)-1 == {-1 if c_type.signed else c_type.most}"
    return None
