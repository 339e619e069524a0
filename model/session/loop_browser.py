"""The list of a file's loops that both front ends offer, and what choosing one does."""

from __future__ import annotations

from collections.abc import Callable

from .. import limits
from ..c.survey.results import SurveyedLoop
from ..support.errors import SchedtreeError
from ..views import links
from .events import Event, StateChanged
from .jobs import Job
from .requests import SERVICE, Request
from .workbench import Workbench


class LoopBrowser:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self.loops: list[SurveyedLoop] | None = None  # None until they are fetched
        bench.listeners.append(self._on_event)

    @property
    def job(self) -> Job | None:
        return next(iter(self._bench.jobs.of("survey")), None)

    @property
    def current(self) -> int | None:
        """The number of the listed loop that is selected in the tree, or else is around the selection."""
        bench = self._bench
        bands = [row for row in links.ancestors(bench.frame, bench.selection) if row.loops]
        if not bands:
            return None
        row, member, found = bands[-1], bench.selection.member, None
        member = len(row.loops) - 1 if member is None else member
        for number, loop in enumerate(self.loops or ()):
            statement, _, name = (loop.selector or "").rpartition(".")
            if statement in row.statements and name == links.name_for(row, member, statement):
                # Other regions have an S0.i too, so it is the last one that starts before the statement ends.
                lines = bench.frame.statements[statement].lines
                found = number if lines and loop.line <= lines[-1] + 1 else found
        return found

    def fetch(self, then: Callable[[], object] = lambda: None) -> None:
        """Survey the file in the background, unless that has been done."""

        async def work(job: Job) -> None:
            self.loops = await self._bench.host.run_apart(Request(SERVICE.survey), job)
            then()

        if self.loops is not None:
            then()
        elif not self.job:
            self._bench.jobs.launch("survey", "listing the loops", work)

    def open(self, loop: SurveyedLoop) -> None:
        """Go to a loop's region, and select the loop. Steps on other regions are kept."""
        bench = self._bench
        if not loop.in_tree:
            raise SchedtreeError(f"this loop is in no tree: {loop.reason}", loop.location)

        async def work(_: Job) -> None:
            region = await bench.host.ask(Request(SERVICE.region_of, loop), limits.STEP_SECONDS)
            if region != bench.snapshot.region:
                bench.adopt(await bench.host.change(Request(SERVICE.visit, region)))
            found = await bench.host.ask(Request(SERVICE.selection_of, bench.point, loop))
            bench.select(links.select(bench.frame, *found))

        bench.in_turn("opening the region", work)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, StateChanged) and event.is_rebuilt:  # the file may be another one
            self._bench.jobs.cancel("survey")
            self.loops = None
