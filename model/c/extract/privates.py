"""Variables that an OpenMP pragma in a region makes private. Without the pragma, the loop would change them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..parse.syntax import LOOPS, CNode, Symbol, operands
from ..parse.unit import Unit
from .pragmas import lines_before


def leaking_privates(unit: Unit, function: CNode, statements: Sequence[CNode]) -> Iterator[tuple[int, str]]:
    """Those whose value from before the loop may be read after it."""
    for loop in (node for statement in statements for node in statement.walk() if node.kind == "for"):
        hidden = _hidden(unit, loop, "private", "firstprivate")
        for variable in _changed(loop) if hidden else ():
            if variable.name in hidden and _Reads(unit, variable).after(loop, function):
                name = variable.name
                yield (
                    loop.begin,
                    f"{name} is private to this OpenMP loop but read after it; give the loop a {name} of its own",
                )


def _hidden(unit: Unit, loop: CNode, *kinds: str) -> set[str]:
    """The names in some kinds of clause, and the counter, which is private without one."""
    lines = [" ".join(line.words) for line in lines_before(unit, loop.begin) if "omp" in line.words[:2]]

    def listed(*kinds: str) -> set[str]:
        lists = re.findall(rf"\b(?:{'|'.join(kinds)}) \(([^)]*)", " ".join(lines))
        return set(re.findall(r"\w+", " ".join(lists)))

    if not any(re.search(r"\bparallel\b", line) for line in lines):
        return listed(*kinds)
    counters = {found[0].name for node in loop.children[:1] if (found := node.bare.definition)}
    return (listed(*kinds) | counters) - listed("lastprivate", "linear")


def _changed(loop: CNode) -> list[Symbol]:
    """What is declared outside the loop, and assigned in it or possibly changed through its address."""
    inside = list(loop.walk())
    own = {node.symbol for node in inside if node.kind == "variable"}
    named: list[Symbol | None] = [
        node.variable for node in inside if node.variable and node.type.kind == "array"
    ]
    for node in inside:
        part = node.target or (node.children[0] if node.kind == "unary" and node.operator == "&" else None)
        while part and part.bare.kind == "member" and part.bare.children[0].type.kind != "pointer":
            part = part.bare.children[0]
        named += [part.variable] if part else []
    return [variable for variable in dict.fromkeys(named) if variable and variable not in own]


class _Reads:
    """Looks for a read of a variable that no assignment is sure to precede."""

    def __init__(self, unit: Unit, variable: Symbol) -> None:
        self._unit, self._variable = unit, variable

    def after(self, loop: CNode, around: CNode) -> bool:
        if around is loop:
            return False
        at = next(at for at, child in enumerate(around.children) if loop in child.walk())
        rest = around.children[at + 1 :] if around.kind == "block" else ()
        again = around.kind in LOOPS and around.begin > self._variable.at and self._within(around)
        return again or self._in_order(rest) or self.after(loop, around.children[at])

    def _in_order(self, nodes: Sequence[CNode]) -> bool:
        for node in (part for whole in nodes for part in operands(whole, ",")):
            if (found := node.bare.definition) and found[0] is self._variable:
                return self._within(found[1])
            if self._within(node):
                return True
        return False

    def _within(self, node: CNode) -> bool:
        if node.kind == "for" and self._variable.name in _hidden(self._unit, node, "private"):
            return False
        if node.kind == "name":
            return node.symbol is self._variable
        if node.kind == "block" or (node.kind == "for" and node.children[0].begin <= self._first(node)):
            return self._in_order(node.children)
        return any(self._in_order([child]) for child in node.children)

    def _first(self, loop: CNode) -> int:
        """Where the first clause of a `for` starts."""
        source = self._unit.source
        return loop.begin if loop.in_macro else source.starts[source.index(loop.begin) + 2]
