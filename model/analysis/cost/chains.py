"""Finds the operations that wait for those of earlier iterations, by running a few iterations on paper."""

from typing import NamedTuple

from .arithmetic import recipe_of
from .bodies import CopyAccess, ElementKey, LoopBody

_ROUNDS = 3  # chains are found that reach back up to this many iterations


class Chain(NamedTuple):
    cycles: float  # that each iteration adds to it
    read: CopyAccess  # an access that it goes through


def longest_chain(body: LoopBody) -> Chain | None:
    assignments = _assignments(body) if body.trips > 1 else []
    ready: dict[ElementKey, int] = {}
    rounds: list[list[tuple[int, CopyAccess]]] = []
    for turn in range(2 * _ROUNDS):
        rounds.append([])
        for target, sources in assignments:
            waits = [(ready.get(source.after(turn), 0) + cycles, source) for source, cycles in sources]
            rounds[-1].append(max(waits, key=lambda wait: wait[0], default=(0, target)))
            ready[target.after(turn)] = rounds[-1][-1][0]
    pairs = zip(rounds[_ROUNDS - 1], rounds[-1], strict=True)
    chains = [Chain((late - early) / _ROUNDS, read) for (early, _), (late, read) in pairs if late > early]
    return max(chains, key=lambda chain: chain.cycles, default=None)


def _assignments(body: LoopBody) -> list[tuple[CopyAccess, list[tuple[CopyAccess, int]]]]:
    """Each write in order, with its reads of arrays that the body writes, and the cycles from each."""
    arrays, found = {array for array, _ in body.written}, []
    for copy in body.copies:
        for write, delays in recipe_of(copy.placement.statement).delays.items():
            if write in copy.touches:
                reads = ((copy.touches[at], cycles) for at, cycles in delays.items() if at in copy.touches)
                sources = [(read, cycles) for read, cycles in reads if _may_wait(read, arrays)]
                found.append((copy.touches[write], sources))
    return found


def _may_wait(read: CopyAccess, written: set[str]) -> bool:
    return read.use.array in written and not read.use.is_irregular
