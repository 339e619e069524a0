"""Two states in two columns."""

from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest

from ..measure.settings import Settings
from ..steps.state import State
from .costs import estimate_of
from .data import Frame, LinePair, SideBySide, SignedLine
from .diff import diff_states
from .outline import frame_of
from .preview import aligned
from .tree_lines import line_parts, tree_lines

_CONTEXT = 8  # equal lines that are kept next to a change


def side_by_side(first: State, second: State, settings: Settings) -> SideBySide:
    frames = frame_of(first), frame_of(second)
    left, right = (
        each.summary if (each := estimate_of(state, settings)) else "" for state in (first, second)
    )
    return SideBySide(
        (left, right),
        tuple(diff_states(first, second).order.lines),
        tuple(_paired(*map(_tree_text, frames))),
        tuple(_paired(*([line.text for line in frame.code] for frame in frames))),
    )


def _tree_text(frame: Frame) -> list[str]:
    lines = tree_lines(frame.rows, compact=True)
    return [line.stem + "".join(part.text for part in line_parts(line, {})) for line in lines]


def _paired(old: Sequence[str], new: Sequence[str]) -> Iterator[LinePair]:
    """Equal lines face each other, whatever their indentation. Long stretches of them are cut short."""
    signs = aligned(*([line.strip(" {│├└") for line in lines] for lines in (old, new)))
    left, right = iter(old), iter(new)
    for is_equal, group in groupby(signs, lambda each: each[0] == " "):
        run = [sign for sign, _ in group]
        if is_equal:
            pairs = [(SignedLine(" ", next(left)), SignedLine(" ", next(right))) for _ in run]
            if len(pairs) > 2 * _CONTEXT + 1:
                gap = SignedLine(" ", f"… {len(pairs) - 2 * _CONTEXT} equal lines")
                pairs[_CONTEXT:-_CONTEXT] = [(gap, gap)]
            yield from pairs
        else:
            removed = [SignedLine("-", next(left)) for sign in run if sign == "-"]
            added = [SignedLine("+", next(right)) for sign in run if sign == "+"]
            yield from zip_longest(removed, added, fillvalue=SignedLine(" ", ""))
