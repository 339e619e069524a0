"""The panes of C: the generated code and the source."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import ClassVar, NamedTuple

from textual.binding import BindingType

from ...model.views.data import Frame, Preview, SignedLine
from . import keys
from .paint import DIFF_ROLES, Spans, c_spans, printable, sliced
from .panes import Pane

_BREAKS = "; ", ", ", "] ", ") ", " "  # where to wrap, the best first
_LEAST_WIDTH = 16  # below which lines are cut off, not wrapped
_MOST_WRAPPED = 3000  # long lines; wrapping more would be a visible pause
_COMMENT_LINES = 100  # searched upwards for the start of a comment


class LinePiece(NamedTuple):
    """As much of a line as fits the pane."""

    line: int
    start: int
    end: int
    indent: int


class Listing(Pane):
    """Lines of C, of which those of the selected node are marked. Long ones are wrapped."""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.lines: Sequence[str] = ()
        self.linked: set[int] = set()
        self._wrapped: dict[int, list[LinePiece]] = {}  # the long lines
        self._starts = [0]  # the index of each line's first piece
        self._width = 0
        self._in_view: tuple[int, int] | None = None  # lines to show again after wrapping anew

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    @property
    def line(self) -> int:
        """The one under the cursor."""
        return self._line_of(self.cursor)

    def margin(self, piece: LinePiece) -> str:
        return ""

    def line_spans(self, line: int) -> Spans:
        return c_spans(self.lines[line])

    def show(self, lines: Sequence[str]) -> None:
        if lines != self.lines:
            self.lines = lines
            self._wrap()
        self.repaint()

    def link(self, lines: list[int]) -> None:
        old, self.linked = self.linked, set(lines)
        changed = old ^ self.linked
        if stale := [index for index in self._painted if self._line_of(index) in changed]:
            self.repaint(*stale)
        if lines and not self.is_active:
            self.cursor = self._first_piece(lines[0])
            self.reveal_lines(lines[0], lines[-1])

    def reveal_lines(self, first: int, last: int) -> None:
        self._in_view = first, last
        self.reveal(self._first_piece(first), self._first_piece(last + 1) - 1)

    def spans(self, index: int) -> Spans:
        piece = self._piece(index)
        text = sliced(self.line_spans(piece.line), piece.start, piece.end)
        return [(self.margin(piece) + " " * piece.indent, "faint"), *text]

    def gutter_sign(self, index: int) -> tuple[str, str]:
        if index == self.cursor and self.is_active:
            return "▶", "cursor"
        return ("▌", "linked") if self._line_of(index) in self.linked else (" ", "")

    def on_resize(self) -> None:
        if self.size.width not in (0, self._width):
            line, self._width = self.line, self.size.width
            self._wrap()
            self.cursor = self._first_piece(line)
            self.reveal_lines(*((line, line) if self.is_active else self._in_view or (0, 0)))

    def _first_piece(self, line: int) -> int:
        return self._starts[min(line, len(self.lines))]

    def _line_of(self, index: int) -> int:
        return bisect_right(self._starts, index) - 1

    def _piece(self, index: int) -> LinePiece:
        line = self._line_of(index)
        if line in self._wrapped:
            return self._wrapped[line][index - self._starts[line]]
        return LinePiece(line, 0, len(printable(self.lines[line])), 0)

    def _wrap(self) -> None:
        width = self._width - 2 - len(self.margin(LinePiece(0, 0, 0, 0)))
        long = [number for number, line in enumerate(self.lines) if len(line.expandtabs(4)) > width]
        if width < _LEAST_WIDTH or len(long) > _MOST_WRAPPED:
            long = []
        self._wrapped = {
            number: list(_pieces(number, printable(self.lines[number]), width)) for number in long
        }
        heights = [1] * len(self.lines)
        for number, pieces in self._wrapped.items():
            heights[number] = len(pieces)
        self._starts = list(accumulate(heights, initial=0))
        self.set_count(self._starts[-1])


class SourcePane(Listing):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.OWN["source"])

    def margin(self, piece: LinePiece) -> str:
        return f"{'' if piece.start else piece.line + 1:>{len(str(len(self.lines)))}} "

    def line_spans(self, line: int) -> Spans:
        above = "\n".join(self.lines[max(line - _COMMENT_LINES, 0) : line])
        return c_spans(self.lines[line], starts_in_comment=above.rfind("/*") > above.rfind("*/"))


class CodePane(Listing):
    """During a preview it shows the diff."""

    diff: Sequence[SignedLine] = ()

    def show_frame(self, frame: Frame, preview: Preview | None) -> None:
        self.diff = preview.diff if preview else ()
        self.show([line.text for line in self.diff or frame.code])
        changed = [number for number, line in enumerate(self.diff) if line.sign != " "]
        if changed:
            added = next((number for number in changed if self.diff[number].sign == "+"), changed[0])
            fits = self._first_piece(changed[-1] + 1) - self._first_piece(changed[0]) <= self.size.height
            self.reveal_lines(changed[0] if fits else max(added - 2, changed[0]), changed[-1])

    def gutter_sign(self, index: int) -> tuple[str, str]:
        if not self.diff:
            return super().gutter_sign(index)
        piece = self._piece(index)
        sign = self.diff[piece.line].sign
        return " " if piece.start else sign, DIFF_ROLES.get(sign, "")


def _pieces(number: int, line: str, width: int) -> Iterator[LinePiece]:
    start = indent = 0
    while len(line) - start > (room := width - indent):
        breaks = (line.rfind(mark, start + room // 3, start + room + 1) for mark in _BREAKS)
        end = next((line.index(" ", at) + 1 for at in breaks if at >= 0), start + room)
        yield LinePiece(number, start, end - (line[end - 1] == " "), indent)
        start, indent = end, min(len(line) - len(line.lstrip()) + 5, width // 2)
    yield LinePiece(number, start, len(line), indent)
