"""The plain data that the service takes and answers with. Nothing here imports isl."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from ..measure.results import CompiledLoop, Timing, Tuning, Verification
from ..measure.settings import DEFAULTS, Settings
from ..views.data import Frame, Selection, StepInfo, Template
from ..views.export_kind import ExportKind
from ..views.history import Entry, way_to
from .records import RecordedCode

RunKind: TypeAlias = Literal["verify", "time", "tune"]
Route: TypeAlias = str | tuple[str, ...]  # a step, or several; empty for none
RunResult: TypeAlias = Verification | Timing | Tuning


class RunSetup(NamedTuple):
    """How to verify, time and tune."""

    settings: Settings = DEFAULTS
    budget: int = 60  # seconds, for tuning
    text: str = ""  # as it was typed

    def __hash__(self) -> int:
        """So that a request that holds it can be kept. The settings' sizes are a dictionary."""
        return hash(self.text)


class KeptResult(NamedTuple):
    """What the history keeps of a run. It is text, so that the journal can hold it."""

    badge: str
    text: str


class CompiledState(NamedTuple):
    """What a compiler made of a state."""

    command: str
    assembly: tuple[str, ...]
    loops: Mapping[Selection, CompiledLoop]
    other_compilers: tuple[str, ...]


class Unfolding(NamedTuple):
    """Ordinary steps that give the same order as one step of the history."""

    steps: tuple[str, ...]  # none if there is nothing but a raw edit to show
    can_replace: bool  # whether they are loop steps alone, and end with the same program and verdict
    summary: str


class OpenOptions(NamedTuple):
    """How to read a file, and which steps to take on it."""

    file: str
    cflags: tuple[str, ...] = ()
    scop: int | None = None
    format: str | None = None
    scripts: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    steps_code: RecordedCode | None = None  # that `steps` were first taken on


class SavedHistory(NamedTuple):
    """A history as text, from which it can be built again."""

    steps: Sequence[tuple[int, str]] = ()  # for each point after the start, its parent and its step
    current: int = 0
    code: RecordedCode | None = None  # that the steps were taken on


@dataclass(frozen=True)
class Snapshot:
    """The session after a change."""

    frame: Frame
    first_entry: int
    entries: list[Entry]  # the history from `first_entry` on; the points before it were in earlier snapshots
    current: int
    region: int
    has_other_regions: bool
    code: RecordedCode | None  # that the steps were taken on; None if it is as in the last snapshot
    function: str = ""  # that the region is in, if the file names one


@dataclass(frozen=True)
class OpenedFile:
    snapshot: Snapshot
    program: str  # the file that holds it, which a script names in its `load` line
    scripts: tuple[str, ...]
    digest: str
    kinds: tuple[ExportKind, ...]  # the file's own first
    notes: tuple[str, ...]
    catalogue: dict[str, StepInfo]
    lost: tuple[str, ...]  # why steps of the earlier history could not be taken again
    stopped: str  # why the scripts' steps ended early


class SubtreeText(NamedTuple):
    yaml: str
    word: str  # the same, quoted as an argument of a step
    templates: Mapping[str, Template]  # by the kind of node that they put around it


def steps_to(entries: Sequence[Entry], point: int) -> list[str]:
    """The steps that lead from the start to a point."""
    return [entries[number].step for number in way_to(entries, point)[1:]]
