"""Lists of schedules that were timed: a sweep's, the tuner's candidates, and the steps to a point. Needs no isl."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

from ..measure.results import Timing, Tuning, duration
from ..measure.settings import params_text
from .history import step_label

_LEAST_GAIN = 1.05  # below which shares of it would be noise


class TrialRow(NamedTuple):
    steps: tuple[str, ...]  # from the list's point
    label: str
    measured: str = ""  # such as `3.10× 12 ms`; empty if it gave no time
    note: str = ""


class TrialList(NamedTuple):
    title: str
    point: int  # of the history, that the steps start from
    rows: tuple[TrialRow, ...]


Outcome = Timing | str  # a timing, or why there is none


def sweep_list(point: int, steps: Sequence[str], outcomes: Sequence[Outcome]) -> TrialList:
    """The fastest first."""
    pairs = sorted(zip(steps, outcomes, strict=True), key=lambda pair: -_speedup(pair[1]))
    rows = tuple(_row((step,), step_label(step), outcome) for step, outcome in pairs)
    return TrialList(f"measured against the original{_sizes(outcomes)}", point, rows)


def share_list(point: int, steps: Sequence[str], outcomes: Sequence[Outcome]) -> TrialList:
    """`outcomes` are for the point and then for each step. Speed-ups multiply, so shares are of their logarithm."""
    start, *later = outcomes
    last = _speedup(start)
    gain = _speedup(later[-1]) / last if last else 0
    rows = []
    for count, (step, outcome) in enumerate(zip(steps, later, strict=True), 1):
        row = _row(tuple(steps[:count]), step_label(step), outcome)
        if (speedup := _speedup(outcome)) and gain >= _LEAST_GAIN:
            share = round(100 * log(speedup / last) / log(gain))
            row, last = row._replace(measured=f"{share:>3}% {row.measured}"), speedup
        rows.append(row)
    what = (
        "each step's share of the gain, and the speed"
        if gain >= _LEAST_GAIN
        else "no gain to share; the speed"
    )
    return TrialList(f"{what} after it, measured{_sizes(outcomes)}", point, tuple(rows))


def candidate_list(point: int, tuning: Tuning) -> TrialList:
    rows = tuple(
        TrialRow(
            each.steps,
            "; ".join(map(step_label, each.steps)),
            f"{each.speedup:.2f}× {duration(each.seconds)}",
            "chosen and verified" if each.steps == tuning.steps else "",
        )
        for each in tuning.candidates
    )
    return TrialList(f"the tuner's candidates, each timed briefly against point {point}", point, rows)


def _row(steps: tuple[str, ...], label: str, outcome: Outcome) -> TrialRow:
    if isinstance(outcome, str):
        return TrialRow(steps, label, note=outcome.partition("\n")[0])
    return TrialRow(steps, label, f"{outcome.badge} {duration(outcome.current.median)}")


def _speedup(outcome: Outcome) -> float:
    return 0 if isinstance(outcome, str) else outcome.speedup


def _sizes(outcomes: Sequence[Outcome]) -> str:
    return next((f" at {params_text(each.params)}" for each in outcomes if isinstance(each, Timing)), "")
