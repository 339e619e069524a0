"""The clickable tree."""

from collections.abc import Iterable
from typing import Any

from ..model.views.data import Frame, Positions, Selection
from ..model.views.folding import drawn_nodes
from ..model.views.graphs import tree_dot
from ..model.views.layout import drawn, inline_svg
from ..model.views.links import ancestors, follow_all
from ..model.views.markup import Content, element, shortened
from .controls import bar, body, button, zoom_buttons
from .pane import Source, WidgetPane


class TreeView(WidgetPane):
    """Click selects, a double click folds, dragging pans, and Ctrl with the wheel zooms. Arrow keys walk."""

    def __init__(self, source: Source, **options: Any) -> None:
        self._folded: set[Positions] = set()
        self._folded_in: Frame | None = None
        super().__init__(source, **options)

    def inputs(self) -> object:
        return self.state, self.bench.selection, self.bench.preview, {*self._folded}

    def draw(self) -> Content:
        frame, selection = self.bench.shown
        picture = inline_svg(self._dot())
        is_preview = frame is not self.bench.frame
        fold = button(
            "Unfold" if selection.positions in self._folded else "Fold",
            "fold",
            title="Or double-click a node",
        )
        crumbs = [
            button(
                shortened(", ".join(row.loops) or row.label.kind, 14), "select", Selection(row.positions).path
            )
            for row in ancestors(frame, selection)
        ]
        return [
            bar("Tree · preview" if is_preview else "Tree", fold, zoom_buttons()),
            body(
                picture,
                class_="st-canvas st-tree",
                tabindex=0,
                data_keys="walk",
                aria_label="Schedule tree",
            ),
            element("div", element("code", selection.path), crumbs[-6:], class_="st-crumbs"),
        ]

    def marked(self) -> Iterable[str]:
        selection = self.bench.shown[1]
        return dict.fromkeys([Selection(selection.positions).path, selection.path])

    def still(self) -> dict[str, str]:
        return {"image/svg+xml": drawn(self._dot(), "svg").decode()}

    def do_fold(self, _: object) -> None:
        self._folded ^= {self.bench.shown[1].positions}

    def do_walk(self, key: str) -> None:
        """Up and down go through a band's loops, left and right to the next branch."""
        frame, (positions, member) = self.bench.shown
        count = len(frame.row(Selection(positions)).loops)
        if key == "ArrowUp":
            self.linked.select(*((positions, member - 1) if member else (positions[:-1], len(frame.rows))))
        elif key == "ArrowDown":
            if member is not None and member + 1 < count:
                self.linked.select(positions, member + 1)
            elif (*positions, 0) in frame.row_numbers:
                self.linked.select((*positions, 0))
        else:
            by = 1 if key == "ArrowRight" else -1
            for depth in reversed(range(len(positions))):
                if (sibling := (*positions[:depth], positions[depth] + by)) in frame.row_numbers:
                    self.linked.select((*sibling, *positions[depth + 1 :]))
                    break

    def _dot(self) -> str:
        (frame, selection), preview = self.bench.shown, self.bench.preview
        if self._folded_in and self._folded_in is not frame:  # a step moves nodes, and their folds with them
            self._folded = follow_all(self._folded_in, self._folded, frame)
        self._folded_in, focus = frame, selection.positions
        self._folded -= {focus[:depth] for depth in range(len(focus))}  # selecting inside a fold opens it
        nodes = tuple(drawn_nodes(frame, focus, self._folded))
        return tree_dot(nodes, frame.wrong, preview.changed if preview else frozenset())
