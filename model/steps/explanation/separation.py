"""Steps that take a loop apart, so that cells with different futures no longer share it."""

from collections.abc import Callable, Hashable, Iterator

from ...tree.nodes import Branching
from ..call import quote
from .cells import MatchCell, NoLoopSteps, cells_of, expression
from .parts import grouped, parts_of
from .rows import ONE, Row, constraints_of, denominator, floor_of, plus, times
from .trail import ExplainedStep, StepTrail, name_of

Key = Callable[[MatchCell], Hashable]
_PEELS = ("first=1", "last=1", "first=2", "last=2", "first=1 last=1", "first=2 last=1")


def separate(trail: StepTrail, cells: list[MatchCell], depth: int, key: Key) -> None:
    """Take one step towards parting the cells by `key`. They are all that one loop or leaf at `depth` holds."""
    if len(cells[0].now.loops) <= depth:
        raise NoLoopSteps(f"no loop parts the instances of {cells[0].now.statement}")
    if mixed := mixed_leaves(cells, key):
        split(trail, mixed[0], cells, depth)
        return
    loop, groups = cells[0].now.loops[depth], grouped(cells, key)
    whole = f"distribute {name_of(loop)}"
    if any(len(grouped(own, key)) > 1 for own in grouped(cells, lambda cell: cell.now.statement)):
        trail.take(whole)
        return
    names = [list(dict.fromkeys(cell.now.statement for cell in group)) for group in groups]
    others = [name for group in names[:-1] for name in group]
    lines = [f"{whole} first={quote(','.join(first))}" for first in (*names[:4], others)]
    fork = next((c for c in loop.cursor.walk() if isinstance(c.node, Branching)), None)
    if fork and grouped(cells, lambda cell: cell.now.end.child_positions[: fork.depth + 1]) == groups:
        lines.insert(0, whole)
    trail.take(*lines)


def mixed_leaves(cells: list[MatchCell], key: Key) -> list[list[MatchCell]]:
    """The cells of each statement that has several keys at one leaf. Only a split can part those."""
    return [own for own in grouped(cells, _leaf) if len(own) > 1 and len(grouped(own, key)) > 1]


def split(trail: StepTrail, mixed: list[MatchCell], cells: list[MatchCell], depth: int) -> None:
    """Take the `split` or `peel`, of a loop from `depth` on, that best parts the `mixed` ones among the cells."""
    goals = list(dict.fromkeys(cell.goal for cell in cells))

    def cost(step: ExplainedStep) -> tuple[int, int]:
        after = cells_of(parts_of(step.state.tree), goals)
        return len(after) - len(grouped(after, _leaf)), len(after)

    splits = list(dict.fromkeys(_splits(mixed, depth)))
    peels = [f"peel {name_of(loop)} {ends}" for loop in mixed[0].now.loops[depth:] for ends in _PEELS]
    present = cells_of(parts_of(trail.state.tree), goals)
    mixed_now = len(present) - len(grouped(present, _leaf))
    costs = {}
    for line in (*splits, *peels):
        for step in trail.outcomes([line]):
            if (found := cost(step))[0] < mixed_now or line in splits:
                costs[line] = found
        if line in costs and costs[line][0] < mixed_now and costs[line][1] <= len(present):
            break
    if not costs:
        raise NoLoopSteps(f"no split of a loop parts the instances of {mixed[0].now.statement} in this way")
    trail.take(min(costs, key=costs.__getitem__))


def _leaf(cell: MatchCell) -> Hashable:
    return cell.now.places


def _splits(mixed: list[MatchCell], depth: int) -> Iterator[str]:
    """A split at each bound that one of the cells has within the leaf."""
    whole = mixed[0].instances
    for cell in mixed[1:]:
        whole = whole.union(cell.instances)
    part = mixed[0].now
    around = MatchCell(part, mixed[0].goal, whole.coalesce())
    for cell in mixed[:3]:
        for row, is_zero in constraints_of(cell.instances.gist(around.instances)):
            for bound in (row, times(row, -1)) if is_zero else (row,):
                yield from _split_at(around, around.simplified(bound), depth)


def _split_at(cell: MatchCell, bound: Row, depth: int) -> Iterator[str]:
    """The split, if there is one, between the instances for which `bound` is negative and the others."""
    for at in range(len(cell.rows)):
        span = cell.span()
        for label, value in (*cell.terms(at, [bound, cell.rows[at]]), (at, cell.rows[at])):
            span.add(value, label)
        if (factors := span.factors(bound)) is not None:
            if at >= depth and at in factors:
                factors = times(factors, denominator(factors))
                own = int(factors[at])
                rest = floor_of(plus(factors, {at: -own}), abs(own))
                start = times(rest, -1) if own > 0 else plus(rest, {ONE: 1})
                loop = cell.now.loops[at]
                text = expression(times(start, -1) if loop.member.descending else start, loop.outer_loops)
                yield f"split {name_of(loop)} at={quote(text)}"
            return
