"""What has to happen in some run before equal results count as evidence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import islpy as isl

from ..steps.selectors import all_loops
from ..steps.state import State
from ..support.isltools import (
    ANY_PARAMETERS,
    IN,
    OUT,
    SET,
    maps_of,
    sets_of,
    tuple_name,
    union_all,
    with_parameters,
)
from ..tree.cursor import Cursor, Loop
from ..tree.nests import Nest, nests_of


@dataclass(frozen=True, eq=False)
class RunGoal:
    shortfall: str  # says that the goal was not met
    parameters: isl.Set  # the values at which it is
    is_essential: bool = False  # it holds even for sizes that the user chose

    def is_met_at(self, values: Mapping[str, int]) -> bool:
        return not with_parameters(self.parameters, values).is_empty()


def goals_of(original: State, state: State, reachable: isl.Set) -> list[RunGoal]:
    """In the changed nests, each statement runs and each loop iterates, and so does what makes them illegal.

    Goals that no `reachable` parameter values meet are left out.
    """
    before, now = nests_of(original.tree), nests_of(state.tree)
    changed = [nest for nest in now if nest not in before] or list(now)
    members = {id(loop.member) for loop in all_loops(state.root)}
    statements = frozenset[str]().union(*(nest.statements for nest in changed))
    rewritten = [
        loop
        for loop in _loops_of([nest for nest in before if nest.statements & statements])
        if id(loop.member) not in members
    ]
    goals = [
        _any_of(f"the loop {loop.name} never ran more than once", _iterating(loop)) for loop in rewritten
    ]
    loops = [goal for loop in _loops_of(changed) for goal in _iterating(loop)]
    if not rewritten:
        goals.append(_any_of("no loop ran more than once", loops))
    goals += loops
    for leaf in (leaf for nest in changed for leaf in Cursor(nest.tree).leaves):
        goals += [
            RunGoal(f"a part of {tuple_name(some)} never ran", some.params())
            for some in sets_of(leaf.instances)
        ]
    for violation in state.verdict.violations:
        shortfall = "the instances that make the state illegal never ran"
        goals.append(RunGoal(shortfall, violation.culprits.params(), is_essential=True))
        if isinstance(violation.culprits, isl.UnionMap):
            goals += [RunGoal(shortfall, pairs.params()) for pairs in maps_of(violation.culprits)]
    within = (RunGoal(g.shortfall, g.parameters.intersect(reachable), g.is_essential) for g in goals)
    return [goal for goal in within if not goal.parameters.is_empty()]


def _loops_of(nests: list[Nest]) -> Iterator[Loop]:
    return (loop for nest in nests for loop in all_loops(Cursor(nest.tree)))


def _any_of(shortfall: str, goals: Iterable[RunGoal]) -> RunGoal:
    some = union_all((goal.parameters for goal in goals), ANY_PARAMETERS.complement())
    return RunGoal(shortfall, some, is_essential=True)


def _iterating(loop: Loop) -> Iterator[RunGoal]:
    """For each statement, that the loop has two iterations of it within one of the loops around it."""
    for times in maps_of(loop.values.intersect_domain(loop.cursor.instances)):
        values = times.range()
        pairs, last = isl.Map.from_domain_and_range(values, values), values.dim(SET) - 1
        for outer in range(last):
            pairs = pairs.equate(IN, outer, OUT, outer)
        shortfall = f"the loop {loop.name} never ran {times.get_tuple_name(IN)} more than once"
        yield RunGoal(shortfall, pairs.order_lt(IN, last, OUT, last).params())
