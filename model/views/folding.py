"""Which nodes of a tree are drawn, when it is folded or too large."""

from collections import deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

from .data import Frame, Positions, Row

_PAGE = 30  # children of one node that are drawn together


class Hidden(NamedTuple):
    """Stands for children of one node that are not drawn. `positions` leads to the nearest of them."""

    positions: Positions
    count: int  # type: ignore[assignment]


def drawn_nodes(
    frame: Frame, focus: Positions = (), folded: Collection[Positions] = (), room: int = 200
) -> list[Row | Hidden]:
    """About `room` nodes, parents first. The way to `focus` is always among them."""
    is_large = len(frame.rows) > room
    found: list[Row | Hidden] = [frame.rows[0]]
    waiting: deque[Positions] = deque([()])
    while waiting:
        parent = waiting.popleft()
        depth, count = len(parent), _children(frame, parent)
        on_way = focus[:depth] == parent and len(focus) > depth
        if count and not on_way and (parent in folded or (is_large and len(found) >= room)):
            found.append(Hidden((*parent, 0), _size(frame, parent) - 1))
            continue
        first = focus[depth] // _PAGE * _PAGE if is_large and on_way else 0
        last = min(count, first + _PAGE) if is_large else count
        if first:
            found.append(Hidden((*parent, first - 1), _between(frame, (*parent, 0), (*parent, first))))
        for child in ((*parent, position) for position in range(first, last)):
            found.append(frame.rows[frame.row_numbers[child]])
            related = child[: len(focus)] == focus[: len(child)]
            (waiting.appendleft if related and len(focus) > 2 else waiting.append)(child)
        if last < count:
            rest = _size(frame, parent) - _between(frame, parent, (*parent, last))
            found.append(Hidden((*parent, last), rest))
    return sorted(found, key=lambda node: node.positions)


def unfolded_rows(frame: Frame, folded: Collection[Positions]) -> Iterator[Row]:
    """All rows but those below a folded node."""
    hidden_below = None
    for row in frame.rows:
        if hidden_below is None or len(row.positions) <= hidden_below:
            yield row
            hidden_below = len(row.positions) if row.positions in folded else None


def _children(frame: Frame, parent: Positions) -> int:
    count = 0
    while (*parent, count) in frame.row_numbers:
        count += 1
    return count


def _size(frame: Frame, top: Positions) -> int:
    last = top
    while count := _children(frame, last):
        last = (*last, count - 1)
    return _between(frame, top, last) + 1


def _between(frame: Frame, first: Positions, second: Positions) -> int:
    return frame.row_numbers[second] - frame.row_numbers[first]
