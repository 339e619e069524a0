"""A state as a picture of its tree."""

from .. import limits
from ..steps.state import State
from .folding import drawn_nodes
from .graphs import tree_dot
from .outline import frame_of


def picture_of(state: State, kind: str) -> str | bytes:
    """`kind` is dot, svg or png."""
    frame = frame_of(state)
    room = limits.PNG_NODES if kind == "png" else len(frame.rows)
    caption = frame.explanation[0] if frame.verdict == "illegal" else ""
    nodes = tuple(drawn_nodes(frame, min(frame.wrong, default=()), room=room))
    dot = tree_dot(nodes, frame.wrong, caption=caption)
    if kind == "dot":
        return dot
    from .layout import drawn

    return drawn(dot, "png", dpi="144") if kind == "png" else drawn(dot, "svg").decode()
