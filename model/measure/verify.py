"""Runs the original and the transformed region on the same data, and compares what they write."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..c.harness.sizes import Sizes
from ..c.harness.subject import Subject, has_text
from ..steps.selectors import all_loops
from ..steps.state import State
from ..support.errors import SchedtreeError
from .bench import Bench, Report, RunFailed, open_bench
from .results import Verification
from .settings import DEFAULTS, UNWATCHED, Settings, Watch, params_text

# Values for the first sizes, then again for the others. They pass the usual tile sizes, odd and even.
_WANTED = (
    *([0], [1], [2], [3, 2, 1], [4, 5, 3], [7, 9, 5], [8, 4, 6], [4, 7, 10]),
    *([16], [13, 19, 11], [37, 35, 41]),
    *([67, 4, 3], [3, 67, 4], [4, 3, 67]),  # for loops that run only if one size is much the largest
    *([71, 67, 79], [137, 139, 131], [269, 263, 271], [541, 523, 547], [1103, 1061, 1091], [4219], [16411]),
)
_THREADS = 4
_ENOUGH_SECONDS = 0.02
_ENOUGH_BYTES = 2**24


def verify(state: State, settings: Settings = DEFAULTS, watch: Watch = UNWATCHED) -> Verification:
    """Without statement text, the order in which the code runs the instances is checked instead.

    Other regions of the file that have been changed are verified too, at sizes that are chosen for them.
    """
    result = _verify_region(state, settings, watch)
    for other in state.others if result.ok else ():
        found = _verify_region(other, replace(settings, params={}), watch)
        if not found.ok:
            return replace(found, summary=f"in region {other.region}, {found.summary}")
        result = replace(result, details=(*result.details, f"region {other.region}: {found.summary}"))
    if result.ok and state.verdict.legal is False:
        result = replace(
            result, details=(*result.details, f"by luck, as the state is {state.verdict.summary}")
        )
    return result


def _verify_region(state: State, settings: Settings, watch: Watch) -> Verification:
    if not has_text(state):
        from .order import verify_order

        return verify_order(state, settings.params, watch)
    subject = Subject(state)
    if settings.threads == 1 and any(loop.member.tags.parallel for loop in all_loops(state.root)):
        settings = replace(settings, threads=_THREADS)  # one thread would hide every race
    with open_bench(settings, watch) as bench:
        given = subject.space.given(settings.params)
        if given and all(size.name in given or size.known is not None for size in subject.space.sizes):
            return verify_at(subject, bench, subject.space.near([1], given, keep_known=True))
        return verify_widely(subject, bench, given)


def verify_at(subject: Subject, bench: Bench, sizes: Sizes) -> Verification:
    """With macros as constants, as `time` has them."""
    return _Comparison(subject, bench, sizes).over(iter([sizes]))


def verify_widely(subject: Subject, bench: Bench, given: Mapping[str, int]) -> Verification:
    """At growing sizes, until the original takes a noticeable time."""
    ladder = (subject.space.near(wanted, given, keep_known=False) for wanted in _WANTED)
    return _Comparison(subject, bench, None).over(ladder)


class _Comparison:
    def __init__(self, subject: Subject, bench: Bench, constants: Sizes | None) -> None:
        self.bench, self.inexact = bench, "reassociate" in subject.state.program.assumed
        bench.watch.report("compiling", 0)
        # Random integers can overflow where real data would not, and a compiler may then do anything.
        drivers = (subject.driver(state, constants) for state in (subject.original, subject.state))
        self.original, self.current = (
            bench.build(replace(d, cflags=(*d.cflags, "-fwrapv"))) for d in drivers
        )
        self.done: list[Sizes] = []
        self.skipped: list[RunFailed] = []
        self.compared = self.not_finite = 0
        self.prints = False

    def over(self, ladder: Iterator[Sizes]) -> Verification:
        seen = []
        for number, sizes in enumerate(ladder):
            if sizes in seen:
                continue
            seen.append(sizes)
            self.bench.watch.report(f"comparing at {params_text(sizes)}", 0.3 + 0.7 * number / len(_WANTED))
            outcome = self._at(sizes)
            if isinstance(outcome, Verification):
                return outcome
            if outcome is False:
                break
        if not self.done:
            raise self.skipped[-1]
        return self._agreement()

    def _at(self, sizes: Sizes) -> Verification | bool:
        """A difference, or else whether larger sizes are worth running."""
        for negative in (False, True):
            try:
                expected = self.bench.run(self.original, sizes, "save", negative=negative)
            except RunFailed as failure:
                if negative:  # such as a division by zero
                    break
                self.skipped.append(failure)
                return failure.cause in ("crash", "bounds")
            try:
                found = self.bench.run(
                    self.current, sizes, "compare", negative=negative, inexact=self.inexact
                )
            except RunFailed as failure:
                if failure.cause == "crash":
                    return Verification(False, f"results differ: {failure}")
                if failure.cause != "fallback":
                    raise
                self.skipped.append(failure)
                return True
            if difference := _difference(expected, found):
                return Verification(
                    False, f"results differ at {params_text(sizes)}: {difference}", _extent(found)
                )
            self.prints |= bool(found.printed)
            if not negative:
                self.compared += found.count("compared")
                self.not_finite += found.count("not-finite")
            is_large = expected.seconds[0] > _ENOUGH_SECONDS or expected.count("bytes") > _ENOUGH_BYTES
            # Data of both signs cancels, which makes any other rounding look large.
            if is_large or self.inexact:
                break
        self.done.append(sizes)
        return not is_large

    def _agreement(self) -> Verification:
        if not self.compared and not self.prints:
            raise SchedtreeError(
                "nothing could be compared: at these sizes the region writes nothing that outlives it; "
                "--param chooses others"
            )
        how = "up to rounding" if self.inexact else "bit for bit"
        largest = params_text(self.done[-1])
        where = f"{len(self.done)} sizes up to {largest}" if len(self.done) > 1 else largest
        details = [f"{self.compared} values were compared"]
        details += [f"{self.not_finite} of them are infinite or NaN, which hides differences"] * bool(
            self.not_finite
        )
        details += [f"left out: {failure}" for failure in self.skipped[:3]]
        return Verification(True, f"same results, {how}, at {where}", tuple(details))


def _difference(expected: Report, found: Report) -> str | None:
    if found.count("differing"):
        return found.findings["differs"]
    return "the code prints something else than the original" if found.printed != expected.printed else None


def _extent(found: Report) -> tuple[str, ...]:
    differing = found.count("differing")
    return (f"{differing} of {found.count('compared')} values differ",) if differing else ()
