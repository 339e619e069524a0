"""Base classes for values that a notebook shows as the last line of a cell."""

from collections.abc import Callable
from typing import Any, ClassVar


class Readable:
    """A value that a notebook shows as its `str`."""

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))


class ShownAsHtml:
    """A value that a notebook shows as HTML. The `schedtree` package sets `render` when it is imported."""

    render: ClassVar[Callable[[object], str]]

    def _repr_html_(self) -> str:
        return ShownAsHtml.render(self)
