"""What all views of one session share: the selection, the step being drafted, and work in the background."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ..model.analysis.verdict import IllegalStep
from ..model.session.interruptible import Job, is_slow, keep, step_job
from ..model.session.session import Session
from ..model.steps.call import Call
from ..model.steps.state import State
from ..model.support.errors import SchedtreeError
from ..model.views.data import Frame, Positions, Preview, Selection
from ..model.views.links import first_loop, follow, select
from ..model.views.outline import frame_of
from ..model.views.preview import comparison, preview_of
from .background import Background

T = TypeVar("T")

_SHARE_OF_DRAWING = 0.1  # of the time of a cell that takes many steps
_workbenches: WeakValueDictionary[int, Workbench] = WeakValueDictionary()


@dataclass(frozen=True)
class Task:
    """Work that the user asked for, and can cancel."""

    title: str
    running: Background
    then: Callable[[Any], object]
    is_for_draft: bool  # and so pointless once the draft or the state changes


class Workbench:
    """Get it from `Workbench.of`. The session keeps it alive, as its listener."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.state = session.state
        self.frame = frame_of(self.state)
        self.selection = (
            select(self.frame, min(self.frame.wrong)) if self.frame.wrong else first_loop(self.frame)
        )
        self.draft = ""
        self.preview: Preview | None = None
        self.message = ""
        self.task: Task | None = None
        self.views: list[Callable[[], None]] = []
        self.settings = {"sizes": "", "compiler": "", "flags": "", "threads": ""}  # of runs, as typed
        self.loop: asyncio.AbstractEventLoop | None = None
        with suppress(RuntimeError):  # outside a kernel, everything happens at once
            self.loop = asyncio.get_running_loop()
        self._rest_until = 0.0
        self._is_drawing_due = self._is_acting = False
        session.listen(self._session_changed)

    @staticmethod
    def of(session: Session) -> Workbench:
        return _workbenches.get(id(session)) or _workbenches.setdefault(id(session), Workbench(session))

    @property
    def shown(self) -> tuple[Frame, Selection]:
        """The previewed frame if there is one, with the selection in it."""
        if self.preview and self.preview.frame:
            return self.preview.frame, follow(self.frame, self.selection, self.preview.frame)
        return self.frame, self.selection

    def shown_state(self) -> State:
        return self.session.preview(self.draft) if self.preview and self.preview.frame else self.state

    def post(self, action: Callable[[], object], then: Callable[[], None] = lambda: None) -> None:
        """Act between cells. A kernel can deliver the browser's messages on another thread while one runs."""

        def act() -> None:
            self._is_acting = True
            try:
                self.catch_up()
                action()
            except SchedtreeError as error:
                self.message = str(error)
            finally:
                self._is_acting = False
                self.draw()
                then()

        if self.loop:
            self.loop.call_soon_threadsafe(act)
        else:
            act()

    def draw(self) -> None:
        start = time.perf_counter()
        self._is_drawing_due = False
        self.catch_up()
        for view in list(self.views):
            view()
        self._rest_until = start + (time.perf_counter() - start) / _SHARE_OF_DRAWING

    def catch_up(self) -> None:
        if self.state is not self.session.state:
            self.state, old = self.session.state, self.frame
            self.frame = frame_of(self.state)
            self.selection = follow(old, self.selection, self.frame)
            self.dismiss()

    def select(self, positions: Positions, member: int | None = None) -> None:
        """A node of the frame that is shown."""
        frame = self.shown[0]
        chosen = select(frame, positions, member)
        self.selection = chosen if frame is self.frame else follow(frame, chosen, self.frame)
        self.dismiss()

    def dismiss(self) -> None:
        self.draft, self.preview, self.message = "", None, ""
        if self.task and self.task.is_for_draft:
            self.cancel()

    def propose(self, step: str) -> None:
        """Show what a step would do."""
        self.dismiss()
        self.draft = step.strip()
        if not self.draft:
            return
        call = Call.parse(step)
        if call.step.slow:
            self._prepare(call, lambda: self._preview_prepared(call))
        else:
            self.preview = preview_of(self.state, self.draft)

    def apply(self, step: str, force: bool = False) -> None:
        """A refused step stays as the draft, with its witness and repairs."""
        call = Call.parse(step)

        def take() -> None:
            try:
                self.session.apply(call, force=force)
            except IllegalStep:
                self.propose(step)

        self.dismiss()
        self.draft = step.strip()
        self._prepare(call, take)

    def start(
        self, title: str, job: Callable[[], Job[T]], then: Callable[[T], object], for_draft: bool = False
    ) -> None:
        if self.task:
            raise SchedtreeError(f"wait for `{self.task.title}` to end, or cancel it")
        if self.loop is None:
            then(job().result())
        else:
            running = Background(job(), self.loop, lambda: self.post(self._finish_task))
            self.task = Task(title, running, then, for_draft)

    def cancel(self) -> None:
        if self.task:
            self.task.running.cancel()
            self.task = None

    def _finish_task(self) -> None:
        if (task := self.task) and task.running.is_finished:
            self.task = None
            task.then(task.running.job.result())

    def _prepare(self, call: Call, then: Callable[[], None]) -> None:
        """Work out a slow step in the background first."""
        state = self.state

        def finished(result: State) -> None:
            keep(call, state, result)
            then()

        if is_slow(call, state):
            self.start(call.verb, lambda: step_job(call, state), finished, for_draft=True)
        else:
            then()

    def _preview_prepared(self, call: Call) -> None:
        self.preview = comparison(self.draft, self.frame, frame_of(self.session.preview(call)))

    def _session_changed(self) -> None:
        """A loop of steps in a cell is drawn now and then, and once more when the cell ends."""
        if self._is_acting or not self.views:
            return
        if self.loop is None or time.perf_counter() > self._rest_until:
            self.draw()
        elif not self._is_drawing_due:
            self._is_drawing_due = True
            self.loop.call_soon_threadsafe(self.draw)
