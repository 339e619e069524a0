"""A loaded file and its regions."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..support.errors import SchedtreeError
from ..support.memo import cached_property
from .program import Program

# The newest rules for dividing C into regions, statements and loops. Stored steps name the rules that they
# were taken under, so the reader keeps all earlier ones: see docs/scripts.md.
NEWEST_RULES = 2


class RegionOutline(NamedTuple):
    """What is known of a region without modelling it."""

    function: str  # empty if the format names none
    lines: range  # counted from 1; empty if they are not known
    digest: str  # of its content


@dataclass(frozen=True, eq=False)
class Document:
    """A loaded file. A region is modelled when first asked for, so a bad one does not block the rest."""

    name: str
    format: str
    text: str
    titles: tuple[str, ...]  # one for each region, such as `kernel_gemm, lines 88-97`
    read_region: Callable[[int], Program]  # has to pickle
    source_outlines: tuple[RegionOutline, ...] = ()  # one for each region, if the reader can tell
    rules: int = NEWEST_RULES
    reread: Callable[[int], Document] | None = None  # by other rules, if they matter; has to pickle
    _regions: dict[int, Program] = field(default_factory=dict, repr=False)

    def region(self, index: int) -> Program:
        if not 0 <= index < len(self.titles):
            raise SchedtreeError(
                f"there is no region {index}; the regions are{self.listed_regions}", self.name
            )
        if index not in self._regions:
            self._regions[index] = self.read_region(index)
        return self._regions[index]

    @cached_property
    def outlines(self) -> tuple[RegionOutline, ...]:
        """Without the reader's own, a title can start with the function, and any edit changes every digest."""
        if self.source_outlines:
            return self.source_outlines
        whole = digest_of([self.text])
        functions = (re.match(r"[\w.$]+(?=, )", title) for title in self.titles)
        return tuple(
            RegionOutline(function[0] if function else "", range(0), digest_of([whole, str(number)]))
            for number, function in enumerate(functions)
        )

    @property
    def listed_regions(self) -> str:
        """A line for each region, to end a message with."""
        return "".join(f"\n  {number}: {title}" for number, title in enumerate(self.titles))

    def regions_of(self, function: str) -> list[int]:
        """A function of C++ needs only as much of its qualifier as tells it from the others."""
        names = {each.function for each in self.outlines if each.function.endswith(f"::{function}")}
        is_whole = any(each.function == function for each in self.outlines)
        wanted = names.pop() if len(names) == 1 and not is_whole else function
        return [number for number, outline in enumerate(self.outlines) if outline.function == wanted]

    def under_rules(self, rules: int) -> Document:
        if not 1 <= rules <= NEWEST_RULES:
            raise SchedtreeError(f"this release does not know the rules {rules}", self.name)
        return self.reread(rules) if self.reread and rules != self.rules else self

    @staticmethod
    def of(name: str, format: str, text: str, *programs: Program) -> Document:
        """A document whose regions are modelled already."""
        return Document(name, format, text, tuple(p.name for p in programs), programs.__getitem__)


def digest_of(words: Iterable[str]) -> str:
    """A short hash. Scripts store these, so it must never change."""
    return hashlib.sha256("\0".join(words).encode("utf-8", "surrogatepass")).hexdigest()[:8]
