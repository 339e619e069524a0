"""Verifying, timing and tuning, and the options for them."""

from dataclasses import dataclass

from ....model.measure.results import Tuning
from ....model.session.answers import RunKind
from ....model.session.events import Event, RunEnded
from ....model.session.jobs import Job
from ....model.session.requests import SERVICE, Request
from ....model.session.workbench import Workbench
from ..bars import StatusBars
from ..board import Board
from ..prompt import PromptLine, Question

_HINT = (
    'n=1000 compiler=clang flags="-O2" threads=2',
    "Sizes by name; also repeats=, timeout=, memory= and the tuner's budget=",
)


@dataclass
class RunController:
    bench: Workbench
    board: Board
    bars: StatusBars
    prompt: PromptLine
    typed_options: str = ""

    def on_event(self, event: Event) -> None:
        if isinstance(event, RunEnded):
            is_ok = isinstance(event.result, Tuning) or event.result.ok
            self.board.history.repaint()
            self.bars.say(f"point {event.point}: {event.result}", "legal" if is_ok else "illegal")

    def start(self, kind: RunKind) -> None:
        self.bars.say("")
        self.bench.run(kind)

    def edit_options(self) -> None:
        def submit(text: str) -> None:
            async def work(_: Job) -> None:
                self.bench.run_setup = await self.bench.ask(Request(SERVICE.read_run_setup, text))
                self.typed_options = text
                self.bars.say("V verifies, T times and F tunes with these options")

            self.bench.in_turn("checking", work)

        self.prompt.open(Question("run with", submit, explain=lambda _: _HINT), self.typed_options)
