"""What a `Workbench` tells the front end that draws it.

Listeners are called at once, not through a queue, so a key that was typed ahead always meets the new state.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..support.refusal import Refusal
from ..views.data import Frame
from .answers import RunResult


@dataclass(frozen=True)
class StateChanged:
    """Another point of the history is current. The selection has followed, and the preview is gone."""

    previous: Frame | None  # None if the file is new
    has_new_points: bool
    is_rebuilt: bool  # whether the whole history was built again from the files


@dataclass(frozen=True)
class SelectionChanged:
    pass


@dataclass(frozen=True)
class PreviewChanged:
    pass


@dataclass(frozen=True)
class StepsTaken:
    steps: Sequence[str]


@dataclass(frozen=True)
class StepRefused:
    step: str
    refusal: Refusal


@dataclass(frozen=True)
class Travelled:
    direction: Literal["undo", "redo"]
    step: str | None  # None if there was nothing to undo or redo


@dataclass(frozen=True)
class RunEnded:
    point: int  # that the result is about; after tuning, the end of the tuned steps
    result: RunResult


@dataclass(frozen=True)
class TurnEnded:
    """A change has ended, however that went. Panes that had to give way to it can be filled again."""


@dataclass(frozen=True)
class JobStarted:
    pass


@dataclass(frozen=True)
class JobAdvanced:
    """A job has reported progress, or has ended."""


@dataclass(frozen=True)
class JobFailed:
    error: Exception  # anything but a SchedtreeError is a fault in the code


Event: TypeAlias = (
    StateChanged
    | SelectionChanged
    | PreviewChanged
    | StepsTaken
    | StepRefused
    | Travelled
    | RunEnded
    | TurnEnded
    | JobStarted
    | JobAdvanced
    | JobFailed
)
