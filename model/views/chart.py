"""The iteration space as a grid of one or two loops, for a terminal."""

import re

from ..steps.call import split_words
from ..steps.state import State
from ..support.errors import SchedtreeError
from .axes import default_axes
from .data import Chart, ChartDot, ChartLink, Selection
from .plot import plot_of

_PLOTTED = 1000  # more would not fit a terminal


def chart_of(state: State, selection: Selection, settings: str) -> Chart:
    """`settings` are loops, `name=value` for parameters, and `only=` with statements."""
    words = split_words(settings)
    values = dict(word.split("=", 1) for word in words if "=" in word)
    only = [name for name in values.pop("only", "").split(",") if name]
    loops = [word for word in words if "=" not in word]
    if len(loops) > 2:
        raise SchedtreeError("the terminal plots one or two loops")
    loops = loops or default_axes(state, state.root.descend(selection.positions))
    plot = plot_of(state, loops, _numbers(values), statements=only, limit=_PLOTTED)
    dots = (
        ChartDot(p.position[-1], p.position[0] if loops[1:] else 0, p.instance, p.times[0], p.tile, p.shade)
        for p in plot.points
    )
    links = (
        ChartLink(a.source, a.sink, f"{a.kind} on {a.array}" if a.array else a.kind, a.violated)
        for a in plot.arrows
    )
    return Chart(
        plot.loops, plot.axes, dict(plot.parameters), tuple(dots), tuple(links), plot.notes, plot.focus
    )


def _numbers(values: dict[str, str]) -> dict[str, int]:
    for name, value in values.items():
        if not re.fullmatch(r"-?[0-9]{1,18}", value):
            raise SchedtreeError(f"{name}: expected a whole number, got {value!r}")
    return {name: int(value) for name, value in values.items()}
