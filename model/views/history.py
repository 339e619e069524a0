"""The history as rows of a tree of branches."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

_YAML_ARGUMENT = re.compile(
    r""" ['"](?=.*(?:domain|schedule|child|filter|sequence|set|mark|context|guard|extension|expansion):).*['"]"""
)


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


def step_label(step: str) -> str:
    """A step as the history and messages name it: a tree in YAML is not spelled out."""
    return _YAML_ARGUMENT.sub(" (an edited subtree)", step)


def region_entered(step: str) -> bool:
    return step.removeprefix("!").startswith("region ")


def visits(entries: Sequence[Entry]) -> set[int]:
    """The points that only look at another region: no step has been taken from them."""
    parents = {entry.parent for entry in entries}
    return {at for at, entry in enumerate(entries) if at not in parents and region_entered(entry.step)}


def way_to(entries: Sequence[Entry], number: int) -> list[int]:
    """The points from the start to this one."""
    way = [number]
    while (parent := entries[way[-1]].parent) is not None:
        way.append(parent)
    return way[::-1]


def history_rows(entries: Sequence[Entry], current: int) -> list[HistoryRow]:
    """A point's newest child goes straight on below it, and the older ones branch off to the right.

    A look at another region is listed only while it lasts.
    """
    looks = visits(entries)
    children: list[list[int]] = [[] for _ in entries]
    for number, entry in enumerate(entries):
        if entry.parent is not None and (number == current or number not in looks):
            children[entry.parent].append(number)
    taken, rows, stack = set(way_to(entries, current)), [], [(0, "", "")]
    while stack:
        number, own, below = stack.pop()
        entry = entries[number]
        label = f"(looking at {entry.step})" if number in looks else step_label(entry.step)
        rows.append(HistoryRow(number, own, label, entry.verdict, number == current, number in taken))
        stack += [(child, below, below) for child in children[number][-1:]]
        stack += [(child, f"{below}├─", f"{below}│ ") for child in reversed(children[number][:-1])]
    return rows
