"""What a `Workbench` tells the front end that draws it.

Listeners are called at once, not through a queue, so a key that was typed ahead always meets the new state.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from ..support.refusal import Refusal
from ..views.data import Frame
from ..views.trials import TrialList
from .answers import RunResult


class StateChanged(NamedTuple):
    """Another point of the history is current. The selection has followed, and the preview is gone."""

    previous: Frame | None  # None if the file is new
    has_new_points: bool
    is_rebuilt: bool  # whether the whole history was built again from the files


class SelectionChanged(NamedTuple):
    pass


class PreviewChanged(NamedTuple):
    pass


class ConsequencesFound(NamedTuple):
    """They follow the preview, as they take longer."""


class StepsTaken(NamedTuple):
    steps: Sequence[str]


class StepRefused(NamedTuple):
    step: str
    refusal: Refusal


class Travelled(NamedTuple):
    direction: Literal["undo", "redo"]
    step: str | None  # None if there was nothing to undo or redo


class StepUnfolded(NamedTuple):
    point: int  # that the step led to
    points: range  # those of the ordinary steps that give the same order; empty if there are none
    summary: str


class RunEnded(NamedTuple):
    point: int  # that the result is about; after tuning, the end of the tuned steps
    result: RunResult
    step: str = ""  # if the result is about the state after this step, which was only previewed


class Compiled(NamedTuple):
    """A compilation to assembly has ended."""


class TrialsListed(NamedTuple):
    trials: TrialList


class RunsNoted(NamedTuple):
    """The run options, or the results beside the history, have changed."""


class TurnEnded(NamedTuple):
    """A change has ended, however that went. Panes that had to give way to it can be filled again."""


class JobStarted(NamedTuple):
    pass


class JobAdvanced(NamedTuple):
    """A job has reported progress, or has ended."""


class JobFailed(NamedTuple):
    error: Exception  # anything but a SchedtreeError is a fault in the code


Event: TypeAlias = (
    StateChanged
    | SelectionChanged
    | PreviewChanged
    | ConsequencesFound
    | StepsTaken
    | StepRefused
    | Travelled
    | StepUnfolded
    | RunEnded
    | Compiled
    | TrialsListed
    | RunsNoted
    | TurnEnded
    | JobStarted
    | JobAdvanced
    | JobFailed
)
