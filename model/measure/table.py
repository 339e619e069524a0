"""The results of a sweep, as a table and as a plot."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..support.errors import SchedtreeError
from ..support.files import write_atomically
from ..support.readable import Readable
from .results import Timing, duration
from .settings import params_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BAR = 30


@dataclass(frozen=True)
class SweepRow:
    values: Mapping[str, str]
    steps: tuple[str, ...]
    timing: Timing | None = None
    failure: str = "not run"  # why there is no timing


@dataclass(frozen=True)
class Sweep(Readable):
    rows: tuple[SweepRow, ...]

    @property
    def best(self) -> SweepRow | None:
        return max((row for row in self.rows if row.timing), key=_speedup, default=None)

    def table(self) -> str:
        """With a bar for each speed-up."""
        best, lines = self.best, [[*self.rows[0].values, "median", "spread", "speed-up", ""]]
        for row in self.rows:
            cells = ["", "", "", row.failure.partition("\n")[0]]
            if row.timing and best:
                measured, bar = row.timing.current, "█" * round(_BAR * _speedup(row) / _speedup(best))
                cells = [duration(measured.median), duration(measured.spread), f"{_speedup(row):.2f}×", bar]
            lines.append([*row.values.values(), *cells])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        widths[-1] = 0
        return "\n".join("  ".join(map(str.rjust, line, widths)).rstrip() for line in lines)

    def __str__(self) -> str:
        best = self.best
        verdict = (
            f"best: {params_text(best.values)}, {best.timing.summary}"
            if best and best.timing
            else "nothing ran"
        )
        return f"{self.table()}\n{verdict}"

    def plot(self) -> Figure:
        """Speed-up against the last name's values, with a line for each combination of the others."""
        figure = new_figure()
        axes, (*others, last) = figure.subplots(), self.rows[0].values
        lines: dict[str, list[SweepRow]] = {}
        for row in self.rows:
            lines.setdefault(", ".join(f"{name}={row.values[name]}" for name in others), []).append(row)
        for label, rows in lines.items():
            axes.plot(
                [_plain(row.values[last]) for row in rows], [*map(_speedup, rows)], "o-", label=_plain(label)
            )
        axes.axhline(1, color="gray", linestyle=":")
        axes.set(xlabel=last, ylabel="speed-up over the original", ylim=(0, None))
        if others:
            figure.legend(loc="outside right upper")
        return figure

    def save_plot(self, path: str | Path) -> None:
        """In the format that the extension names."""
        picture = io.BytesIO()
        self.plot().savefig(picture, format=plot_format(path))
        write_atomically(path, picture.getvalue())


def new_figure() -> Figure:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise SchedtreeError('a plot needs matplotlib: pip install "schedtree[plot]"') from None
    return Figure(layout="constrained")


def plot_format(path: str | Path) -> str:
    if (kind := Path(path).suffix[1:].lower()) not in ("svg", "png", "pdf"):
        raise SchedtreeError("a plot's name has to end in .svg, .png or .pdf", str(path))
    return kind


def _speedup(row: SweepRow) -> float:
    return row.timing.speedup if row.timing else float("nan")


def _plain(text: str) -> str:
    """matplotlib reads what is between dollar signs as a formula."""
    return text.replace("$", r"\$")
