"""The dialog that edits a subtree as isl YAML, checking it as it is typed."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.widgets import TextArea
from textual.worker import Worker

from ...model.support.errors import SchedtreeError
from ...model.views.data import Preview
from . import keys, status
from .dialogs import Dialog
from .keys import Key
from .paint import UNPRINTABLE
from .rows import Bar

_PLACE = re.compile(r".*?the tree:(\d+)(?::\d+)?: ")
_PAUSE_SECONDS = 0.15
_REPORT_LINES = 6


class YamlArea(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = keys.in_order(TextArea.BINDINGS)
    wrong_line: int | None = None

    def mark(self, line: int | None) -> None:
        self.wrong_line = line
        self.notify_style_update()  # which drops the painted lines
        self.refresh()

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        line.plain = UNPRINTABLE.sub("�", line.plain.replace("\t", " "))
        if line_index == self.wrong_line:
            line.stylize("bold underline red", len(line.plain) - len(line.plain.lstrip()))
        return line


class Editor(Dialog[tuple[str, str]]):
    """Closes with the text to keep as a draft, and the step to take if there is one."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(
        Key("ctrl+s", "", "apply", ""), Key("ctrl+r", "", "reset", "")
    )

    def __init__(self, title: str, original: str, draft: str, check: Callable[[str], Awaitable[Preview]]):
        self._original, self._check = original, check
        self.area = YamlArea(draft, show_line_numbers=True, tab_behavior="indent", compact=True)
        self.area.indent_width, self.area.cursor_blink = 2, False
        self.report = Bar("report")
        hints = ("Ctrl+S", "apply"), ("Ctrl+R", "start again"), ("Esc", "close and keep the draft")
        super().__init__(title, [self.area, self.report], *hints)

    def on_mount(self) -> None:
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        self._start_check(apply=False)

    def action_apply(self) -> None:
        self._start_check(apply=True)

    def action_reset(self) -> None:
        self.area.replace(self._original, (0, 0), self.area.document.end)

    def action_close(self) -> None:
        self.finish((self.area.text, ""))

    def _start_check(self, apply: bool) -> None:
        work, group = partial(self._checked, apply), f"apply {apply}"
        _: Worker[None] = self.run_worker(work, group=group, description="check", exclusive=True)

    async def _checked(self, apply: bool) -> None:
        await asyncio.sleep(0 if apply else _PAUSE_SECONDS)
        text = self.area.text
        try:
            preview = await self._check(text)
        except SchedtreeError as error:
            preview = Preview("", message=str(error))
        place = None if preview.frame else _PLACE.match(preview.message)
        line = min(int(place[1]), self.area.document.line_count) - 1 if place else None
        self.area.mark(line)
        if apply and preview.frame:
            draft = text if preview.message else self._original
            self.finish((draft, "" if text == self._original else preview.step))
        elif preview.message:
            message = f"line {place[1]}: {preview.message[place.end() :]}" if place else preview.message
            self.report.show(*status.message_lines(message, "illegal"), most=_REPORT_LINES)
            if apply and line is not None:
                self.area.move_cursor((line, 0))
        else:
            self.report.show(*status.preview_lines(preview), most=_REPORT_LINES)
