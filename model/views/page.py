"""One self-contained page that steps through a script."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import PurePath

from markupsafe import Markup

from ..measure.settings import DEFAULTS
from ..steps.state import State
from ..support.errors import SchedtreeError
from .consequences import consequences
from .data import Consequence, Positions, Row
from .folding import Hidden, drawn_nodes
from .fragments import (
    code_html,
    coloured,
    consequences_html,
    diff_html,
    near_changes,
    outline_html,
    verdict_html,
    with_code_spans,
)
from .graphs import tree_dot
from .layout import inline_svg, picture_size
from .loop_notes import loop_notes
from .markup import VERDICTS, element
from .outline import frame_of
from .preview import comparison

_LINES = 400
_WIDEST_PICTURE = 560  # pixels; a wider one would be shrunk too far to read


def page_html(states: Sequence[State], steps: Sequence[str], comments: Sequence[str]) -> str:
    """`states` are the start and the state after each of `steps`. `comments` has one text for each state."""
    name = PurePath(states[0].document.name).name
    titles = [f"load {name}", *steps]
    template = Markup(files(__package__).joinpath("page.html").read_text("utf-8"))
    parts = {
        "title": name,
        "steps": Markup().join(map(_link, range(len(states)), states, titles)),
        "sections": Markup().join(
            map(_section, range(len(states)), [None, *states], states, titles, comments)
        ),
    }
    return str(template % parts)


def _link(number: int, state: State, title: str) -> Markup:
    word = state.verdict.word
    sign, colour = VERDICTS[word]
    return element("a", coloured(colour, sign), f" {title}", href=f"#step-{number}", title=word)


def _section(number: int, before: State | None, state: State, title: str, comment: str) -> Markup:
    frame, changed = frame_of(state), frozenset[tuple[int, ...]]()
    if before:
        change = comparison(title, frame_of(before), frame)
        code, changed = diff_html(near_changes(change.diff, context=40)), change.changed
    else:
        code = code_html([line.text for line in frame.code], _LINES)
    nodes = tuple(drawn_nodes(frame, min(frame.wrong or changed, default=())))
    return element(
        "section",
        element("h2", title),
        element("p", with_code_spans(comment), class_="comment") if comment else None,
        verdict_html(frame.verdict, frame.explanation),
        consequences_html(_consequences(before, state)) if before else None,
        element("div", _tree(state, nodes, changed), code, class_="panes"),
        data_step=number,
    )


def _consequences(before: State, after: State) -> tuple[Consequence, ...]:
    """None where the step leaves the region, or the state is illegal."""
    if before.region == after.region and after.verdict.legal is not False:
        with suppress(SchedtreeError):
            return consequences(before, after)
    return ()


def _tree(state: State, nodes: tuple[Row | Hidden, ...], changed: frozenset[Positions]) -> Markup:
    """The picture if it can be read at the page's width, and else the outline."""
    frame = frame_of(state)
    picture = inline_svg(tree_dot(nodes, frame.wrong, changed))
    if picture_size(picture)[0] <= _WIDEST_PICTURE:
        return element("figure", picture)
    notes = loop_notes(
        state, [node.positions for node in nodes if isinstance(node, Row) and node.loops], DEFAULTS
    )
    return element("figure", outline_html(frame, nodes, min(changed, default=None), notes, compact=True))
