"""The pane of the schedule tree."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType

from ...model.views import links
from ...model.views.data import Frame, LoopNotes, Positions, Selection
from ...model.views.folding import unfolded_rows
from ...model.views.tree_lines import LinePart, TreeLine, line_parts, tree_lines
from . import keys
from .paint import Spans, width_of
from .panes import Pane

_LEAST_SHOWN = 12  # columns kept in view after the start of the selected name
_NOTED_LINES = 64  # notes are asked for in pages of this many lines, so that the answers can be reused


class TreePane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.OWN["tree"])
    frame: Frame
    on_scroll_away: Callable[[], None]  # called when `bands_in_view` may have changed

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.selection = Selection()
        self.folded: set[Positions] = set()
        self.is_compact = True
        self._changed: frozenset[Positions] = frozenset()
        self._notes: LoopNotes = {}
        self._lines: list[TreeLine] = []
        self._numbers: dict[tuple[Positions, int | None], int] = {}  # the line of each node and loop

    @property
    def bands_in_view(self) -> tuple[Positions, ...]:
        first, last = self._pages(self.scroll_offset.y)
        lines = self._lines[first * _NOTED_LINES : (last + 1) * _NOTED_LINES]
        return tuple(dict.fromkeys(line.rows[0].positions for line in lines if line.member is not None))

    @property
    def cut_off_notes(self) -> list[Spans]:
        """The selected loop's line without its stem, if the pane is too narrow for it."""
        if self.selection.member is None or width_of(self.spans(self.cursor)) <= self.line_width:
            return []
        parts = line_parts(self._lines[self.cursor], self._notes)[1:]
        return [[(" ", ""), *((part.text, part.role) for part in parts)]]

    def show(self, frame: Frame, selection: Selection, changed: frozenset[Positions] = frozenset()) -> None:
        """`changed` are the rows that a preview would change."""
        if not self._lines or frame is not self.frame:
            self._notes = {}
        self.frame, self._changed, self.selection = frame, changed, selection
        self._list_lines()
        self.select(selection)

    def show_notes(self, frame: Frame, notes: LoopNotes) -> None:
        if frame is self.frame:
            self._notes = {**self._notes, **notes}
            self.repaint()

    def select(self, selection: Selection) -> None:
        """Unfolds what hides it, and draws it even if the compact view would not."""
        self.selection = selection
        if selection not in self._numbers:
            self.folded -= {selection.positions[:depth] for depth in range(len(selection.positions))}
            self._list_lines()
        self.place_cursor(self._numbers[selection])
        spans = self.spans(self.cursor)
        chosen = next((i for i, (_, role) in enumerate(spans) if role == "chosen"), 2)
        start = width_of(spans[:chosen])
        left = max(start + _LEAST_SHOWN - self.line_width, 0) if self.size.width else 0
        if left != self.left:
            self.left = left
            self.repaint()

    def spans(self, index: int) -> Spans:
        line = self._lines[index]
        can_be_chosen = line.member is not None or len(line.rows) > 1
        return [
            (part.text, "chosen" if can_be_chosen and part.target == self.selection else part.role)
            for part in self._parts(line)
        ]

    def gutter_sign(self, index: int) -> tuple[str, str]:
        if any(row.positions in self._changed for row in self._lines[index].rows):
            return "+", "added"
        return super().gutter_sign(index)

    def moved(self) -> None:
        if self._lines and self.selection not in self._lines[self.cursor].selections:
            self._go_to_line(self.cursor)

    def clicked(self, index: int, column: int, chain: int) -> None:
        if chain == 2:
            self.action_fold()
            return
        target, start = self._lines[index].selections[0], 0
        for part in self._parts(self._lines[index]):
            target = part.target if part.target and start <= column else target
            start += width_of([(part.text, "")])
        self._go(*target)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self._pages(round(old_value)) != self._pages(round(new_value)):
            self.on_scroll_away()

    def action_outwards(self) -> None:
        if not self._lines:
            return
        line = self._lines[self.cursor]
        if place := line.selections.index(self.selection):
            self._go(*line.selections[place - 1])
        elif line.member:
            self._go_to_line(self.cursor - 1)
        elif line.depth:
            self._go_to_line(next(n for n in range(self.cursor, -1, -1) if self._lines[n].depth < line.depth))

    def action_inwards(self) -> None:
        if not self._lines:
            return
        line = self._lines[self.cursor]
        if later := line.selections[line.selections.index(self.selection) + 1 :]:
            self._go(*later[0])
            return
        if self.selection.positions in self.folded and (line.member or 0) + 1 >= len(line.rows[0].loops):
            self.action_fold()
        following = self._lines[self.cursor + 1 : self.cursor + 2]
        if following and (following[0].depth > line.depth or following[0].member):
            self._go_to_line(self.cursor + 1)

    def action_loop(self, direction: int) -> None:
        """To the next loop, or with -1 the one before."""
        ahead = range(self.cursor + direction, len(self._lines) if direction > 0 else -1, direction)
        if (found := next((n for n in ahead if self._lines[n].member is not None), None)) is not None:
            self._go_to_line(found)

    def action_sibling(self, direction: int) -> None:
        """From inside a branch too, to the like place in the next branch."""
        positions = self.selection.positions
        for depth in reversed(range(len(positions))):
            sibling = (*positions[:depth], positions[depth] + direction)
            if sibling in self.frame.row_numbers:
                below = (sibling + positions[depth + 1 : end] for end in range(depth + 1, len(positions) + 1))
                self._go(next((p for p in below if p in self.folded), sibling + positions[depth + 1 :]))
                return

    def action_fold(self) -> None:
        self._toggle({self.selection.positions})

    def action_fold_children(self) -> None:
        children = set()
        for line in self._lines[self.cursor + 1 :]:
            depth = line.depth - self._lines[self.cursor].depth
            if depth < 1 and not line.member:
                break
            if depth == 1:
                children.add(line.rows[0].positions)
        self._toggle(children)

    def switch_view(self) -> None:
        """Between the compact view and every node of the isl tree."""
        self.is_compact = not self.is_compact
        self.show(self.frame, self.selection, self._changed)

    def _parts(self, line: TreeLine) -> list[LinePart]:
        positions, is_first = line.rows[0].positions, not line.member
        is_folded = is_first and positions in self.folded
        is_wrong = is_first and any(row.positions in self.frame.wrong for row in line.rows)
        is_wrong |= is_folded and any(each[: len(positions)] == positions for each in self.frame.wrong)
        signs = ("✗ " if is_wrong else "") + ("⊞ " if is_folded else "")
        start = [LinePart(line.stem, "faint"), LinePart(signs, "illegal" if is_wrong else "key")]
        return start + line_parts(line, self._notes, self.selection)

    def _pages(self, top: int) -> tuple[int, int]:
        return top // _NOTED_LINES, (top + self.size.height) // _NOTED_LINES

    def _toggle(self, nodes: set[Positions]) -> None:
        if self._lines:
            nodes = {positions for positions in nodes if (*positions, 0) in self.frame.row_numbers}
            self.folded = self.folded - nodes if nodes <= self.folded else self.folded | nodes
            self.show(self.frame, self.selection, self._changed)
            self.on_scroll_away()

    def _go_to_line(self, index: int) -> None:
        self._go(*self._lines[index].selections[0])

    def _go(self, positions: Positions, member: int | None = None) -> None:
        self.select(links.select(self.frame, positions, member))
        self.on_move(self)

    def _list_lines(self) -> None:
        kept = {self.selection.positions, *self.frame.wrong, *self.folded}
        self._lines = tree_lines(unfolded_rows(self.frame, self.folded), self.is_compact, kept)
        self._numbers = {
            (row.positions, line.member): number
            for number, line in enumerate(self._lines)
            for row in line.rows
        }
        self.set_count(len(self._lines))
