"""A session as a picture of its tree, or as a page that steps through its script."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import limits
from .folding import drawn_nodes
from .graphs import tree_dot
from .outline import frame_of

if TYPE_CHECKING:
    from ..session.session import Session


def export_picture(session: Session, kind: str) -> str | bytes:
    """`kind` is dot, svg, png or html."""
    if kind == "html":
        from .page import page_html

        return page_html(session)
    frame = frame_of(session.state)
    room = limits.PNG_NODES if kind == "png" else len(frame.rows)
    caption = frame.explanation[0] if frame.verdict == "illegal" else ""
    nodes = tuple(drawn_nodes(frame, min(frame.wrong, default=()), room=room))
    dot = tree_dot(nodes, frame.wrong, caption=caption)
    if kind == "dot":
        return dot
    from .layout import drawn

    return drawn(dot, "png", dpi="144") if kind == "png" else drawn(dot, "svg").decode()
