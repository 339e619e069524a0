"""The protocol that every file format implements.

To add a format, write `NAME_format.py` in this folder: subclass `Format` there, and list an instance in
the module's `FORMATS`. All such modules are imported at start-up, so a large format imports its reader
and writer inside the functions that call them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import PurePath
from pkgutil import iter_modules
from typing import Protocol

from ..ir.document import Document
from ..ir.origin import ProgramOrigin
from ..ir.program import Program
from ..support.files import decode
from ..tree.nodes import Domain


@dataclass(frozen=True)
class InputFile:
    """A file to read."""

    name: str
    data: bytes
    cflags: Sequence[str] = ()

    @cached_property
    def text(self) -> str:
        """The content with plain newlines. It is an error if that is not UTF-8."""
        return decode(self.data, self.name)

    @property
    def extension(self) -> str:
        return PurePath(self.name).suffix.lower()


@dataclass(frozen=True)
class ExportRequest:
    """What to write: one region's program in the order of `tree`."""

    document: Document
    region: int
    program: Program
    tree: Domain
    other_regions: dict[int, tuple[Program, Domain]]  # those that steps have changed too
    force: bool
    steps: Sequence[str] = ()  # those that led here, for a comment


@dataclass(frozen=True)
class FormatWriter:
    """A kind of export, which has its format's name."""

    write: Callable[[ExportRequest], str]
    extensions: tuple[str, ...]  # of output files that get this kind; the first is the one to suggest
    description: str = ""  # a few words for the export menu
    writes_other_regions: bool = False  # so they have to be legal too
    needs_own_input: bool = False  # it can write only a program whose default export it is


class Format(Protocol):
    """A file format. Only `name` and `read` are required."""

    name: str  # for `--format`, `--emit` and `Document.format`
    extensions: tuple[str, ...] = ()  # in lower case; they count only if no format recognises the content
    rank: int = 10  # of the formats that recognise a text, the one with the lowest rank reads it
    writer: FormatWriter | None = None
    holds_results: bool = False  # a file has both a tool's input and its result, which `use-tree` takes
    bare_origin: ProgramOrigin = ProgramOrigin()  # for a region of which only the schedule could be read

    def recognises(self, text: str, extension: str) -> bool:
        """Whether a file is in this format. `text` has no comment lines (`#`) and no Markdown fences."""
        return False

    @abstractmethod
    def read(self, file: InputFile) -> Document:
        """Raise `SchedtreeError`, with the place, for a fault in the file."""

    @property
    def default_export(self) -> str:
        """The kind of export for a program of this format, if the user names none."""
        return self.name if self.writer else "isl"

    # The rest is for `use-tree`, which puts a schedule from a file of this format on another program.

    def candidate_regions(self, document: Document, program: Program, region: int) -> list[int]:
        """The regions of `document` that may be a schedule for `program`, which is number `region`."""
        return list(range(len(document.titles)))

    def stated_tree(self, program: Program) -> Domain:
        """The order that the file states for `program`, which this format read."""
        return program.tree

    def own_result(self, document: Document, region: int, program: Program) -> tuple[Program, Domain] | None:
        """The program and tree, if the file is what this format's tool made of `program` and needs special care."""
        return None


class SourceOrderFormat(Format, Protocol):
    """A format whose regions come in the order of the source, so that two files match region by region."""

    def candidate_regions(self, document: Document, program: Program, region: int) -> list[int]:
        regions = list(range(len(document.titles)))
        return [region] if region in regions else regions


def declared_formats() -> list[Format]:
    """The `FORMATS` of every module in this folder whose name ends in `_format`."""
    package = import_module(__name__.rpartition(".")[0])
    names = (module.name for module in iter_modules(package.__path__) if module.name.endswith("_format"))
    return [format for name in names for format in import_module(f"{package.__name__}.{name}").FORMATS]
