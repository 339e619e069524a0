"""Tunes inside the user's own program: each candidate is built by the project and runs on its data."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from math import ceil

from ..c.harness.probes import ProbedFile
from ..measure.project import Project
from ..measure.project_timing import probed, record, time_in
from ..measure.results import CouldNotCheck, Measurement, Timing
from ..measure.settings import Cancelled
from ..measure.trials import TrialTimes
from ..measure.verify import verify_regions
from ..steps.state import State
from ..support.errors import SchedtreeError
from .search import TuningCandidate
from .tuner import PATIENCE, Tuner

_ENOUGH_SECONDS = (
    0.2  # in the region; a trial ends the program after the calls that take the original so long
)
_SHORT_RUN = 0.5


class ProjectTuner(Tuner[ProbedFile]):
    """It is its own queue of trials, with room for one."""

    has_room = is_idle = True

    def __init__(self, project: Project, state: State, budget: float) -> None:
        self._project, self._recording = project, record(project, state)
        run = self._recording.run
        share = min(1, _ENOUGH_SECONDS / self._recording.region_seconds(run))
        self._last_call = ceil(share * run.counters.calls)
        self._limit: float | None = None
        self._done: list[tuple[TuningCandidate, TrialTimes | SchedtreeError]] = []
        super().__init__(
            state, project.bench, budget, self._recording.sizes, run.threads if run.has_openmp else 1
        )

    def code_of(self, state: State) -> ProbedFile:
        return probed(state)

    def search(self, executor: Executor | None, jobs: int) -> None:
        self.codes[()] = self.code_of(self.state)
        self._baseline = self._measure(self.codes[()])
        self.explore(self)

    def submit(self, label: TuningCandidate, candidate: ProbedFile) -> None:
        try:
            self._done.append((label, TrialTimes(self._baseline, self._measure(candidate, self._limit))))
        except Cancelled:
            raise
        except SchedtreeError as error:
            self._done.append((label, error))

    def finished(self, *, block: bool) -> Iterator[tuple[TuningCandidate, TrialTimes | SchedtreeError]]:
        while self._done:
            yield self._done.pop()

    def seconds_again(self, steps: tuple[str, ...]) -> float:
        return min(self._measure(self.codes[steps]).seconds)

    def fault(self, state: State) -> str | None:
        from ..measure.project_verify import verify_in  # it loads libclang

        try:
            result = verify_regions(state, partial(verify_in, self._project))
        except Cancelled:
            raise
        except SchedtreeError as error:
            return f"verify {error}" if isinstance(error, CouldNotCheck) else f"verify failed: {error}"
        return None if result.ok else result.summary

    def timing(self, state: State) -> Timing:
        return time_in(self._project, state, self._recording)

    def _measure(self, file: ProbedFile, limit: float | None = None) -> Measurement:
        """The region's time in the first calls. A short run is made twice."""
        project, environment = self._project, {"SCHEDTREE_LAST_CALL": str(self._last_call)}
        project.build_with(self.state.document.name, file)
        with self.bench.alone():
            runs = [project.probe(environment, seconds=limit)]
            if runs[0].wall_seconds < _SHORT_RUN:
                runs.append(project.probe(environment, seconds=limit))
        self._limit = self._limit or 1 + 2 * PATIENCE * runs[0].wall_seconds
        return Measurement(tuple(map(self._recording.region_seconds, runs)))
