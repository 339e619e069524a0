"""The dependences between statements, as Graphviz DOT."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import islpy as isl

from .. import limits
from ..analysis.dataflow import Dependence, direct_dependences
from ..steps.state import State
from ..support.isltools import isl_errors
from .graphs import FAINT, code_lines_of, label_font, label_table, label_text, new_graph
from .markup import BLUE, GREEN, RED, shortened
from .plot import violated_pairs

KINDS = ("flow", "anti", "output")
Judged: TypeAlias = tuple[bool, Dependence]  # with whether the state violates it

_EDGE_LINES = 4
_LABELLED_EDGES = 12  # with more, only violated edges have a label, and only the highlighted node its code


class GraphFilter(NamedTuple):
    """Empty text means all."""

    kind: str = ""
    array: str = ""
    statement: str = ""  # whose edges stand out


NO_FILTER = GraphFilter()


@lru_cache(maxsize=2)
def filtered_dependences(
    state: State, statements: tuple[str, ...], chosen: GraphFilter
) -> tuple[tuple[str, ...], list[Judged]]:
    """The statements within the limit, around the highlighted one, and their dependences, violated ones first."""
    most, program = limits.GRAPHED_STATEMENTS, state.program
    at = statements.index(chosen.statement) if chosen.statement in statements else 0
    shown = statements[max(min(at - most // 2, len(statements) - most), 0) :][:most]
    with isl_errors("cannot compute the dependences"):
        wrong = violated_pairs(state)
        judged = [
            (not wrong.intersect(isl.UnionMap.from_map(each.relation)).is_empty(), each)
            for each in (direct_dependences(program, shown) if program.has_accesses else [])
            if chosen.kind in ("", each.kind) and chosen.array in ("", program.label(each.array or ""))
        ]
    return shown, sorted(judged, key=lambda pair: (not pair[0], pair[1].kind != "flow"))


def dependence_dot(state: State, statements: Sequence[str], chosen: GraphFilter = NO_FILTER) -> str:
    """An edge for each ordered pair of statements: red if violated, and dashed if no value flows.

    The `id` of a statement is its name after a `+`. A caption says what is left out.
    """
    shown, judged = filtered_dependences(state, tuple(statements), chosen)
    edges: dict[tuple[str, str], list[Judged]] = {}
    for each in judged:
        edges.setdefault((each[1].source, each[1].sink), []).append(each)
    is_dense = len(edges) > _LABELLED_EDGES
    graph = new_graph("dependences", nodesep="0.3", ranksep="0.25")
    if is_dense:
        graph.attr(rankdir="LR", nodesep="0.12", ranksep="0.1")
    numbers = {name: f"n{number}" for number, name in enumerate(shown)}
    for name, node in numbers.items():
        statement = state.program.by_name.get(name)
        has_code = name == chosen.statement or not is_dense
        code = code_lines_of(statement.source_text, 3) if statement and has_code else []
        colour = BLUE if name == chosen.statement else GREEN
        label = label_table([f"<b>{label_text(name)}</b>", *code])
        graph.node(node, label, id=f"+{name}", color=colour, fillcolor=f"{colour}1c")
    ranked = sorted(edges, key=lambda ends: chosen.statement not in ends)  # the limit cuts off the others
    for ends in sorted(ranked[: limits.GRAPHED_DEPENDENCES], key=list(edges).index):
        listed, is_chosen = edges[ends], chosen.statement in ends
        looks = {"color": BLUE, "penwidth": "1.8", "class": "chosen"} if is_chosen else {}
        if listed[0][0]:
            looks = {"color": RED, "penwidth": "1.8", "class": "violated"}
        elif chosen.statement and not is_chosen:
            looks = {"color": "#80879040"}
        if all(each.kind in ("anti", "output") for _, each in listed):
            looks["style"] = "dashed"
        text = _edge_label(listed) if listed[0][0] or not is_dense else None
        graph.edge(numbers[ends[0]], numbers[ends[1]], text, arrowsize="0.7", **looks)
    if notes := _notes(state, len(shown), len(edges), chosen):
        graph.attr(label=f"<{label_font('; '.join(notes), color=FAINT)}>", labelloc="t", labeljust="l")
    return str(graph.source)


def _notes(state: State, statements: int, edges: int, chosen: GraphFilter) -> list[str]:
    total, notes = len(state.root.statements), []
    if statements < total:
        notes.append(f"{statements} of {total} statements")
    if edges > limits.GRAPHED_DEPENDENCES:
        notes.append(f"{limits.GRAPHED_DEPENDENCES} of {edges} edges")
    if chosen.kind or chosen.array:
        words = ["only", chosen.kind, "dependences", chosen.array and f"on {chosen.array}"]
        notes.append(" ".join(filter(None, words)))
    if not state.program.has_accesses:
        notes.append("no edges, as the accesses are not known")
    return notes


def _edge_label(listed: list[Judged]) -> str:
    lines = [_edge_line(*each) for each in listed[:_EDGE_LINES]]
    if listed[_EDGE_LINES:]:
        lines.append(label_font(f" and {len(listed) - _EDGE_LINES} more", FAINT, size=10))
    return label_table(lines, "left")


def _edge_line(is_violated: bool, dependence: Dependence) -> str:
    words = [
        "✗" if is_violated else "",
        dependence.kind,
        shortened(dependence.array or "", 24),
        dependence.distance if dependence.distance != "()" else "",
        "(conservative)" if dependence.conservative else "",
    ]
    return label_font(f" {' '.join(filter(None, words))} ", RED if is_violated else FAINT, size=10)
