"""Lines that the user types."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import ClassVar

from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widgets import Input

from ...model.views.step_text import nudged
from . import keys
from .keys import Key
from .paint import UNPRINTABLE, Spans
from .rows import Bar

Completer = Callable[[str], tuple[int, list[str]]]


class Field(Input):
    BINDINGS: ClassVar[list[BindingType]] = keys.in_order(Input.BINDINGS)

    def __init__(self, value: str = "", placeholder: str = "", id: str | None = None) -> None:
        super().__init__(value, placeholder, id=id, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def set_text(self, text: str) -> None:
        self.value = UNPRINTABLE.sub(" ", text)
        self.cursor_position = len(text)


@dataclass
class Question:
    """What the prompt is open for."""

    label: str
    submit: Callable[[str], None]
    changed: Callable[[str], None] = lambda _: None
    complete: Completer | None = None
    explain: Callable[[str], tuple[str, str]] = lambda _: ("", "")  # the form of an answer, and what it does
    recalled: list[str] = field(default_factory=list)  # earlier answers, oldest first


class Prompt(Field):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(
        Key("enter", "", "screen.answer", ""),
        Key("escape", "", "screen.close_prompt", ""),
        *keys.TYPING,
        Key("shift+tab", "", "complete(-1)", ""),
        Key("down", "", "recall(1)", ""),
    )
    question: Question | None = None
    _cycle: tuple[str, list[str], int] | None = None  # the text before the word, the choices, and which
    _recall = 0
    _draft = ""

    def ask(self, question: Question, text: str) -> None:
        self.question, self._cycle, self._recall = question, None, len(question.recalled)
        self.set_text(text)

    @property
    def choices(self) -> Spans:
        """What Tab would type."""
        if self._cycle and self._is_cycling:
            _, words, chosen = self._cycle
        else:
            words, chosen = self._completions()[1], -1
            words = [] if len(words) == 1 and self.value.endswith(words[0]) else words
        first = max(chosen - 3, 0)
        shown = enumerate(words[first : first + 40], first)
        return [
            span for i, word in shown for span in ((word, "chosen" if i == chosen else "accent"), ("  ", ""))
        ]

    def action_complete(self, direction: int) -> None:
        if self._cycle and self._is_cycling:
            before, words, chosen = self._cycle
            self._choose(before, words, (chosen + direction) % len(words))
        else:
            start, words = self._completions()
            before, word = self.value[:start], self.value[start:]
            shared = commonprefix(words)  # noqa: RUF071
            if len(words) == 1:
                self.set_text(before + shared + ("" if shared.endswith(("=", "/")) else " "))
            elif shared.startswith(word) and shared != word:
                self.set_text(before + shared)
            elif words:
                self._choose(before, words, min(direction, 0) % len(words))

    @property
    def can_nudge(self) -> bool:
        return nudged(self.value, self.cursor_position, 1)[0] != self.value

    def action_nudge(self, direction: int) -> None:
        self.value, self.cursor_position = nudged(self.value, self.cursor_position, direction)

    def on_mouse_scroll_up(self) -> None:
        self.action_nudge(1)

    def on_mouse_scroll_down(self) -> None:
        self.action_nudge(-1)

    def action_recall(self, direction: int) -> None:
        recalled = self.question.recalled if self.question else []
        if self._recall == len(recalled):
            self._draft = self.value
        self._recall = max(min(self._recall + direction, len(recalled)), 0)
        self.set_text([*recalled, self._draft][self._recall])

    def _completions(self) -> tuple[int, list[str]]:
        complete = self.question.complete if self.question else None
        return complete(self.value) if complete else (len(self.value), [])

    @property
    def _is_cycling(self) -> bool:
        return self._cycle is not None and self.value == self._cycle[0] + self._cycle[1][self._cycle[2]]

    def _choose(self, before: str, words: list[str], chosen: int) -> None:
        self._cycle = before, words, chosen
        self.set_text(before + words[chosen])


class PromptLine(Horizontal):
    """The prompt with its label. It shows only while a question is open."""

    def __init__(self, on_open: Callable[[], None]) -> None:
        self._label, self.field = Bar("label"), Prompt(id="prompt")
        super().__init__(self._label, self.field, id="prompt-line")
        self._before_opening = on_open
        self.choices: Spans = []  # what Tab would type
        self._answered: tuple[Question, str] | None = None  # while its work may still fail

    @property
    def question(self) -> Question | None:
        return self.field.question

    @property
    def explanation(self) -> tuple[str, str]:
        """The form of an answer, and what the text so far would do."""
        return self.question.explain(self.field.value) if self.question else ("", "")

    def open(self, question: Question, text: str = "") -> None:
        self._before_opening()
        self._label.show([(f" {question.label}", "key")])
        self._label.styles.width = len(question.label) + 2
        self.display = True
        self.field.ask(question, text)
        self.text_changed()
        self.screen.set_focus(self.field)

    def close(self) -> bool:
        """Returns whether it was open."""
        was_open, self.field.question, self.display = self.question is not None, None, False
        return was_open

    def text_changed(self) -> None:
        if self.question:
            self.question.changed(self.field.value)
            self.choices = self.field.choices

    def answer(self, close: Callable[[], None]) -> None:
        """Submit the text, after `close` has taken the focus away."""
        question, text = self.question, self.field.value.strip()
        close()
        if question:
            if text and question.recalled[-1:] != [text]:
                question.recalled.append(text)
            self._answered = question, text
            question.submit(text)

    def reopen(self) -> None:
        """After an answer has failed, so that its correction does not run as hot keys."""
        if self._answered and not self.question:
            self.open(*self._answered)

    def forget_answer(self) -> None:
        """Its work has ended, or the user has gone on."""
        self._answered = None
