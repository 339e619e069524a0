"""The dialog that offers local files and the shipped examples."""

import os
import re
from contextlib import suppress
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.binding import BindingType

from . import keys, status
from .dialogs import Dialog, Menu
from .prompt import Field
from .rows import Bar

_SUFFIXES = (".c", ".sched", ".st", ".yaml", ".yml", ".jscop", ".scop", ".sc", ".in")
_MOST_ENTRIES = 5000


class Candidate(NamedTuple):
    name: str
    path: str
    note: str


class Picker(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.PICKING)

    def __init__(self, problem: str, way_out: str) -> None:
        self.field, self.menu = Field("", "type part of a name, or a path"), Menu([], has_keys=False)
        self.menu.placeholder = "nothing here has that in its name"
        self.note = Bar("question")
        self.note.show(*status.message_lines(problem, "illegal") if problem else [], most=6)
        self.note.display = bool(problem)
        self._examples, self._listed, self._typed = _examples(), list[Candidate](), "\n"
        hints = ("↑↓", "choose"), ("Enter", "open"), ("Esc", way_out)
        super().__init__("Open a file or an example", [self.field, self.note, self.menu], *hints)

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        if self._typed == self.field.value:
            return
        self._typed = self.field.value
        folder, part = os.path.split(os.path.expanduser(self._typed.strip()))
        local = _local(folder, part)
        fitting = [each for each in self._examples if not folder and part.lower() in each.name]
        is_folder = [each.name.endswith("/") for each in local]
        self._listed = [*local[: is_folder.count(False)], *fitting, *local[is_folder.count(False) :]]
        width = min(max((len(each.name) for each in self._listed), default=0), 32)
        self.menu.show([[(f" {c.name:{width}}  ", "strong"), (c.note, "faint")] for c in self._listed])

    def action_move(self, lines: int) -> None:
        self.menu.action_move(lines)

    def action_choose(self) -> None:
        self.on_input_changed()
        path = self._listed[self.menu.cursor].path if self._listed else self._typed.strip()
        if self._listed and os.path.isdir(path):
            self.field.set_text(os.path.join(path, ""))
        elif path:
            self.finish(os.path.expanduser(path))


def _local(folder: str, part: str) -> list[Candidate]:
    """The files and then the folders that match, an exact match first. A typed name matches any extension."""
    found = []
    with suppress(OSError, ValueError), os.scandir(folder or ".") as entries:
        for entry in islice(entries, _MOST_ENTRIES):
            name, path = entry.name, os.path.join(folder, entry.name)
            if part.lower() not in name.lower() or (name.startswith(".") and not part.startswith(".")):
                continue
            if os.path.isdir(path):
                found.append(Candidate(f"{name}/", path, "folder"))
            elif os.path.isfile(path) and (part or name.endswith(_SUFFIXES)):
                found.append(Candidate(name, path, "" if folder else "in this folder"))
    return sorted(found, key=lambda each: (each.name.endswith("/"), each.name != part, each.name))


def _examples() -> list[Candidate]:
    """The shipped examples, each described by its first comment."""
    found = []
    for path in sorted(Path(str(files("schedtree.examples"))).iterdir()):
        if path.suffix in _SUFFIXES:
            comment = re.search(r"^(?:#|/\*) (.*?)(?: \*/)?$", path.read_text("utf-8"), re.MULTILINE)
            found.append(Candidate(path.name, str(path), f"example: {comment[1]}" if comment else "example"))
    return sorted(found, key=lambda each: not each.name.startswith("gemm."))
