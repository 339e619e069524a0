"""Where the panes go. Panes that share a place are its tabs."""

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from .keys import PANES, pane_key
from .listings import CodePane, SourcePane
from .panes import HistoryPane, MovesPane, Pane, SectionsPane
from .plot import PlotPane
from .results import AssemblyPane, TrialsPane
from .tree import TreePane

Box = tuple[float, float, float, float]  # left, top, right and bottom, as fractions
Places = dict[tuple[str, ...], Box]

_MIDDLE = 0.5
_VIEWS = ("code", "source", "details", "deps", "plot", "asm")
_SMALL: Places = {
    ("tree",): (0, 0, 0.57, _MIDDLE),
    ("moves", "history", "trials"): (0.57, 0, 1, _MIDDLE),
    _VIEWS: (0, _MIDDLE, 1, 1),
}
_SMALL_WITH_PLOT: Places = {
    ("tree",): (0, 0, 0.38, _MIDDLE),
    ("moves", "history", "trials"): (0, _MIDDLE, 0.38, 1),
    _VIEWS: (0.38, 0, 1, 1),
}
_LARGE: Places = {
    ("tree",): (0, 0, 0.42, _MIDDLE),
    ("moves", "trials"): (0, _MIDDLE, 0.42, 0.8),
    ("history",): (0, 0.8, 0.42, 1),
    ("code",): (0.42, 0, 1, _MIDDLE),
    ("source", "plot", "asm"): (0.42, _MIDDLE, 0.73, 1),
    ("details", "deps"): (0.73, _MIDDLE, 1, 1),
}
_SHORT = {"moves": "mov", "history": "hist", "source": "src", "details": "det", "trials": "try"}
_BARS = 3
_LEAST_LINES = 7  # of a lower pane
_ROOM_TO_GROW = 8  # lines, for the border and a preview
_LARGE_FROM = 150, 36  # columns and lines of the terminal


class Board(Widget):
    """Holds the panes."""

    def __init__(self) -> None:
        self.outline, self.moves, self.history = TreePane("tree"), MovesPane("moves"), HistoryPane("history")
        self.code, self.source, self.plot = CodePane("code"), SourcePane("source"), PlotPane("plot")
        self.details, self.deps = SectionsPane("details"), SectionsPane("deps")
        self.assembly, self.trials = AssemblyPane("asm"), TrialsPane("trials")
        panes = (
            self.outline,
            self.moves,
            self.history,
            self.code,
            self.source,
            self.details,
            self.deps,
            self.plot,
            self.assembly,
            self.trials,
        )
        super().__init__(*panes)
        self.panes: dict[str, Pane] = {pane.id or "": pane for pane in panes}
        self.active: Pane = self.outline  # the pane that has, or last had, the focus
        self.is_zoomed = self.is_previewing = False
        self.longest = 0  # lines of tree or code so far; short ones leave more room for the lower panes
        self._recent = list(PANES)  # of the tabs of a place, the first in this list is in front

    @property
    def in_front(self) -> list[str]:
        return [name for name in PANES if self.panes[name].display]

    @property
    def is_large(self) -> bool:
        return all(have >= need for have, need in zip(self.app.size, _LARGE_FROM, strict=True))

    def shares_place(self, name: str, pane: Pane) -> bool:
        return any(name in tabs and pane.id in tabs for tabs in self._places())

    def raise_pane(self, name: str) -> None:
        self._recent.sort(key=lambda each: each != name)
        self.arrange_panes()

    def focus_pane(self, name: str) -> None:
        self.raise_pane(name)
        self.screen.set_focus(self.panes[name])

    def on_resize(self) -> None:
        self.arrange_panes()

    def arrange_panes(self) -> None:
        width = self.size.width
        shown = set()
        for tabs, (left, top, right, bottom) in self._places().items():
            name = self._front(tabs)
            pane, x, y = self.panes[name], round(left * width), self._line_at(top)
            size = round(right * width) - x, self._line_at(bottom) - y
            pane.styles.offset = x, y
            pane.styles.width, pane.styles.height = size
            pane.border_title = _title(tabs, name, size[0])
            shown.add(name)
        for name, pane in self.panes.items():
            pane.display = name in shown

    def _line_at(self, fraction: float) -> int:
        """The upper panes keep their height when a long message takes room; the lower ones share the rest."""
        height = self.size.height
        if _MIDDLE < fraction < 1:
            middle = self._line_at(_MIDDLE)
            return middle + round((height - middle) * (fraction - _MIDDLE) / (1 - _MIDDLE))
        usual = round(fraction * (self.app.size.height - _BARS))
        if self._places() is _LARGE:
            usual = min(usual, max(self.longest + _ROOM_TO_GROW, usual * 2 // 3))
        return height if fraction == 1 else min(usual, max(height - _LEAST_LINES, round(fraction * height)))

    def _front(self, tabs: tuple[str, ...]) -> str:
        front = min(tabs, key=self._recent.index)
        # The assembly is the current point's, so it gives way to a preview's code.
        return "code" if front == "asm" and self.is_previewing and "code" in tabs else front

    def _places(self) -> Places:
        if self.is_zoomed:
            return {PANES: (0, 0, 1, 1)}
        if self.is_large:
            return _LARGE
        return _SMALL_WITH_PLOT if self._front(_VIEWS) == "plot" else _SMALL


def _title(tabs: tuple[str, ...], front: str, width: int) -> Content:
    is_tight = sum(len(name) + 4 for name in tabs) > width - 6
    is_crowded = sum(len(_SHORT.get(name, name)) + 3 for name in tabs) > width - 10
    parts = []
    for name in tabs:
        number = pane_key(name)
        is_front = name == front
        text = f"{number} {_SHORT.get(name, name) if is_tight and not is_front else name}".title()
        text = number if is_crowded and not is_front else text
        text = f"[{text}]" if is_front and len(tabs) > 1 else text
        style = Style(bold=is_front) + Style.from_meta({"@click": f"screen.show('{name}')"})
        parts.append(Content(text).stylize(style))
    return Content(" " if is_tight else "  ").join(parts)
