"""The user's C file with its regions rewritten, and every other byte kept."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...codegen.generate import taken_names
from ...codegen.syntax import Release, all_items
from ...ir.document import Document
from ...ir.program import Program
from ...support.files import encode
from ...tree.cursor import Cursor
from ...tree.naming import fresh_name
from ...tree.nodes import Domain
from ..origin import COrigin, MacroTest, c_origin
from .code import Code, code_of
from .printer import Printer
from .runtime_tests import RuntimeTests

_WIDTH = 100
_HELPERS = {
    "min": "#define {min}(a, b) ((a) < (b) ? (a) : (b))",
    "max": "#define {max}(a, b) ((a) > (b) ? (a) : (b))",
    "floord": "#define {floord}(n, d) ((n) / (d) - ((n) % (d) < 0))",
    "small": "#define {small}(n, bits) ((n) >= -(1LL << (bits)) && (n) <= 1LL << (bits))",
    "fits": "#define {fits}(n, row) (sizeof *(row) > 0 && (n) <= (long long)(sizeof(row) / sizeof *(row)))",
    "at": "#define {at}(p, i) ((__UINTPTR_TYPE__)(p) + (__UINTPTR_TYPE__)(i) * sizeof *(p))",
    "ordered": "#define {ordered}(a, b, c, d) ((a) <= (b) && (b) <= (c) && (c) <= (d))",
    "apart": "#define {apart}(p, i, j, q, k, l) /* p[i..j) and q[k..l) share no byte */ \\\n"
    "  ({ordered}({at}(p, i), {at}(p, j), {at}(q, k), {at}(q, l)) || \\\n"
    "   {ordered}({at}(q, k), {at}(q, l), {at}(p, i), {at}(p, j)))",
    "text": "#define {text}(...) #__VA_ARGS__",
    "same": "#define {same}(x, y) (__builtin_strcmp({text}(x), {text}(y)) == 0)",
    # The cast gives a char only if x is one operand, which 8+1 is not.
    "constant": "#define {constant}(x) (sizeof((char)x) == 1 && __builtin_choose_expr(__builtin_constant_p(x), 1, 0))",
    "like": "#define {like}(x, y) /* x is y, or a constant of its type */ \\\n"
    "  (__builtin_types_compatible_p(__typeof__(+(x)), __typeof__(+(y))) && ({constant}(x) || {same}(x, y)))",
    "independent": "#if defined __GNUC__ && !defined __clang__\n"
    '#define {independent} _Pragma("GCC ivdep")\n#else\n#define {independent}\n#endif',
    "simd": '#if defined _OPENMP || !defined __GNUC__\n#define {simd} _Pragma("omp simd")\n'
    '#elif defined __clang__\n#define {simd} _Pragma("clang loop vectorize(assume_safety)")\n'
    '#else\n#define {simd} _Pragma("GCC ivdep")\n#endif',
}
_NEEDS = {"apart": ("at", "ordered"), "same": ("text",), "like": ("constant", "same", "text")}


@dataclass(frozen=True)
class _Verbatim:
    """Lines of the original, which keep their own indentation."""

    text: str


_Piece = tuple[int, str] | _Verbatim  # a line with its level, or original text


def write_c(document: Document, regions: Mapping[int, tuple[Program, Domain]]) -> str:
    data = encode(document.text)
    pieces, position = [], 0
    for program, tree in sorted(regions.values(), key=lambda region: c_origin(region[0]).begin):
        origin = c_origin(program)
        pieces += [_decode(data[position : origin.begin]), region_text(document, program, tree)]
        position = origin.end
    return "".join(pieces) + _decode(data[position:])


def region_text(document: Document, program: Program, tree: Domain, fallback: str | None = None) -> str:
    """What takes the region's place. `fallback` runs instead of the original code where a test fails."""
    data, origin = encode(document.text), c_origin(program)
    pieces = list(_Region(data, program, tree, fallback).pieces())
    newline = re.search(rb"\r\n|\n|\r|$", data[origin.begin :][:10_000] + data[:10_000])
    line_end = _decode(newline[0]) if newline and newline[0] else "\n"
    lines = [_line(piece, origin) for piece in pieces] or [""]
    start = max(data.rfind(end, 0, origin.begin) for end in (b"\r", b"\n")) + 1
    before = _decode(data[start : origin.begin]).lstrip("\ufeff")
    after = re.match(rb"[^\r\n]*", data[origin.end :])
    if before.strip():
        lines.insert(0, "")
    elif lines[0].startswith(before):
        lines[0] = lines[0][len(before) :]
    if after and after[0].strip() and lines[-1].lstrip().startswith("#"):
        lines.append(origin.indentation)
    return line_end.join(lines)


def changing_constants(program: Program) -> list[str]:
    """What the model takes as constant although a call or a pointer may change it."""
    checks = c_origin(program).checks
    accesses = (access for statement in program.statements for access in statement.accesses or ())
    found = {
        access.array
        for access in accesses
        if (access.writes and access.array in checks.constants)
        or (access.callee and access.array in checks.counters)
    }
    return sorted(map(program.label, found))


