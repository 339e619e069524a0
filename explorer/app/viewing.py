"""The main screen as a viewer: linked panes, previews, messages and the prompt."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widget import Widget

from ...model.support.errors import SchedtreeError
from ...model.views import links
from ...model.views.data import Frame, Preview, Section, Selection
from . import status
from .board import Board
from .dialogs import Reader
from .help import help_lines
from .jobs import Job, Jobs
from .listings import CodePane, SourcePane
from .paint import Spans, key_hints, width_of
from .panes import HistoryPane, MovesPane, Pane, SectionsPane
from .plot import PlotPane
from .prompt import Prompt, Question
from .rows import Bar
from .tree import TreePane
from .workbench import Workbench

_SETTLE_SECONDS = 0.04  # a held key asks isl nothing
_FOLDED_LINES = 3  # of a message, once the user has moved on
_BEFORE_A_FILE = ("cancel", "help", "show", "cycle")


class Viewing(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = None
    bench: Workbench

    def __init__(self) -> None:
        super().__init__()
        self.outline, self.moves, self.history = TreePane("tree"), MovesPane("moves"), HistoryPane("history")
        self.code, self.source, self.plot = CodePane("code"), SourcePane("source"), PlotPane("plot")
        self.details, self.deps = SectionsPane("details"), SectionsPane("deps")
        panes = (
            self.outline,
            self.moves,
            self.history,
            self.code,
            self.source,
            self.details,
            self.deps,
            self.plot,
        )
        for pane in panes:
            pane.on_move = self._moved
        self.outline.placeholder = "no file is open yet"
        self.board = Board(*panes)
        self.title_bar, self.hint_bar = Bar("title", "bar"), Bar("hints", "bar")
        self.message_bar, self.choice_bar = Bar("message"), Bar("choices")
        self.label, self.prompt = Bar("label"), Prompt(id="prompt")
        self.prompt_line = Horizontal(self.label, self.prompt, id="prompt-line")
        self.jobs = Jobs(self, self.failed, self.show_hints)
        self.pane: Pane = self.outline  # the one that has, or last had, the focus
        self.is_open = False
        self.selection = Selection()
        self.preview: Preview | None = None
        self.previewed_step = ""  # if the preview is of a step from the current point
        self.message: list[Spans] = []
        self._has_moved_on = False  # since the message
        self._choices: Spans = []
        self._frame: Frame | None = None  # that `selection` is in

    def compose(self) -> ComposeResult:
        yield from (
            self.title_bar,
            self.board,
            self.message_bar,
            self.choice_bar,
            self.prompt_line,
            self.hint_bar,
        )

    def on_mount(self) -> None:
        self.title_bar.show([(" schedtree", "strong")])
        self.set_focus(self.outline)

    def on_resize(self) -> None:
        self._show_bars()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.is_open or action in _BEFORE_A_FILE

    @property
    def frame(self) -> Frame:
        return self.bench.snapshot.frame

    def say(self, text: str, role: str = "", *more: Spans) -> None:
        """The message stays until the next one, the next change or Esc."""
        self.message = [*status.message_lines(text, role), *more] if text else []
        self._has_moved_on = False
        self._show_bars()

    def failed(self, error: SchedtreeError) -> None:
        self.say(str(error), "illegal")

    def show_state(self, is_new_file: bool = False) -> None:
        """After a change. The selection and the folds stay with their nodes."""
        old, new, folded = None if is_new_file else self._frame, self.frame, self.outline.folded
        self.selection = links.follow(old, self.selection, new) if old else links.first_loop(new)
        self.outline.folded = links.follow_all(old, folded, new) if old else set()
        self._frame, self.is_open = new, True
        self.source.placeholder = "the file has no text"
        self.board.longest = max(self.board.longest if old else 0, len(new.rows), len(new.code))
        self.board.arrange_panes()
        self.moves.show((), None, "…")
        self.history.show(self.bench.entries, self.bench.point, self.bench.badges)
        self.show_preview(None)

    def show_preview(self, preview: Preview | None, step: str = "") -> None:
        """Draw a preview in place of the state, or with None the state again."""
        self.preview, self.previewed_step = preview, step if preview and preview.frame else ""
        if preview and preview.frame:
            kept, self.outline.folded = self.outline.folded, set()
            self.outline.show(
                preview.frame, links.follow(self.frame, self.selection, preview.frame), preview.changed
            )
            self.outline.folded = kept
        else:
            self.outline.show(self.frame, self.selection)
        self.code.show_frame(self.frame, preview)
        self.source.show(self.frame.source)
        self._show_links()
        self.ask_views()

    def ask_preview(self, method: str, point: int, subject: str | int) -> None:
        async def work(_: Job) -> None:
            await asyncio.sleep(_SETTLE_SECONDS)
            try:
                preview = await self.bench.remote.ask(method, point, subject)
            except SchedtreeError as error:
                preview = Preview(str(subject), message=str(error))
            self.show_preview(
                preview, subject if isinstance(subject, str) and point == self.bench.point else ""
            )

        self.jobs.cancel("preview", "views")
        self.jobs.launch("preview", "previewing", work)

    def end_preview(self) -> None:
        if self.jobs.cancel("preview") or self.preview:
            self.show_preview(None)

    def ask_views(self) -> None:
        """Fill the panes in front that need isl."""
        self.jobs.cancel("views")
        self.jobs.launch("views", "analysing", self._fill_views)

    def select(self, selection: Selection) -> None:
        self.selection, self._has_moved_on = selection, True
        self.end_preview()
        if self.outline.selection != selection:
            self.outline.select(selection)
        self._show_links()
        self.ask_views()

    def open_prompt(self, question: Question, text: str = "") -> None:
        self.end_preview()
        self.label.show([(f" {question.label}", "key")])
        self.label.styles.width = len(question.label) + 2
        self.prompt_line.display = self.choice_bar.display = True
        self.prompt.ask(question, text)
        self.set_focus(self.prompt)
        self.on_input_changed()

    def on_input_changed(self) -> None:
        if question := self.prompt.question:
            question.changed(self.prompt.value)
            self._choices = self.prompt.choices
            self._show_bars()

    def action_answer(self) -> None:
        question, text = self.prompt.question, self.prompt.value.strip()
        self.action_close_prompt()
        if question:
            question.recalled += [text] * (bool(text) and question.recalled[-1:] != [text])
            question.submit(text)

    def action_close_prompt(self) -> None:
        self.set_focus(self.pane)

    def watch_focused(self, widget: Widget | None) -> None:
        if not isinstance(widget, Pane):
            self.pane.repaint()
            return
        was_typing, self.prompt.question = self.prompt.question is not None, None
        self.prompt_line.display = self.choice_bar.display = False
        old, self.pane = self.pane, widget
        self._has_moved_on |= old is not widget
        self.board.raise_pane(widget.id or "")
        old.repaint()
        widget.repaint()
        if self.is_open:
            self.end_preview()
            self.plot.draw()
            if widget in (self.moves, self.history) and not was_typing:
                self._moved(widget)
            self.ask_views()
        self._show_bars()

    def action_show(self, name: str) -> None:
        if name == "moves" and self.is_open and self.moves.subject != (self.bench.point, self.selection):
            self.moves.show((), None, "…")
        self.board.raise_pane(name)
        self.set_focus(self.board.panes[name])

    def action_cycle(self, direction: int) -> None:
        names = list(self.board.panes) if self.board.is_zoomed else self.board.in_front
        self.action_show(names[(names.index(self.pane.id or "") + direction) % len(names)])

    def action_zoom(self) -> None:
        self.board.is_zoomed = not self.board.is_zoomed
        self.board.arrange_panes()
        self.ask_views()

    def action_cancel(self) -> None:
        cancelled = self.jobs.cancel("change")
        if not cancelled and (self.pane is not self.outline or self.board.is_zoomed):
            self.board.is_zoomed = False
            self.board.arrange_panes()
            self.action_show("tree")
            return
        if not cancelled and self.jobs.stop_search():
            self.say("stopping the search, and checking the best so far")
            return
        cancelled = cancelled or self.jobs.cancel("run")
        self.jobs.cancel(*["views"] * bool(self.jobs.status))
        self.say(f"cancelled {cancelled[0].label}; nothing has changed" if cancelled else "")

    def action_help(self) -> None:
        long = self._message_lines() if self.message_bar.is_cut else []
        steps = self.bench.opened.catalogue if self.is_open else {}
        self.app.push_screen(
            Reader("Help", [*long, *[[]] * bool(long), *help_lines(self.pane.id or "", steps)])
        )

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.pane.text.encode(errors="replace").decode())
        self.say(f"copied the text of the {self.pane.id} pane")

    def _moved(self, pane: Pane) -> None:
        if not self.is_open:
            return
        if pane is self.outline:
            self.select(links.select(self.frame, *self.outline.selection))
        elif pane is self.code and self.frame.code and not self.preview:
            self.select(links.at_code_line(self.frame, self.code.line))
        elif pane is self.source and (found := links.at_source_line(self.frame, self.source.line)):
            self.select(found)
        elif pane is self.moves and self.moves.offer and self.moves.offer.verdict:
            self.ask_preview("preview", self.bench.point, self.moves.offer.step)
        elif pane is self.history and self.history.point != self.bench.point:
            self.ask_preview("peek", self.bench.point, self.history.point)
        else:
            self.end_preview()
            self._show_bars()

    async def _fill_views(self, _: Job) -> None:
        await asyncio.sleep(_SETTLE_SECONDS)
        subject, shown = (self.bench.point, self.selection), self.board.in_front
        fills: dict[str, tuple[tuple[object, ...], Callable[[Any, str], None]]] = {
            "moves": (("offers",), lambda offers, problem: self._show_offers(offers, subject, problem)),
            "plot": (("chart", self.plot.settings, self.previewed_step), self.plot.show),
            "details": (("details",), lambda found, why: self.details.show_sections(found or _note(why))),
            "deps": (("dependences",), lambda found, why: self.deps.show_sections(found or _note(why))),
        }
        for name in sorted(
            fills.keys() & shown, key=lambda name: (name != self.pane.id, name != "moves", name)
        ):
            (method, *extra), show = fills[name]
            show(*await _outcome(self.bench.ask(str(method), *subject, *extra)))
        self._show_bars()

    def _show_offers(self, offers: Any, subject: object, problem: str) -> None:
        if subject != self.moves.subject:
            self.moves.show(offers or (), subject, "no step applies here")
            if problem:
                self.say(f"cannot list the moves: {problem}", "illegal")
            if self.moves.is_active:
                self.call_later(self._moved, self.moves)

    def _show_links(self) -> None:
        self.code.link([] if self.code.diff else links.code_lines(self.frame, self.selection))
        self.source.link(links.source_lines(self.frame, self.selection))
        self._show_bars()

    def _message_lines(self) -> list[Spans]:
        preview, offer = self.preview, self.moves.offer if self.moves.is_active else None
        if preview and preview.frame is None:
            return status.message_lines(preview.message, "unknown")
        if preview and preview.message:
            keys = [] if self.prompt.question else [status.refusal_keys(preview.repairs, True)]
            return [*status.message_lines(preview.message, "illegal"), *keys]
        if preview and preview.frame:
            return status.preview_lines(preview, is_named=not self.prompt.question)
        if self.plot.is_active and self.plot.chart:
            return self.plot.description
        if offer and not offer.verdict:
            return status.message_lines(offer.note, "faint")
        if self.is_open and self.bench.trouble:
            return [*self.message, *status.message_lines(self.bench.trouble, "illegal")]
        if self.message or not self.is_open or self.frame.verdict == "legal":
            return self.message
        return status.verdict_lines(self.frame)

    def _show_bars(self) -> None:
        if self.is_open:
            right = status.standing(self.bench, self.preview)
            room = self.app.size.width - width_of(right)
            self.title_bar.show(
                status.breadcrumb(self.bench, self.outline.frame, self.outline.selection, room), right=right
            )
        lines = self._message_lines()
        is_folded = self._has_moved_on and lines is self.message and not self.board.is_large
        self.message_bar.show(*lines, most=max(0 if is_folded else self.size.height // 3, _FOLDED_LINES))
        if question := self.prompt.question:
            advice = [(f" {question.explain(self.prompt.value)[1]}", "faint")]
            if self.previewed_step and self.preview and self.preview.repairs:
                advice = [("   Enter", "key"), (", then", ""), *key_hints(("a", "applies the repair"))]
            self.choice_bar.show([(" ", ""), *self._choices] if self._choices else advice)
        self.show_hints()

    def show_hints(self) -> None:
        if (progress := self.jobs.status) and not (self.prompt.question and self.jobs.has("run")):
            self.hint_bar.show(progress)
        elif question := self.prompt.question:
            keys = key_hints(
                ("Enter", "go"), *[("Tab", "complete")] * bool(question.complete), ("Esc", "cancel")
            )
            self.hint_bar.show([(f" {question.explain(self.prompt.value)[0]}", "")], right=keys)
        else:
            room = self.app.size.width - width_of(status.ALWAYS)
            self.hint_bar.show(status.pane_hints(self.pane.id or "", room), right=status.ALWAYS)


async def _outcome(question: Awaitable[Any]) -> tuple[Any, str]:
    try:
        return await question, ""
    except SchedtreeError as error:
        return None, str(error)


def _note(problem: str) -> list[Section]:
    return [Section("Not available", tuple(problem.splitlines()))] if problem else []
