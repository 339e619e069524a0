"""Records how a step derived one loop's schedule from another's, so that proofs about the old one are reused.

Two instances are tied in a schedule if it gives them the same value. `ties` are the schedules of the loops
around a node. All of this only saves work: without it, or after pickling, isl gives the same answers.
"""

from collections.abc import Iterator, Sequence
from operator import is_
from typing import NamedTuple

import islpy as isl

from ..support.memo import memo, remember

_LONGEST_CHAIN = 8


class _Derivation(NamedTuple):
    """The arguments of `derived`, and the length of the chain of derivations that ends here."""

    source: isl.UnionPwAff
    keeps_order: bool
    given: isl.UnionPwAff | None
    length: int
    window: int | None


def derived(
    schedule: isl.UnionPwAff,
    source: isl.UnionPwAff,
    *,
    keeps_order: bool = True,
    window: int | None = None,
    given: isl.UnionPwAff | None = None,
) -> isl.UnionPwAff:
    """Note that `schedule` is a function of `source`, among instances for which `given` has one value.

    `keeps_order`: the function never decreases; otherwise it never increases. It is one-to-one, unless
    `window` says how many neighbouring values of `source` can give one value.
    """
    length = 1 + max(
        link.length if (link := _derivation_of(each)) else 0 for each in (source, given or source)
    )
    if length <= _LONGEST_CHAIN and schedule is not source:
        remember(_derivation_of, schedule, _Derivation(source, keeps_order, given, length, window))
    return schedule


def is_tied(schedule: isl.UnionPwAff, ties: Sequence[isl.UnionPwAff]) -> bool:
    """Whether two instances are known to have one value in `schedule` if they do in all of `ties`."""
    for each in ties:
        if each is schedule:
            return True
    link = _usable_derivation(schedule, ties) if ties else None
    return link is not None and is_tied(link.source, ties)


def mirror_of(schedule: isl.UnionPwAff) -> isl.UnionPwAff | None:
    """The schedule of which this one is the reverse, if it was derived by reversing."""
    link = _derivation_of(schedule)
    return link.source if link and not (link.keeps_order or link.window or link.given) else None


def is_coarse(schedule: isl.UnionPwAff) -> bool:
    """Whether one value of `schedule` covers several values of its source, as in a tile loop."""
    link = _derivation_of(schedule)
    return link is not None and link.window is not None


def most_values(schedule: isl.UnionPwAff, ties: Sequence[isl.UnionPwAff]) -> int | None:
    """A bound, if one is known, on how many values `schedule` takes while all of `ties` have one."""
    links = (link for each in simplest(ties) if (link := _usable_derivation(each, ties)))
    return min(
        (link.window for link in links if link.window and is_tied(schedule, [link.source])), default=None
    )


def simplest(ties: Sequence[isl.UnionPwAff]) -> tuple[isl.UnionPwAff, ...]:
    """A shorter list of schedules that ties the same pairs of instances as `ties`.

    Schedules that the others imply are dropped, and each is replaced by the earliest one-to-one source.
    """
    if not any(map(_derivation_of, ties)) and len(set(map(id, ties))) == len(ties):
        return tuple(ties)
    result = list(ties)
    for position in reversed(range(len(result))):
        schedule = result.pop(position)
        if not is_tied(schedule, result):
            while (link := _usable_derivation(schedule, result)) and link.window is None:
                schedule = link.source
            result.insert(position, schedule)
    unchanged = len(result) == len(ties) and all(map(is_, result, ties))
    return tuple(result) if unchanged else simplest(result)


def order_sources(schedule: isl.UnionPwAff, ties: Sequence[isl.UnionPwAff]) -> Iterator[isl.UnionPwAff]:
    """Yield `schedule` and the schedules it was derived from by order-preserving steps.

    If one of them respects a dependence, so does `schedule`.
    """
    yield schedule
    while (link := _usable_derivation(schedule, ties)) and link.keeps_order:
        schedule = link.source
        yield schedule


@memo
def _derivation_of(schedule: isl.UnionPwAff) -> _Derivation | None:
    """How `schedule` was made. Nothing is known unless `derived` has noted it."""
    return None


def _usable_derivation(schedule: isl.UnionPwAff, ties: Sequence[isl.UnionPwAff]) -> _Derivation | None:
    """The derivation of `schedule`, if it holds among instances that have one value in all of `ties`."""
    link = _derivation_of(schedule)
    return link if link and (link.given is None or is_tied(link.given, ties)) else None
