"""The main screen: it makes the panes, the bars and the controllers, and passes keys and events to them."""

from inspect import isawaitable

from textual.app import ComposeResult
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

from ...model.session.events import Event, JobAdvanced, JobFailed, JobStarted, StateChanged
from ...model.session.experiments import Experiments
from ...model.session.loaded_file import LoadedFile
from ...model.session.loop_browser import LoopBrowser
from ...model.session.remote import ProcessLost, RemoteHost
from ...model.session.workbench import Workbench
from ...model.support.errors import SchedtreeError
from . import keys
from .bars import StatusBars
from .board import Board
from .controllers.files import FileController
from .controllers.history import HistoryController
from .controllers.loops import LoopController
from .controllers.panes import SETTLE_SECONDS, PaneController
from .controllers.plot import PlotController
from .controllers.runs import RunController
from .controllers.search import SearchController
from .controllers.steps import StepController
from .controllers.subtrees import SubtreeController
from .help import Help, Palette, PaletteEntry
from .panes import Pane
from .prompt import PromptLine

_TICK_SECONDS = 0.1  # of the spinner
_WATCH_SECONDS = 0.3


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = None
    # What the commands in `keys.py` can call.
    bench: Workbench
    panes: PaneController
    steps: StepController
    history: HistoryController
    subtrees: SubtreeController
    search: SearchController
    plot: PlotController
    runs: RunController
    loops: LoopController
    files: FileController

    def __init__(self, host: RemoteHost) -> None:
        super().__init__()
        self.bench = bench = Workbench(host, preview_delay=SETTLE_SECONDS)
        self.file = file = LoadedFile(bench, host)
        experiments = Experiments(bench)
        self.board = board = Board()
        self.prompt_line = prompt = PromptLine(on_open=bench.dismiss)
        self.bars = bars = StatusBars(bench, file, board, prompt)
        self.panes = PaneController(bench, experiments, board, bars)
        self.steps = StepController(bench, experiments, file, board, bars, prompt)
        self.history = HistoryController(bench, board, bars, self.steps)
        self.subtrees = SubtreeController(bench, board, bars, self.steps)
        self.search = SearchController(bench, bars, prompt)
        self.plot = PlotController(bench, board.plot, prompt, self.panes)
        self.runs = RunController(bench, experiments, board, bars, prompt, self.panes)
        self.loops = LoopController(LoopBrowser(bench), board, bars, prompt, self.panes)
        self.files = FileController(bench, file, host, board, bars)
        bench.listeners += [
            bars.on_event,
            self.panes.on_event,
            self.steps.on_event,
            self.history.on_event,
            self.runs.on_event,
            self._on_workbench_event,
        ]
        self._spinner: Timer | None = None

    def compose(self) -> ComposeResult:
        bars = self.bars
        yield from (
            bars.title_bar,
            self.board,
            bars.message_bar,
            bars.choice_bar,
            self.prompt_line,
            bars.hint_bar,
        )

    def on_mount(self) -> None:
        self.bars.title_bar.show([(" schedtree", "strong")])
        self.set_focus(self.board.outline)
        self.set_interval(_WATCH_SECONDS, self._watch_files)

    def on_unmount(self) -> None:
        self.bench.listeners.clear()
        self.bench.jobs.cancel()
        self.file.close()

    def on_resize(self) -> None:
        self.bars.draw()

    def on_input_changed(self) -> None:
        self.prompt_line.text_changed()
        self.bars.draw()

    def watch_focused(self, widget: Widget | None) -> None:
        if isinstance(widget, Pane):
            self.panes.focused(widget, was_typing=self.prompt_line.close())
        else:
            self.board.active.repaint()
        self.bars.draw()

    async def action_command(self, number: int) -> None:
        """Every key in `keys.COMMANDS` comes here."""
        command = keys.COMMANDS[number]
        if (self.bench.is_open or not command.needs_file) and isawaitable(result := command.run(self)):
            await result

    def action_show(self, name: str) -> None:
        """For a click on a pane's tab."""
        self.panes.show(name)

    def action_answer(self) -> None:
        self.prompt_line.answer(close=self.action_close_prompt)

    def action_close_prompt(self) -> None:
        self.set_focus(self.board.active)

    def cancel(self) -> None:
        """Esc does the first of these that applies: cancel a change, go back to the tree, end a run."""
        jobs, board = self.bench.jobs, self.board
        cancelled = jobs.cancel("change")
        if not cancelled and (board.active is not board.outline or board.is_zoomed):
            board.is_zoomed = False
            self.panes.show("tree")
        elif not cancelled and jobs.stop_search():
            self.bars.say("stopping the search, and checking the best so far")
        else:
            cancelled = cancelled or jobs.cancel("survey") or jobs.cancel("run")
            if self.bars.progress:
                jobs.cancel("views")
            self.bars.say(f"cancelled {cancelled[0].label}; nothing has changed" if cancelled else "")

    def show_help(self) -> None:
        """A message that was too long for its bar comes first."""
        message = [*self.bars.message_lines(), []] if self.bars.message_bar.is_cut else []
        steps = self.file.opened.catalogue if self.bench.is_open else {}
        self.app.push_screen(Help(message, self.board.active.id or "", steps))

    async def show_palette(self) -> None:
        async def chosen(entry: PaletteEntry | None) -> None:
            if entry is None:
                return
            if entry.pane:
                self.panes.show(entry.pane)
            if isinstance(entry.job, str):
                self.steps.start_typing(entry.job)
            else:
                await self.app.run_action(entry.job.action, self.board.active)

        steps = self.file.opened.catalogue if self.bench.is_open else {}
        await self.app.push_screen(Palette(self.board.active.id or "", steps), chosen)

    def _on_workbench_event(self, event: Event) -> None:
        match event:
            case StateChanged():
                self.prompt_line.text_changed()  # a step that is being typed is previewed anew
            case JobAdvanced() if not self.bench.jobs.has("change"):
                self.prompt_line.forget_answer()
            case JobStarted():
                self._spinner = self._spinner or self.set_interval(_TICK_SECONDS, self._spin)
            case JobFailed(SchedtreeError() as error):
                self.bars.say(str(error), "illegal")
                if not isinstance(error, ProcessLost):  # its preview would only crash or time out again
                    self.prompt_line.reopen()
            case JobFailed(error):
                self.call_later(_raise, error)  # where Textual ends the app and prints it

    def _spin(self) -> None:
        self.bars.draw_hints()
        if self._spinner and not self.bench.jobs.has():
            self._spinner.stop()
            self._spinner = None

    def _watch_files(self) -> None:
        """Not under a dialog or a prompt, which speak of the present version."""
        if self.is_active and not self.prompt_line.question:
            self.files.reload_if_changed()


def _raise(error: Exception) -> None:
    raise error
