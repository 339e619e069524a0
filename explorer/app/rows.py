"""Widgets of lines. Only the lines on the screen are ever painted, so their number does not matter."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.binding import BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from . import keys
from .paint import Spans, keys_at, strip_of, width_of, wrapped

_MARGIN = 2  # lines kept in view around the cursor
_PAN = 8


class Rows(ScrollView, can_focus=True, inherit_bindings=False):
    """Subclasses give `spans`, and say with `set_count` when the lines have changed."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.LIST)
    ALLOW_SELECT = False
    has_cursor = True

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.count = self.cursor = self.left = 0
        self.placeholder = ""
        self._painted: dict[int, Strip] = {}
        self._wanted: tuple[int, int] | None = None

    def spans(self, index: int) -> Spans:
        raise NotImplementedError

    def gutter_sign(self, index: int) -> tuple[str, str]:
        """The first column and the line's background."""
        if self.has_cursor and index == self.cursor:
            return ("▶", "cursor") if self.is_active else ("▷", "resting")
        return " ", ""

    def moved(self) -> None:
        """The user has moved the cursor."""

    def activated(self) -> None:
        """The user has double-clicked a line."""

    @property
    def is_active(self) -> bool:
        return self.screen.focused is self

    @property
    def text(self) -> str:
        return "".join("".join(text for text, _ in self.spans(i)).rstrip() + "\n" for i in range(self.count))

    def set_count(self, count: int) -> None:
        self.count, self.cursor = count, max(min(self.cursor, count - 1), 0)
        self.virtual_size = Size(0, count)
        self.repaint()

    def repaint(self, *indices: int) -> None:
        """Paint these lines again, or all if none are given."""
        if not indices:
            self._painted.clear()
            self.refresh()
        for index in indices:
            if self._painted.pop(index, None) is not None:
                self.refresh_line(index)

    def place_cursor(self, index: int) -> None:
        old, self.cursor = self.cursor, max(min(index, self.count - 1), 0)
        self.repaint(old, self.cursor)
        self.reveal(self.cursor, self.cursor)

    def reveal(self, first: int, last: int) -> None:
        """Scroll as little as possible, but centre what is far away. Of a long stretch, the start is shown."""
        self._wanted = first, last
        height, top = self.size.height, self.scroll_offset.y
        margin = min(_MARGIN, max(height - (last - first) - 1, 0) // 2)
        if not top - height <= first < top + 2 * height:
            top = (first + last - height) // 2
        top = min(max(top, last + margin - height + 1), first - margin)
        if height:
            self._scroll(top)

    def action_move(self, lines: int) -> None:
        if self.has_cursor:
            self.place_cursor(self.cursor + lines)
            self.moved()
        else:
            self._scroll(self.scroll_offset.y + lines)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def action_pan(self, direction: int) -> None:
        shown = range(self.scroll_offset.y, min(self.scroll_offset.y + self.size.height, self.count))
        widest = max((width_of(self.spans(index)) for index in shown), default=0)
        self.left = max(min(self.left + direction * _PAN, widest - self.line_width), 0)
        self.repaint()

    @property
    def line_width(self) -> int:
        return max(self.size.width - 1 - self.scrollbar_size_vertical, 1)

    def render_line(self, y: int) -> Strip:
        index, theme = y + self.scroll_offset.y, self.app.theme
        if index >= self.count:
            empty = [(f" {self.placeholder}", "faint")] if index == 0 else []
            return strip_of(empty, theme, "", self.size.width)
        if index not in self._painted:
            sign, base = self.gutter_sign(index)
            line = strip_of(self.spans(index), theme, base, self.line_width, self.left)
            self._painted[index] = strip_of([(sign, "accent")], theme, base, 1) + line
        return self._painted[index]

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._painted.clear()

    def watch_show_vertical_scrollbar(self) -> None:
        self.vertical_scrollbar.position = self.scroll_y  # Textual moves it only while it is shown
        self.repaint()

    def on_resize(self) -> None:
        self.repaint()
        if self._wanted:
            self.reveal(*self._wanted)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and self.has_cursor and offset.y + self.scroll_offset.y < self.count:
            self.clicked(offset.y + self.scroll_offset.y, offset.x - 1 + self.left, event.chain)

    def clicked(self, index: int, column: int, chain: int) -> None:
        if chain == 1:
            self.place_cursor(index)
            self.moved()
        elif chain == 2:
            self.activated()

    def _scroll(self, top: int) -> None:
        top = max(min(top, self.count - self.size.height), 0)
        if top != self.scroll_offset.y:
            self.scroll_target_y = self.scroll_y = top


class Page(Rows):
    """Text to read, wrapped to the width."""

    has_cursor = False

    def __init__(self, lines: Sequence[Spans] = (), id: str | None = None) -> None:
        super().__init__(id)
        self._lines, self._wrapped = lines, list[Spans]()

    @property
    def text(self) -> str:
        return "".join("".join(text for text, _ in line) + "\n" for line in self._lines)

    def show(self, lines: Sequence[Spans]) -> None:
        if lines != self._lines:
            self._lines = lines
            self._wrap()
            self._scroll(0)

    def spans(self, index: int) -> Spans:
        return self._wrapped[index]

    def on_resize(self) -> None:
        self._wrap()

    def _wrap(self) -> None:
        width = self.size.width - 2
        self._wrapped = [part for line in self._lines for part in wrapped(line, width)] if width > 0 else []
        self.set_count(len(self._wrapped))


class Bar(Widget):
    """One or a few lines of text that cannot have the focus. A click on a key's hint presses that key."""

    ALLOW_SELECT = False

    def __init__(self, id: str, base: str = "") -> None:
        super().__init__(id=id)
        self._base, self._most, self.is_cut = base, 1, False
        self._lines: list[Spans] = []
        self._shown: list[Spans] = []
        self._right: Spans = []

    @property
    def text(self) -> str:
        return "\n".join("".join(text for text, _ in line) for line in (*self._lines, self._right)).rstrip()

    def show(self, *lines: Spans, right: Spans | None = None, most: int = 1) -> None:
        """With `most` over one, the lines wrap and the bar grows up to that height."""
        if (list(lines), right or [], most) != (self._lines, self._right, self._most):
            self._lines, self._right, self._most = list(lines), right or [], most
            self.on_resize()

    def on_resize(self) -> None:
        shown = self._lines
        if self._most > 1:
            shown = [part for line in shown for part in wrapped(line, self.size.width or self.app.size.width)]
            self.is_cut = len(shown) > self._most
            if self.is_cut:  # the last line says what to do
                shown = [*shown[: self._most - 2], [("   … (? shows all of it)", "faint @?")], shown[-1]]
            self.styles.height = max(len(shown), 1)
        self._shown = shown
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        right = self._right if event.y == 0 else []
        start = self.size.width - width_of(right)
        line = self._shown[event.y] if event.y < len(self._shown) else []
        for shown in keys_at(right, event.x - start) if event.x >= start else keys_at(line, event.x):
            if name := keys.textual_name(shown):
                self.app.simulate_key(name)

    def render_line(self, y: int) -> Strip:
        theme, right = self.app.theme, self._right if y == 0 else []
        room = min(width_of(right), self.size.width)
        line = self._shown[y] if y < len(self._shown) else []
        left = strip_of(line, theme, self._base, max(self.size.width - room, 1))
        return left + strip_of(right, theme, self._base, room) if room else left
