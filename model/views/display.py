"""What a notebook shows for the last line of a cell. It needs no widget, script or kernel."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from ..analysis.verdict import Verdict
from ..ir.program import Program
from ..steps.moves import Move
from ..steps.state import State
from ..tree.cursor import Cursor
from .data import DiffLine, Frame, Row, Section
from .details import isl_lines
from .folding import drawn_nodes
from .fragments import (
    badge,
    beside,
    code_html,
    diff_html,
    faint,
    near_changes,
    outline_html,
    preformatted,
    sections_html,
    verdict_html,
)
from .markup import element, joined
from .outline import frame_of, label_of

if TYPE_CHECKING:
    from ..session.session import Session
    from .diff import Diff

_NODES, _STEPS, _MOVES = 50, 12, 100
_LEFT = "text-align:left;padding:2px 8px"


def session_html(session: Session) -> str:
    return state_html(session.state, [str(call) for call in session.history.current.calls])


def state_html(state: State, steps: Sequence[str] = ()) -> str:
    """The verdict, the latest steps, and the tree columns the code."""
    frame = frame_of(state)
    code = [line.text for line in frame.code]
    latest = [f"… {len(steps) - _STEPS} earlier steps"] * (len(steps) > _STEPS) + [*steps[-_STEPS:]]
    parts = [
        verdict_html(frame.verdict, frame.explanation),
        element("div", preformatted(faint("\n".join(latest))), style="margin-top:10px") if latest else None,
        beside(
            outline_html(frame, drawn_nodes(frame, min(frame.wrong, default=()), room=_NODES)),
            code_html(code),
            code,
        ),
    ]
    return str(joined(parts))


def cursor_html(cursor: Cursor) -> str:
    """The node below its ancestors, with isl's text. A cursor knows no accesses, so flags are only claims."""
    program = Program.bare(cursor.tree, "tree")
    shown = [*cursor.ancestors, *islice(cursor.walk(), _NODES + 1)]
    rows = tuple(
        Row(c.child_positions, "  " * (c.depth - 1) + "└ " * bool(c.parent), label_of(program, c), ())
        for c in shown[: cursor.depth + _NODES]
    )
    frame = Frame(rows, (), (), {}, "unknown", (), frozenset())
    outline = outline_html(frame, rows, cursor.child_positions), faint("…" * (len(rows) < len(shown)))
    lines = isl_lines(cursor)
    lines[_NODES:] = ["…"] * (len(lines) > _NODES)
    return str(
        beside(outline, sections_html([Section(f"{cursor.kind} at {cursor.path}", tuple(lines))]), lines)
    )


def verdict_display(verdict: Verdict) -> str:
    return str(
        verdict_html(verdict.word, (verdict.summary, *(verdict.witness.lines if verdict.witness else ())))
    )


def diff_display(diff: Diff) -> str:
    tree, code = (near_changes([DiffLine(p.sign, p.text) for p in lines]) for lines in (diff.tree, diff.code))
    order = preformatted("\n".join(diff.order.lines))
    nodes = element("div", diff_html(tree, is_code=False), style="max-width:30em")
    return str(joined([order, beside(nodes, diff_html(code), (line.text for line in code))]))


def moves_html(moves: Sequence[Move]) -> str:
    def row(move: Move) -> str:
        reason = move.verdict.summary.partition(": ")[2] if move.legal is False else ""
        cells = badge(move.verdict.word), preformatted(move.step), faint(reason)
        return element("tr", [element("td", cell, style=_LEFT) for cell in cells])

    rest = f"… {len(moves) - _MOVES} more" if len(moves) > _MOVES else "" if moves else "no moves"
    table = element(
        "table", element("tbody", map(row, moves[:_MOVES])), style="margin-left:0", class_="mathjax_ignore"
    )
    return str(joined([table, faint(rest)]))
