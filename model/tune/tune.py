"""Searches for a faster script: analysis proposes candidates, and measurements decide among them."""

from __future__ import annotations

import time
from concurrent.futures import Executor
from contextlib import closing, suppress
from dataclasses import replace

from ..measure.bench import Bench, Driver, open_bench
from ..measure.compilers import other_compilers, reassociation_hint, reordering_flag
from ..measure.planner import Planner
from ..measure.results import CouldNotCheck, Tuning
from ..measure.settings import DEFAULTS, UNWATCHED, Cancelled, Settings, Watch
from ..measure.sizes import Sizes
from ..measure.subject import Subject
from ..measure.threads import for_timing
from ..measure.timing import require_legal, sizes_to_time, time_at
from ..measure.trials import Trial, Trials, TrialTimes
from ..measure.verify import verify_subject
from ..steps.state import State
from ..support.errors import SchedtreeError
from .draft import Choices, Decision, Draft, Position
from .plan import plan
from .profile import Profile
from .search import Search, TuningCandidate

_CLEAR_GAIN = 1.03  # less than this could be noise
_FINALISTS = 3
_PATIENCE = 1.5


def tune(
    state: State,
    budget: float = 60,
    settings: Settings = DEFAULTS,
    watch: Watch = UNWATCHED,
    executor: Executor | None = None,
    jobs: int = 4,
) -> Tuning:
    """`budget` is the seconds for the search. An executor is given `jobs` candidates at a time."""
    if not 0 < budget < float("inf"):
        raise SchedtreeError(f"the budget has to be a positive number of seconds, not {budget!r}")
    require_legal(state)
    subject = Subject(state)
    with open_bench(for_timing(settings, state), watch) as bench:
        tuner = _Tuner(subject, bench, budget)
        interrupted = True
        with suppress(Cancelled, KeyboardInterrupt):
            tuner.search(executor, jobs)
            interrupted = False
        # What has been found is worth the few seconds that checking it takes.
        bench.watch = Watch(watch.progress and (lambda text, _: watch.report(f"the best: {text}", 1)))
        return replace(tuner.winner(1 if interrupted else _FINALISTS), interrupted=interrupted)


