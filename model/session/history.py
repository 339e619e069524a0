"""Every state of a session, as a tree: a step after an undo starts a branch."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from ..steps.call import Call
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.readable import Readable
from ..views.history import Entry

if TYPE_CHECKING:
    from ..measure.results import Timing, Verification


@dataclass(eq=False, repr=False)
class HistoryPoint:
    """A state, and the step that led to it from its parent."""

    number: int
    state: State
    call: Call | None = None
    parent: HistoryPoint | None = None
    children: list[HistoryPoint] = field(default_factory=list)
    redo: HistoryPoint | None = None  # the child that was last visited
    timing: Timing | None = None
    verification: Verification | None = None

    def __repr__(self) -> str:
        return f"<Point {self.number}: {self.step or 'start'}>"

    @property
    def step(self) -> str:
        return str(self.call or "")

    @property
    def way(self) -> list[HistoryPoint]:
        """The points from the start to here, both included."""
        found = [self]
        while found[-1].parent:
            found.append(found[-1].parent)
        return found[::-1]

    @property
    def calls(self) -> list[Call]:
        """The steps from the start to here."""
        return [point.call for point in self.way if point.call]


class History(Readable):
    """The tree of points, numbered in the order they were made, from 0 for the start."""

    def __init__(self, start: State) -> None:
        self.points = [HistoryPoint(0, start)]
        self.current = self.points[0]

    def __getitem__(self, number: int) -> HistoryPoint:
        if not 0 <= number < len(self.points):
            raise SchedtreeError(
                f"the history has no point {number}; its points are 0 to {len(self.points) - 1}"
            )
        return self.points[number]

    def __str__(self) -> str:
        return "\n".join(
            f"{'>' if point is self.current else ' '} {point.number}: "
            + (f"{point.step}  (after {point.parent.number})" if point.parent else "start")
            for point in self.points
        )

    def __len__(self) -> int:
        return len(self.points)

    def entries(self, first: int = 0) -> list[Entry]:
        """The points from number `first` on, as plain data."""
        return [
            Entry(p.parent.number if p.parent else None, p.step or "start", p.state.verdict.word)
            for p in self.points[first:]
        ]

    def record(self, call: Call, state: State) -> None:
        point = HistoryPoint(len(self.points), state, call, self.current)
        self.points.append(point)
        self.current.children.append(point)
        self.current.redo = self.current = point

    def undo(self) -> bool:
        parent = self.current.parent
        if parent:
            parent.redo, self.current = self.current, parent
        return parent is not None

    def redo(self) -> bool:
        child = self.current.redo
        self.current = child or self.current
        return child is not None

    def jump(self, number: int) -> None:
        """Go to a point. From any point on the way to it, redo then leads towards it."""
        self.current = self[number]
        for parent, child in pairwise(self.current.way):
            parent.redo = child
