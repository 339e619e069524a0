"""Work in the background of a screen, and how far it is."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from textual.screen import Screen
from textual.timer import Timer
from textual.worker import Worker

from ...model.support.errors import SchedtreeError
from .paint import Spans, key_hints

_QUIET_SECONDS = 0.25  # quicker work is not announced
_TICK_SECONDS = 0.1
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


@dataclass
class Job:
    group: str
    label: str
    detail: str = ""
    started: float = field(default_factory=time.monotonic)
    keeps_best: bool = False  # if it is stopped, which is gentler than cancelling it
    stop: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def can_stop(self) -> bool:
        return self.keeps_best and bool(self.detail) and not self.stop.is_set()

    def progress(self, detail: str) -> None:
        self.detail = detail


class Jobs:
    def __init__(
        self, screen: Screen[None], failed: Callable[[SchedtreeError], None], tick: Callable[[], None]
    ) -> None:
        """`tick` is called often while there are jobs, and once after."""
        self._screen, self._failed, self._tick = screen, failed, tick
        self._timer: Timer | None = None
        self._running: dict[Worker[None], Job] = {}

    def launch(self, group: str, label: str, work: Callable[[Job], Awaitable[None]]) -> None:
        job = Job(group, label)

        async def guarded() -> None:
            try:
                await asyncio.sleep(0)  # Textual's tasks may start eagerly, before this one is listed
                await work(job)
            except SchedtreeError as error:
                self._failed(error)
            finally:
                self._running = {w: other for w, other in self._running.items() if other is not job}

        worker: Worker[None] = self._screen.run_worker(guarded, group=group, description=group)
        self._running[worker] = job
        self._timer = self._timer or self._screen.set_interval(_TICK_SECONDS, self._on_timer)

    def _on_timer(self) -> None:
        self._tick()
        if self._timer and not self._running:
            self._timer.stop()
            self._timer = None

    def has(self, *groups: str) -> bool:
        """Of these groups, or of any."""
        return any(not groups or job.group in groups for job in self._running.values())

    def cancel(self, *groups: str) -> list[Job]:
        chosen = [worker for worker, job in self._running.items() if job.group in groups]
        for worker in chosen:
            worker.cancel()
        return [self._running.pop(worker) for worker in chosen]

    def stop_search(self) -> bool:
        """Whether there was one to stop."""
        searches = [job for job in self._running.values() if job.can_stop]
        for job in searches:
            job.stop.set()
        return bool(searches)

    @property
    def status(self) -> Spans:
        """Of the oldest job, once it is slow."""
        job = next(iter(self._running.values()), None)
        seconds = time.monotonic() - job.started if job else 0
        if job is None or seconds < _QUIET_SECONDS:
            return []
        spinner = _SPINNER[int(seconds * 10) % len(_SPINNER)]
        text = f" {spinner} {job.label[:30]}, {seconds:.0f} s"
        return [
            (text, "strong accent"),
            (" ", ""),
            *key_hints(("Esc", "stops" if job.can_stop else "cancels")),
            (f" {job.detail}", "faint"),
        ]
