"""The functions of libclang that the reader calls.

clang.cindex finds the library, but wraps each result in objects that cost several times the call,
and leaves out unary operators, constant evaluation and skipped ranges.
"""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    PyDLL,
    Structure,
    c_char_p,
    c_int,
    c_longlong,
    c_size_t,
    c_uint,
    c_ulong,
    c_ulonglong,
    c_void_p,
    py_object,
)
from typing import Any

from clang.cindex import Config, conf


class Cursor(Structure):
    _fields_ = (("kind", c_int), ("extra", c_int), ("a", c_void_p), ("b", c_void_p), ("c", c_void_p))


class Type(Structure):
    _fields_ = (("kind", c_int), ("identity", c_void_p), ("unit", c_void_p))


class Location(Structure):
    _fields_ = (("a", c_void_p), ("b", c_void_p), ("raw", c_uint))


class Range(Structure):
    _fields_ = (("a", c_void_p), ("b", c_void_p), ("begin", c_uint), ("end", c_uint))


class Ranges(Structure):
    _fields_ = (("count", c_uint), ("ranges", POINTER(Range)))


class String(Structure):
    _fields_ = (("data", c_void_p), ("flags", c_uint))


class UnsavedFile(Structure):
    _fields_ = (("name", c_char_p), ("contents", c_char_p), ("length", c_ulong))


CursorVisitor = CFUNCTYPE(c_int, Cursor, Cursor, py_object)
InclusionVisitor = CFUNCTYPE(None, c_void_p, POINTER(Location), c_uint, py_object)
RESOURCE_FOLDER: str = Config.resource_dir or ""

_library = PyDLL(conf.get_filename())
_DECOMPOSE = (Location, POINTER(c_void_p), c_void_p, c_void_p, POINTER(c_uint))


def _bind(name: str, result: Any, *arguments: Any) -> Any:
    function = _library[f"clang_{name}"]
    function.restype, function.argtypes = result, arguments
    return function


create_index = _bind("createIndex", c_void_p, c_int, c_int)
parse = _bind(
    "parseTranslationUnit",
    c_void_p,
    *(c_void_p, c_char_p, POINTER(c_char_p), c_int, POINTER(UnsavedFile), c_uint, c_uint),
)
dispose_unit = _bind("disposeTranslationUnit", None, c_void_p)
unit_cursor = _bind("getTranslationUnitCursor", Cursor, c_void_p)
file_named = _bind("getFile", c_void_p, c_void_p, c_char_p)
file_name = _bind("getFileName", String, c_void_p)
file_contents = _bind("getFileContents", c_void_p, c_void_p, c_void_p, POINTER(c_size_t))
inclusions = _bind("getInclusions", None, c_void_p, InclusionVisitor, py_object)
skipped_ranges = _bind("getSkippedRanges", POINTER(Ranges), c_void_p, c_void_p)
dispose_ranges = _bind("disposeSourceRangeList", None, POINTER(Ranges))

diagnostic_count = _bind("getNumDiagnostics", c_uint, c_void_p)
diagnostic = _bind("getDiagnostic", c_void_p, c_void_p, c_uint)
severity = _bind("getDiagnosticSeverity", c_int, c_void_p)
diagnostic_location = _bind("getDiagnosticLocation", Location, c_void_p)
diagnostic_text = _bind("getDiagnosticSpelling", String, c_void_p)

location_at = _bind("getLocationForOffset", Location, c_void_p, c_void_p, c_uint)
in_system_header = _bind("Location_isInSystemHeader", c_int, Location)
expansion_location = _bind("getExpansionLocation", None, *_DECOMPOSE)
file_location = _bind("getFileLocation", None, *_DECOMPOSE)
spelling_location = _bind("getSpellingLocation", None, *_DECOMPOSE)

visit_children = _bind("visitChildren", c_uint, Cursor, CursorVisitor, py_object)
cursor_at = _bind("getCursor", Cursor, c_void_p, Location)
location = _bind("getCursorLocation", Location, Cursor)
extent = _bind("getCursorExtent", Range, Cursor)
spelling = _bind("getCursorSpelling", String, Cursor)
referenced = _bind("getCursorReferenced", Cursor, Cursor)
canonical_cursor = _bind("getCanonicalCursor", Cursor, Cursor)
definition = _bind("getCursorDefinition", Cursor, Cursor)
semantic_parent = _bind("getCursorSemanticParent", Cursor, Cursor)
is_definition = _bind("isCursorDefinition", c_uint, Cursor)
is_invalid = _bind("isInvalidDeclaration", c_uint, Cursor)
thread_storage = _bind("getCursorTLSKind", c_int, Cursor)
is_bit_field = _bind("Cursor_isBitField", c_uint, Cursor)
is_anonymous_record = _bind("Cursor_isAnonymousRecordDecl", c_uint, Cursor)
has_global_storage = _bind("Cursor_hasVarDeclGlobalStorage", c_int, Cursor)
initializer = _bind("Cursor_getVarDeclInitializer", Cursor, Cursor)
binary_operator = _bind("getCursorBinaryOperatorKind", c_int, Cursor)
unary_operator = _bind("getCursorUnaryOperatorKind", c_int, Cursor)

cursor_type = _bind("getCursorType", Type, Cursor)
canonical_type = _bind("getCanonicalType", Type, Type)
unqualified_type = _bind("getUnqualifiedType", Type, Type)
pointee_type = _bind("getPointeeType", Type, Type)
element_type = _bind("getArrayElementType", Type, Type)
type_declaration = _bind("getTypeDeclaration", Cursor, Type)
enum_integer_type = _bind("getEnumDeclIntegerType", Type, Cursor)
type_spelling = _bind("getTypeSpelling", String, Type)
size_of = _bind("Type_getSizeOf", c_longlong, Type)
is_volatile = _bind("isVolatileQualifiedType", c_uint, Type)
is_const = _bind("isConstQualifiedType", c_uint, Type)
is_restrict = _bind("isRestrictQualifiedType", c_uint, Type)

evaluate = _bind("Cursor_Evaluate", c_void_p, Cursor)
result_kind = _bind("EvalResult_getKind", c_int, c_void_p)
result_is_unsigned = _bind("EvalResult_isUnsignedInt", c_uint, c_void_p)
result_signed = _bind("EvalResult_getAsLongLong", c_longlong, c_void_p)
result_unsigned = _bind("EvalResult_getAsUnsigned", c_ulonglong, c_void_p)
dispose_result = _bind("EvalResult_dispose", None, c_void_p)

_characters = _bind("getCString", c_char_p, String)
_dispose_string = _bind("disposeString", None, String)


def text(string: String) -> str:
    data: bytes = _characters(string) or b""
    _dispose_string(string)
    return data.decode("utf-8", "surrogateescape")


def _collect(cursor: Cursor, _parent: Cursor, found: list[Cursor]) -> int:
    found.append(cursor)
    return 1  # CXChildVisit_Continue


_COLLECTOR = CursorVisitor(_collect)


def children(cursor: Cursor) -> list[Cursor]:
    found: list[Cursor] = []
    visit_children(cursor, _COLLECTOR, found)
    return found


def _collect_file(file: int, stack: Any, depth: int, found: dict[int, list[Location]]) -> None:
    found.setdefault(file, [Location.from_buffer_copy(place) for place in stack[:depth]])


def files(unit: int) -> dict[int, list[Location]]:
    """Each with the `#include` lines that first led to it."""
    found: dict[int, list[Location]] = {}
    inclusions(unit, InclusionVisitor(_collect_file), found)
    return found
