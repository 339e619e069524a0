"""What a region takes from the code around it, so that a driver can stand in for that code."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...ir.document import Document
from ...ir.program import Program
from ...support.errors import SchedtreeError
from ...support.files import encode
from ..origin import c_origin
from ..parse import bare
from ..parse.macros import definitions
from ..parse.source import NAME, CSource
from ..parse.syntax import CNode, Symbol, assigned
from ..reader import _RegionReader, _room_for_nesting

if TYPE_CHECKING:
    from ..parse.unit import Unit


@dataclass(frozen=True)
class Variable:
    name: str
    type: str  # of what it points to, if it is a pointer or an array
    is_pointer: bool = False
    is_restrict: bool = False
    is_moved: bool = False  # the region changes the pointer, so the model cannot follow it


@dataclass(frozen=True)
class Size:
    """An integer that decides how much work the region does."""

    name: str
    parameter: str | None  # its name in isl, unless only a type or a larger expression has it
    target: str | None = None  # the lvalue that holds it
    macro_type: str | None = None  # its C type, if it is a macro that can be defined anew
    known: int | None = None  # the value that the file gives it
    holders: frozenset[str] = frozenset()  # the variables in the target, which a macro can hide
    depth: int = 0  # the subscripts and pointers that lead to the target


@dataclass(frozen=True)
class Surroundings:
    """A function put between `before` and `after` sees what the region sees, apart from `variables`."""

    before: bytes
    after: bytes
    variables: tuple[Variable, ...]
    sizes: tuple[Size, ...]
    out_of_reach: frozenset[str] = frozenset()  # the file's constants, and what the region declares
    cflags: tuple[str, ...] = ()


def surroundings_of(document: Document, program: Program) -> Surroundings:
    """The file is parsed again with each parameter as a statement before the region, to see what they are."""
    from ..parse.unit import Unit

    reader, origin = document.read_region, c_origin(program)
    assert isinstance(reader, _RegionReader)
    data, name, flags = reader._arguments
    probes = encode("{" + "".join(f"{p.text};" for p in program.parameters.values()) + "}\n")
    source, opening = CSource(data, name), None
    if bare.is_bare(source):
        opening = bare.opening(source, {*definitions(source.raw), *definitions(flags.directives)})
    path = os.path.abspath("stdin.c" if name == "-" else name)
    with _room_for_nesting():
        probed = CSource(data[: origin.begin] + probes + data[origin.begin :], name)
        unit = Unit(probed, path, flags, opening)
        function = unit.function_around(origin.begin)
    assert function
    nodes = [n for n in function.walk() if origin.begin <= n.begin < origin.end + len(probes)]
    own = {n.symbol for n in nodes if n.kind == "variable"}
    local = [n.symbol for n in function.walk() if n.kind in ("variable", "argument") and n.symbol]
    local = [symbol for symbol in dict.fromkeys(local) if symbol not in own and symbol.at < origin.begin]
    used = {n.symbol for n in nodes if n.kind == "name" and n.symbol and n.symbol.is_variable} - own
    in_types = {word for symbol in used for word in re.findall(NAME, symbol.type.canonical)}
    extents = {s.name: s for s in local if s.name in in_types and s.type.kind == "integer"}
    expressions = next(n for n in nodes if n.kind == "block" and n.begin == origin.begin).children
    sizes = {size.name: size for size in _sizes(unit, program, expressions, set(local))}
    for extent in extents.values():
        sizes.setdefault(extent.name, Size(extent.name, None, extent.name))
    constants = {s.name for s in used.difference(local) if s.type.const or s.type.innermost.const}
    changed = assigned(*(n for n in nodes if n.target))
    _require_simple_types(nodes, used, unit.source)
    start = 0 if unit.is_bare else function.begin
    macros = b"".join(
        data[d.begin : d.end] + b"\n"
        for d in source.directives
        if start <= d.begin < origin.begin
        and d.words[:1] in (("define",), ("undef",))
        and not any(d.begin in skipped for skipped in unit.skipped)
    )

    return Surroundings(
        os.fsencode(flags.directives)
        + (_BARE_HEADERS if unit.is_bare else b"#line 1\n" + data[:start].removeprefix(b"\xef\xbb\xbf"))
        + b"\n"
        + macros
        + b"\n".join(data[node.begin : node.end] for node in _local_types(function, origin.begin))
        + b"\n",
        b"" if unit.is_bare else data[start:].removeprefix(b"\xef\xbb\xbf"),
        tuple(
            _variable(s, unit.is_bare, s in changed) for s in local if s in used or extents.get(s.name) is s
        ),
        tuple(sizes.values()),
        frozenset(constants | ({s.name for s in own if s} - {s.name for s in used})),
        ("-iquote", os.path.dirname(path), *flags.arguments),
    )


_BARE_HEADERS = b"#include <math.h>\n#include <stdlib.h>\n"


def _local_types(function: CNode, offset: int) -> Iterator[CNode]:
    """The function's declarations of types and enumerators that are visible at an offset."""
    for block in (n for n in function.walk() if n.kind == "block" and n.begin < offset < n.end):
        declarations = (n for n in block.children if n.kind == "declaration" and n.end <= offset)
        yield from (n for n in declarations if all(part.kind == "type" for part in n.children))


