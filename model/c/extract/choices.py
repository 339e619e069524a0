"""The `#if` conditions that a region's model relies on, because they choose its macros or declarations."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from ..parse.macros import Macro
from ..parse.source import CSource, Directive, is_name, readable, tokens_of
from ..parse.syntax import CNode, Symbol
from ..parse.unit import FilePosition, Unit
from .regions import Region
from .understood import math_family

_TYPES = frozenset({"char", "short", "int", "long", "float", "double", "signed", "unsigned"})
_NO_ASSERTIONS = "defined NDEBUG"


@dataclass
class _Group:
    """From an `#if` to its `#endif`."""

    begin: int
    end: int = 0
    tests: list[Directive] = field(default_factory=list)
    defined: set[str] = field(default_factory=set)


def relied_conditions(unit: Unit, region: Region, evaluated: Collection[str]) -> tuple[str, ...]:
    """Each holds at the region with the present flags. `evaluated` are macros whose value alone is used."""
    bounds = region.bounds
    tokens = {*unit.source.between(bounds.first, bounds.last)}.difference(evaluated)
    places: list[FilePosition] = []
    for symbol in _symbols(unit, region.statements):
        places += map(unit.position, unit.declarations_of(symbol))
        places += map(unit.position, symbol.type.declarations if symbol.type.kind == "integer" else ())
        tokens.update(tokens_of(unit.body_text(symbol)) if symbol.kind == "function" else ())
    macros = unit.macros.reached(tokens)
    for name in dict.fromkeys(macro.name for macro in macros):
        versions = unit.macros.versions(name)
        shapes = {_shape(macro) for _, macro in versions}
        if len(shapes) > 1 or (len(versions) == 1 and shapes != {("0",)}):
            places += [(file, macro.begin) for file, macro in versions]
    here = (unit.path, bounds.begin)
    found = list(dict.fromkeys(test for place in places for test in _tests_around(unit, place, here)))
    # An assertion that is modelled may go, but one that is not must not come back.
    asserts = "assert" in tokens.union(*(macro.body for macro in macros)) and _NO_ASSERTIONS not in found
    holds = unit.holds_at(bounds.begin, [*found, *[_NO_ASSERTIONS] * asserts])
    relied = [_signed(test, value) for test, value in zip(found, holds, strict=False)]
    return (*relied, *[_NO_ASSERTIONS] * (asserts and holds[-1]))


def _symbols(unit: Unit, statements: Sequence[CNode]) -> list[Symbol]:
    """Those that the statements name, and the functions that they call."""
    found: dict[Symbol, None] = {}
    pending = list(statements)
    while pending:
        for node in pending.pop().walk():
            if node.symbol and node.symbol not in found:
                found[node.symbol] = None
                if node.symbol.kind == "function" and unit.is_defined(node.symbol):
                    pending += filter(None, [unit.definition(node.symbol)])
    return list(found)


def _shape(macro: Macro) -> tuple[str, ...]:
    """Equal for definitions that differ only in numbers, precision or pragmas, and so make the same accesses."""
    if "_Pragma" in macro.body:
        return ()
    arguments = macro.arguments or ()
    words = [
        f"#{arguments.index(word)}" if word in arguments else math_family(word)
        for word in re.sub(r" @ @ [fFlLuU]+\b", "", " ".join(macro.body)).split()
        if word not in _TYPES
    ]
    if macro.body and not any(is_name(word) or word[0] == "#" for word in words):
        return ("0",)
    return tuple("0" if word.lstrip(".")[:1].isdigit() else word for word in words)


def _tests_around(unit: Unit, place: FilePosition, here: FilePosition) -> Iterator[str]:
    for file, offset in (place, *unit.includers.get(place[0], ())):
        source = unit.source if file == unit.path else _source(unit.own_files.get(file, ""))
        for group in _groups(source):
            holds_region = file == here[0] and group.begin <= here[1] < group.end
            if group.begin <= offset < group.end and not holds_region:
                # A group that defines what it tests guards a header, or gives a default.
                own = (line for line in group.tests if group.defined.isdisjoint(line.words[1:]))
                yield from (test for line in own for test in _tests(source, line))


def _tests(source: CSource, line: Directive) -> list[str]:
    keyword, *words = line.words
    if keyword.endswith("def"):
        return [f"defined {readable(name)}" for name in words[:1]]
    names = [word for word in words if is_name(word) and word != "defined"]
    if any(word in names and after == "(" for word, after in pairwise(words)):
        return [f"defined {readable(name)}" for name in names]  # the call may be valid only where it stood
    text = source.without_comments(line.begin, line.end).partition(keyword)[2]
    return [re.sub(r"defined ?\( ?(\w+) ?\)", r"defined \1", " ".join(text.split()))] if names else []


def _signed(test: str, holds: bool) -> str:
    operand = test if re.fullmatch(r"(defined )?\w+", test) else f"({test})"
    return operand if holds else f"!{operand}"


@lru_cache(maxsize=64)
def _source(text: str) -> CSource:
    return CSource(text.encode("latin-1"), "")


@lru_cache(maxsize=64)
def _groups(source: CSource) -> list[_Group]:
    found: list[_Group] = []
    opened: list[_Group] = []
    for line in source.directives:
        keyword = line.words[0] if line.words else ""
        if keyword in ("if", "ifdef", "ifndef"):
            opened.append(_Group(line.begin, tests=[line]))
        elif keyword.startswith("elif") and opened:
            opened[-1].tests.append(line)
        elif keyword == "endif" and opened:
            opened[-1].end = line.end
            found.append(opened.pop())
        for group in opened if keyword == "define" else ():
            group.defined.update(line.words[1:2])
    return found
