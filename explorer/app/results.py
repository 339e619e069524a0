"""The panes for what compiling and running found: the assembly, and lists of timed schedules."""

import re
from collections.abc import Sequence
from typing import ClassVar

from textual.binding import BindingType

from ...model.session.answers import CompiledState
from ...model.views.data import Selection
from ...model.views.trials import TrialList, TrialRow
from . import keys
from .paint import Spans
from .panes import Pane, without_statement
from .rows import Page

_VECTOR_INSTRUCTION = re.compile(
    r"\s*v?(?:\w+p[sd]|p(?:add|sub|mul)\w+)\s|.*\b(?:[yz]mm\d|[vz]\d+\.\d*[bhsd]\b)"
)
_LISTED_INSTRUCTIONS = 1500  # wrapping more would be a visible pause


class AssemblyPane(Pane, Page):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.ANYWHERE, *keys.OWN["asm"])

    def __init__(self, id: str) -> None:
        Page.__init__(self, (), id)

    def show_loop(self, compiled: CompiledState | str | None, loop: Selection | None, subject: str) -> None:
        """`loop` is the selected loop or the one around the selection; without one, the region is shown."""
        if not isinstance(compiled, CompiledState):
            self.show([[(line, "illegal")] for line in compiled.splitlines()] if compiled else [])
            return
        own = compiled.loops.get(loop) if loop else None
        inside = [each for at, each in compiled.loops.items() if not loop or _is_within(at, loop)]
        is_vectorized = any(each.is_vectorized for each in inside)
        verdict = ("✓ vectorized", "strong legal") if is_vectorized else ("not vectorized", "strong unknown")
        assembly = own.assembly if own else compiled.assembly
        compiler = compiled.command.partition(" ")[0]
        lines: list[Spans] = [[(f"{subject}: ", "strong"), verdict, (f" by {compiler}", "")]]
        remarks = dict.fromkeys(remark for each in inside for remark in each.remarks)
        lines += [[(f"  {remark}", "accent")] for remark in sorted(remarks, key=_is_failure)]
        lines.append([(compiled.command, "faint")])
        for line in assembly[:_LISTED_INSTRUCTIONS]:
            lines.append([(line, "legal" if _VECTOR_INSTRUCTION.match(line) else "")])
        if len(assembly) > _LISTED_INSTRUCTIONS:
            lines.append([("… x exports all of it as asm", "faint")])
        self.show(lines)


class TrialsPane(Pane):
    """Each list under its title."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.OWN["trials"])
    _lines: Sequence[tuple[TrialList, TrialRow | None]] = ()

    @property
    def chosen(self) -> tuple[TrialList, TrialRow | None] | None:
        """The list that the cursor is in, and its row unless the cursor is on the title."""
        return self._lines[self.cursor] if self._lines else None

    def show(self, lists: Sequence[TrialList]) -> None:
        self._lines = [(each, row) for each in lists for row in (None, *each.rows)]
        self.placeholder = "F tunes, B times each step"
        self.set_count(len(self._lines))
        self.place_cursor(1)

    def spans(self, index: int) -> Spans:
        trials, row = self._lines[index]
        if row is None:
            return [(trials.title, "accent")]
        width = max(len(each.measured) for each in trials.rows)
        label = (
            row.label if width + len(row.label) < self.line_width else without_statement(row.label, row.label)
        )
        start = (f"{row.measured:{width}} ", "key") if row.measured else ("✗ ", "illegal")
        return [start, (label, ""), (f"  {row.note}" if row.note else "", "faint")]

    def gutter_sign(self, index: int) -> tuple[str, str]:
        return super().gutter_sign(index) if self.is_active else (" ", "")


def _is_within(inner: Selection, outer: Selection) -> bool:
    if inner.positions == outer.positions:
        return (inner.member or 0) >= (outer.member or 0)
    return inner.positions[: len(outer.positions)] == outer.positions


def _is_failure(remark: str) -> bool:
    return "not " in remark or "couldn't" in remark