class _Tuner:
    def __init__(self, subject: Subject, bench: Bench, budget: float) -> None:
        self.subject, self.bench, self.budget = subject, bench, budget
        self.sizes: Sizes = sizes_to_time(subject, bench)
        self.start = Position(subject.state, (), {})
        self.baseline = subject.driver(
            subject.original if subject.state.is_untouched else subject.state, self.sizes
        )
        parameters = {s.parameter: self.sizes[s.name] for s in subject.space.sizes if s.parameter}
        self.profile = Profile.of(subject.state, parameters)
        self.found, self.started = Search(), time.monotonic()
        self.costs: dict[tuple[str, ...], float] = {(): 1}
        self.drivers: dict[tuple[str, ...], Driver] = {}
        self.failures: list[str] = []

    @property
    def progress(self) -> float:
        return (time.monotonic() - self.started) / self.budget

    def search(self, executor: Executor | None, jobs: int) -> None:
        bench = self.bench
        # A baseline that cannot run is the user's to know about, unlike a candidate.
        seconds = bench.time(bench.build(self.baseline), self.sizes).seconds[0]
        quick = replace(bench.settings, repeats=2 if seconds < 0.5 else 1)
        first = Trial("", self.baseline, self.baseline, self.sizes, quick, _PATIENCE)
        with (
            closing(Trials[TuningCandidate](bench, first, executor, jobs)) as trials,
            closing(Planner(self, bench.watch)) as planner,
        ):
            while self.progress < 1 or not self.found.candidates:
                candidate = self.found.propose(self.progress) if trials.has_room else None
                if candidate:
                    self._begin(candidate, planner, trials)
                elif trials.is_idle:
                    break
                for done, outcome in trials.finished(block=candidate is None):
                    self._record(done, outcome)

    def _begin(
        self, candidate: TuningCandidate, planner: Planner[_Tuner], trials: Trials[TuningCandidate]
    ) -> None:
        limit = max(3, self.budget / 12) * (1 if self.found.candidates else 3)
        try:
            candidate.steps, candidate.decisions = planner.call(limit, _Tuner.draft, candidate.choices)
            if candidate.steps in self.costs:
                # It is worth going on from: a later decision may be what makes this one count.
                candidate.cost = self.costs[candidate.steps] * 1.1
                return self.found.record(candidate)
            self.costs[candidate.steps] = float("inf")
            self.drivers[candidate.steps] = planner.call(limit, _Tuner.driver, candidate.steps)
        except Cancelled:
            raise
        except SchedtreeError as error:
            return self._record(candidate, error)
        return trials.submit(candidate, self.drivers[candidate.steps])

    def draft(self, choices: Choices) -> tuple[tuple[str, ...], tuple[Decision, ...]]:
        draft = Draft(self.start, choices)
        with suppress(SchedtreeError):  # the steps so far are a candidate too
            plan(draft, self.profile, self.bench.settings.thread_count)
        return draft.position.steps, tuple(draft.decisions.values())

    def driver(self, steps: tuple[str, ...]) -> Driver:
        return self.subject.driver(self._state(steps), self.sizes)

    def _record(self, candidate: TuningCandidate, outcome: TrialTimes | SchedtreeError) -> None:
        if isinstance(outcome, TrialTimes):
            cost = min(outcome.candidate.seconds) / min(outcome.baseline.seconds)
            candidate.cost = self.costs[candidate.steps] = cost
        else:
            self.failures.append(str(outcome))
        self.found.record(candidate)
        best = 1 / min(self.costs.values())
        self.bench.watch.report(f"{len(self.costs) - 1} candidates, the best {best:.2f}×", self.progress)

    def winner(self, finalists: int) -> Tuning:
        """The search's own times favour the lucky, so the fastest are timed again, and the winner once more."""
        bench, subject, tried = self.bench, self.subject, len(self.costs) - 1
        promising = sorted(
            (s for s in self.costs if self.costs[s] * _CLEAR_GAIN < 1), key=self.costs.__getitem__
        )
        drivers = {steps: self.drivers[steps] for steps in promising[:finalists]}
        seconds = {
            steps: min(bench.time(bench.build(driver), self.sizes, 3).seconds)
            for steps, driver in ({**drivers, (): self.baseline} if drivers else {}).items()
        }
        notes = []
        if (flag := reordering_flag(bench.settings)) and "reassociate" not in subject.state.program.assumed:
            notes.append(reassociation_hint(flag))
        for steps in sorted(drivers, key=seconds.__getitem__):
            if seconds[steps] * _CLEAR_GAIN > seconds[()]:
                break
            state = self._state(steps)
            if fault := self._fault(state, notes):
                notes.append(f"dropped, as {fault}: {'; '.join(steps)}")
            elif (timing := time_at(subject, state, bench, self.sizes)).speedup > 1:
                return Tuning(steps, timing, tried, notes=tuple(notes))
        notes += [f"{len(self.failures)} gave no time; the first: {first}" for first in self.failures[:1]]
        return Tuning((), None, tried, notes=tuple(notes))

    def _fault(self, state: State, notes: list[str]) -> str | None:
        """Why the state must not win. It is verified with every compiler; `notes` gets those that cannot."""
        subject, settings, watch = Subject(state), self.bench.settings, self.bench.watch
        try:
            for given in (self.sizes, {}) if self.sizes else ({},):
                if not (result := verify_subject(subject, given, settings, watch)).ok:
                    return result.summary
        except CouldNotCheck as error:
            return f"verify {error}"
        for compiler in other_compilers(settings):
            # The user's flags may be those of one compiler only.
            for flags in dict.fromkeys((settings.flags, DEFAULTS.flags)):
                try:
                    result = verify_subject(
                        subject, {}, replace(settings, compiler=compiler, flags=flags), watch
                    )
                except SchedtreeError as error:
                    obstacle = error
                    continue
                if not result.ok:
                    return f"with {compiler}, {result.summary}"
                break
            else:
                notes.append(f"not verified with {compiler}: {obstacle}")
        return None

    def _state(self, steps: tuple[str, ...]) -> State:
        position = self.start.after(*steps)
        assert position
        return position.state
