"""All views together."""

from typing import Any

from ipywidgets import HBox, Tab, VBox, Widget

from ..model.session.session import Session
from .code import CodeView
from .facts import DependenceGraph, DetailsView
from .history import HistoryView, ScriptView
from .loops import LoopsView
from .pane import Source, WidgetPane, session_of
from .running import RunView
from .space import IterationSpace
from .steps import MovesView, StepForm
from .toolbar import Toolbar
from .tree import TreeView
from .verdict import VerdictView


def _share(width: int, height: str = "auto") -> dict[str, str]:
    return {"flex": f"{width} 1 0", "min_width": "0", "height": height}


class Explorer(VBox):  # type: ignore[misc]
    """Explore a session, a file or an islpy schedule.

    `options` are those of `load` for a file (`cflags=`, `scop=`), and those of `Session` for a schedule
    (`reads=`, `writes=`). `height` is that of the tree and the code, in pixels.
    """

    def __init__(self, source: Source, *, height: int = 400, **options: Any) -> None:
        self.session: Session = session_of(source, **options)
        s = self.session
        # Views are drawn in the order in which they are made, so the slowest come last.
        self.code = CodeView(s, layout={"flex": "1 1 0", "min_height": "0"})
        self.verdict = VerdictView(s, layout={"flex": "none", "max_height": "62%"})
        self.tree = TreeView(s, layout=_share(2))
        self.toolbar = Toolbar(s)
        self.form = StepForm(s, layout=_share(1, "300px"))
        self.details = DetailsView(s, layout=_share(1, "300px"))
        self.moves = MovesView(s, layout=_share(1, "300px"))
        self.space = IterationSpace(s, visible=False)
        self.dependences = DependenceGraph(s, visible=False)
        self.history = HistoryView(s, visible=False, layout=_share(1, "300px"))
        self.script = ScriptView(s, visible=False, layout=_share(1, "300px"))
        self.run = RunView(s, visible=False)
        self.loops = LoopsView(s, visible=False)
        self._pages: dict[str, list[WidgetPane]] = {
            "Steps": [self.moves, self.form, self.details],
            "Iteration space": [self.space],
            "Dependences": [self.dependences],
            "History": [self.history, self.script],
            "Run": [self.run],
            "Loops": [self.loops],
        }
        self.tabs = Tab([HBox(panes) for panes in self._pages.values()], titles=list(self._pages))
        self.tabs.observe(lambda _: self.tree.linked.post(self._show_page), "selected_index")
        right = VBox([self.code, self.verdict], layout=_share(3))
        super().__init__(
            [self.toolbar, HBox([self.tree, right], layout={"height": f"{height}px"}), self.tabs]
        )
        self.add_class("st-explorer")

    def close(self) -> None:
        _close_children(self)
        super().close()

    def _show_page(self) -> None:
        for index, panes in enumerate(self._pages.values()):
            for pane in panes:
                pane.set_visible(index == self.tabs.selected_index)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**super()._repr_mimebundle_(**options), "text/html": self.session._repr_html_()}

    def __repr__(self) -> str:
        return f"<Explorer of {self.session!r}>"


def _close_children(box: Widget) -> None:
    for child in getattr(box, "children", ()):
        _close_children(child)
        child.close()
