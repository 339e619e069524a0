"""One run of clang on a file, and its syntax tree as `CNode`s."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_size_t, c_uint, c_void_p, string_at
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from ... import limits
from ...support.errors import SchedtreeError
from . import libclang as clang
from .c_types import UNION, Types
from .flags import LoadFlags
from .macros import Macros
from .source import CSource
from .syntax import CNode, Symbol

# The numbers are those of clang-c/Index.h, which never changes them.
_KINDS = {
    8: "function",
    9: "variable",
    10: "argument",
    100: "unknown",
    101: "name",
    102: "member",
    103: "call",
    106: "integer",
    107: "literal",
    108: "literal",
    109: "literal",
    110: "integer",
    111: "paren",
    112: "unary",
    113: "subscript",
    114: "binary",
    115: "assign",
    116: "choice",
    117: "cast",
    118: "list",
    119: "list",
    121: "block value",
    122: "generic",
    136: "sizeof",
    200: "attributed",
    201: "label",
    202: "block",
    203: "case",
    204: "case",
    205: "if",
    206: "switch",
    207: "while",
    208: "do",
    209: "for",
    210: "goto",
    211: "goto",
    212: "continue",
    213: "break",
    214: "return",
    215: "asm",
    229: "asm",
    230: "empty",
    231: "declaration",
}
_BINARY = " .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || = *= /= %= += -= <<= >>= &= ^= |= ,"
_UNARY = ("", "x++", "x--", "++x", "--x", "&", "*", "+", "-", "~", "!", "part", "part", "+", "")
_SYMBOLS: dict[int, Any] = {6: "field", 7: "enumerator", 8: "function", 9: "local", 10: "argument"}
_FUNCTION, _OTHER_ATTRIBUTE, _CONST_ATTRIBUTE = 8, 400, 410
_MACRO_BIT = 1 << 31
_PREPROCESSING_RECORD, _KEEP_GOING = 0x01, 0x200
_ERROR = 3
_COMMAND_LINE, _WRAPPER = "/schedtree/command line", "/schedtree/nest.c"

FilePosition = tuple[str, int]  # a file and an offset in it


@dataclass(frozen=True)
class Problem:
    """Something that is wrong with a file, or that cannot be modelled."""

    offset: int  # -1 in another file
    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"

    @property
    def is_missing_header(self) -> bool:
        return "file not found" in self.message


def refusal(problems: list[Problem]) -> SchedtreeError:
    """What comes after a missing header follows from it as a rule, so one example has to do."""
    problems = list(dict.fromkeys(problems))
    headers = [at for at, problem in enumerate(problems) if problem.is_missing_header]
    first, *others = problems[: headers[-1] + 2] if headers else problems
    lines = [first.message, *map(str, others[: limits.REASONS - 1])]
    if len(others) >= limits.REASONS:
        lines.append(f"and {len(others) + 1 - limits.REASONS} more")
    return SchedtreeError("\n".join(lines), first.place)


@cache
def _index() -> int:
    index: int = clang.create_index(0, 0)
    return index


class Unit:
    def __init__(self, source: CSource, path: str, flags: LoadFlags, opening: str | None = None) -> None:
        """With `opening`, the file holds only statements, and that text starts a function around them."""
        self.source, self.is_bare = source, opening is not None
        self._arguments = (path, flags, opening)
        unsaved = {path: source.raw.encode("latin-1"), _COMMAND_LINE: os.fsencode(flags.directives)}
        if opening is not None:
            path = "/schedtree/statements.c"
            unsaved[path] = source.raw.encode("latin-1")
            unsaved[_WRAPPER] = f'{opening}\n#include "{path}"\n}}}}\n'.encode("latin-1")
        arguments = ["-x", "c", "-resource-dir", clang.RESOURCE_FOLDER, "-ferror-limit=0", "-Wno-everything"]
        arguments += [
            "-fno-spell-checking",
            "-Xclang",
            "-disable-pragma-debug-crash",
            "-include",
            _COMMAND_LINE,
            *flags.arguments,
        ]
        files = [clang.CXUnsavedFile(os.fsencode(name), data, len(data)) for name, data in unsaved.items()]
        has_conditionals = any(line.words[:1] == ("endif",) for line in source.directives)
        self._unit = clang.parse(
            _index(),
            os.fsencode(_WRAPPER if self.is_bare else path),
            (c_char_p * len(arguments))(*map(os.fsencode, arguments)),
            len(arguments),
            (clang.CXUnsavedFile * len(files))(*files),
            len(files),
            _KEEP_GOING | _PREPROCESSING_RECORD * has_conditionals,
        )
        if not self._unit:
            raise SchedtreeError("clang cannot parse this file", source.name)
        weakref.finalize(self, clang.dispose_unit, self._unit)
        self._file = clang.file_named(self._unit, os.fsencode(path))
        self.path = clang.text(clang.file_name(self._file))
        self._base: int = clang.location_at(self._unit, self._file, 0).raw
        self._types = Types()
        self._symbols: dict[int, Symbol] = {}
        self._functions: dict[int, CNode] = {}
        self._conditional: dict[int, bool] = {}

    @cached_property
    def errors(self) -> list[Problem]:
        found = []
        for number in range(clang.diagnostic_count(self._unit)):
            diagnostic = clang.diagnostic(self._unit, number)
            if clang.severity(diagnostic) < _ERROR:
                continue
            message = clang.text(clang.diagnostic_text(diagnostic))
            if message.endswith("file not found"):
                message += "; name its folder with -I"
            file, offset = _decompose(clang.file_location, clang.diagnostic_location(diagnostic))
            if file == self._file:
                found.append(Problem(offset, self.source.place(offset), message))
            elif file is None or (name := clang.text(clang.file_name(file))) in (_WRAPPER, _COMMAND_LINE):
                found.append(Problem(-1, self.source.name, message))
            else:
                line = self._contents(file).count("\n", 0, offset) + 1
                found.append(Problem(-1, f"{name}:{line}", message))
        return found

    @cached_property
    def own_files(self) -> dict[str, str]:
        """The text of the file and of the user's headers, by name."""
        return {name: self._contents(file) for file, name in self._own_names.items()}

    @cached_property
    def macros(self) -> Macros:
        return Macros(self.own_files, map(self._contents, self._files.keys() - self._own_names.keys()))

    @cached_property
    def includers(self) -> dict[str, list[FilePosition]]:
        """The `#include` lines that lead to each of the user's headers."""
        return {name: list(map(_place, self._files[file])) for file, name in self._own_names.items()}

    def holds_at(self, offset: int, conditions: Sequence[str]) -> list[bool]:
        """What an `#if` for each would find there."""
        if not conditions:
            return []
        probes = "".join(f"\n#if {each}\n#error holds {at}\n#endif\n" for at, each in enumerate(conditions))
        data = self.source.raw[:offset].encode("latin-1") + probes.encode("utf-8", "surrogateescape")
        found = {error.message for error in Unit(CSource(data, self.source.name), *self._arguments).errors}
        return [f"holds {at}" in found for at in range(len(conditions))]

    @cached_property
    def skipped(self) -> list[range]:
        """What `#if` leaves out."""
        found = clang.skipped_ranges(self._unit, self._file)
        ranges = [range(r.begin - self._base, r.end - self._base) for r in found[0].ranges[: found[0].count]]
        clang.dispose_ranges(found)
        return ranges

    def functions(self) -> list[CNode]:
        """Those that the file defines."""
        cursors = [c for c in clang.children(clang.unit_cursor(self._unit)) if c.kind == _FUNCTION]
        cursors = [cursor for cursor in cursors if clang.is_definition(cursor)]
        if self.is_bare:
            return [self._function(cursor) for cursor in cursors[-1:]]
        return [self._function(c) for c in cursors if self._offset(clang.location(c)) >= 0]

    def function_around(self, offset: int) -> CNode | None:
        cursor = clang.cursor_at(self._unit, clang.location_at(self._unit, self._file, offset))
        if cursor.kind in _KINDS and cursor.kind != _FUNCTION:
            cursor = clang.semantic_parent(cursor)
        if cursor.kind == _FUNCTION and clang.is_definition(cursor):
            return self._function(cursor)
        return next((f for f in self.functions() if self.is_bare or f.begin <= offset < f.end), None)

    def definition(self, function: Symbol) -> CNode | None:
        """The function with its body, if clang saw all of that, for any -D."""
        cursor = clang.definition(function.handle)
        if cursor.kind != _FUNCTION or self._has_conditionals(cursor):
            return None
        node = self._function(cursor)
        return None if any(node.begin <= error.offset <= node.end for error in self.errors) else node

    def is_defined(self, function: Symbol) -> bool:
        """Whether the user's own files have its body."""
        cursor = clang.definition(function.handle)
        return cursor.kind == _FUNCTION and not clang.in_system_header(clang.location(cursor))

    def body_text(self, function: Symbol) -> str:
        """Empty unless it `is_defined`."""
        return self._text(clang.definition(function.handle)) if self.is_defined(function) else ""

    def places_of(self, symbol: Symbol) -> list[FilePosition]:
        """Where it is declared and defined, and where the name of its type is, if that is an integer."""
        cursors = [symbol.handle, clang.definition(symbol.handle)]
        if symbol.type.kind == "integer":
            cursors.append(clang.type_declaration(clang.cursor_type(symbol.handle)))
        return [_place(clang.location(cursor)) for cursor in cursors]

    def is_undeclared(self, function: Symbol) -> bool:
        """Whether clang made the declaration up at the first call."""
        extent = clang.extent(function.handle)
        return extent.begin in (0, clang.location(function.handle).raw) and not self.is_defined(function)

    def has_const_attribute(self, function: Symbol) -> bool:
        return any(child.kind == _CONST_ATTRIBUTE for child in clang.children(function.handle))  # type: ignore[arg-type]

    def enumeration(self, enumerator: Symbol) -> CNode:
        return self._convert(clang.semantic_parent(enumerator.handle), 0)

    def constant(self, node: CNode) -> int | None:
        """The value of an integer expression with the macros as they are now."""
        result = clang.evaluate(node.handle)
        if not result:
            return None
        read = clang.result_unsigned if clang.result_is_unsigned(result) else clang.result_signed
        value: int | None = read(result) if clang.result_kind(result) == 1 else None
        clang.dispose_result(result)
        return value

    def spelled_at(self, node: CNode) -> FilePosition:
        """The file and offset of a node's first token, which can be in a `#define`."""
        extent = clang.extent(node.handle)
        return _place(clang.CXLocation(extent.a, extent.b, extent.begin), clang.spelling_location)

    def _has_conditionals(self, function: clang.CXCursor) -> bool:
        if function.a not in self._conditional:
            self._conditional[function.a] = re.search(r"#[ \t]*endif", self._text(function)) is not None
        return self._conditional[function.a]

    def _text(self, cursor: clang.CXCursor) -> str:
        extent = clang.extent(cursor)
        (file, begin), (_, end) = (
            _decompose(clang.expansion_location, clang.CXLocation(extent.a, extent.b, raw))
            for raw in (extent.begin, extent.end)
        )
        return self._contents(file)[begin:end] if file else ""

    @cached_property
    def _files(self) -> dict[int, list[clang.CXLocation]]:
        return clang.files(self._unit)

    @cached_property
    def _own_names(self) -> dict[int, str]:
        own = (f for f in self._files if not clang.in_system_header(clang.location_at(self._unit, f, 0)))
        return {file: clang.text(clang.file_name(file)) for file in own}

    def _contents(self, file: int) -> str:
        size = c_size_t()
        start = clang.file_contents(self._unit, file, byref(size))
        return string_at(start, size.value).decode("latin-1") if start else ""

    def _offset(self, location: clang.CXLocation, through: Any = clang.expansion_location) -> int:
        file, offset = _decompose(through, location)
        return offset if file == self._file else -1

    def _function(self, cursor: clang.CXCursor) -> CNode:
        if cursor.a not in self._functions:
            self._functions[cursor.a] = self._convert(cursor, 0)
        return self._functions[cursor.a]

    def _convert(self, cursor: clang.CXCursor, depth: int) -> CNode:
        number = cursor.kind
        node = self._located(cursor, _KINDS.get(number, "type" if number < 100 else "unknown"))
        if depth > limits.SYNTAX_DEPTH:
            message = f"the code nests deeper than the limit of {limits.SYNTAX_DEPTH}"
            raise SchedtreeError(message, self.source.place(max(node.begin, 0)))
        if number < 200:
            node.type = self._types.of(clang.cursor_type(cursor))
        if node.kind in ("name", "member", "variable", "argument", "function"):
            node.symbol = self._symbol(clang.referenced(cursor))
        if node.kind in ("name", "integer", "literal"):
            return node
        # References to types and labels (40 to 99) and attributes (from 400) are not code.
        inner = [c for c in clang.children(cursor) if c.kind < 40 or 100 <= c.kind < 400]
        node.children = [self._convert(child, depth + 1) for child in inner]
        if node.kind in ("binary", "assign"):
            node.operator = _BINARY.split(" ")[clang.binary_operator(cursor)]
            node.kind = "assign" if node.operator == "=" else node.kind
        elif node.kind == "unary":
            node.operator = _UNARY[clang.unary_operator(cursor)]
        elif node.kind == "label":
            node.operator = clang.text(clang.spelling(cursor))
        elif node.kind == "variable" and 100 <= clang.initializer(cursor).kind < 200:
            node.operator = "="
        elif number == 100 and len(inner) == 1 and clang.extent(inner[0]).begin == clang.extent(cursor).begin:
            node.kind = "convert"
        return node

    def _located(self, cursor: clang.CXCursor, kind: str) -> CNode:
        extent = clang.extent(cursor)
        size = len(self.source.raw)
        begin = at = extent.begin - self._base
        if in_macro := bool(extent.begin & _MACRO_BIT):
            location = clang.CXLocation(extent.a, extent.b, extent.begin)
            begin, at = self._offset(location), self._offset(location, clang.file_location)
        end = extent.end - self._base
        if extent.end & _MACRO_BIT:  # it ends in a macro's argument
            call = self._offset(clang.CXLocation(extent.a, extent.b, extent.end))
            end = self.source.end_of_call(call) if call >= 0 else -1
        if not 0 <= begin <= size:
            begin = at = -1
        return CNode(kind, begin, end if 0 <= end <= size else -1, at, in_macro, cursor)

    def _symbol(self, cursor: clang.CXCursor) -> Symbol | None:
        if cursor.kind not in _SYMBOLS:
            return None
        key = clang.canonical_cursor(cursor).a
        if key not in self._symbols:
            kind = _SYMBOLS[cursor.kind]
            # The cursor for b in `int a, b;` leaves out the type, unless it is made anew.
            cursor = clang.canonical_cursor(cursor) if kind == "local" and key == cursor.a else cursor
            symbol = self._symbols[key] = Symbol(
                "static" if kind == "local" and clang.has_global_storage(cursor) == 1 else kind,
                clang.text(clang.spelling(cursor)),
                self._types.of(clang.cursor_type(cursor)),
                self._located(cursor, "").begin,
                self._offset(clang.location(cursor)),
                cursor,
                bool(clang.is_invalid(cursor)),
            )
            if symbol.kind == "static":
                symbol.is_per_thread = bool(clang.thread_storage(cursor)) or self.source.is_thread_private(
                    symbol.name
                )
            elif kind == "local":
                symbol.may_clean_up = any(child.kind == _OTHER_ATTRIBUTE for child in clang.children(cursor))
            elif kind == "field":
                symbol.shares_storage = bool(clang.is_bit_field(cursor)) or _is_in_union(cursor)
        return self._symbols[key]


def _is_in_union(field: clang.CXCursor) -> bool:
    """Also through structs without a name, whose members are used as the union's own."""
    parent = clang.semantic_parent(field)
    while parent.kind == 2 and clang.is_anonymous_record(parent):
        parent = clang.semantic_parent(parent)
    return bool(parent.kind == UNION)


def _place(location: clang.CXLocation, through: Any = clang.expansion_location) -> FilePosition:
    file, offset = _decompose(through, location)
    return clang.text(clang.file_name(file)) if file else "", offset


def _decompose(function: Any, location: clang.CXLocation) -> tuple[int | None, int]:
    file, offset = c_void_p(), c_uint()
    function(location, byref(file), None, None, byref(offset))
    return file.value, offset.value
