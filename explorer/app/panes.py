"""The panes of the main screen, other than the tree and the plot."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from textual.binding import BindingType

from ...model.views.data import DiffLine, Frame, Offer, Preview, Section
from ...model.views.history import Entry, HistoryRow, history_rows
from . import keys
from .paint import SIGNS, Spans, c_spans
from .rows import Page, Rows

_DIFF_ROLES = {"+": "added", "-": "removed"}


class Pane(Rows):
    """Takes the keys that work anywhere. `on_move` is told when the user moves its cursor."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.ANYWHERE)
    on_move: Callable[[Pane], None]

    def moved(self) -> None:
        self.on_move(self)

    def activated(self) -> None:
        self.app.simulate_key("enter")


class Listing(Pane):
    """Lines of C, of which those of the selected node are marked."""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.lines: Sequence[str] = ()
        self.linked: set[int] = set()

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def show(self, lines: Sequence[str]) -> None:
        self.lines = lines
        self.set_count(len(lines))

    def link(self, lines: list[int]) -> None:
        old, self.linked = self.linked, set(lines)
        if changed := old ^ self.linked:
            self.repaint(*changed)
        if lines and not self.is_active:
            self.cursor = lines[0]
            self.reveal(lines[0], lines[-1])

    def spans(self, index: int) -> Spans:
        return c_spans(self.lines[index])

    def gutter_sign(self, index: int) -> tuple[str, str]:
        if index == self.cursor and self.is_active:
            return "▶", "cursor"
        return ("▌", "linked") if index in self.linked else (" ", "")


class SourcePane(Listing):
    def spans(self, index: int) -> Spans:
        return [(f"{index + 1:{len(str(self.count))}} ", "faint"), *super().spans(index)]


class CodePane(Listing):
    """During a preview it shows the diff."""

    diff: Sequence[DiffLine] = ()

    def show_frame(self, frame: Frame, preview: Preview | None) -> None:
        self.diff = preview.diff if preview else ()
        self.show([line.text for line in self.diff or frame.code])
        changed = [number for number, line in enumerate(self.diff) if line.sign != " "]
        if changed:
            added = next((number for number in changed if self.diff[number].sign == "+"), changed[0])
            fits = changed[-1] - changed[0] < self.size.height
            self.reveal(changed[0] if fits else max(added - 2, changed[0]), changed[-1])

    def gutter_sign(self, index: int) -> tuple[str, str]:
        if self.diff:
            return self.diff[index].sign, _DIFF_ROLES.get(self.diff[index].sign, "")
        return super().gutter_sign(index)


class MovesPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.OWN["moves"])
    offers: Sequence[Offer] = ()
    subject: object = None  # what the offers are for

    @property
    def offer(self) -> Offer | None:
        return self.offers[self.cursor] if self.offers else None

    def show(self, offers: Sequence[Offer], subject: object, placeholder: str) -> None:
        self.offers, self.subject, self.placeholder = offers, subject, placeholder
        self.set_count(len(offers))
        self.place_cursor(0)

    def spans(self, index: int) -> Spans:
        step, verdict, note = self.offers[index]
        verb, _, arguments = step.partition(" ")
        sign = (f"{SIGNS[verdict]} ", verdict) if verdict else ("  ", "")
        fits = len(step) + 16 < self.line_width
        return [
            sign,
            (verb, "strong" if verdict else ""),
            (f" {arguments}{'…' * (not verdict)}", ""),
            (f"  {note}" * fits, "faint"),
        ]

    def gutter_sign(self, index: int) -> tuple[str, str]:
        return super().gutter_sign(index) if self.is_active else (" ", "")


class HistoryPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.OWN["history"])
    rows: Sequence[HistoryRow] = ()
    marked: int | None = None
    _badges: Mapping[int, Mapping[str, str]]

    @property
    def point(self) -> int:
        return self.rows[self.cursor].number

    def show(self, entries: Sequence[Entry], current: int, badges: Mapping[int, Mapping[str, str]]) -> None:
        self.rows, self._badges = history_rows(entries, current), badges
        self.marked = self.marked if (self.marked or 0) < len(entries) else None
        self.set_count(len(self.rows))
        self.place_cursor(next(index for index, row in enumerate(self.rows) if row.is_current))

    def spans(self, index: int) -> Spans:
        row = self.rows[index]
        badges = " ".join(self._badges.get(row.number, {}).values())
        return [
            (f"{row.number:{len(str(self.count - 1))}} {row.stem}", "faint"),
            ("◉" if row.is_current else "●" if row.is_taken else "○", "accent" if row.is_taken else "faint"),
            (" ⚑" * (row.number == self.marked), "key"),
            (f" {SIGNS[row.verdict]}" * (row.verdict == "illegal"), "illegal"),
            (f" {badges}" * bool(badges), "key"),
            (f" {row.step}", "strong" if row.is_current else "" if row.is_taken else "faint"),
        ]

    def gutter_sign(self, index: int) -> tuple[str, str]:
        return super().gutter_sign(index) if self.is_active else (" ", "")

    def action_mark(self) -> None:
        self.marked = None if self.marked == self.point else self.point
        self.repaint()


class SectionsPane(Pane, Page):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.ANYWHERE)

    def __init__(self, id: str) -> None:
        Page.__init__(self, (), id)

    def show_sections(self, sections: Sequence[Section]) -> None:
        lines: list[Spans] = []
        for heading, body in sections:
            is_wrong = heading.startswith(("Illegal", "False"))
            lines.append([(heading, "illegal" if is_wrong else "strong accent")])
            lines += [[(f"  {line}", "faint" if line.startswith(" ") else "")] for line in body if line]
        self.show(lines)
