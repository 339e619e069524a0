"""The offer of the steps that were clicked before a cell ran again, or before the kernel restarted."""

from ..model.session.answers import SavedHistory
from ..model.session.events import Event, StepsTaken, TurnEnded
from ..model.session.jobs import Job
from ..model.session.kept_steps import KeptSteps, restore_steps
from ..model.session.requests import SERVICE, Request
from ..model.session.session import Session
from ..model.session.workbench import Workbench
from ..model.support.errors import SchedtreeError


class Recovery:
    """Steps that only cells took are not kept, as the cells take them again."""

    def __init__(self, session: Session, bench: Workbench) -> None:
        self.kept = KeptSteps(session)
        self.has_clicked = False
        self.failure = ""  # why the steps could not be kept
        self._bench = bench
        bench.listeners.append(self._on_event)

    def restore(self) -> None:
        if not (earlier := self.kept.offer):
            return

        async def work(_: Job) -> None:
            saved = SavedHistory(earlier.steps, earlier.current, earlier.code)
            try:
                lost = await self._bench.host.ask(Request(restore_steps, saved))
            finally:
                self._bench.adopt(await self._bench.host.ask(Request(SERVICE.snapshot)))
            self.has_clicked = True
            if lost:  # the offer stays, so that nothing is lost
                raise SchedtreeError("\n  ".join(("some of the steps no longer apply:", *lost)))
            self.kept.record()
            if self.kept.offer is earlier:  # its steps go by other names now
                self.kept.discard_offer()

        self._bench.in_turn("restoring the steps", work)

    def _on_event(self, event: Event) -> None:
        self.has_clicked |= isinstance(event, StepsTaken)
        if self.has_clicked and isinstance(event, TurnEnded):
            try:
                self.kept.record()
                self.failure = ""
            except SchedtreeError as error:
                self.failure = str(error)
