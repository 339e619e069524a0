"""Times candidates against a baseline, here or on an executor's workers."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, replace
from socket import gethostname
from typing import Generic, TypeVar

from ..support.errors import SchedtreeError
from .bench import Bench, Driver, open_bench
from .results import Measurement
from .settings import UNWATCHED, Cancelled, Settings

Label = TypeVar("Label")
_KEPT_BASELINES = 64
_baselines: dict[tuple[str, str], tuple[Measurement, float]] = {}  # with the wall time of the whole process


@dataclass(frozen=True)
class Trial:
    series: str  # a worker times the baseline once for each series
    baseline: Driver
    candidate: Driver
    sizes: Mapping[str, int]
    settings: Settings
    patience: float | None = None  # give up on a candidate that takes so many times as long as the baseline


@dataclass(frozen=True)
class TrialTimes:
    baseline: Measurement
    candidate: Measurement


def run_trial(trial: Trial) -> TrialTimes:
    """What an executor's worker runs."""
    with open_bench(trial.settings, UNWATCHED) as bench:
        return _run_on(bench, trial)


def _run_on(bench: Bench, trial: Trial) -> TrialTimes:
    key, repeats = (trial.series, gethostname()), trial.settings.repeats
    if (known := _baselines.get(key)) is None:
        report = bench.time(bench.build(trial.baseline), trial.sizes, repeats)
        if len(_baselines) >= _KEPT_BASELINES:
            _baselines.clear()
        known = _baselines[key] = Measurement(report.seconds), report.wall_seconds
    baseline, wall_seconds = known
    limit = trial.patience and 1 + trial.patience * wall_seconds
    program = bench.build(trial.candidate, limit and 10 + limit)
    return TrialTimes(baseline, Measurement(bench.time(program, trial.sizes, repeats, limit).seconds))


class Trials(Generic[Label]):
    """Without an executor, a trial runs on `bench` as it is submitted. So does one whose worker has died."""

    def __init__(self, bench: Bench, first: Trial, executor: Executor | None, jobs: int) -> None:
        if jobs < 1:
            raise SchedtreeError(f"jobs has to be at least 1, not {jobs}")
        self._bench, self._executor, self._jobs = bench, executor, jobs
        self._first = replace(first, series=uuid.uuid4().hex)
        self._pending: dict[Future[TrialTimes], tuple[Label, Trial]] = {}

    @property
    def has_room(self) -> bool:
        return len(self._pending) < (self._jobs if self._executor else 1)

    @property
    def is_idle(self) -> bool:
        return not self._pending

    def submit(self, label: Label, candidate: Driver) -> None:
        trial = replace(self._first, candidate=candidate)
        if self._executor:
            try:
                self._pending[self._executor.submit(run_trial, trial)] = label, trial
                return
            except Exception:  # each kind of executor has its own error for being broken
                self._executor = None
        self._pending[self._run_here(trial)] = label, trial

    def _run_here(self, trial: Trial) -> Future[TrialTimes]:
        future: Future[TrialTimes] = Future()
        try:
            future.set_result(_run_on(self._bench, trial))
        except Cancelled:
            raise
        except SchedtreeError as error:
            future.set_exception(error)
        return future

    def finished(self, *, block: bool) -> Iterator[tuple[Label, TrialTimes | SchedtreeError]]:
        """With `block`, it waits a moment for one."""
        wait(self._pending, 0.05 if block else 0, FIRST_COMPLETED)
        for future in [future for future in self._pending if future.done()]:
            label, trial = self._pending.pop(future)
            if future.cancelled() or not isinstance(future.exception(), SchedtreeError | None):
                future = self._run_here(trial)
            try:
                yield label, future.result()
            except SchedtreeError as error:
                yield label, error
        self._bench.watch.check()

    def close(self) -> None:
        for future in self._pending:
            future.cancel()
