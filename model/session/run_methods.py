"""The methods of a session that compile and run code. Each imports its machinery when it is called."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Self, TypedDict, Unpack

from ..measure.settings import UNWATCHED, Settings, Watch

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from ..measure.results import Timing, Tuning, Verification
    from ..measure.table import Sweep
    from .history import History


class Choices(TypedDict, total=False):
    """The fields of `Settings`."""

    params: Mapping[str, int]
    compiler: str | None
    flags: str
    threads: int
    repeats: int
    timeout: float
    memory: int


class RunMethods:
    history: History

    def apply_all(self, steps: Iterable[str]) -> Self:
        raise NotImplementedError

    def _changed(self) -> Self:
        raise NotImplementedError

    def verify(self, *, watch: Watch = UNWATCHED, **settings: Unpack[Choices]) -> Verification:
        """Run the original and the current code on the same random data, and compare what they write."""
        from ..measure.verify import verify

        point = self.history.current
        point.verification = verify(point.state, Settings(**settings), watch)
        self._changed()
        return point.verification

    def time(self, *, watch: Watch = UNWATCHED, **settings: Unpack[Choices]) -> Timing:
        """Time the current code against the original. `params` gives sizes; the others are chosen."""
        from ..measure.timing import time_state

        point = self.history.current
        point.timing = time_state(point.state, Settings(**settings), watch)
        self._changed()
        return point.timing

    def tune(
        self,
        budget: float = 60,
        *,
        executor: Executor | None = None,
        jobs: int = 4,
        watch: Watch = UNWATCHED,
        **settings: Unpack[Choices],
    ) -> Tuning:
        """Search for `budget` seconds for steps that make the code faster, and take them."""
        from ..tune.tune import tune

        found = tune(self.history.current.state, budget, Settings(**settings), watch, executor, jobs)
        if found.timing:
            self.apply_all(found.steps)
            self.history.current.timing = found.timing
            self._changed()
        return found

    def sweep(
        self,
        steps: str | Iterable[str],
        values: Mapping[str, Iterable[object]],
        *,
        executor: Executor | None = None,
        jobs: int = 4,
        watch: Watch = UNWATCHED,
        **settings: Unpack[Choices],
    ) -> Sweep:
        """Time steps such as `tile i sizes={b}` for every combination of `values`. The session stays as it is."""
        from ..measure.sweep import sweep

        return sweep(self.history.current.state, steps, values, Settings(**settings), watch, executor, jobs)
