"""How a region sits in its file."""

from __future__ import annotations

from collections.abc import Sequence

from ..origin import Checks, COrigin
from ..parse.source import CSource
from ..parse.syntax import CNode
from ..parse.unit import Unit
from .declarations import declarator, is_split
from .regions import Region


def origin_of(unit: Unit, region: Region, counters: Sequence[str], checks: Checks) -> COrigin:
    source, bounds = unit.source, region.bounds
    declarations: list[str] = []
    replacements = []
    for node in (statement for statement in region.statements if statement.kind == "declaration"):
        assignments = []
        if is_split(node, unit):
            declarations += [str(declarator(part, unit)) for part in node.children]
            initialized = [
                (part.symbol.at, part.end) for part in node.children if part.symbol and part.initializer
            ]
            assignments = [f"{source.text(begin, end)};" for begin, end in initialized]
        else:
            declarations.append(source.text(node.begin, node.end))
        replacements.append((node.begin, node.end, " ".join(assignments)))
    start = region.statements[0].begin if region.statements else bounds.begin
    return COrigin(
        *(bounds.begin, bounds.end, bounds.first, bounds.last),
        region.is_body,
        source.indentation(start),
        _indentation_step(source, region.statements),
        tuple(declarations),
        tuple(replacements),
        tuple(counters),
        checks,
    )


def _indentation_step(source: CSource, statements: Sequence[CNode]) -> str:
    """How much further than its loop the first body is indented."""
    for node in (inner for statement in statements for inner in statement.walk() if inner.kind == "for"):
        body = node.children[-1]
        first = body.children[0] if body.kind == "block" and body.children else body
        outer, inner = source.indentation(node.begin), source.indentation(first.begin)
        if inner.startswith(outer) and (step := inner[len(outer) :]) in ("\t", "  ", "   ", "    ", " " * 8):
            return step
    return "\t" if statements and source.indentation(statements[0].begin).startswith("\t") else "  "
