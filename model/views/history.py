"""The history as rows of a tree of branches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Entry(NamedTuple):
    """A point of the history. Its number is its index."""

    parent: int | None
    step: str
    verdict: str


class HistoryRow(NamedTuple):
    number: int
    stem: str  # the lines that lead to it
    step: str
    verdict: str
    is_current: bool
    is_taken: bool  # on the way from the start to the current point


def way_to(entries: Sequence[Entry], number: int) -> list[int]:
    """The points from the start to this one."""
    way = [number]
    while (parent := entries[way[-1]].parent) is not None:
        way.append(parent)
    return way[::-1]


def history_rows(entries: Sequence[Entry], current: int) -> list[HistoryRow]:
    """A point's newest child goes straight on below it, and the older ones branch off to the right."""
    children: list[list[int]] = [[] for _ in entries]
    for number, entry in enumerate(entries):
        if entry.parent is not None:
            children[entry.parent].append(number)
    taken, rows, stack = set(way_to(entries, current)), [], [(0, "", "")]
    while stack:
        number, own, below = stack.pop()
        entry = entries[number]
        rows.append(HistoryRow(number, own, entry.step, entry.verdict, number == current, number in taken))
        stack += [(child, below, below) for child in children[number][-1:]]
        stack += [(child, f"{below}├─", f"{below}│ ") for child in reversed(children[number][:-1])]
    return rows
