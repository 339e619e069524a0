"""The bars above and below the panes: the title, the message, the prompt's choices and the key hints."""

from ...model.session.events import ConsequencesFound, Event, SelectionChanged, StateChanged
from ...model.session.loaded_file import LoadedFile
from ...model.session.workbench import Workbench
from . import status
from .board import Board
from .paint import Spans, key_hints, width_of
from .prompt import PromptLine
from .rows import Bar

_FOLDED_LINES = 3  # of a message, once the user has moved on


class StatusBars:
    def __init__(self, bench: Workbench, file: LoadedFile, board: Board, prompt: PromptLine) -> None:
        self._bench, self._file, self._board, self._prompt = bench, file, board, prompt
        self.title_bar, self.hint_bar = Bar("title", "bar"), Bar("hints", "bar")
        self.message_bar, self.choice_bar = Bar("message"), Bar("choices")
        self.has_moved_on = False  # whether the user has gone elsewhere since the message
        self._message: list[Spans] = []
        self._is_faint = False  # a faint message gives way once the user moves on

    def on_event(self, event: Event) -> None:
        match event:
            case StateChanged():
                self._message = []
            case ConsequencesFound():
                self.draw()
            case SelectionChanged():
                self.has_moved_on = True

    def say(self, text: str, role: str = "", *more: Spans) -> None:
        """Show a message until the next one, the next change or Esc."""
        self._message = [*status.message_lines(text, role), *more] if text else []
        self.has_moved_on, self._is_faint = False, role == "faint" and not more
        self.draw()

    def say_done(self, what: str, hint: str) -> None:
        """Report a change. An illegal state keeps its witness in view."""
        frame = self._bench.frame
        self.say(
            f"{what} · {hint}", "faint", *status.verdict_lines(frame) if frame.verdict == "illegal" else ()
        )

    @property
    def has_message(self) -> bool:
        return bool(self._message)

    @property
    def progress(self) -> Spans:
        """That of the oldest job, once it is slow."""
        jobs = self._bench.jobs.of()
        return status.progress(jobs[0]) if jobs else []

    def draw(self) -> None:
        bench, outline, (width, height) = self._bench, self._board.outline, self._board.app.size
        if bench.is_open:
            right = status.standing(bench)
            crumbs = status.breadcrumb(
                self._file, bench.snapshot.function, outline.frame, outline.selection, width - width_of(right)
            )
            self.title_bar.show(crumbs, right=right)
        lines = self.message_lines()
        is_folded = self.has_moved_on and lines is self._message and not self._board.is_large
        self.message_bar.show(*lines, most=max(0 if is_folded else height // 3, _FOLDED_LINES))
        self.choice_bar.display = self._prompt.question is not None
        if self._prompt.question:
            self.choice_bar.show(self._choice_line())
        self.draw_hints()

    def draw_hints(self) -> None:
        question = self._prompt.question
        if (progress := self.progress) and not (question and self._bench.jobs.has("run")):
            self.hint_bar.show(progress)
        elif question:
            tab = [("Tab", "complete")] if question.complete else []
            nudge = [("PgUp", "more"), ("PgDn", "less")] if self._prompt.field.can_nudge else tab
            keys = key_hints(
                ("Enter", "go"),
                *nudge,
                *(tab if nudge != tab and self._board.is_large else ()),
                ("Esc", "cancel"),
            )
            self.hint_bar.show([(f" {self._prompt.explanation[0]}", "")], right=keys)
        else:
            room = self._board.app.size.width - width_of(status.ALWAYS)
            self.hint_bar.show(status.pane_hints(self._board.active.id or "", room), right=status.ALWAYS)

    def message_lines(self) -> list[Spans]:
        """What the preview or the active pane has to say, else the last message, else what is wrong."""
        bench, moves, plot = self._bench, self._board.moves, self._board.plot
        preview, is_typing = bench.preview, self._prompt.question is not None
        if preview and preview.frame is None:
            return status.message_lines(preview.message, "unknown")
        if preview and preview.refusal:
            keys = [] if is_typing else [status.refusal_keys(preview.refusal)]
            return [*status.message_lines(preview.message, "illegal"), *keys]
        if preview:
            return status.preview_lines(preview, bench.consequences, is_named=not is_typing)
        if plot.is_active and plot.chart:
            return plot.description
        if moves.is_active and moves.offer and not moves.offer.verdict:
            return status.message_lines(moves.offer.note, "faint")
        if self._file.journal_problem:
            return [*self._message, *status.message_lines(self._file.journal_problem, "illegal")]
        if self._board.trials.is_active and (chosen := self._board.trials.chosen):
            return status.message_lines(chosen[0].title, "faint")
        if not bench.is_open or (self._message and not (self._is_faint and self.has_moved_on)):
            return self._message
        return (
            self._board.outline.cut_off_notes
            if bench.frame.verdict == "legal"
            else status.verdict_lines(bench.frame)
        )

    def _choice_line(self) -> Spans:
        if self._prompt.choices:
            return [(" ", ""), *self._prompt.choices]
        if self._bench.previewed_step and self._bench.preview and self._bench.preview.repairs:
            return [
                ("   Enter", "key @Enter"),
                (", then ", ""),
                ("a", "key @Enter @a"),
                (" applies the repair", "@Enter @a"),
            ]
        return [(f" {self._prompt.explanation[1]}", "faint")]
