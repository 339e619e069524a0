"""Dialogs in general, and those that only show text or ask for a choice."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from . import keys
from .keys import Key
from .paint import Spans, key_hints, printable
from .rows import Bar, Page, Rows

Result = TypeVar("Result")


class Dialog(ModalScreen[Result | None], inherit_bindings=False):
    """A box over the main screen. Esc closes it with None, and its first focusable part has the keys."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(Key("escape", "", "close", ""))
    AUTO_FOCUS = None

    def __init__(self, title: str, parts: Sequence[Widget], *hints: tuple[str, str]) -> None:
        super().__init__()
        self._hints = Bar("dialog-hints")
        self._hints.show(key_hints(*hints))
        self._box = Vertical(*parts, self._hints, classes="box")
        self._box.border_title = Content(printable(title))

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.set_focus(next(part for part in self._box.walk_children(Widget) if part.can_focus))

    def action_close(self) -> None:
        self.finish(None)

    def finish(self, result: Result | None) -> None:
        if self.is_active:
            self.dismiss(result)


class Menu(Rows):
    """Lines to choose from. Beside a field it leaves the keys to that."""

    def __init__(self, lines: Sequence[Spans], cursor: int = 0, has_keys: bool = True) -> None:
        super().__init__()
        self.lines, self.cursor, self.can_focus = lines, cursor, has_keys

    @property
    def is_active(self) -> bool:
        return True

    def on_mount(self) -> None:
        self.show(self.lines, self.cursor)

    def show(self, lines: Sequence[Spans], cursor: int = 0) -> None:
        self.lines = lines
        self.set_count(len(lines))
        self.place_cursor(cursor)

    def spans(self, index: int) -> Spans:
        return self.lines[index]

    def activated(self) -> None:
        self.app.simulate_key("enter")


class Choice(Dialog[int]):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(Key("enter", "", "choose", ""))

    def __init__(self, title: str, text: str, options: Sequence[str], cursor: int = 0) -> None:
        self.question, self.menu = Bar("question"), Menu([[(f" {o}", "")] for o in options], cursor)
        self.question.show(*([(f" {line}", "")] for line in text.split("\n")), most=8)
        self.menu.styles.height = min(len(options), 10)
        super().__init__(
            title, [self.question, self.menu], ("↑↓", "choose"), ("Enter", "go"), ("Esc", "close")
        )

    def action_choose(self) -> None:
        self.finish(self.menu.cursor)


class Reader(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(
        Key("q,question_mark,enter", "", "close", ""), Key("c", "", "copy", "")
    )

    def __init__(self, title: str, lines: Sequence[Spans]) -> None:
        self.page = Page(lines)
        super().__init__(title, [self.page], ("↑↓ PgDn", "scroll"), ("c", "copy"), ("Esc", "close"))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.page.text.encode(errors="replace").decode())
