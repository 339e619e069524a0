"""Verifying, timing, tuning and compiling, and the options for them."""

from dataclasses import dataclass

from ....model.measure.results import Tuning
from ....model.session.answers import RunKind
from ....model.session.events import Event, RunEnded, StateChanged, TrialsListed
from ....model.session.experiments import Experiments
from ....model.session.jobs import Job
from ....model.session.workbench import Workbench
from ..bars import StatusBars
from ..board import Board
from ..prompt import PromptLine, Question
from .panes import PaneController

_HINT = (
    'n=1000 compiler=clang flags="-O2" threads=2',
    "Sizes by name; also repeats=, timeout=, memory= and the tuner's budget=",
)


@dataclass
class RunController:
    bench: Workbench
    experiments: Experiments
    board: Board
    bars: StatusBars
    prompt: PromptLine
    panes: PaneController

    def on_event(self, event: Event) -> None:
        match event:
            case RunEnded(point, result):
                is_ok = isinstance(result, Tuning) or result.ok
                self.board.history.repaint()
                self.bars.say(f"point {point}: {result}", "legal" if is_ok else "illegal")
            case TrialsListed(trials):
                self.board.trials.show(self.experiments.lists)
                self.board.history.repaint()
                if self.board.active not in (self.board.moves, self.board.history):  # they share its place
                    self.board.raise_pane("trials")
                if not self.bars.has_message:
                    self.bars.say(f"{trials.title}; 0 goes to the list", "legal")
            case StateChanged(is_rebuilt=True):
                self.board.trials.show(())

    def start(self, kind: RunKind) -> None:
        self.bars.say("")
        self.bench.run(kind)

    def time_each_step(self) -> None:
        async def work(_: Job) -> None:
            self.experiments.time_each_step(self.bench.point)

        self.bars.say("")
        self.bench.in_turn("timing each step", work)

    def show_assembly(self) -> None:
        """The keys stay where they are, so that the pane follows a walk through the tree."""

        async def work(_: Job) -> None:
            self.experiments.compile(again=True)

        if self.board.shares_place("asm", self.board.active):
            self.panes.show("asm")
        self.board.raise_pane("asm")
        self.bench.in_turn("compiling", work)

    def switch_compiler(self) -> None:
        async def work(_: Job) -> None:
            self.experiments.use_next_compiler()

        self.bench.in_turn("compiling", work)

    def take_trial(self) -> None:
        trials, row = self.board.trials.chosen or (None, None)
        if trials and row:
            self.bench.take_from(trials.point, row.steps)
            self.board.focus_pane("tree")

    def edit_options(self) -> None:
        def submit(text: str) -> None:
            async def work(_: Job) -> None:
                await self.bench.set_run_options(text)
                self.experiments.compiler = None
                self.bars.say("V verifies, T times and F tunes with these options; estimates use their sizes")

            self.bench.in_turn("checking", work)

        self.prompt.open(Question("run with", submit, explain=lambda _: _HINT), self.bench.run_setup.text)
