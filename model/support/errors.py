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

    def in_a_line(self, file: str) -> str:
        """The first line, for a list in which `file` is named already."""
        place, message = self.place or file, self.message.partition("\n")[0]
        if place.startswith(f"{file}:"):
            place = f"line {place[len(file) + 1 :].partition(':')[0]}"
        return message if place == file else f"{place}: {message}"

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]
