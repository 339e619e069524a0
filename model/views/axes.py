"""Which loops and statements an iteration-space plot shows."""

from collections.abc import Sequence

from ..steps.selectors import all_loops, find_loop, leaves_of, selector
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.isltools import pieces_of, text_of
from ..tree.cursor import Cursor, Loop
from .focus import witness_statements


def default_axes(state: State, near: Cursor | None = None, count: int = 2) -> list[str]:
    """Selectors of the outermost loops of the deepest nest at a node, leaving out tile loops.

    Where a dependence is violated, they are the loops that show it best.
    """
    violating = witness_statements(state)
    is_near = violating and (near is None or not set(violating).isdisjoint(near.statements))
    if is_near and (found := _witness_axes(state, count)):
        return found
    near = near or _trouble(state)
    top = next((c for c in (near, *reversed(near.ancestors)) if c.first_loops or c.outer_loops), near)
    if not top.outer_loops and top.first_loops:  # of many nests, the deepest among the first few
        top = max((loop.cursor for loop in top.first_loops[:8]), key=lambda c: len(_deepest(c)))
    loops = _deepest(top)
    plain = [loop for loop in loops if not is_coarse(loop)]
    here = [i for i, loop in enumerate(plain) if loop.cursor == near]
    start = next(iter(here or [i for i, loop in enumerate(plain) if loop.member.tile_loop]), 0)
    chosen = plain[max(0, min(start, len(plain) - count)) :] or loops[-count:]
    return [selector(loop) for loop in chosen[:count]]


def axis_choices(state: State, axes: Sequence[str]) -> list[str]:
    """Selectors of all loops in the nest that the axes are in."""
    if not axes:
        return []
    first = find_loop(state.tree, axes[0])
    return [selector(loop) for loop in all_loops((*first.outer_loops, first)[0].cursor)]


def find_axes(state: State, axes: Sequence[str]) -> list[Loop]:
    loops = [find_loop(state.tree, text) for text in axes]
    if not 1 <= len(loops) <= 3:
        raise SchedtreeError("a plot takes one, two or three loops" if loops else "there is no loop to plot")
    if len(set(loops)) < len(loops):
        raise SchedtreeError("a loop can be on only one axis")
    return loops


def counterpart(axis: Loop, leaf: Cursor, statement: str) -> Loop | None:
    """The loop around a leaf that goes on an axis: the axis, a loop of its name, or a part split off it."""
    if axis.cursor.contains(leaf):
        return axis
    loops = leaf.outer_loops
    named = [loop for loop in loops if axis.name in (loop.name, loop.member.name_for(statement))]
    split_off = loops[axis.depth : axis.depth + 1] if statement in axis.cursor.statements else ()
    return next(iter(named or split_off), None)


def tile_loops(leaf: Cursor, axes: Sequence[Loop]) -> list[Loop]:
    """The loops around a leaf that step over tiles of the axes."""
    loops = leaf.outer_loops
    own = {axis.member.tile_loop for axis in axes}
    claimed = {loop.member.tile_loop for loop in loops}
    if any(own):
        return [loop for loop in loops if loop.name in own and loop not in axes]
    # A tree from a file does not say which are tile loops: they are its outermost band that divides.
    coarse = [loop for loop in loops if is_coarse(loop) and loop.name not in claimed]
    return [loop for loop in coarse if loop.cursor == coarse[0].cursor and loop != loops[-1]]


def is_coarse(loop: Loop) -> bool:
    """Whether the loop's value is a quotient or a remainder."""
    return any(
        "floor" in (text := text_of(piece)) or " mod " in text for piece in pieces_of(loop.member.schedule)
    )


def _witness_axes(state: State, count: int) -> list[str]:
    """First the loop at fault, then those along which the two instances differ, then others that both are in."""
    violation = state.verdict.violation
    assert violation and violation.witness.sink
    ends = violation.witness.source, violation.witness.sink
    first, second = (dict(zip(end.counters, end.values, strict=True)) for end in ends)
    leaves = [leaf for end in ends for leaf in leaves_of(state.tree, end.statement)]
    at_fault = [leaf for leaf in leaves if _trouble(state).contains(leaf)]
    loops = max((leaf.outer_loops for leaf in at_fault or leaves), key=len, default=())

    def rank(loop: Loop) -> tuple[bool, ...]:
        source, sink = (loop.member.name_for(end.statement) for end in ends)
        is_shared = source in first and sink in second
        return loop.name != violation.loop, not (is_shared and first[source] != second[sink]), not is_shared

    chosen = sorted((loop for loop in loops if not is_coarse(loop)), key=rank)[:count]
    return [selector(loop) for loop in sorted(chosen, key=lambda loop: loop.depth)]


def _trouble(state: State) -> Cursor:
    violation = state.verdict.violation
    return state.root.descend(violation.positions) if violation else state.root


def _deepest(top: Cursor) -> tuple[Loop, ...]:
    return max((leaf.outer_loops for leaf in top.leaves), key=len, default=())
