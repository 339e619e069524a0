"""Mends loops whose bounds mention their own variable.

isl can take a condition such as `i <= 2 * floord(i, 2)`, which says that `i` is even, for a bound. The loop
would end at the first odd value.
"""

from dataclasses import replace

from ..support.errors import SchedtreeError
from .expressions import mentions, operands
from .syntax import Expr, For, If, Op


def with_invariant_bounds(loop: For) -> For:
    """Such conditions move into the body."""
    variable, test, rising = loop.variable, loop.test, loop.step > 0
    if mentions(loop.start, variable):
        start, moved = _parted(loop.start, variable, "max" if rising else "min")
        loop = _guarded(replace(loop, start=start), ">=" if rising else "<=", moved)
    if isinstance(test, Op) and test.args[0] == variable and mentions(test.args[1], variable):
        end, moved = _parted(test.args[1], variable, "min" if rising else "max")
        loop = _guarded(replace(loop, test=Op(test.op, (variable, end))), test.op, moved)
    return loop


def _parted(bound: Expr, variable: str, extreme: str) -> tuple[Expr, list[Expr]]:
    parts = operands(bound, extreme)
    kept = tuple(part for part in parts if not mentions(part, variable))
    if not kept:
        raise SchedtreeError(f"cannot generate code: isl bounds the loop {variable} by its own value")
    return Op(extreme, kept) if kept[1:] else kept[0], [part for part in parts if part not in kept]


def _guarded(loop: For, comparison: str, bounds: list[Expr]) -> For:
    for bound in bounds:
        loop = replace(loop, body=(If(Op(comparison, (loop.variable, bound)), loop.body, ()),))
    return loop
