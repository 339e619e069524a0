"""Refuses, before clang sees it, what would overflow clang's stack or fill the memory."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from ... import limits
from ...support.errors import SchedtreeError
from .macros import Macro, definitions
from .source import CSource

# clang's parser calls itself for each of these, but loops over binary operators, which cost a tenth.
_NESTING = frozenset({"if", "for", "while", "do", "switch", "case", "sizeof", "?", "=", "(", "[", "{"})
_OPERATORS = frozenset([*"+-*/%&|^<>!~,.", "->", "++", "--"])
_LEVEL = 10


@dataclass
class _Bracket:
    """A bracket that is still open."""

    opener: str
    depth: int  # just inside it
    size_before: int
    copies: int  # that a macro makes of what is inside


def screen(source: CSource) -> None:
    if "\0" in source.raw:
        raise SchedtreeError(
            "not a C file: it holds NUL bytes; if it is UTF-16, save it as UTF-8", source.name
        )
    for line in source.directives:
        path = "".join(line.words[1:]).strip('"<>') if line.words[:1] in (("include",), ("embed",)) else ""
        path = os.path.join(os.path.dirname(source.name), path)
        if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
            raise SchedtreeError(f"{path} is not a regular file", source.place(line.begin))
    _check_expansion(source)


def _check_expansion(source: CSource) -> None:
    macros = definitions(source.raw)
    sizes = _sizes(macros)
    opened = [_Bracket("", 0, 0, 1)]
    depth = size = largest = 0
    previous = ""
    for at, token in enumerate(source.tokens):
        size += sizes.get(token, 1)
        if token in _NESTING and not (token == "=" and previous in "=<>!"):
            depth += _LEVEL
        elif token in _OPERATORS:
            depth += _LEVEL if previous in _OPERATORS and token not in "&|<>" else 1
        if token in ("(", "[", "{"):
            copies = max((_copies(macro) for macro in macros.get(previous, ())), default=1)
            opened.append(_Bracket(token, depth, size, copies))
        elif token in (")", "]", "}") and len(opened) > 1:
            closed = opened.pop()
            size += (size - closed.size_before) * (closed.copies - 1)
            largest = size - closed.size_before if closed.copies > 1 else 0
            is_cast = token == ")" and source.token(at + 1) == "("
            depth = closed.depth - _LEVEL * (not is_cast)
        ends = token in (";", "}") or (token == "," and opened[-1].opener in ("", "{"))
        if ends and source.token(at + 1) != "else":
            depth = opened[-1].depth
        if depth + sizes.get(token, 0) // _LEVEL > _LEVEL * limits.SYNTAX_DEPTH:
            message = f"the code nests deeper than the limit of {limits.SYNTAX_DEPTH}"
            raise SchedtreeError(message, source.place(source.starts[at]))
        if largest > limits.MACRO_TOKENS:
            message = f"a macro expands to more than the limit of {limits.MACRO_TOKENS:,} tokens"
            raise SchedtreeError(message, source.place(source.starts[at]))
        previous = token


def _sizes(macros: Mapping[str, list[Macro]]) -> dict[str, int]:
    """The number of tokens that each of the file's macros expands to, apart from its arguments."""
    uses = {
        name: {t for m in some for t in m.body if t in macros and t != name} for name, some in macros.items()
    }
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError:
        order = list(macros)
    sizes: dict[str, int] = {}
    for name in order:
        sizes[name] = max(sum(sizes.get(token, 1) for token in macro.body) for macro in macros[name])
    return sizes


def _copies(macro: Macro) -> int:
    return max([1, *map(macro.body.count, macro.arguments or ())])
