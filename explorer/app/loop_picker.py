"""The dialog that lists the file's loops."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import BindingType

from ...model.c.survey.results import SurveyedLoop
from ...model.views.loop_list import STATUS_VERDICTS, aligned, loop_row, matching, survey_summary
from . import keys
from .dialogs import Dialog, Menu
from .paint import Spans
from .prompt import Field
from .rows import Bar

_REASON_LINES = 3
_WIDEST_NAME = 24


class LoopPicker(Dialog[SurveyedLoop]):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.PICKING)

    def __init__(self, loops: Sequence[SurveyedLoop], cursor: int) -> None:
        self._loops, self._listed, self._typed = loops, list(loops), ""
        self.field = Field("", "type a function, a line, or a word such as omp or parallel")
        self.menu, self.reason = Menu(_lines(loops), cursor, has_keys=False), Bar("reason")
        self.menu.placeholder = "no loop matches"
        self.menu.moved = self._explain  # type: ignore[method-assign]
        hints = ("↑↓", "choose"), ("Enter", "open its region"), ("Esc", "close")
        super().__init__(survey_summary(loops), [self.field, self.menu, self.reason], *hints)

    def on_mount(self) -> None:
        self._explain()

    def on_input_changed(self) -> None:
        if self._typed != self.field.value:
            self._typed = self.field.value
            self._listed = matching(self._loops, self._typed)
            self.menu.show(_lines(self._listed))
            self._explain()

    def action_move(self, lines: int) -> None:
        self.on_input_changed()
        self.menu.action_move(lines)

    def action_choose(self) -> None:
        self.on_input_changed()
        if self._listed and (loop := self._listed[self.menu.cursor]).in_tree:
            self.finish(loop)
        else:
            self._explain("illegal")

    def _explain(self, role: str = "") -> None:
        """The whole pragma and reason of the loop under the cursor, which its line may cut short."""
        loop = self._listed[self.menu.cursor] if self._listed else None
        parts = [(loop.pragma, "faint"), (loop.reason, role)] if loop else []
        self.reason.show(*([(f" {text}", style)] for text, style in parts if text), most=_REASON_LINES)


def _lines(loops: Sequence[SurveyedLoop]) -> list[Spans]:
    names = [(loop.function or "")[:_WIDEST_NAME] for loop in loops]
    width = max(map(len, names), default=0)
    return [
        [
            (f" {'' if at and name == names[at - 1] else name:{width}} ", "strong"),
            (f" {row.line}  ", "faint"),
            (f"{row.loop}  ", "strong"),
            (f"{row.pragma}  " if row.pragma else "", ""),
            (f"{row.status}  ", STATUS_VERDICTS.get(row.status.strip(), "")),
            (row.reason, "faint"),
        ]
        for at, (name, row) in enumerate(zip(names, aligned(list(map(loop_row, loops))), strict=True))
    ]
