"""A statement's text, with holes for the counters and the array references."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ...ir.statements import Access, Counter, Reference, Text
from ..parse.source import readable
from ..parse.syntax import CNode, Symbol
from ..parse.unit import Unit
from .drafts import StatementDraft
from .effects import Touch
from .pragmas import lines_in
from .scope import Count


@dataclass(frozen=True)
class _Hole:
    begin: int
    end: int
    part: Counter | Reference | None  # None leaves the text out
    subscripts: tuple[range, ...] = ()


def is_spelled(name: CNode, unit: Unit) -> bool:
    """Whether the file has a token for this use of a variable, and changing that changes nothing else."""
    assert name.symbol
    token = unit.source.token_at(name.at)
    if readable(token) != name.symbol.name:
        return False
    if not name.in_macro:
        return True
    call = unit.source.between(name.begin, name.end)
    return not unit.macros.is_own(token) and not unit.macros.quotes_arguments(call)


class Speller:
    def __init__(self, unit: Unit, temporaries: Mapping[Symbol, str]) -> None:
        self._unit, self._source, self._temporaries = unit, unit.source, temporaries

    def text(
        self,
        draft: StatementDraft,
        accesses: Sequence[tuple[Touch, Access]],
        counter: Callable[[Symbol, Count], Counter],
    ) -> tuple[Text, tuple[Counter, ...]]:
        """With the counters that only macros spell."""
        holes: dict[int, _Hole] = {}
        counters: dict[Symbol, Counter] = {}
        hidden: dict[Symbol, Counter] = {}
        for node in (inner for outer in draft.nodes for inner in outer.walk()):
            if node.kind == "label":
                holes[node.begin] = _Hole(node.begin, node.children[0].begin, None)
            elif (
                node.kind == "name"
                and node.symbol
                and isinstance(fact := draft.scope.known.get(node.symbol), Count)
            ):
                part = counters[node.symbol] = counters.get(node.symbol) or counter(node.symbol, fact)
                if is_spelled(node, self._unit):
                    holes[node.at] = _Hole(node.at, self._source.end_of(self._source.index(node.at)), part)
                else:
                    hidden[node.symbol] = part
        holes |= self._references(accesses) | self._openmp(draft)
        margin = len(self._source.indentation(draft.begin))
        newline = "\n  " if draft.opening else "\n"
        ordered = sorted(holes.values(), key=lambda hole: hole.begin)
        parts = self._parts(range(draft.begin, draft.end), ordered, lambda raw: _tidied(raw, margin, newline))
        if draft.opening:
            return ("\n".join(draft.opening) + newline, *parts, f"\n{draft.closing}"), tuple(hidden.values())
        return (*parts, *[draft.closing] * bool(draft.closing)), tuple(hidden.values())

    def _openmp(self, draft: StatementDraft) -> dict[int, _Hole]:
        """Pragmas inside a statement could name a counter that is gone, or clash with those around it."""
        if not draft.reason:
            return {}
        code = {inner.begin for outer in draft.nodes for inner in outer.walk() if inner.in_macro}
        lines = (line for line in lines_in(self._unit, draft.begin, draft.end) if line.begin not in code)
        return {line.begin: _Hole(line.begin, line.end, None) for line in lines if "omp" in line.words[:2]}

    def _parts(self, span: range, holes: list[_Hole], tidy: Callable[[str], str]) -> Text:
        parts: list[str | Counter | Reference] = []
        position = span.start
        for hole in holes:
            if hole.begin < position or hole.end > span.stop:
                continue
            parts.append(tidy(self._source.text(position, hole.begin)))
            if isinstance(hole.part, Reference):
                inner = (
                    [other for other in holes if hole.begin < other.begin < hole.end]
                    if hole.subscripts
                    else []
                )
                subscripts = tuple(self._parts(subscript, inner, tidy) for subscript in hole.subscripts)
                parts.append(Reference(hole.part.name, subscripts, hole.part.accesses))
            elif hole.part:
                parts.append(hole.part)
            position = hole.end
        parts.append(tidy(self._source.text(position, span.stop)))
        return tuple(part for part in parts if part != "")

    def _references(self, accesses: Sequence[tuple[Touch, Access]]) -> dict[int, _Hole]:
        """A macro can use its argument twice, so several accesses may share one piece of text."""
        found: dict[int, list[tuple[int, _Hole]]] = {}
        for position, (touch, _) in enumerate(accesses):
            if hole := self._reference(touch):
                found.setdefault(hole.begin, []).append((position, hole))
        holes = {}
        for begin, uses in found.items():
            widest = max((hole for _, hole in uses), key=lambda hole: hole.end)
            positions = tuple(position for position, hole in uses if hole.end == widest.end)
            first = accesses[positions[0]][1].relation
            assert isinstance(widest.part, Reference)
            same = all(accesses[position][1].relation.is_equal(first) for position in positions[1:])
            if same or widest.part.name in self._temporaries.values():
                holes[begin] = _Hole(
                    begin, widest.end, Reference(widest.part.name, (), positions), widest.subscripts
                )
        return holes

    def _reference(self, touch: Touch) -> _Hole | None:
        node, source = touch.node, self._source
        if node is None or touch.place is None:
            return None
        variable = touch.place.variable
        if node.kind == "variable":
            name = self._temporaries.get(variable, variable.name)
            return _Hole(variable.at, source.end_of(source.index(variable.at)), Reference(name, (), ()))
        if variable in self._temporaries:
            at = next(inner.at for inner in node.walk() if inner.symbol is variable)
            alone = Reference(self._temporaries[variable], (), ())
            return self._subscripted(node, variable) or _Hole(at, source.end_of(source.index(at)), alone)
        return None if touch.place.vague else self._subscripted(node, variable)

    def _subscripted(self, node: CNode, variable: Symbol) -> _Hole | None:
        """For `a[…]…` and `a.b->c[…]…`."""
        source = self._source
        indices: list[CNode] = []
        while node.kind == "subscript":
            indices.insert(0, node.children[1])
            node = node.children[0].bare
        members: list[str] = []
        while node.kind == "member" and node.symbol:
            members.insert(0, node.symbol.name)
            node = node.children[0].bare
        if node.variable is not variable or not is_spelled(node, self._unit):
            return None
        first = source.index(node.at)
        last = first + 2 * len(members)
        if source.tokens[first + 2 : last + 1 : 2] != members:
            return None
        name = self._temporaries.get(variable) or readable("".join(source.tokens[first : last + 1]))
        if members and variable in self._temporaries:
            return None
        subscripts = []
        for index in indices:
            opening, last = last + 1, source.closer(last + 1)
            if source.token(opening) != "[" or not source.starts[opening] < index.at < source.starts[last]:
                return None
            subscripts.append(range(source.end_of(opening), source.starts[last]))
        return _Hole(node.at, source.end_of(last), Reference(name, (), ()), tuple(subscripts))


def _tidied(text: str, margin: int, newline: str) -> str:
    """With plain line ends, and later lines indented from the first."""
    if "\n" not in text and "\r" not in text:
        return text
    return re.sub(rf"(?:\r\n?|\n)[ \t]{{0,{margin}}}", newline, re.sub(r"\\\r?\n", "", text))
