"""The error that every failure a user can cause is reported with."""

from .refusal import Refusal


class SchedtreeError(Exception):
    """Bad input or a refused request. `place` is `file:line[:column]` where one is known."""

    exit_status = 2
    refusal: Refusal | None = None  # set if the cause is an illegal state

    def __init__(self, message: str, place: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]
