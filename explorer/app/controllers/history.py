"""Moving through the history, changing an earlier step, and comparing two points."""

from dataclasses import dataclass
from functools import partial

from ....model.session.events import Event, StepUnfolded, Travelled
from ....model.session.jobs import Job
from ....model.session.requests import SERVICE, Request
from ....model.session.workbench import Workbench
from ....model.views.history import step_label, visits
from ..bars import StatusBars
from ..board import Board
from ..comparing import ComparisonDialog
from ..paint import Spans
from .steps import StepController


@dataclass
class HistoryController:
    bench: Workbench
    board: Board
    bars: StatusBars
    steps: StepController

    def on_event(self, event: Event) -> None:
        match event:
            case Travelled(direction, None):
                is_visit = self.bench.point in visits(self.bench.entries)
                where = " in this region; R goes to another" if is_visit else ""
                self.bars.say(f"there is nothing to {direction}{where}")
            case Travelled("undo", str(step)):
                self.bars.say_done(f"undid {step_label(step)[:200]}", "U redoes it")
            case Travelled("redo", str(step)):
                self.bars.say_done(f"redid {step_label(step)[:200]}", "u undoes it")
            case StepUnfolded(point, points, summary) if not self.bench.refused:
                self.bars.say_done(f"{self.bench.entries[point].step[:60]}: {summary}", self._where(points))

    def jump(self) -> None:
        self.bench.jump(self.board.history.point)

    def amend(self) -> None:
        point = self.board.history.point
        entry = self.bench.entries[point]
        if entry.parent is None:
            self.bars.say("the start is not a step; choose a later point", "unknown")
        else:
            self.steps.ask_for_step(
                f"step {point}:", entry.step, partial(self.bench.amend, point), entry.parent
            )

    def unfold(self) -> None:
        self.bench.unfold(self.board.history.point)

    def _where(self, points: range) -> str:
        if not points:
            return "nothing to unfold"
        if len(points) == 1:
            return f"unfolded into point {points[0]}"
        hint = "u and U walk through them" if self.bench.point == points[-1] else "3 shows them"
        return f"unfolded into points {points[0]} to {points[-1]}; {hint}"

    def _heading(self, point: int) -> list[Spans]:
        timing = self.bench.results.get(point, {}).get("time")
        measured = (f"measured {timing.text}", "key") if timing else ("not timed" if point else "", "faint")
        return [[(f"{point}: {step_label(self.bench.entries[point].step)[:200]}", "strong")], [measured]]

    def compare(self) -> None:
        """The point under the cursor with the marked one, or else with the current one."""
        pane = self.board.history
        first, second = sorted((self.bench.point if pane.marked is None else pane.marked, pane.point))

        async def work(_: Job) -> None:
            compared = await self.bench.ask(Request(SERVICE.compare, first, second, self.bench.run_setup))
            headings = [self._heading(first), self._heading(second)]
            pane.app.push_screen(
                ComparisonDialog(f"From point {first} to point {second}", headings, compared)
            )

        if first == second:
            self.bars.say("move to another point to compare it with this one", "unknown")
        else:
            self.bench.in_turn("comparing", work)
