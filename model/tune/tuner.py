"""The course of a search, whatever runs its candidates: a generated driver or the user's own program."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Generic, Protocol, TypeVar

from ..measure.bench import Bench
from ..measure.planner import Planner
from ..measure.results import TimedCandidate, Timing, Tuning
from ..measure.settings import Cancelled
from ..measure.trials import TrialTimes
from ..steps.state import State
from ..support.errors import SchedtreeError
from .draft import Choices
from .drafter import Drafted, Drafter, best_estimated
from .search import Search, TuningCandidate

Code = TypeVar("Code")  # what is built for a candidate
Submitted = TypeVar("Submitted", contravariant=True)
PATIENCE = 1.5  # a candidate is given up once it has taken so many times as long as the baseline
_CLEAR_GAIN = 1.03  # less than this could be noise
_HOPELESS = 2.0  # how many times slower the cost model has to find a candidate to spare its measurement
_SHARE_FOR_ESTIMATES, _MOST_SECONDS_FOR_ESTIMATES = 0.05, 2


class TrialQueue(Protocol[Submitted]):
    @property
    def has_room(self) -> bool: ...
    @property
    def is_idle(self) -> bool: ...
    def submit(self, label: TuningCandidate, candidate: Submitted) -> None: ...
    def finished(self, *, block: bool) -> Iterator[tuple[TuningCandidate, TrialTimes | SchedtreeError]]: ...


class Tuner(ABC, Generic[Code]):
    def __init__(
        self, state: State, bench: Bench, budget: float, parameters: Mapping[str, int], threads: int
    ) -> None:
        self.bench, self.budget = bench, budget
        self.state, self.drafter = state, Drafter(state, parameters, threads)
        self.found, self.started = Search(), time.monotonic()
        self.costs: dict[tuple[str, ...], float] = {(): 1}
        self.codes: dict[tuple[str, ...], Code] = {}
        self._estimates: dict[tuple[str, ...], float | None] = {}
        self.timed: list[TimedCandidate] = []
        self.failures: list[str] = []
        self.notes: list[str] = []

    @abstractmethod
    def code_of(self, state: State) -> Code: ...

    @abstractmethod
    def search(self, executor: Executor | None, jobs: int) -> None:
        """Time the baseline, and call `explore`."""

    @abstractmethod
    def seconds_again(self, steps: tuple[str, ...]) -> float:
        """The time of a candidate, or without steps of the baseline."""

    @abstractmethod
    def fault(self, state: State) -> str | None:
        """Why the state must not win, if verifying it gives a reason."""

    @abstractmethod
    def timing(self, state: State) -> Timing: ...

    @property
    def progress(self) -> float:
        return (time.monotonic() - self.started) / self.budget

    def explore(self, trials: TrialQueue[Code]) -> None:
        with closing(Planner(self, self.bench.watch)) as planner:
            while self.progress < 1 or not self.found.candidates:
                candidate = self.found.propose(self.progress) if trials.has_room else None
                if candidate:
                    self._begin(candidate, planner, trials)
                    if not candidate.choices and candidate.decisions and self.progress < 1:
                        self._consult_model(planner)
                elif trials.is_idle:
                    break
                for done, outcome in trials.finished(block=candidate is None):
                    self._record(done, outcome)

    def _begin(
        self, candidate: TuningCandidate, planner: Planner[Tuner[Code]], trials: TrialQueue[Code]
    ) -> None:
        limit = max(3, self.budget / 12) * (1 if self.found.candidates else 3)
        try:
            candidate.steps, candidate.decisions, estimate = planner.call(
                limit, Tuner.draft, candidate.choices
            )
            if not self._estimates:
                self._estimates[()] = planner.call(limit, Tuner.estimate, ())
            if candidate.steps in self.costs:
                # It is worth going on from: a later decision may be what makes this one count.
                candidate.cost = self.costs[candidate.steps] * 1.1
                return self.found.record(candidate)
            if candidate.choices and (cost := self._hopeless_cost(estimate)):
                candidate.cost = cost
                return self.found.record(candidate)
            self.costs[candidate.steps], self._estimates[candidate.steps] = float("inf"), estimate
            self.codes[candidate.steps] = planner.call(limit, type(self).code_after, candidate.steps)
        except Cancelled:
            raise
        except SchedtreeError as error:
            return self._record(candidate, error)
        return trials.submit(candidate, self.codes[candidate.steps])

    def draft(self, choices: Choices) -> Drafted:
        return self.drafter.draft(choices)

    def estimate(self, steps: tuple[str, ...]) -> float | None:
        return self.drafter.estimate(steps)

    def code_after(self, steps: tuple[str, ...]) -> Code:
        return self.code_of(self.drafter.state_after(steps))

    def _consult_model(self, planner: Planner[Tuner[Code]]) -> None:
        """Search by estimates for a little while, and have the best candidate measured next."""
        seconds = min(self.budget * _SHARE_FOR_ESTIMATES, _MOST_SECONDS_FOR_ESTIMATES)
        best, _ = best_estimated(lambda limit, choices: planner.call(limit, Tuner.draft, choices), seconds)
        if best.choices:
            self.found.suggest(best.choices)

    def _hopeless_cost(self, estimate: float | None) -> float | None:
        """A cost for a candidate that is not worth compiling. The model has to be far from doubt twice: against
        its estimate for the fastest candidate, and against what was measured of that one."""
        best = min(self.costs, key=self.costs.__getitem__)
        start, fastest = self._estimates.get(()), self._estimates.get(best)
        if not (estimate and start and fastest):
            return None
        is_hopeless = estimate > _HOPELESS * fastest and estimate / start > _HOPELESS * self.costs[best]
        return estimate / start if is_hopeless else None

    def _record(self, candidate: TuningCandidate, outcome: TrialTimes | SchedtreeError) -> None:
        if isinstance(outcome, TrialTimes):
            cost = min(outcome.candidate.seconds) / min(outcome.baseline.seconds)
            candidate.cost = self.costs[candidate.steps] = cost
            self.timed.append(TimedCandidate(candidate.steps, min(outcome.candidate.seconds), 1 / cost))
        else:
            self.failures.append(str(outcome))
        self.found.record(candidate)
        best = 1 / min(self.costs.values())
        self.bench.watch.report(f"{len(self.costs) - 1} candidates, the best {best:.2f}×", self.progress)

    def winner(self, finalists: int) -> Tuning:
        """The search's own times favour the lucky, so the fastest are timed again, and the winner once more."""
        tried, notes = len(self.costs) - 1, self.notes
        candidates = tuple(sorted(self.timed, key=lambda each: -each.speedup))
        promising = sorted(
            (s for s in self.costs if self.costs[s] * _CLEAR_GAIN < 1), key=self.costs.__getitem__
        )[:finalists]
        seconds = {steps: self.seconds_again(steps) for steps in ([*promising, ()] if promising else [])}
        for steps in sorted(promising, key=seconds.__getitem__):
            if seconds[steps] * _CLEAR_GAIN > seconds[()]:
                break
            state = self.drafter.state_after(steps)
            if fault := self.fault(state):
                notes.append(f"dropped, as {fault}: {'; '.join(steps)}")
            elif (timing := self.timing(state)).speedup > 1:
                return Tuning(steps, timing, tried, notes=tuple(notes), candidates=candidates)
        notes += [f"{len(self.failures)} gave no time; the first: {first}" for first in self.failures[:1]]
        return Tuning((), None, tried, notes=tuple(notes), candidates=candidates)
