"""The dialog that asks what to export, and where to."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import ClassVar, NamedTuple

from textual.binding import BindingType

from ...model.views.export_kind import ExportKind
from . import keys
from .dialogs import Dialog, Menu
from .keys import Key
from .prompt import Field
from .rows import Bar


class Export(NamedTuple):
    kind: str
    path: str | None  # None for the clipboard


class _Kinds(Menu):
    def moved(self) -> None:
        assert isinstance(self.screen, ExportDialog)
        self.screen.suggest_path()


class ExportDialog(Dialog[Export]):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(
        Key("up,shift+tab", "", "kind(-1)", ""),
        Key("down,tab", "", "kind(1)", ""),
        Key("enter", "", "write", ""),
        Key("ctrl+y", "", "copy", ""),
    )

    def __init__(self, kinds: Sequence[ExportKind], kind: str, stem: str, earlier: Mapping[str, str]) -> None:
        self._kinds = [each.name for each in kinds]
        self._paths = {each.name: earlier.get(each.name) or stem + each.ending for each in kinds}
        self._by_suffix = {suffix: each.name for each in kinds for suffix in each.extensions}
        lines = [[(f" {each.name:10}", "strong"), (each.description, "")] for each in kinds]
        self.menu, self.note = _Kinds(lines, self._kinds.index(kind), has_keys=False), Bar("question")
        self.menu.styles.height = len(kinds)
        self.field = Field(self._paths[kind], "the file to write")
        self.note.show([(" Write to this file:", "faint")])
        hints = ("↑↓", "kind"), ("Enter", "write"), ("Ctrl+Y", "to the clipboard"), ("Esc", "close")
        super().__init__("Export", [self.menu, self.note, self.field], *hints)

    def on_mount(self) -> None:
        self.suggest_path()

    def suggest_path(self) -> None:
        self.field.set_text(self._paths[self._kinds[self.menu.cursor]])

    def on_input_changed(self) -> None:
        """A typed extension chooses its kind."""
        named = self._by_suffix.get(PurePath(self.field.value.strip()).suffix.lower())
        if named and (named, self._kinds[self.menu.cursor]) not in (
            ("c", "code"),
            ("c", "ast"),
        ):
            self.menu.place_cursor(self._kinds.index(named))

    def action_kind(self, direction: int) -> None:
        self.menu.action_move(direction)

    def action_write(self) -> None:
        self.on_input_changed()
        if path := self.field.value.strip():
            self.finish(Export(self._kinds[self.menu.cursor], path))

    def action_copy(self) -> None:
        if (kind := self._kinds[self.menu.cursor]) in ("png", "object"):
            what = "a PNG" if kind == "png" else "an object"
            self.note.show([(f" The clipboard takes only text. Write {what} to a file:", "unknown")])
        else:
            self.finish(Export(kind, None))
