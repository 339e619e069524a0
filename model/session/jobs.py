"""Work in the background of a front end, which the user can follow and cancel."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar

from ..support.processes import ChildProcess
from .events import Event, JobAdvanced, JobFailed, JobStarted

Subject = TypeVar("Subject")
R = TypeVar("R")

# change: of the session or a file, in turn. views: fills panes. run: compiles and runs. moves: checks many moves.
# survey: lists the loops.
JobGroup: TypeAlias = Literal["change", "preview", "views", "run", "moves", "survey"]
Work: TypeAlias = Callable[["Job"], Awaitable[None]]

_CLEAN_UP_SECONDS = 2.0  # for a cancelled run to end its compiler and remove its files


@dataclass(eq=False)
class Job:
    group: JobGroup
    label: str
    emit: Callable[[Event], None]
    progress: str = ""
    started: float = field(default_factory=time.monotonic)
    has_begun: bool = False
    keeps_best: bool = False  # whether stopping it gives a result, the best so far
    _hang_up: Callable[[], None] | None = None

    @property
    def can_stop(self) -> bool:
        return self.keeps_best and bool(self.progress) and self._hang_up is not None

    def stop(self) -> None:
        """Ask for the result so far, which is gentler than cancelling."""
        if self._hang_up:
            self._hang_up()
        self._hang_up = None

    def report(self, progress: str) -> None:
        self.progress = progress
        self.emit(JobAdvanced())

    async def run_in(self, child: ChildProcess[Subject], request: Callable[[Subject], R]) -> R:
        """Have a child answer one request, with its progress shown as this job's. The child is gone afterwards."""
        self._hang_up = child.hang_up
        try:
            return await child.call_async(request, self.report)
        except asyncio.CancelledError:
            if self.group == "run":
                with suppress(TimeoutError):
                    async with asyncio.timeout(_CLEAN_UP_SECONDS):
                        await child.wind_down()
            raise
        finally:
            child.kill()


class Jobs:
    """The jobs under way, oldest first."""

    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit
        self._running: dict[Job, asyncio.Task[None]] = {}

    def launch(self, group: JobGroup, label: str, work: Work) -> None:
        """Without an event loop, as in a plain script, the work is done before this returns."""
        job = Job(group, label, self._emit)
        if loop := running_loop():
            self._running[job] = loop.create_task(self._run(job, work))
            self._emit(JobStarted())
        else:
            with suppress(StopIteration):
                self._run(job, work).send(None)
                raise RuntimeError(f"`{label}` had to wait, which needs an event loop")

    def of(self, *groups: JobGroup) -> list[Job]:
        """Those of these groups, or all."""
        return [job for job in self._running if not groups or job.group in groups]

    def has(self, *groups: JobGroup) -> bool:
        return bool(self.of(*groups))

    def cancel(self, *groups: JobGroup) -> list[Job]:
        """Cancel those of these groups, or all, and return them."""
        cancelled = self.of(*groups)
        for job in cancelled:
            self._running.pop(job).cancel()
        return cancelled

    def stop_search(self) -> bool:
        """Stop any search that can give its best so far. False if there is none."""
        searches = [job for job in self._running if job.can_stop]
        for job in searches:
            job.stop()
        return bool(searches)

    async def let_begin(self) -> None:
        """Return once every job has either ended or come to a point where it waits."""
        while not all(job.has_begun for job in self._running):
            await asyncio.sleep(0)

    async def _run(self, job: Job, work: Work) -> None:
        if job not in self._running and running_loop():
            await asyncio.sleep(0)  # Textual's tasks may start eagerly, before `launch` has listed this one
        job.has_begun = True
        try:
            await work(job)
        except Exception as error:
            self._emit(JobFailed(error))
        finally:
            self._running.pop(job, None)
            self._emit(JobAdvanced())


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
