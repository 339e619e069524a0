"""Background work that both front ends offer: what the compiler made of a point, and timings of several schedules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..measure.results import Timing, Tuning
from ..support.errors import SchedtreeError
from ..views.history import region_entered, way_to
from ..views.trials import Outcome, TrialList, candidate_list, share_list, sweep_list
from .answers import CompiledState, RunSetup
from .events import Compiled, Event, RunEnded, StateChanged, TrialsListed
from .jobs import Job
from .requests import SERVICE, Request
from .workbench import Workbench


class Experiments:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self.lists: list[TrialList] = []  # the newest first
        self.compiler: str | None = None  # for the assembly, in place of that of the run options
        self._compiled: dict[object, CompiledState | str | None] = {}  # None once it has been asked for
        bench.listeners.append(self._on_event)

    @property
    def compiled(self) -> CompiledState | str | None:
        """What the compiler made of the current point, or why it failed. None if that is not known yet."""
        return self._compiled.get(self._compilation().key)

    def compile(self, again: bool = False) -> None:
        """Compile the current point to assembly. Without `again`, what failed or was cancelled is not retried."""
        request, bench, known = self._compilation(), self._bench, self._compiled

        async def work(job: Job) -> None:
            try:
                async with bench.measuring:
                    known[request.key] = await bench.host.run_apart(request, job)
            except SchedtreeError as error:
                known[request.key] = str(error)
            bench.emit(Compiled())

        if request.key not in known or (again and not isinstance(known[request.key], CompiledState)):
            known[request.key] = None
            bench.jobs.launch("run", f"compiling point {bench.point}", work)

    def use_next_compiler(self) -> None:
        compiled = self.compiled
        if isinstance(compiled, CompiledState) and not compiled.other_compilers:
            raise SchedtreeError("no other compiler is installed")
        self.compiler = compiled.other_compilers[0] if isinstance(compiled, CompiledState) else None
        self.compile(again=True)

    def sweep(self, steps: Sequence[str]) -> None:
        """Time each of these steps, taken from the current point."""
        point = self._bench.point

        def show(outcomes: list[Outcome]) -> None:
            self._add(sweep_list(point, steps, outcomes))

        self._time(
            f"timing {len(steps)} steps", point, [(step,) for step in steps], self._bench.run_setup, show
        )

    def time_each_step(self, last: int, first: int | None = None, setup: RunSetup | None = None) -> None:
        """Time every point from `first` to `last`. By default the first is where the steps on this region start."""
        bench, way = self._bench, way_to(self._bench.entries, last)
        if first is None:
            first = max(point for point in way if not point or region_entered(bench.entries[point].step))
        points = way[way.index(first) :]
        steps = [bench.entries[point].step for point in points[1:]]
        if not steps:
            raise SchedtreeError("there is no step to time; take some first")

        def show(outcomes: list[Outcome]) -> None:
            for point, outcome in zip(points[1:], outcomes[1:], strict=True):
                if isinstance(outcome, Timing):
                    bench.note_result(point, outcome)
            self._add(share_list(points[0], steps, outcomes))

        routes = [tuple(steps[:count]) for count in range(len(steps) + 1)]
        self._time("timing each step", first, routes, setup or bench.run_setup, show)

    def _time(
        self,
        label: str,
        point: int,
        routes: list[tuple[str, ...]],
        setup: RunSetup,
        show: Callable[[list[Outcome]], None],
    ) -> None:
        async def work(job: Job) -> None:
            async with self._bench.measuring:
                show(await self._bench.host.run_apart(Request(SERVICE.time_all, point, routes, setup), job))

        self._bench.jobs.launch("run", label, work)

    def _add(self, trials: TrialList) -> None:
        self.lists.insert(0, trials)
        self._bench.emit(TrialsListed(trials))

    def _compilation(self) -> Request[CompiledState]:
        return Request(SERVICE.compiled, self._bench.point, self._bench.run_setup, self.compiler)

    def _on_event(self, event: Event) -> None:
        match event:
            case StateChanged(is_rebuilt=True):
                self.lists, self._compiled = [], {}
            case RunEnded(point, Tuning() as tuning):
                start = way_to(self._bench.entries, point)[-1 - len(tuning.steps)]
                if tuning.candidates:
                    self._add(candidate_list(start, tuning))
                if tuning.timing and tuning.steps[1:] and not tuning.interrupted:
                    setup = self._bench.run_setup
                    settings = replace(setup.settings, params=tuning.timing.params)
                    self.time_each_step(point, start, setup._replace(settings=settings))
