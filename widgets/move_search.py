"""The moves at the selection. Among many statements each takes a while to check, so that is done apart."""

from ..model.session.jobs import Job, running_loop
from ..model.session.local import LocalHost
from ..model.session.requests import SERVICE, Request
from ..model.session.workbench import Workbench
from ..model.steps.state import State
from ..model.support.errors import SchedtreeError
from ..model.views.data import Offer, Selection

_MANY_STATEMENTS = 24


class MoveSearch:
    def __init__(self, bench: Workbench, host: LocalHost) -> None:
        self._bench, self._host = bench, host
        self._subject: tuple[State, Selection] | None = None  # of the last search
        self._found: tuple[Offer, ...] | SchedtreeError | None = None  # by its job, if it had one

    def is_checking(self) -> bool:
        """Whether a job is still at it. This starts one if the selection is new and needs it."""
        bench = self._bench
        if (
            subject := (self._host.service.session.history[bench.point].state, bench.selection)
        ) != self._subject:
            bench.jobs.cancel("moves")
            self._subject, self._found = subject, None
            row, request = (
                bench.frame.row(bench.selection),
                Request(SERVICE.offers, bench.point, bench.selection),
            )
            if running_loop() and row.loops and len(row.statements) > _MANY_STATEMENTS:
                bench.jobs.launch("moves", "checking the moves", lambda job: self._search(request, job))
        return bench.jobs.has("moves")

    def offers(self) -> tuple[Offer, ...]:
        """The moves, once `is_checking` is false."""
        if isinstance(self._found, SchedtreeError):
            raise self._found
        return self._found or self._host.service.offers(self._bench.point, self._bench.selection)

    async def _search(self, request: Request[tuple[Offer, ...]], job: Job) -> None:
        try:
            self._found = await self._host.run_apart(request, job)
        except SchedtreeError as error:
            self._found = error
