"""Lets a result be read as the last line of a notebook cell."""

from typing import Any


class Readable:
    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))
