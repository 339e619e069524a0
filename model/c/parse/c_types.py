"""clang's types as `CType`s."""

import re
from dataclasses import replace
from typing import Any

from . import libclang as clang
from .syntax import CType

# The numbers are those of clang-c/Index.h, which never changes them.
_STRUCT, UNION, _ENUMERATION, _FIELD, _TYPEDEF = 2, 3, 5, 6, 20
_BOOL, _POINTER, _RECORD, _ENUM, _ATOMIC = 3, 101, 105, 106, 177
_UNSIGNED, _SIGNED, _FLOATS, _ARRAYS = range(3, 12), range(13, 20), (21, 22, 23, 100), (112, 114, 115)


class Types:
    """The types of one run of clang, each described once."""

    def __init__(self) -> None:
        self._types: dict[int, CType] = {}

    def of(self, written: clang.CXType) -> CType:
        if written.identity not in self._types:
            self._types[written.identity] = self._describe(written)
        return self._types[written.identity]

    def _describe(self, written: clang.CXType) -> CType:
        if not written.kind:
            return CType("other", "void", "void")
        real = clang.canonical_type(written)
        spelling = clang.text(clang.type_spelling(clang.unqualified_type(written)))
        canonical = clang.text(clang.type_spelling(clang.unqualified_type(real)))
        declarations, unaliased = _declarations(written)
        facts: dict[str, Any] = {
            "clang_kind": clang.text(clang.type_kind_name(real.kind)),
            "attributes": frozenset[str]().union(*map(clang.attributes, declarations)),
            "declarations": declarations,
            "volatile": bool(clang.is_volatile(real)) or real.kind == _ATOMIC,
            "const": bool(clang.is_const(real)),
        }
        if real.kind == _ENUM:
            real = clang.canonical_type(clang.enum_integer_type(clang.type_declaration(real)))
            spelling = canonical = clang.text(clang.type_spelling(real))  # the enum may have no name
        if real.kind in _UNSIGNED or real.kind in _SIGNED:
            bits = 1 if real.kind == _BOOL else 8 * clang.size_of(real)
            return CType("integer", spelling, canonical, bits, real.kind in _SIGNED, **facts)
        if real.kind == _POINTER or real.kind in _ARRAYS:
            inward = clang.pointee_type if real.kind == _POINTER else clang.element_type
            spelled = written.kind == real.kind
            target = self.of(inward(written if spelled else real))
            if not spelled and unaliased.kind == real.kind:
                named = self.of(inward(unaliased))
                target = replace(target, attributes=named.attributes, declarations=named.declarations)
            facts |= {"target": target, "derivations": target.derivations + 1 if spelled else 0}
            if real.kind == _POINTER:
                return CType("pointer", spelling, canonical, restrict=bool(clang.is_restrict(real)), **facts)
            restrict = re.match(r"[^[]*\[[a-z ]*?(?<!\w)(__)?restrict\b", spelling) is not None
            return CType("array", spelling, canonical, restrict=restrict, **facts)
        if real.kind == _RECORD:
            is_union = clang.type_declaration(real).kind == UNION
            facts["has_const_member"] = _has_const_member(real)
            facts["is_packed"] = "packed" in facts["attributes"] or _is_packed(real)
            return CType("union" if is_union else "struct", spelling, canonical, **facts)
        return CType("float" if real.kind in _FLOATS else "other", spelling, canonical, **facts)


def _declarations(written: clang.CXType) -> tuple[tuple[clang.CXCursor, ...], clang.CXType]:
    """The typedefs that a type goes through and any struct, union or enum at their end, with the last type."""
    found = []
    while (declaration := clang.type_declaration(written)).kind == _TYPEDEF:
        found.append(declaration)
        written = clang.typedef_type(declaration)
    if declaration.kind in (_STRUCT, UNION, _ENUMERATION):
        found.append(declaration)
    return tuple(found), written


def _fields(record: clang.CXType) -> list[clang.CXCursor]:
    return [child for child in clang.children(clang.type_declaration(record)) if child.kind == _FIELD]


def _is_packed(record: clang.CXType) -> bool:
    """Whether it is aligned less than one of its members, as under `#pragma pack`."""
    own = clang.alignment_of(record)  # negative if the type is incomplete
    return own > 0 and any(
        "packed" in clang.attributes(field) or clang.alignment_of(clang.cursor_type(field)) > own
        for field in _fields(record)
    )


def _has_const_member(record: clang.CXType) -> bool:
    for field in _fields(record):
        real = clang.canonical_type(clang.cursor_type(field))
        while real.kind in _ARRAYS and not clang.is_const(real):
            real = clang.element_type(real)
        if clang.is_const(real) or (real.kind == _RECORD and _has_const_member(real)):
            return True
    return False
