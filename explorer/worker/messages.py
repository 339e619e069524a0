"""What passes between the app and its processes. Nothing here imports isl."""

import pickle
import struct
from dataclasses import dataclass
from typing import NamedTuple

from ...model.support.errors import SchedtreeError
from ...model.views.data import Frame, StepInfo
from ...model.views.export_kind import ExportKind
from ...model.views.history import Entry

LENGTH = struct.Struct("!Q")  # before each pickled message


def packed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


class Refusal(NamedTuple):
    """A SchedtreeError on its way."""

    message: str
    is_illegal: bool = False
    repairs: tuple[tuple[str, ...], ...] = ()


class Refused(SchedtreeError):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.message)
        self.is_illegal, self.repairs = refusal.is_illegal, refusal.repairs


class Progress(NamedTuple):
    text: str


@dataclass(frozen=True)
class Snapshot:
    """The session after a change."""

    frame: Frame
    first_entry: int
    entries: list[Entry]  # the history from `first_entry` on
    current: int
    region: int
    regions: tuple[str, ...]


@dataclass(frozen=True)
class Opened:
    snapshot: Snapshot
    program: str  # the file that holds it, which a script names in its `load` line
    scripts: tuple[str, ...]
    digest: str
    kinds: tuple[ExportKind, ...]  # the file's own first
    notes: tuple[str, ...]
    catalogue: dict[str, StepInfo]
    lost: tuple[str, ...]  # why steps of the earlier history could not be taken again
    stopped: str  # why the scripts' steps ended early


class Dot(NamedTuple):
    """A point of a plot."""

    x: int
    y: int
    instance: str
    time: int
    tile: int | None
    shade: int


class Link(NamedTuple):
    """A dependence between two dots, by their indices."""

    source: int
    sink: int
    what: str
    violated: bool


@dataclass(frozen=True)
class Chart:
    """`views.plot.Plot` in two dimensions. The first loop runs downwards, as rows do."""

    loops: tuple[str, ...]
    axes: tuple[str, ...]
    parameters: dict[str, int]
    dots: tuple[Dot, ...]
    links: tuple[Link, ...]
    notes: tuple[str, ...]


class Outcome(NamedTuple):
    """Of compiling and running."""

    ok: bool
    text: str
    badge: str  # for the history
    steps: tuple[str, ...] = ()  # that tuning found
