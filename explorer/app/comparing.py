"""The dialog that shows two points of the history side by side."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ...model.views.data import SideBySide, SignedLine
from .dialogs import Reader
from .paint import DIFF_ROLES, Spans, c_spans, width_of, wrapped


class ComparisonDialog(Reader):
    def __init__(self, title: str, headings: Sequence[Sequence[Spans]], compared: SideBySide) -> None:
        """`headings` are the lines above each of the two columns."""
        self._headings, self._compared = headings, compared
        super().__init__(title, [])

    def on_resize(self) -> None:
        self.page.show(list(self._lines(max((self.app.size.width - 8) // 2, 8))))

    def _lines(self, width: int) -> Iterator[Spans]:
        compared = self._compared
        for pair in zip_longest(*self._headings, fillvalue=[]):
            yield from _beside(pair, width)
        yield from _beside([[(text, "estimate")] for text in compared.estimates], width)
        for heading, pairs in ("Tree", compared.tree), ("Code", compared.code):
            yield [(heading, "strong accent")]
            for lines in pairs:
                yield from _beside([_signed(line, is_code=heading == "Code") for line in lines], width)
        yield [("Order", "strong accent")]
        yield from ([(line, "")] for line in compared.order)


def _signed(line: SignedLine, is_code: bool) -> Spans:
    spans = [(line.sign, ""), *(c_spans(line.text) if is_code else [(line.text, "")])]
    return [(text, f"{DIFF_ROLES.get(line.sign, '')} {role}") for text, role in spans]


def _beside(columns: Sequence[Spans], width: int) -> Iterator[Spans]:
    for left, right in zip_longest(*(wrapped(column, width) for column in columns), fillvalue=[]):
        yield [*left, (" " * (width - width_of(left)) + " │ ", "faint"), *right]