class _Region:
    def __init__(self, data: bytes, program: Program, tree: Domain, fallback: str | None) -> None:
        self._data, self._program, self._tree, self._fallback = data, program, tree, fallback
        self._origin = c_origin(program)
        loops = {loop.name for cursor in Cursor(tree).walk() for loop in cursor.loops}
        self._helpers = {name: fresh_name(f"st_{name}", taken_names(program), loops) for name in _HELPERS}

    def pieces(self) -> Iterator[_Piece]:
        origin = self._origin
        unchanged = _Verbatim(self._fallback or _decode(self._data[origin.begin : origin.end]))
        if changing := changing_constants(self._program):
            yield 0, f"/* Not rewritten: {', '.join(changing)} may change while this runs. */"
            yield unchanged
        elif conditions := origin.checks.conditions:
            yield _Verbatim(f"#if {' && '.join(conditions)} /* other flags choose other code */")
            yield from self._rewritten()
            yield _Verbatim("#else")
            yield unchanged if unchanged.text.startswith("#") else (0, unchanged.text)
            yield _Verbatim("#endif")
        else:
            yield from self._rewritten()

    def _rewritten(self) -> Iterator[_Piece]:
        origin, program = self._origin, self._program
        code = code_of(program, self._tree)
        code.require_proof()
        tests = RuntimeTests(program, origin.checks, code.syntax, self._helpers)
        printer = Printer(program, self._helpers)
        printer.loop_type = tests.loop_type
        body = self._body(code, printer)
        # A driver has the flags that the file was loaded with, and makes variables of the sizes.
        macros = origin.checks.macros if self._fallback is None else ()
        conditions = [*map(self._macro_test, macros), *tests.conditions]
        used = printer.used_helpers | tests.used_helpers | {test.helper for test in macros}
        used = used.union(*(_NEEDS.get(name, ()) for name in used))
        for name in (name for name in _HELPERS if name in used):
            yield from map(_Verbatim, _HELPERS[name].format(**self._helpers).split("\n"))
        yield from ((0, declaration) for declaration in origin.declarations)
        if conditions:
            body = [
                *self._test(conditions),
                *_deeper(body),
                (0, "} else {"),
                *self._original(),
                (0, "}"),
            ]
        else:
            body = [*((0, f"(void){name};") for name in origin.counters), *body]
        yield from [(0, "{"), *_deeper(body), (0, "}")] if origin.is_body else body
        yield from (_Verbatim(f"#undef {self._helpers[name]}") for name in _HELPERS if name in used)

    def _macro_test(self, test: MacroTest) -> str:
        calls = [
            f"{self._helpers[test.helper]}({', '.join(each)})"
            for each in (test.arguments, *test.alternatives)
        ]
        return f"({' || '.join(calls)})" if test.alternatives else calls[0]

    def _body(self, code: Code, printer: Printer) -> list[_Piece]:
        block = code.lowered(printer.loop_type, optimize=True)
        lines = [(line.level, line.text) for line in printer.lines(block)]
        # Loading it again would take the allocations for unknown calls.
        if self._origin.begin == self._origin.first or any(
            isinstance(item, Release) for item in all_items(block)
        ):
            return [*lines]
        return [_Verbatim("#pragma scop"), *lines, _Verbatim("#pragma endscop")]

    def _test(self, conditions: Sequence[str]) -> Iterator[_Piece]:
        lines = [f"if ({conditions[0]}"]
        for condition in conditions[1:]:
            if len(self._origin.indentation.expandtabs() + lines[-1] + condition) + 7 <= _WIDTH:
                lines[-1] += f" && {condition}"
            else:
                lines.append(f"    && {condition}")
        lines[-1] += ") {"
        return ((0, line) for line in lines)

    def _original(self) -> Iterator[_Piece]:
        origin, data = self._origin, self._data
        if self._fallback is not None:
            yield 1, self._fallback
            return
        parts, position = [], origin.first
        for begin, end, replacement in origin.replacements:
            parts += [_decode(data[position:begin]), replacement]
            position = end
        text = "".join(parts) + _decode(data[position : origin.last])
        if origin.begin == origin.first:
            text = text if text.startswith("#") else origin.indentation + text
        continued = False
        step = origin.indentation_step * (1 + origin.is_body)
        for line in re.split(r"\r\n|\n|\r", text.rstrip().lstrip("\r\n")):
            # The step goes after any tabs, which would swallow it.
            code = line.lstrip(" \t")
            stays = continued or not code or line.startswith("#")
            yield _Verbatim(line if stays else line[: len(line) - len(code)] + step + code)
            continued = line.endswith("\\")


def _deeper(pieces: Sequence[_Piece]) -> list[_Piece]:
    return [piece if isinstance(piece, _Verbatim) else (piece[0] + 1, piece[1]) for piece in pieces]


def _line(piece: _Piece, origin: COrigin) -> str:
    if isinstance(piece, _Verbatim):
        return piece.text
    level, text = piece
    return origin.indentation + origin.indentation_step * level + text if text else ""


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")
