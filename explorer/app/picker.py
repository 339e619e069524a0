"""The dialog that finds a file to open, with the flags to read it with."""

import asyncio
import os
import re
import shlex
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import ClassVar

from textual.binding import BindingType

from ...model.session import finding
from ...model.session.finding import FoundFile
from ...model.support.errors import SchedtreeError
from . import keys, status
from .dialogs import Dialog, Menu
from .keys import Key
from .matching import best_matches
from .paint import c_spans
from .prompt import Field
from .rows import Bar, Page

_FLAGS = re.compile(r"(?:^|\s)(?=-[IDU]|-std=)")
_MISSING_HEADER = re.compile(r"'([^']+)' file not found")
_LISTED = 300
_NEAR_FILES = 8  # that stand before the examples while nothing is typed
_PREVIEWED_LINES = 6
_WIDEST_NAME = 60


class Picker(Dialog[FoundFile]):
    """After a failure it shows the `problem`. If that is a missing header, it proposes the flag that finds it."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.PICKING, Key("tab", "", "complete", ""))

    def __init__(
        self,
        extensions: Callable[[], Awaitable[Collection[str]]],
        way_out: str,
        problem: str = "",
        failed: FoundFile | None = None,
    ) -> None:
        self.field = Field("", "letters of a name, or a path; then flags such as -I include -DN=8")
        self.menu, self.preview = Menu([], has_keys=False), Page()
        self.menu.placeholder, self.preview.can_focus = "no file matches", False
        self.menu.moved = self._show_preview  # type: ignore[method-assign]
        self.note = Bar("question")
        self.note.show(*status.message_lines(problem, "illegal") if problem else [], most=6)
        self.note.display = bool(problem)
        self._extensions, self._failed, self._header = extensions, failed, _MISSING_HEADER.search(problem)
        self._recent, self._examples = finding.recent_files(), finding.examples()
        self._below, self._listed = list[FoundFile](), list[FoundFile]()
        self._typed: str | None = None
        self._is_scanned = asyncio.Event()
        hints = ("↑↓", "choose"), ("Tab", "complete"), ("Enter", "open"), ("Esc", way_out)
        super().__init__(
            "Open a file or an example", [self.field, self.note, self.menu, self.preview], *hints
        )

    def on_mount(self) -> None:
        self.on_input_changed()
        self.run_worker(self._scan(), description="scan")

    def on_input_changed(self) -> None:
        if self._typed != (name := self._parts()[0]):
            self._typed = name
            self._list()

    def action_move(self, lines: int) -> None:
        self.on_input_changed()
        self.menu.action_move(lines)

    def action_complete(self) -> None:
        """The name of the file under the cursor, or among the flags the folder that is being typed."""
        self.on_input_changed()
        if not self._parts()[1]:
            self.field.set_text(self._listed[self.menu.cursor].name if self._listed else self.field.value)
        elif folder := re.search(r"-I\s*(\S*)$", self.field.value):
            names = [each.name for each in finding.completions(folder[1]) if each.name.endswith("/")]
            shared = os.path.commonprefix(names)  # noqa: RUF071
            self.field.set_text(self.field.value[: folder.start(1)] + (shared or folder[1]))

    async def action_choose(self) -> None:
        if self.field.value:
            await self._is_scanned.wait()
        self.on_input_changed()
        name, flags = self._parts()
        chosen = self._listed[self.menu.cursor] if self._listed else FoundFile(name, os.path.expanduser(name))
        try:
            words = [re.sub(r"^(-I)?(~.*)", _at_home, word) for word in shlex.split(flags)]
        except ValueError as error:
            self.note.show(*status.message_lines(f"cannot read the flags: {error}", "illegal"))
            self.note.display = True
            return
        if self._listed and os.path.isdir(chosen.path):
            self.field.set_text(f"{chosen.name} {flags}".strip())
        elif chosen.path:
            self.finish(chosen._replace(cflags=_joined(words) or chosen.cflags))

    def _parts(self) -> tuple[str, str]:
        """The typed name, and the flags after it."""
        name, *flags = _FLAGS.split(self.field.value, maxsplit=1)
        return name.strip(), "".join(flags)

    async def _scan(self) -> None:
        with suppress(SchedtreeError):  # a typed path still opens, and then reports what is wrong
            self._below = await asyncio.to_thread(finding.files_below, "", await self._extensions())
        if self._header and self._failed and not self.field.value:
            self.field.set_text(self._with_header(self._failed, self._header[1]))
        under_cursor = self._listed[self.menu.cursor] if self.menu.cursor else None
        self._typed = self._parts()[0]
        self._list()
        if under_cursor in self._listed:
            self.menu.action_move(self._listed.index(under_cursor))
        self._is_scanned.set()

    def _with_header(self, failed: FoundFile, header: str) -> str:
        homes = (each.path.removesuffix(header) for each in self._below if each.path.endswith(f"/{header}"))
        return f"{failed.name} {shlex.join([*failed.cflags, '-I'])} {shlex.join(list(homes)[:1])}"

    def _list(self) -> None:
        typed = self._typed or ""
        if typed:
            known = [*self._recent, *self._below, *self._examples]
            matches = [known[at] for at in best_matches(typed, [each.name for each in known])[:_LISTED]]
            paths = finding.completions(typed)
            exact = [each for each in (*self._recent, *paths) if each.name.rstrip("/") == typed]
            found = [*exact, *paths, *matches] if "/" in typed else [*exact, *matches, *paths]
        else:
            near = [each for each in self._below[:_NEAR_FILES] if each.note == "in this folder"]
            found = [*self._recent, *near, *self._examples, *self._below[:_LISTED]]
        first: dict[str, FoundFile] = {}
        for each in found[: 2 * _LISTED]:
            first.setdefault(os.path.abspath(each.path), each)
        self._listed = [each for each in first.values() if each.name != typed or not typed.endswith("/")]
        width = min(max((len(each.name) for each in self._listed[:30]), default=0), _WIDEST_NAME)
        self.menu.show([[(f" {c.name:{width}}  ", "strong"), (c.note, "faint")] for c in self._listed])
        self._show_preview()

    def _show_preview(self) -> None:
        lines = finding.excerpt(self._listed[self.menu.cursor].path, _PREVIEWED_LINES) if self._listed else []
        self.preview.show([c_spans(line) for line in lines])


def _at_home(found: re.Match[str]) -> str:
    return (found[1] or "") + os.path.expanduser(found[2])


def _joined(words: list[str]) -> tuple[str, ...]:
    """Each flag as one word, as the command line gives them: `-I`, `x` becomes `-Ix`."""
    rest = iter(words)
    return tuple(word + next(rest, "") if word in ("-I", "-D", "-U") else word for word in rest)
