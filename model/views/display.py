"""What a notebook shows for the last line of a cell. It needs no widget, script or kernel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch
from itertools import islice

from ..analysis.verdict import Verdict
from ..c.survey.results import Survey
from ..ir.program import Program
from ..steps.moves import Move, Moves
from ..steps.state import State
from ..support.words import plural
from ..tree.cursor import Cursor
from .data import Frame, Row, Section, SignedLine
from .diff import Diff
from .folding import drawn_nodes
from .fragments import (
    badge,
    beside,
    code_html,
    diff_html,
    faint,
    near_changes,
    notes_html,
    outline_html,
    preformatted,
    sections_html,
    verdict_html,
)
from .loop_list import by_function, survey_summary
from .loop_notes import loop_notes
from .markup import element, joined
from .outline import frame_of, isl_lines, row_of

_NODES, _STEPS, _MOVES = 50, 12, 100
_LEFT = "text-align:left;padding:2px 8px"


@singledispatch
def html_of(value: object) -> str:
    """The HTML for any value that is `ShownAsHtml`."""
    raise NotImplementedError(type(value))


@html_of.register(State)
def state_html(state: State, steps: Sequence[str] = (), remarks: Sequence[str] | None = None) -> str:
    """The verdict, the notes, the latest steps, and the tree beside the code."""
    frame = frame_of(state)
    code = [line.text for line in frame.code]
    latest = list(steps[-_STEPS:])
    if len(steps) > _STEPS:
        latest.insert(0, f"… {plural(len(steps) - _STEPS, 'earlier step')}")
    nodes = drawn_nodes(frame, min(frame.wrong, default=()), room=_NODES)
    notes = loop_notes(state, [node.positions for node in nodes if isinstance(node, Row)])
    parts = [
        verdict_html(frame.verdict, frame.explanation),
        notes_html(state.program.notes if remarks is None else remarks),
        element("div", preformatted(faint("\n".join(latest))), style="margin-top:10px") if latest else None,
        beside(
            outline_html(frame, nodes, notes=notes),
            code_html(code),
            code,
        ),
    ]
    return str(joined(parts))


@html_of.register(Cursor)
def _cursor_html(cursor: Cursor) -> str:
    """The node below its ancestors, with isl's text. A cursor knows no accesses, so flags are only claims."""
    program = Program.bare(cursor.tree, "tree")
    shown = [*cursor.ancestors, *islice(cursor.walk(), _NODES + 1)]
    rows = tuple(row_of(program, each) for each in shown[: cursor.depth + _NODES])
    frame = Frame(rows, (), (), {}, "unknown", (), frozenset())
    outline = outline_html(frame, rows, cursor.child_positions), faint("…" if len(rows) < len(shown) else "")
    lines = isl_lines(cursor)
    if len(lines) > _NODES:
        lines[_NODES:] = ["…"]
    return str(
        beside(outline, sections_html([Section(f"{cursor.kind} at {cursor.path}", tuple(lines))]), lines)
    )


@html_of.register(Verdict)
def _verdict_html(verdict: Verdict) -> str:
    return str(
        verdict_html(verdict.word, (verdict.summary, *(verdict.witness.lines if verdict.witness else ())))
    )


@html_of.register(Diff)
def _diff_html(diff: Diff) -> str:
    tree, code = (
        near_changes([SignedLine(p.sign, p.text) for p in lines]) for lines in (diff.tree, diff.code)
    )
    order = preformatted("\n".join(diff.order.lines))
    nodes = element("div", diff_html(tree, is_code=False), style="max-width:30em")
    return str(joined([order, beside(nodes, diff_html(code), (line.text for line in code))]))


@html_of.register(Moves)
def _moves_html(moves: Sequence[Move]) -> str:
    def row(move: Move) -> str:
        reason = move.verdict.summary.partition(": ")[2] if move.legal is False else ""
        cells = badge(move.verdict.word), preformatted(move.step), faint(reason)
        return element("tr", [element("td", cell, style=_LEFT) for cell in cells])

    rest = f"… {len(moves) - _MOVES} more" if len(moves) > _MOVES else "" if moves else "no moves"
    table = element(
        "table", element("tbody", map(row, moves[:_MOVES])), style="margin-left:0", class_="mathjax_ignore"
    )
    return str(joined([table, faint(rest)]))


@html_of.register(Survey)
def _survey_html(loops: Survey) -> str:
    rows = []
    for heading, some in by_function(loops):
        rows.append(element("tr", element("th", heading, colspan="5", style=_LEFT)))
        for *cells, reason in some:
            shown = [*map(preformatted, cells), faint(reason)]
            rows.append(element("tr", [element("td", cell, style=_LEFT) for cell in shown]))
    table = element("table", element("tbody", rows), style="margin-left:0", class_="mathjax_ignore")
    return str(
        joined(
            [
                table,
                faint(survey_summary(loops)),
                *(element("div", f"left out: {cause}") for cause in loops.unread),
            ]
        )
    )
