"""Pragmas in and before a region. Generated code has none of them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..parse.source import Directive, tokens_of
from ..parse.syntax import CNode
from ..parse.unit import Unit

# In the order in which they combine.
_CONSTRUCTS = """
    omp acc target teams distribute parallel kernels for loop taskloop simd sections section single master
    task atomic critical ordered barrier GCC ivdep unroll
"""
_STANDALONE = frozenset({"barrier", "flush", "taskwait", "taskyield", "wait", "update", "enter", "exit"})
_LOOP_HINTS = frozenset({"ivdep", "unroll", "novector"})


def _macro_pragmas(unit: Unit, first: int, last: int) -> list[Directive]:
    """The lines that the tokens from `first` to `last` hold under any -D, through `_Pragma`."""
    source = unit.source
    name, bodies = source.tokens[first], unit.macros.bodies([source.tokens[first]])
    if name != "_Pragma" and "_Pragma" not in bodies:
        return []
    tokens = [*source.tokens[first : last + 1], *bodies]
    operands = [tokens[at + 2] for at in range(len(tokens) - 2) if tokens[at] == "_Pragma"]
    # If it is no string, macros put it together, and any of their words may be in it.
    texts = (operand if operand.startswith('"') else " ".join(tokens) for operand in operands)
    return [Directive(source.starts[first], source.end_of(last), _words(text)) for text in texts]


def _words(text: str) -> tuple[str, ...]:
    names = set(re.findall(r"\w+", text.replace("for (", "")))
    collapse = re.search(r"\bcollapse\s*\(\s*(\w+)", text)
    constructs = (word for word in _CONSTRUCTS.split() if word in names)
    sharing = tokens_of(" ".join(re.findall(r"\b(?:\w*private|linear)\s*\([^)]*\)", text)))
    return ("pragma", *constructs, *(("collapse", "(", collapse[1], ")") if collapse else ()), *sharing)


def lines_in(unit: Unit, begin: int, end: int) -> list[Directive]:
    """The directives and pragmas between two offsets."""
    source = unit.source
    found = source.directives_between(begin, end)
    for at in range(source.index(begin), source.index(end)):
        if source.tokens[at] == "_Pragma" or unit.macros.is_own(source.tokens[at]):
            last = source.closer(at + 1) if source.token(at + 1) == "(" else at
            found += _macro_pragmas(unit, at, last)
    return sorted(found, key=lambda line: line.begin)


def lines_before(unit: Unit, offset: int) -> Iterator[Directive]:
    """The directives and pragmas between an offset and the code before it, nearest first."""
    source = unit.source
    while True:
        last = source.index(offset) - 1
        yield from reversed(source.directives_between(source.end_of(last) if last >= 0 else 0, offset))
        first = source.opener(last) - 1 if source.token(last) == ")" else last
        lines = _macro_pragmas(unit, first, last) if first >= 0 else []
        if not lines or ";" in unit.macros.bodies([source.tokens[first]]):
            return
        yield from lines
        offset = source.starts[first]


def start_with_pragmas(unit: Unit, offset: int) -> int:
    """A pragma such as `omp parallel for` belongs to its loop, and moves with it."""
    for line in lines_before(unit, offset):
        if line.words[:1] != ("pragma",) and line not in unit.source.pragma_guards:
            break
        offset = line.begin
    return offset


def lost_lines(unit: Unit, begin: int, end: int) -> Iterator[tuple[int, str]]:
    """It does no harm to lose hints, or the pragmas of a loop that starts its own threads."""
    has_threads = False
    for line in lines_in(unit, begin, end):
        first, *rest = line.words or ("pragma",)
        has_threads |= rest[:3] == ["omp", "parallel", "for"]
        is_hint = rest[:2] == ["omp", "simd"] or rest[:3] == ["omp", "parallel", "for"]
        is_hint |= has_threads and rest[:2] in (["omp", "atomic"], ["omp", "critical"])
        if first != "pragma" and line not in unit.source.pragma_guards:
            yield line.begin, f"#{first} cannot be kept inside a region; move it outside"
        elif rest[:1] in (["omp"], ["acc"], ["STDC"], ["push_macro"], ["pop_macro"]) and not is_hint:
            yield line.begin, f"#pragma {' '.join(rest[:2])} cannot be kept inside a region; move it outside"


def outer_claims(unit: Unit, function: CNode, begin: int) -> Iterator[tuple[int, str]]:
    """Pragmas outside a region that need its first statement to stay as it is."""
    for line in filter(_needs_statement, lines_before(unit, begin)):
        name = " ".join(line.words[:3])
        yield line.begin, f"#{name} applies to the region's first statement; move it inside, or add braces"
    loops, node = [], function
    while around := [child for child in node.children if 0 <= child.begin < begin < child.end]:
        node = around[0]
        loops += [node] * (node.kind == "for")
    for depth, loop in enumerate(reversed(loops), 1):
        for line in lines_before(unit, loop.begin):
            count = re.search(r"\bcollapse \( (\w+)", " ".join(line.words))
            if count and line.words[0] == "pragma" and not (count[1].isdecimal() and int(count[1]) <= depth):
                yield line.begin, "this pragma collapses a loop of the region with one outside it"
            elif line.words[:2] == ("pragma", "omp") and "simd" in line.words:
                yield line.begin, "a region cannot be inside an `omp simd` loop; take in that loop"


def _needs_statement(line: Directive) -> bool:
    if line.words[:2] in (("pragma", "omp"), ("pragma", "acc")):
        return _STANDALONE.isdisjoint(line.words[2:4]) or "atomic" in line.words
    return line.words[:2] == ("pragma", "GCC") and not _LOOP_HINTS.isdisjoint(line.words)
