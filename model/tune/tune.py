"""Searches for a faster script: analysis proposes candidates, and measurements decide among them."""

from __future__ import annotations

from concurrent.futures import Executor
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from ..measure.bench import Bench, Driver, open_bench
from ..measure.compilers import other_compilers, reassociation_hint, reordering_flag
from ..measure.project import open_project
from ..measure.project_timing import source_of
from ..measure.results import CouldNotCheck, Timing, Tuning
from ..measure.settings import DEFAULTS, UNWATCHED, Cancelled, Settings, Watch
from ..measure.sizes import Sizes
from ..measure.subject import Subject
from ..measure.threads import for_timing
from ..measure.timing import require_legal, sizes_to_time, time_at
from ..measure.trials import Trial, Trials
from ..measure.verify import verify_subject
from ..steps.state import State
from ..support.errors import SchedtreeError
from .drafter import choice_of_the_model
from .in_project import ProjectTuner
from .search import TuningCandidate
from .tuner import PATIENCE, Tuner

_FINALISTS = 3


def tune(
    state: State,
    budget: float = 60,
    settings: Settings = DEFAULTS,
    watch: Watch = UNWATCHED,
    executor: Executor | None = None,
    jobs: int = 4,
) -> Tuning:
    """`budget` is the seconds for the search. An executor is given `jobs` candidates at a time.

    With a budget of 0, the cost model chooses.
    """
    if not 0 <= budget < float("inf"):
        raise SchedtreeError(f"the budget has to be 0 or a positive number of seconds, not {budget!r}")
    require_legal(state)
    if budget == 0:
        if settings.build:
            raise SchedtreeError("with a budget of 0 nothing is run, so --build and --run have no use")
        return choice_of_the_model(state, settings, watch)
    if settings.build:
        if executor:
            raise SchedtreeError(
                "an executor's workers cannot run the project's program; leave out one of the two"
            )
        with open_project(settings, watch, source_of(state)) as project:
            return _best(ProjectTuner(project, state, budget), watch, None, 1)
    subject = Subject(state)
    with open_bench(for_timing(settings, state), watch) as bench:
        return _best(_DriverTuner(subject, bench, budget), watch, executor, jobs)


def _best(tuner: Tuner[Any], watch: Watch, executor: Executor | None, jobs: int) -> Tuning:
    interrupted = True
    with suppress(Cancelled, KeyboardInterrupt):
        tuner.search(executor, jobs)
        interrupted = False
    # What has been found is worth the few seconds that checking it takes.
    tuner.bench.watch = Watch(watch.progress and (lambda text, _: watch.report(f"the best: {text}", 1)))
    return replace(tuner.winner(1 if interrupted else _FINALISTS), interrupted=interrupted)


class _DriverTuner(Tuner[Driver]):
    """Runs candidates on made-up data."""

    def __init__(self, subject: Subject, bench: Bench, budget: float) -> None:
        self.subject, state = subject, subject.state
        self.sizes: Sizes = sizes_to_time(subject, bench)
        self.baseline = self.code_of(subject.original if state.is_untouched else state)
        parameters = {s.parameter: self.sizes[s.name] for s in subject.space.sizes if s.parameter}
        super().__init__(state, bench, budget, parameters, bench.settings.thread_count)
        if (flag := reordering_flag(bench.settings)) and "reassociate" not in state.program.assumed:
            self.notes.append(reassociation_hint(flag))

    def code_of(self, state: State) -> Driver:
        return self.subject.driver(state, self.sizes)

    def search(self, executor: Executor | None, jobs: int) -> None:
        bench = self.bench
        # A baseline that cannot run is the user's to know about, unlike a candidate.
        seconds = bench.time(bench.build(self.baseline), self.sizes).seconds[0]
        quick = replace(bench.settings, repeats=2 if seconds < 0.5 else 1)
        first = Trial("", self.baseline, self.baseline, self.sizes, quick, PATIENCE)
        with closing(Trials[TuningCandidate](bench, first, executor, jobs)) as trials:
            self.explore(trials)

    def seconds_again(self, steps: tuple[str, ...]) -> float:
        program = self.bench.build(self.codes[steps] if steps else self.baseline)
        return min(self.bench.time(program, self.sizes, 3).seconds)

    def timing(self, state: State) -> Timing:
        return time_at(self.subject, state, self.bench, self.sizes)

    def fault(self, state: State) -> str | None:
        """It is verified with every compiler; the notes get those that cannot."""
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
                self.notes.append(f"not verified with {compiler}: {obstacle}")
        return None