def _require_simple_types(nodes: list[CNode], used: set[Symbol], source: CSource) -> None:
    for node in nodes:
        symbol = node.symbol
        if symbol and symbol.kind == "field" and symbol.type.canonical.endswith("[]"):
            cause = "is a flexible array member"
        elif symbol in used and symbol and symbol.kind != "static" and "(unnamed" in symbol.type.canonical:
            cause = "has a type without a name"
        else:
            continue
        raise SchedtreeError(f"cannot make up data for {symbol.name}, which {cause}", source.name)


def _variable(symbol: Symbol, is_bare: bool, is_changed: bool) -> Variable:
    c_type = symbol.type
    if c_type.target is None or (c_type.target.kind == "other" and c_type.kind == "pointer"):
        return Variable(symbol.name, c_type.canonical)
    # A bare nest does not say how long its rows are.
    target = c_type.target.canonical
    target = target.replace("[1]", "[schedtree_reach / 2]") if is_bare else target
    return Variable(symbol.name, target, True, c_type.restrict or not symbol.is_pointer, is_changed)


def _is_indirect(node: CNode) -> bool:
    if node.kind == "member":
        return node.children[0].type.target is not None
    return node.kind == "subscript" or (node.kind, node.operator) == ("unary", "*")


def _sizes(unit: Unit, program: Program, expressions: list[CNode], local: set[Symbol]) -> Iterator[Size]:
    parts: list[Size] = []
    for (name, parameter), expression in zip(program.parameters.items(), expressions, strict=True):
        node = expression.bare
        while node.kind == "cast":
            node = node.children[-1].bare
        text = parameter.text.removeprefix("(long long)")
        known, variable = unit.constant(node), node.variable
        if variable and (variable in local or not variable.type.const):
            yield Size(variable.name, name, variable.name, known=known)
        elif known is not None:
            is_macro = unit.macros.is_object(text.strip("()"))
            yield Size(
                text.strip("()") if is_macro else name,
                name,
                None,
                parameter.c_type if is_macro else None,
                known,
            )
        elif node.kind in ("member", "subscript") or (node.kind, node.operator) == ("unary", "*"):
            holders = frozenset(n.variable.name for n in node.walk() if n.variable)
            yield Size(name, name, text, holders=holders, depth=sum(map(_is_indirect, node.walk())))
        else:
            found = (n.variable for n in node.walk() if n.type.kind == "integer")
            parts += [Size(v.name, None, v.name) for v in found if v and (v in local or not v.type.const)]
    yield from (size for size in parts if size.name not in program.parameters)
