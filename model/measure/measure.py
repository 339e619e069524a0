"""The one way in for front ends that verify or time a state. Importing this loads no isl."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias, overload

from .results import Timing, Verification
from .settings import DEFAULTS, UNWATCHED, Settings, Values, Watch

if TYPE_CHECKING:
    from ..steps.state import State

MeasureKind: TypeAlias = Literal["verify", "time"]
MeasureResult: TypeAlias = Verification | Timing  # both have `ok`, `badge` and `summary`, and both pickle


@overload
def measure(
    kind: Literal["verify"],
    state: State,
    settings: Settings = ...,
    watch: Watch = ...,
    data: Values | None = ...,
) -> Verification: ...
@overload
def measure(
    kind: Literal["time"],
    state: State,
    settings: Settings = ...,
    watch: Watch = ...,
    data: Values | None = ...,
) -> Timing: ...
@overload
def measure(
    kind: MeasureKind, state: State, settings: Settings = ..., watch: Watch = ..., data: Values | None = ...
) -> MeasureResult: ...
def measure(
    kind: MeasureKind,
    state: State,
    settings: Settings = DEFAULTS,
    watch: Watch = UNWATCHED,
    data: Values | None = None,
) -> MeasureResult:
    """Compile and run the state. Raises `CouldNotCheck` if a verification proves nothing either way."""
    if data is not None:
        from .given_data import time_on, verify_on  # it loads NumPy

        return (verify_on if kind == "verify" else time_on)(state, data, settings, watch)
    from .timing import time_state
    from .verify import verify

    return verify(state, settings, watch) if kind == "verify" else time_state(state, settings, watch)
