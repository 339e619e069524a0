"""From clang's types to the shapes that data is made up for."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from ..parse import libclang as clang
from ..parse.cpp import kinds
from ..parse.cpp.cpp_types import library_class
from ..parse.cpp.names import is_in_std
from ..parse.syntax import Symbol
from .surroundings import DataShape

# The numbers are those of clang-c/Index.h, which never changes them.
_FIELD, _STRUCT, _UNION = 6, 2, 3
_VOID, _POINTER, _RECORD, _OPEN_ARRAY = 2, 101, 105, 114
_FUNCTIONS, _ARRAYS, _INCOMPLETE = (110, 111), (112, 114, 115), -2
_STREAMS = ("_IO_FILE", "__sFILE")
_MOST_POINTERS, _MOST_UNUSED_POINTERS = 5, 2
_BYTES, _ADDRESS = DataShape("bytes"), DataShape("address")


def shape_of(symbol: Symbol, used_members: Collection[str]) -> DataShape:
    """Members that the code names are followed through more pointers than others."""
    declared = _type_of(symbol.handle)
    if symbol.type.kind == "array" and symbol.kind != "field" and symbol.is_pointer:
        return DataShape("pointer", (_shape(clang.element_type(declared), used_members, (), 1),))
    return _shape(declared, used_members, (), 0)


def shape_of_class(method: object, used_members: Collection[str]) -> DataShape:
    return _shape(_type_of(clang.semantic_parent(method)), used_members, (), 0)


def is_open_array(symbol: Symbol) -> bool:
    """Whether it is declared with `[]`, and has no size."""
    return bool(_type_of(symbol.handle).kind == _OPEN_ARRAY)


def points_to_function(symbol: Symbol) -> bool:
    declared = _type_of(symbol.handle)
    return declared.kind in _FUNCTIONS or clang.pointee_type(declared).kind in _FUNCTIONS


def has_unnamed_type(symbol: Symbol) -> bool:
    inner = _type_of(symbol.handle)
    while inner.kind == _POINTER or inner.kind in _ARRAYS:
        inner = clang.pointee_type(inner) if inner.kind == _POINTER else clang.element_type(inner)
    return inner.kind == _RECORD and bool(clang.is_unnamed(clang.type_declaration(inner)))


def _type_of(cursor: object) -> clang.CXType:
    """For a reference, that of the object."""
    found: clang.CXType = clang.canonical_type(clang.cursor_type(cursor))
    return clang.pointee_type(found) if found.kind in kinds.REFERENCE_TYPES else found


def _shape(c_type: clang.CXType, used: Collection[str], around: tuple[int, ...], pointers: int) -> DataShape:
    """`around` are the records that lead here, and `pointers` counts the pointers on the way."""
    if c_type.kind in (_VOID, _OPEN_ARRAY) or clang.size_of(c_type) == _INCOMPLETE:
        return _BYTES
    if c_type.kind in _ARRAYS:
        return DataShape("array", (_shape(clang.element_type(c_type), used, around, pointers),))
    if c_type.kind == _POINTER:
        target = clang.pointee_type(c_type)
        record = clang.type_declaration(target) if target.kind == _RECORD else None
        if record and clang.text(clang.spelling(record)) in _STREAMS:
            return DataShape("stream")
        if target.kind in _FUNCTIONS or pointers >= _MOST_POINTERS or (record and record.a in around):
            return _ADDRESS
        return DataShape("pointer", (_shape(target, used, around, pointers + 1),))
    if c_type.kind != _RECORD:
        return DataShape("value")
    record = clang.type_declaration(c_type)
    if is_in_std(record):
        return _library_shape(c_type, used, around, pointers)
    members, has_bits = [], False
    for field, is_in_union in _fields(record):
        name, inner = clang.text(clang.spelling(field)), _type_of(field)
        if clang.is_bit_field(field):
            has_bits = True
        elif inner.kind != _OPEN_ARRAY and clang.cursor_type(field).kind not in kinds.REFERENCE_TYPES:
            is_cut = is_in_union or (name not in used and pointers >= _MOST_UNUSED_POINTERS)
            shape = _shape(inner, used, (*around, record.a), _MOST_POINTERS if is_cut else pointers)
            members.append(DataShape(shape.kind, shape.parts, name))
    return DataShape("record", (_BYTES, *members) if has_bits else tuple(members))


def _library_shape(
    c_type: clang.CXType, used: Collection[str], around: tuple[int, ...], pointers: int
) -> DataShape:
    """A class of the C++ library that is not understood stays zero."""
    name, element = library_class(clang.type_declaration(c_type), c_type), clang.type_argument(c_type, 0)
    if name in ("", "complex"):
        return DataShape("complex" if name else "record")
    element = clang.element_type(element) if name == "unique_ptr" else element
    if name != "array" and (pointers >= _MOST_POINTERS or clang.type_declaration(element).a in around):
        return DataShape("record")
    inner = (_shape(clang.canonical_type(element), used, around, pointers + (name != "array")),)
    if name == "array":
        return DataShape("array", inner)
    data = DataShape("pointer", inner, "get()" if name == "unique_ptr" else "data()", 0)
    if name == "span":
        field = next(each for each in clang.fields(c_type) if _type_of(each).kind == _POINTER)
        return DataShape("record", (replace(data, offset=clang.field_offset(field) // 8),))
    ends = (DataShape("end", offset=8), DataShape("end", offset=16)) if name == "vector" else ()
    return DataShape("record", (data, *ends))


def _fields(record: clang.CXCursor, is_in_union: bool = False) -> Iterator[tuple[clang.CXCursor, bool]]:
    """Those of members without a name count as the record's own."""
    is_in_union |= record.kind == _UNION
    # An instance of a template has no children.
    for child in clang.children(record) or clang.fields(clang.cursor_type(record)):
        if child.kind == _FIELD:
            yield child, is_in_union
        elif child.kind == kinds.BASE:
            yield from _fields(clang.type_declaration(_type_of(child)), is_in_union)
        elif child.kind in (_STRUCT, _UNION) and clang.is_anonymous_record(child):
            yield from _fields(child, is_in_union)
