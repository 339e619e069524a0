"""Drafts the tuner's candidates, and searches among them by the cost model alone."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from typing import NamedTuple

from ..measure.estimates import estimate_state
from ..measure.settings import Cancelled
from ..steps.state import State
from ..support.errors import SchedtreeError
from .draft import Choices, Decision, Draft, Position
from .plan import plan
from .profile import Profile
from .search import Search, TuningCandidate

_MOST_CANDIDATES = 40
_FIRST_DRAFT_SECONDS = 10
_CLEAR_GAIN = 1.1  # the model cannot tell less, so the candidate that analysis proposed earlier stays


class Drafted(NamedTuple):
    steps: tuple[str, ...]
    decisions: tuple[Decision, ...]
    estimate: float | None  # seconds


class Drafter:
    """Its methods can take isl long, so they are called through a `Planner`."""

    def __init__(self, state: State, profile: Profile, sizes: Mapping[str, int], threads: int) -> None:
        self._start, self._profile, self._sizes, self._threads = (
            Position(state, (), {}),
            profile,
            sizes,
            threads,
        )

    def draft(self, choices: Choices) -> Drafted:
        draft, seconds = Draft(self._start, choices), None
        with suppress(SchedtreeError):  # the steps so far are a candidate too
            plan(draft, self._profile, self._threads)
        with suppress(SchedtreeError):
            seconds = estimate_state(draft.state, self._sizes, self._threads).seconds
        return Drafted(draft.position.steps, tuple(draft.decisions.values()), seconds)

    def state(self, steps: tuple[str, ...]) -> State:
        position = self._start.after(*steps)
        assert position
        return position.state


def best_estimated(draft: Callable[[float, Choices], Drafted], seconds: float) -> tuple[TuningCandidate, int]:
    """The candidate with the least estimate as its cost, and the number of different ones that were tried.

    `draft` is given its limit in seconds. Only the first draft may take longer than the search.
    """
    search, started, seen = Search(), time.monotonic(), set()
    best = TuningCandidate({})
    while (left := seconds - (time.monotonic() - started)) > 0 or not search.candidates:
        count = len(search.candidates)
        candidate = search.propose(max(count / _MOST_CANDIDATES, 1 - left / seconds))
        if candidate is None or count == _MOST_CANDIDATES:
            break
        try:
            limit = left if count else _FIRST_DRAFT_SECONDS
            candidate.steps, candidate.decisions, estimate = draft(limit, candidate.choices)
        except Cancelled:
            raise
        except SchedtreeError:
            break
        candidate.cost = estimate or inf
        seen.add(candidate.steps)
        search.record(candidate)
        best = candidate if candidate.cost * _CLEAR_GAIN < best.cost else best
    return best, len(seen)
