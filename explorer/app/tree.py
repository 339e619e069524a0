"""The pane of the schedule tree."""

from typing import ClassVar

from textual.binding import BindingType

from ...model.views import links
from ...model.views.data import Frame, Positions, Row, Selection
from . import keys
from .paint import Spans, width_of
from .panes import Pane

_LEAST_SHOWN = 12  # columns kept in view after the start of the selected name


class TreePane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.OWN["tree"])
    frame: Frame

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.selection = Selection()
        self.folded: set[Positions] = set()
        self._changed: frozenset[Positions] = frozenset()
        self._rows: list[Row] = []
        self._numbers: dict[Positions, int] = {}

    def show(self, frame: Frame, selection: Selection, changed: frozenset[Positions] = frozenset()) -> None:
        """`changed` are the rows that a preview would change."""
        self.frame, self._changed = frame, changed
        self._list_rows()
        self.select(selection)

    def select(self, selection: Selection) -> None:
        """Unfolds what hides it."""
        self.selection = selection
        if selection.positions not in self._numbers:
            self.folded -= {selection.positions[:depth] for depth in range(len(selection.positions))}
            self._list_rows()
        self.place_cursor(self._numbers[selection.positions])
        spans = self.spans(self.cursor)
        chosen = next((i for i, (_, role) in enumerate(spans) if role == "chosen"), 2)
        start = width_of(spans[:chosen])
        left = max(start + _LEAST_SHOWN - self.line_width, 0) if self.size.width else 0
        if left != self.left:
            self.left = left
            self.repaint()

    def spans(self, index: int) -> Spans:
        row = self._rows[index]
        label, is_folded = row.label, row.positions in self.folded
        depth = len(row.positions)
        is_wrong = row.positions in self.frame.wrong or (
            is_folded and any(positions[:depth] == row.positions for positions in self.frame.wrong)
        )
        signs = ("✗ " if is_wrong else "") + ("⊞ " if is_folded else "")
        spans = [(row.stem, "faint"), (signs, "illegal" if is_wrong else "key")]
        spans.append((label.kind, "keyword" if row.loops else "faint"))
        for member, title in enumerate(label.title.split(", ") if row.loops else [label.title]):
            is_chosen = bool(row.loops) and self.selection == (row.positions, member)
            spans += [(", " if member else " ", ""), (title, "chosen" if is_chosen else "strong")]
        for fact in label.facts:
            spans += [(" · ", "faint"), (fact, "legal" if row.loops else "")]
        return spans + [
            span for text in label.warnings for span in ((" · ", "faint"), (f"! {text}", "illegal"))
        ]

    def gutter_sign(self, index: int) -> tuple[str, str]:
        if self._rows[index].positions in self._changed:
            return "+", "added"
        return super().gutter_sign(index)

    def moved(self) -> None:
        if self._rows and self._rows[self.cursor].positions != self.selection.positions:
            self._go(self._rows[self.cursor].positions)

    def clicked(self, index: int, column: int, chain: int) -> None:
        if chain == 2:
            self.action_fold()
            return
        spans = self.spans(index)
        starts = [width_of(spans[: 4 + 2 * member]) for member in range(len(self._rows[index].loops))]
        self._go(self._rows[index].positions, max(sum(start <= column for start in starts) - 1, 0))

    def action_outwards(self) -> None:
        positions, member = self.selection
        if member:
            self._go(positions, member - 1)
        elif positions:
            self._go(positions[:-1], len(self.frame.row(Selection(positions[:-1])).loops))

    def action_inwards(self) -> None:
        positions, member = self.selection
        if member is not None and member + 1 < len(self.frame.row(self.selection).loops):
            self._go(positions, member + 1)
        elif self._rows and (*positions, 0) in self.frame.row_numbers:
            self._go((*positions, 0))

    def action_sibling(self, direction: int) -> None:
        """From inside a branch too, to the like place in the next branch."""
        positions = self.selection.positions
        for depth in reversed(range(len(positions))):
            sibling = (*positions[:depth], positions[depth] + direction)
            if sibling in self.frame.row_numbers:
                self._go(sibling if sibling in self.folded else (*sibling, *positions[depth + 1 :]))
                return

    def action_fold(self) -> None:
        self._toggle({self.selection.positions})

    def action_fold_children(self) -> None:
        parent = self.selection.positions
        self._toggle({row.positions for row in self._rows if row.positions and row.positions[:-1] == parent})

    def _toggle(self, nodes: set[Positions]) -> None:
        if self._rows:
            nodes = {positions for positions in nodes if (*positions, 0) in self.frame.row_numbers}
            self.folded = self.folded - nodes if nodes <= self.folded else self.folded | nodes
            self.show(self.frame, self.selection, self._changed)

    def _go(self, positions: Positions, member: int | None = None) -> None:
        self.select(links.select(self.frame, positions, member))
        self.on_move(self)

    def _list_rows(self) -> None:
        if self.folded:
            self._rows, hidden_below = [], None
            for row in self.frame.rows:
                if hidden_below is None or len(row.positions) <= hidden_below:
                    self._rows.append(row)
                    hidden_below = len(row.positions) if row.positions in self.folded else None
            self._numbers = {row.positions: number for number, row in enumerate(self._rows)}
        else:
            self._rows, self._numbers = list(self.frame.rows), self.frame.row_numbers
        self.set_count(len(self._rows))
