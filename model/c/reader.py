"""Reads a C file."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

from .. import limits
from ..ir import document
from ..ir.document import Document, OutlineQuery, RegionOutline
from ..ir.program import Program
from ..support.errors import SchedtreeError
from ..support.isltools import isl_errors
from .parse.flags import LoadFlags
from .parse.rules import ReaderRules

if TYPE_CHECKING:
    from .extract.file import File

_FRAMES_PER_LEVEL = 8


def read_c(data: bytes, name: str, cflags: Sequence[str] = (), rules: int | None = None) -> Document:
    """Parse a C file. `cflags` are those of `load`. The document's text encodes back to the same bytes."""
    rules = rules or document.NEWEST_RULES
    from .parse.project import flags_for  # it loads libclang

    flags = flags_for(name, cflags, ReaderRules(rules).finds_database)
    reader = _RegionReader(data, name, flags, rules)
    reader.outlines(OutlineQuery(1))  # refuses a file without regions
    text, reread = data.decode("utf-8", "surrogateescape"), partial(read_c, data, name, tuple(cflags))
    return Document(name, "c", text, (), reader, reader.outlines, rules, reread)


def reader_arguments(loaded: Document) -> tuple[bytes, str, LoadFlags]:
    """The content, name and flags that a C file was read with."""
    if not isinstance(loaded.read_region, _RegionReader):
        raise SchedtreeError(f"only a C file has a list of loops, and this is {loaded.format}", loaded.name)
    return loaded.read_region._arguments


class _RegionReader:
    """Models a C file's regions. It pickles without clang's objects, and parses again when needed."""

    def __init__(self, data: bytes, name: str, flags: LoadFlags, rules: int) -> None:
        self._arguments, self._rules = (data, name, flags), rules

    def __getstate__(self) -> dict[str, object]:
        return {"_arguments": self._arguments, "_rules": self._rules}

    @cached_property
    def file(self) -> File:
        from .extract.file import File

        return File(*self._arguments, self._rules)

    def outlines(self, query: OutlineQuery) -> tuple[RegionOutline, ...]:
        with room_for_nesting(), isl_errors(f"cannot model {self._arguments[1]}"):
            return self.file.outlines(query)

    def __call__(self, index: int) -> Program:
        with room_for_nesting(), isl_errors(f"cannot model {self._arguments[1]}"):
            return self.file.program(index)


@contextmanager
def room_for_nesting() -> Iterator[None]:
    """Lets Python recurse as deep as C may nest."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + _FRAMES_PER_LEVEL * limits.SYNTAX_DEPTH)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
