"""The help, which can be searched, and the palette, which does anything by name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from textual.binding import BindingType

from ...model.views.data import StepInfo
from . import keys
from .dialogs import Dialog, Menu
from .keys import Command, Key
from .matching import best_matches
from .paint import Spans
from .prompt import Field
from .rows import Page

_INTRODUCTION: list[Spans] = [
    [("Select a loop, then take a step. Each step is previewed and checked first:", "")],
    [
        ("✓ legal", "legal"),
        ("   ", ""),
        ("✗ illegal", "illegal"),
        ("   ", ""),
        ("? cannot be known", "unknown"),
    ],
    [("~ marks an estimate of the cost model", "estimate"), ("; other times were measured.", "")],
]
_STEPS = "Steps to type after a colon. S1.j is the loop j around S1; /0/1 is a node."


class Help(Dialog[None]):
    """Typing keeps only the entries that hold every word."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(
        *keys.PICKING, Key("question_mark", "", "close", "")
    )

    def __init__(self, message: Sequence[Spans], pane: str, steps: Mapping[str, StepInfo]) -> None:
        """The message, and then the keys of this pane, come first."""
        self._message, self._groups = message, dict(_groups(pane, steps))
        self.field, self.page = Field("", "type to search"), Page(self._lines([]))
        self.page.can_focus = False
        super().__init__("Help", [self.field, self.page], ("↑↓ PgDn", "scroll"), ("Esc", "close"))

    def on_input_changed(self) -> None:
        self.page.show(self._lines(self.field.value.lower().split()))

    def action_move(self, lines: int) -> None:
        self.page.action_move(lines)

    def action_choose(self) -> None:
        self.action_close()

    def _lines(self, words: list[str]) -> list[Spans]:
        lines = [] if words else [*self._message, *_INTRODUCTION]
        for heading, entries in self._groups.items():
            texts = ("".join(text for line in entry for text, _ in line).lower() for entry in entries)
            kept = [
                entry for entry, text in zip(entries, texts, strict=True) if all(w in text for w in words)
            ]
            if kept:
                lines += [[], [(heading, "strong accent")], *(line for entry in kept for line in entry)]
        return lines or [[("nothing matches", "faint")]]


class PaletteEntry(NamedTuple):
    shown: str  # its key
    text: str
    pane: str  # that it needs, if any
    job: Key | Command | str  # text is the name of a step


class Palette(Dialog[PaletteEntry]):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.PICKING)

    def __init__(self, pane: str, steps: Mapping[str, StepInfo]) -> None:
        def of(name: str) -> Iterator[PaletteEntry]:
            return (
                PaletteEntry(k.shown, f"{name}: {k.help}", name, k) for k in keys.OWN.get(name, ()) if k.help
            )

        self._entries = [
            *(PaletteEntry(key.shown, key.help, "", key) for key in keys.ANYWHERE),
            *(entry for name in dict.fromkeys([pane, *keys.OWN]) for entry in of(name)),
            *(PaletteEntry(":", f"{step.name}: {step.summary}", "", step.name) for step in steps.values()),
        ]
        self._listed, self._typed = self._entries, ""
        self.field, self.menu = Field("", "type what you want to do"), Menu(self._lines(), has_keys=False)
        self.menu.placeholder = "nothing matches"
        super().__init__(
            "Commands", [self.field, self.menu], ("↑↓", "choose"), ("Enter", "go"), ("Esc", "close")
        )

    def on_input_changed(self) -> None:
        if self._typed != self.field.value:
            self._typed = self.field.value
            texts = [entry.text.replace("/", " ") for entry in self._entries]
            self._listed = [self._entries[at] for at in best_matches(self._typed, texts)]
            self.menu.show(self._lines())

    def action_move(self, lines: int) -> None:
        self.on_input_changed()
        self.menu.action_move(lines)

    def action_choose(self) -> None:
        self.on_input_changed()
        if self._listed:
            self.finish(self._listed[self.menu.cursor])

    def _lines(self) -> list[Spans]:
        return [[(f" {entry.shown:10}", "key"), (entry.text, "")] for entry in self._listed]


def _groups(pane: str, steps: Mapping[str, StepInfo]) -> Iterator[tuple[str, list[list[Spans]]]]:
    """Each heading with its entries, of which each has one or two lines."""
    groups = {f"In the {pane}": keys.OWN.get(pane, ()), "Steps": keys.STEPS, "Compile and run": keys.RUNS}
    groups |= {
        "While typing a step": keys.TYPING,
        "Files": keys.FILES,
        "Panes": keys.VIEW,
        "In any list": keys.LIST,
    }
    groups |= {f"In the {name}": own for name, own in keys.OWN.items()}
    for heading, group in groups.items():
        yield heading, [[[(f"  {key.shown:11}", "key"), (key.help, "")]] for key in group if key.shown]
    yield _STEPS, [[[(f"  {s.usage}", "strong")], [(f"      {s.summary}", "")]] for s in steps.values()]
