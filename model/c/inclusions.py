"""Statements that a function takes from an `#include`.

The reader puts them in that line's place, all on one line, so each other line of the file keeps its number.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from .parse.source import CSource, Directive, header_source

_ENDS = frozenset(";}")
_BEFORE_STATEMENT = _ENDS | {"{", ")", "else"}


class Inclusion(NamedTuple):
    """An `#include` line of the file, and the text that stands for it."""

    begin: int
    line: bytes
    text: bytes
    header: str


def has_inner_includes(source: CSource) -> bool:
    """Whether an `#include` stands inside braces."""
    return any(_inner_includes(source))


def inclusions_in(source: CSource, headers: Mapping[int, tuple[str, str]]) -> tuple[Inclusion, ...]:
    """`headers` has the name and text of each of the user's headers, by an offset in its first `#include`."""
    lines, found = [*_inner_includes(source)], []
    by_words = {line.words: headers[at] for line in lines for at in headers if line.begin <= at < line.end}
    for line in lines:
        if line.words in by_words and line.words[1].startswith(('"', "<")):
            name, text = by_words[line.words]
            if statements := _on_one_line(header_source(text)):
                written = source.raw[line.begin : line.end]
                statements += "\n" * written.count("\n")
                found.append(
                    Inclusion(line.begin, written.encode("latin-1"), statements.encode("latin-1"), name)
                )
    return tuple(found)


def with_inclusions(data: bytes, inclusions: Sequence[Inclusion]) -> bytes:
    """The file as the reader sees it."""
    for each in reversed(inclusions):
        data = data[: each.begin] + each.text + data[each.begin + len(each.line) :]
    return data


def places_of(inclusions: Sequence[Inclusion]) -> Iterator[tuple[range, Inclusion]]:
    """Where the text of each is in the result of `with_inclusions`."""
    growth = accumulate((len(each.text) - len(each.line) for each in inclusions), initial=0)
    for each, shift in zip(inclusions, growth, strict=False):
        yield range(each.begin + shift, each.begin + shift + len(each.text)), each


def _inner_includes(source: CSource) -> Iterator[Directive]:
    for line in source.directives:
        if line.words[:1] == ("include",) and len(line.words) > 1:
            before = source.tokens[: source.index(line.begin)]
            if before.count("{") > before.count("}") and before[-1] in _BEFORE_STATEMENT:
                yield line


def _on_one_line(header: CSource) -> str | None:
    """None unless it holds only statements and pragmas, which mean the same in another file."""
    if not header.tokens or header.tokens[-1] not in _ENDS or {"__FILE__", "__LINE__"} & header.names:
        return None
    if any(
        line.words[:1] != ("pragma",) or line.words[1:2] in (("once",), ("scop",))
        for line in header.directives
    ):
        return None
    pieces = [(start, header.end_of(at), header.tokens[at]) for at, start in enumerate(header.starts)]
    for line in header.directives:
        words = header.without_comments(line.begin, line.end).partition("pragma")[2].strip()
        if not words.isascii() or '"' in words or "\\" in words:
            return None
        pieces.append((line.begin, line.end, f'_Pragma("{words}")'))
    text, position = [], None
    for begin, end, piece in sorted(pieces):
        gap = "" if position is None else header.raw[position:begin]
        if gap.startswith("\\") or "\n" in piece:
            return None  # a token may be continued on the next line
        text.append(f" {piece}" if gap else piece)
        position = end
    return "".join(text)
