"""Reads a C file."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from .. import limits
from ..ir.document import Document
from ..ir.program import Program
from ..support.isltools import isl_errors
from .parse.flags import LoadFlags, parse_flags

if TYPE_CHECKING:
    from .extract.file import File

_FRAMES_PER_LEVEL = 8


def read_c(data: bytes, name: str, cflags: Sequence[str] = ()) -> Document:
    """Parse a C file. `cflags` are -I, -D, -U and -std=. The document's text encodes back to the same bytes."""
    reader = _RegionReader(data, name, parse_flags(cflags))
    with _room_for_nesting(), isl_errors(f"cannot model {name}"):
        titles = reader.file.titles
    return Document(name, "c", data.decode("utf-8", "surrogateescape"), titles, reader)


class _RegionReader:
    """Models a C file's regions. It pickles without clang's objects, and parses again when needed."""

    def __init__(self, data: bytes, name: str, flags: LoadFlags) -> None:
        self._arguments = (data, name, flags)

    def __getstate__(self) -> dict[str, object]:
        return {"_arguments": self._arguments}

    @cached_property
    def file(self) -> File:
        from .extract.file import File

        return File(*self._arguments)

    def __call__(self, index: int) -> Program:
        with _room_for_nesting(), isl_errors(f"cannot model {self._arguments[1]}"):
            return self.file.program(index)


@contextmanager
def _room_for_nesting() -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + _FRAMES_PER_LEVEL * limits.SYNTAX_DEPTH)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
