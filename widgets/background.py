"""A job that the kernel's event loop waits for, so that cells and clicks go on meanwhile."""

from asyncio import AbstractEventLoop
from collections.abc import Callable
from typing import Any

from ..model.session.interruptible import Job


class Background:
    """`on_news` is called after each report, and once more when `is_finished`."""

    def __init__(self, job: Job[Any], loop: AbstractEventLoop, on_news: Callable[[], None]) -> None:
        self.job, self._loop, self._on_news = job, loop, on_news
        self.is_finished = False
        loop.add_reader(job.fileno(), self._read)

    def cancel(self) -> None:
        if not self.is_finished:
            self._loop.remove_reader(self.job.fileno())
        self.job.cancel()

    def _read(self) -> None:
        if self.job.receive():
            self._loop.remove_reader(self.job.fileno())
            self.is_finished = True
        self._on_news()
