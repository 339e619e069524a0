"""The variables of a region's function, which a comparison inside the real program has to name one by one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...ir.document import Document
from ...ir.program import Program
from ...support.errors import SchedtreeError
from ..origin import c_origin
from ..parse import libclang as clang
from ..parse.syntax import CNode, Symbol
from ..reader import _RegionReader, room_for_nesting

# The numbers are those of clang-c/Index.h, which never changes them.
_UNEXPOSED_DECLARATION, _LAMBDA, _REFERENCE = 1, 144, 103
_UNNAMED = "the function has an object without a name, such as a compound literal or a structured binding"
_ALLOCAS = ("alloca", "__builtin_alloca")


@dataclass(frozen=True)
class FrameVariables:
    """Each is a name that is visible at the end of the region."""

    kept: tuple[str, ...]  # the function's own, but for integers
    integers: tuple[str, ...]
    ignored: tuple[str, ...]  # only the original code keeps their values, as with a loop's counter
    landmarks: tuple[str, ...]  # pointers and arrays that the region uses, to say where a difference is
    declared: frozenset[str]  # by the region, so they are not visible at its start
    reads_errno: bool


def frame_of(document: Document, program: Program, scratch: set[str], dead: set[str]) -> FrameVariables:
    """`scratch` are variables, and `dead` are arrays or what pointers lead to, whose last values do not matter.

    Raises an error if the function has storage that cannot be named.
    """
    reader, origin = document.read_region, c_origin(program)
    assert isinstance(reader, _RegionReader)
    with room_for_nesting():
        unit = reader.file.unit
        function = unit.function_around(origin.begin)
    if function is None or unit.is_bare:
        raise SchedtreeError("the region is in no function")
    nodes = [node for node in function.walk() if origin.begin <= node.begin < origin.end]
    own = {node.symbol for node in nodes if node.kind == "variable" and node.symbol}
    before = list(_declared_around(function, origin.first))
    symbols = [*before, *(s for s in _declared_around(function, origin.last - 1, origin.last) if s in own)]
    visible = {symbol.name: symbol for symbol in symbols if symbol.name and not symbol.is_implied}
    _require_names(function, [s for s in symbols if visible.get(s.name, s) is not s], own)
    used = {s.name: s for node in nodes if node.kind == "name" and (s := node.variable) and s not in own}
    scratch = scratch | {name for name in dead if name in used and not used[name].is_pointer}
    stored = [s for s in visible.values() if s.kind != "static" and not _is_reference(s)]
    compared = [symbol for symbol in stored if symbol.name not in scratch]
    return FrameVariables(
        tuple(symbol.name for symbol in compared if not _holds_no_real(symbol)),
        tuple(symbol.name for symbol in compared if _holds_no_real(symbol)),
        tuple(name for name in used if name in scratch),
        tuple(name for name, symbol in used.items() if _is_landmark(symbol)),
        frozenset(symbol.name for symbol in symbols if symbol in own),
        "errno" in unit.source.names,
    )


def _declared_around(node: CNode, inside: int, end: int | None = None) -> Iterator[Symbol]:
    """The variables of the scopes around an offset, outermost first. With `end`, no scope that ends by then."""
    found: list[Symbol] = []
    inner: CNode | None = node
    while inner:
        if getattr(inner.handle, "kind", 0) == _LAMBDA:  # what it captures is in a caller's frame
            found.clear()
        earlier = (child for child in inner.children if child.begin <= inside)
        for child in earlier:
            if end is not None or child.end <= inside:
                found += _declared_by(child)
        around = (c for c in inner.children if c.begin <= inside and c.end > (end or inside))
        inner = next((child for child in around if end is not None or child.begin < inside), None)
    return iter(found)


def _declared_by(statement: CNode) -> Iterator[Symbol]:
    while statement.kind in ("label", "case") and statement.children:
        statement = statement.children[-1]
    for node in statement.children if statement.kind == "declaration" else [statement]:
        is_binding = getattr(node.handle, "kind", 0) == _UNEXPOSED_DECLARATION
        if is_binding or (node.kind == "variable" and not (node.symbol and node.symbol.name)):
            raise SchedtreeError(_UNNAMED)
        if node.kind in ("variable", "argument") and node.symbol:
            yield node.symbol


def _require_names(function: CNode, hidden: list[Symbol], own: set[Symbol]) -> None:
    nodes = list(function.walk())
    # A scalar that is only ever read or assigned by name cannot be reached from the region.
    escaping = {
        child.variable
        for node in nodes
        if node.kind not in ("convert", "assign", "paren") and (node.kind != "unary" or node.operator == "&")
        for child in node.children
        if child.kind != "convert"
    }
    for symbol in hidden:
        if symbol in escaping or not (symbol.is_pointer or symbol.type.kind in ("integer", "float")):
            raise SchedtreeError(
                f"a variable {symbol.name} of the function is hidden by another of that name"
            )
    for symbol in own:
        if symbol.kind == "static" and not symbol.type.innermost.const:
            raise SchedtreeError(f"the region declares the static variable {symbol.name}")
    if any(node.symbol and node.symbol.name in _ALLOCAS for node in nodes):
        raise SchedtreeError("the function calls alloca, whose memory has no name")
    addressed = (node.children[0].bare for node in nodes if (node.kind, node.operator) == ("unary", "&"))
    arrays = (node for node in nodes if node.type.kind == "array")
    if any(part.operator == "compound" for node in (*addressed, *arrays) for part in node.walk()):
        raise SchedtreeError(_UNNAMED)
    if function.symbol and "always_inline" in function.symbol.attributes:
        raise SchedtreeError("the function is always inlined, so its callers' variables cannot be found")


def _is_reference(symbol: Symbol) -> bool:
    """An rvalue reference does not count, since it can be all that names a temporary in the frame."""
    return bool(clang.canonical_type(clang.cursor_type(symbol.handle)).kind == _REFERENCE)


def _is_landmark(symbol: Symbol) -> bool:
    return symbol.type.kind in ("pointer", "array") and not (symbol.type.is_reference or symbol.is_implied)


def _holds_no_real(symbol: Symbol) -> bool:
    if symbol.type.is_reference:
        return False
    return symbol.is_pointer or symbol.type.innermost.kind in ("integer", "pointer")
