"""The dialog that edits a subtree as isl YAML, beside the code that it gives."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import ClassVar

import click
from rich.text import Text
from textual.binding import BindingType
from textual.containers import Container
from textual.widgets import TextArea
from textual.worker import Worker

from ...model.support.errors import SchedtreeError
from ...model.views.data import Preview, Template
from . import keys, status
from .dialogs import Dialog
from .keys import Key
from .paint import DIFF_ROLES, UNPRINTABLE, c_spans, colour_of, key_hints
from .rows import Bar, Page

_PLACE = re.compile(r".*?the tree:(\d+)(?::\d+)?: ")
_YAML_WORDS = re.compile(
    r"(?P<faint>^\s*#.*)|(?P<keyword>\b[a-z_]+(?=:(?: |$)))|(?P<accent>\b[A-Za-z_]\w*(?=\[))|(?P<number>\b\d+\b)"
)
_CODE_CONTEXT = 3  # lines of code shown before the first change
_CODE_LINES = 400
_WIDE = 120  # columns, from which the code stands beside the text and not below it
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
        for word in _YAML_WORDS.finditer(line.plain):
            line.stylize(colour_of(self.app.theme, word.lastgroup or ""), *word.span())
        if line_index == self.wrong_line:
            line.stylize("bold underline red", len(line.plain) - len(line.plain.lstrip()))
        return line


class Editor(Dialog[tuple[str, str]]):
    """Closes with the text to keep as a draft, and the step to take if there is one."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(
        Key("ctrl+s", "", "apply", ""),
        Key("ctrl+r", "", "reset", ""),
        Key("ctrl+o", "", "edit_outside", ""),
        Key("f2", "", "wrap('expansion')", ""),
        Key("f3", "", "wrap('extension')", ""),
    )

    def __init__(
        self,
        title: str,
        original: str,
        draft: str,
        check: Callable[[str], Awaitable[Preview]],
        templates: Mapping[str, Template],
    ):
        self._original, self._check, self._templates = original, check, templates
        self.area = YamlArea(draft, show_line_numbers=True, tab_behavior="indent", compact=True)
        self.area.indent_width, self.area.cursor_blink = 2, False
        self.report, self.code, tools = Bar("report"), Page(id="edited-code"), Bar("tools")
        self.code.can_focus = False
        self._both = Container(self.area, self.code)
        tools.show(
            key_hints(("F2", "add an expansion"), ("F3", "add an extension"), ("Ctrl+O", "open in $EDITOR"))
        )
        hints = ("Ctrl+S", "apply"), ("Ctrl+R", "start again"), ("Esc", "close and keep the draft")
        super().__init__(title, [self._both, self.report, tools], *hints)

    def on_mount(self) -> None:
        self.on_text_area_changed()

    def on_resize(self) -> None:
        self._both.styles.layout = "horizontal" if self.size.width >= _WIDE else "vertical"

    def on_text_area_changed(self) -> None:
        self._start_check(apply=False)

    def action_apply(self) -> None:
        self._start_check(apply=True)

    def action_reset(self) -> None:
        self._replace(self._original)

    def action_wrap(self, kind: str) -> None:
        if template := self._templates.get(kind):
            self._replace(template.around(self.area.text))
        else:
            self._complain(f"no {kind} can go above the root or a sequence's filter; edit the node below")

    def action_edit_outside(self) -> None:
        with nullcontext() if self.app.is_headless else self.app.suspend():
            try:
                edited = click.edit(self.area.text, extension=".yaml", require_save=False)
            except (click.ClickException, OSError, UnicodeError) as error:
                self._complain(f"the text is as it was: {error}")
            else:
                self._replace(edited or "")

    def _replace(self, text: str) -> None:
        self.area.replace(text, (0, 0), self.area.document.end)
        self.area.move_cursor((0, 0))

    def _complain(self, message: str) -> None:
        self.report.show(*status.message_lines(message, "illegal"), most=_REPORT_LINES)

    def _show_code(self, preview: Preview) -> None:
        """The new code from its first change on, with the added lines marked."""
        lines = [line for line in preview.diff if line.sign != "-"]
        first = max(next((at for at, line in enumerate(lines) if line.sign == "+"), 0) - _CODE_CONTEXT, 0)
        self.code.show(
            [
                [(text, f"{DIFF_ROLES.get(line.sign, '')} {role}") for text, role in c_spans(line.text)]
                for line in lines[first : first + _CODE_LINES]
            ]
        )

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
        if preview.frame:
            self._show_code(preview)
        if apply and preview.frame:
            draft = text if preview.message else self._original
            self.finish((draft, "" if text == self._original else preview.step))
        elif preview.message:
            message = f"line {place[1]}: {preview.message[place.end() :]}" if place else preview.message
            self._complain(message)
            if apply and line is not None:
                self.area.move_cursor((line, 0))
        else:
            self.report.show(*status.preview_lines(preview), most=_REPORT_LINES)
