"""What running code finds out, as plain data."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from ..support.errors import SchedtreeError
from ..support.readable import Readable
from ..support.words import plural
from .settings import params_text

_TOO_SHORT = 1e-5


class CouldNotCheck(SchedtreeError):
    """A verification that found no difference, but whose runs are no evidence that there is none."""

    @staticmethod
    def because(cause: object, *details: str) -> "CouldNotCheck":
        return CouldNotCheck("\n  ".join((f"could not check: {cause}", *details)))


@dataclass(frozen=True)
class Verification(Readable):
    """`ok` is True if the results are the same, and False if they differ."""

    ok: bool
    summary: str
    details: tuple[str, ...] = ()
    is_order_checked: bool = True  # False if there were neither results nor dependences to check it by

    @property
    def badge(self) -> str:
        """A word to show beside the point in the history."""
        if not self.ok:
            return "DIFFERS"
        return "verified" if self.is_order_checked else "order not checked"

    def __str__(self) -> str:
        return "\n  ".join((self.summary, *self.details))


@dataclass(frozen=True)
class Measurement:
    seconds: tuple[float, ...]  # one for each run

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def spread(self) -> float:
        """From the fastest run to the slowest, in seconds."""
        return max(self.seconds) - min(self.seconds)

    def __str__(self) -> str:
        runs = plural(len(self.seconds), "run")
        return f"{duration(self.median)}  ({runs}, {duration(min(self.seconds))} to {duration(max(self.seconds))})"


@dataclass(frozen=True)
class WholeProgram:
    """The times of the user's own program, around those of the region in it."""

    original: Measurement
    current: Measurement
    calls: int  # of the region, in one run
    new_calls: int  # those in which the run-time tests chose the new code
    notes: tuple[str, ...] = ()

    @property
    def speedup(self) -> float:
        return self.original.median / self.current.median

    @property
    def is_clear(self) -> bool:
        """Whether all runs of one version were faster than all of the other."""
        before, after = self.original.seconds, self.current.seconds
        return len(before) > 2 and (max(after) < min(before) or max(before) < min(after))

    def lines(self, region: Measurement) -> list[str]:
        """`region` is the original's time in it."""
        noise = "" if self.is_clear else ", which may be noise"
        share = region.median / self.original.median
        return [
            f"the whole program: {self.speedup:.2f}×{noise}; the region was {share:.0%} of it",
            f"  original  {self.original}",
            f"  current   {self.current}",
            f"the new code ran in {self.new_calls} of {plural(self.calls, 'call')}",
            *(f"  {note}" for note in self.notes),
        ]


@dataclass(frozen=True)
class Timing(Readable):
    original: Measurement
    current: Measurement
    params: Mapping[str, int]
    command: str  # the compiler and its flags, or what runs the user's program
    threads: int = 1
    # If the region ran in that program, where its time is that of all calls.
    whole: WholeProgram | None = None
    is_parallel: bool = False  # whether the code has a parallel loop

    @property
    def ok(self) -> bool:
        """Always True: a timing that fails raises an error."""
        return True

    @property
    def badge(self) -> str:
        return f"{self.speedup:.2f}×{self._on_threads}"

    @property
    def _on_threads(self) -> str:
        return f" on {plural(self.threads, 'thread')}" if self.is_parallel else ""

    @property
    def speedup(self) -> float:
        return self.original.median / self.current.median

    @property
    def summary(self) -> str:
        times = f"{duration(self.current.median)} against {duration(self.original.median)}"
        return f"{self.speedup:.2f}× the original's speed{self._on_threads}: {times}, at {params_text(self.params)}"

    def __str__(self) -> str:
        how = f"{self.command}, {plural(self.threads, 'thread')}"
        if self.original.median < _TOO_SHORT:
            how += "\n  runs this short say little; choose larger sizes"
        region = f"{self.summary}\n  original  {self.original}\n  current   {self.current}\n  {how}"
        return "\n".join([region, *self.whole_lines])

    @property
    def whole_lines(self) -> list[str]:
        return self.whole.lines(self.original) if self.whole else []


@dataclass(frozen=True)
class TimedCandidate:
    """Steps that the tuner tried, with their best time during the search."""

    steps: tuple[str, ...]
    seconds: float
    speedup: float  # over the state that was tuned


@dataclass(frozen=True)
class Tuning(Readable):
    steps: tuple[str, ...]  # to take from the state that was tuned; none if nothing beat it
    timing: Timing | None  # of the winner, measured after the search
    tried: int
    interrupted: bool = False
    notes: tuple[str, ...] = ()
    candidates: tuple[TimedCandidate, ...] = ()  # the fastest first

    @property
    def summary(self) -> str:
        tried = plural(self.tried, "candidate") + (", interrupted" if self.interrupted else "")
        if not self.timing:
            return f"found nothing faster ({tried})"
        return f"{self.timing.summary} (verified; {tried})"

    @property
    def whole_lines(self) -> list[str]:
        return self.timing.whole_lines if self.timing else []

    def __str__(self) -> str:
        return "\n  ".join((self.summary, *self.steps, *self.whole_lines, *self.notes))


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 0.9995e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}" if seconds < 999 else f"{seconds:.0f} s"


@dataclass(frozen=True)
class CompiledLoop:
    """What a compiler made of one loop, with all that is inside it."""

    assembly: tuple[str, ...]
    remarks: tuple[str, ...]  # the vectorizer's
    is_vectorized: bool  # whether a remark says that some code in it was


@dataclass(frozen=True)
class CompilerReport:
    """What a compiler made of a region. `loops` is by selector."""

    command: str
    assembly: tuple[str, ...]
    loops: Mapping[str, CompiledLoop]

    def __str__(self) -> str:
        remarks = (f"# {name}: {remark}" for name, loop in self.loops.items() for remark in loop.remarks)
        lines = self.assembly or ("# The compiler left no code of this region.",)
        return "".join(f"{line}\n" for line in (f"# {self.command}", *remarks, *lines))
