"""Choosing the loops, parameters and statements of the plot."""

from dataclasses import dataclass

from ....model.session.jobs import Job
from ....model.session.requests import SERVICE, Request
from ....model.session.workbench import Workbench
from ..plot import PlotPane
from ..prompt import PromptLine, Question
from .panes import PaneController

_HINT = "[LOOP [LOOP]] [PARAMETER=NUMBER…] [only=STATEMENTS]", "an empty line follows the selection again"


@dataclass
class PlotController:
    bench: Workbench
    pane: PlotPane
    prompt: PromptLine
    panes: PaneController

    def edit(self) -> None:
        chart = self.pane.chart
        values = (
            [*chart.loops, *(f"{name}={value}" for name, value in chart.parameters.items())] if chart else []
        )
        only = [word for word in self.pane.settings.split() if word.startswith("only=")]
        question = Question("plot", self._submit, explain=lambda _: _HINT)
        self.prompt.open(question, " ".join(values + only) or self.pane.settings)

    def grow(self, change: int) -> None:
        """Add `change` to every parameter."""
        words = self.pane.settings.split()
        for name, shown in self.pane.chart.parameters.items() if self.pane.chart else ():
            typed = next((w.partition("=")[2] for w in words if w.startswith(f"{name}=")), "")
            value = max((int(typed) if typed.isdecimal() else shown) + change, 1)
            words = [*(w for w in words if not w.startswith(f"{name}=")), f"{name}={value}"]
        self._set(" ".join(words))

    def _submit(self, settings: str) -> None:
        async def work(_: Job) -> None:
            await self.bench.ask(Request(SERVICE.chart, self.bench.point, self.bench.selection, settings, ""))
            self.pane.settings = settings

        self.bench.in_turn("plotting", work)

    def _set(self, settings: str) -> None:
        self.pane.settings = settings
        self.panes.fill()
