"""A loaded file and its regions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ..support.errors import SchedtreeError
from .program import Program


@dataclass(frozen=True, eq=False)
class Document:
    """A loaded file. A region is modelled when first asked for, so a bad one does not block the rest."""

    name: str
    format: str
    text: str
    titles: tuple[str, ...]  # one for each region, such as `kernel_gemm, lines 88-97`
    read_region: Callable[[int], Program]  # has to pickle
    _regions: dict[int, Program] = field(default_factory=dict, repr=False)

    def region(self, index: int) -> Program:
        if not 0 <= index < len(self.titles):
            listed = "".join(f"\n  {i}: {title}" for i, title in enumerate(self.titles))
            raise SchedtreeError(f"there is no region {index}; the regions are{listed}", self.name)
        if index not in self._regions:
            self._regions[index] = self.read_region(index)
        return self._regions[index]

    @staticmethod
    def of(name: str, format: str, text: str, *programs: Program) -> Document:
        """A document whose regions are modelled already."""
        return Document(name, format, text, tuple(p.name for p in programs), programs.__getitem__)
