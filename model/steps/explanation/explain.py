"""The difference between two schedules as a short script of ordinary steps, checked to give the same order."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product

from ...analysis.order import compare_order
from ...formats.foreign import comparable_tree
from ...support.errors import SchedtreeError
from ...support.isltools import isl_errors
from ...support.memo import own_fields
from ...support.readable import Readable
from ...support.words import plural
from ...tree.cursor import Cursor
from ...tree.nodes import Band, Domain, Mark
from ...tree.writer import to_yaml
from ..call import Call
from ..state import State
from .cells import NoLoopSteps
from .matching import GoalMatcher
from .parts import TreePart, parts_of, permuted, untiled, without_tile_offsets, without_zero_loops
from .pieces import with_whole_expressions
from .trail import ExplainedStep, StepTrail

_MOST_PERMUTATIONS = 10
_STEPS_PER_LOOP = 3  # the search gives up beyond this, which no real schedule comes near
_SHORT_ENOUGH = 2  # no other way is tried for a legal script of this many steps

Steps = tuple[ExplainedStep, ...]


@dataclass(frozen=True, repr=False)
class Explanation(Readable):
    """Steps that lead from `start` to the order of another tree. As text it is a script, with comments."""

    start: State
    steps: Steps
    notes: tuple[str, ...] = ()  # what the other tree has that the steps leave out

    @property
    def calls(self) -> list[Call]:
        return [step.call for step in self.steps]

    @property
    def state(self) -> State:
        """The state after the last step."""
        return self.steps[-1].state if self.steps else self.start

    @property
    def raw_edits(self) -> list[ExplainedStep]:
        """The steps that edit the tree, because no loop steps were found for their part."""
        return [step for step in self.steps if step.raw]

    @property
    def illegal_from(self) -> int | None:
        """The number, from 1, of the first step after which every state is illegal; 0 if the start is too."""
        states = [self.start, *(step.state for step in self.steps)]
        last_legal = max(
            (n for n, state in enumerate(states) if state.verdict.legal is not False), default=-1
        )
        return last_legal + 1 if last_legal < len(self.steps) else None

    @property
    def summary(self) -> str:
        if not self.steps:
            return "no step is needed for the same order"
        raw = f", {plural(len(self.raw_edits), 'raw edit')} among them," if self.raw_edits else ""
        verb = "gives" if len(self.steps) == 1 else "give"
        return f"{plural(len(self.steps), 'step')}{raw} {verb} the same order"

    @property
    def fault(self) -> list[str]:
        """For an illegal schedule, the step to blame and the witness just after it."""
        if (number := self.illegal_from) is None:
            return []
        if not number:
            return ["illegal from the start", *str(self.start.verdict).splitlines()]
        step = self.steps[number - 1]
        return [
            f"illegal from step {number} on: {step.call.attempt.removeprefix('cannot ')}",
            *str(step.state.verdict).splitlines(),
        ]

    def __str__(self) -> str:
        lines = []
        for step in self.steps:
            lines += (
                [f"# raw edit: {' '.join(step.raw.split())}", str(step.call)]
                if step.raw
                else [str(step.call)]
            )
        return "\n".join([*lines, *(f"# {line}" for line in (self.summary, *self.notes, *self.fault))])


def explain(before: State, after: State) -> Explanation:
    """Steps on `before` that give the order of `after`. Statements that only have other names are matched in order."""
    with isl_errors("cannot explain the schedule"):
        tree = after.tree
        if before.document is not after.document:
            tree = comparable_tree(before.program, after.program, tree)
            if not before.tree.instances.universe().is_subset(tree.instances.universe()):
                raise SchedtreeError("the two programs have different statements, so no steps lead there")
        elif before.region != after.region:
            raise SchedtreeError("the two trees are those of different regions")
        own, other = (
            t.instances.intersect_params(before.program.valid_parameters) for t in (before.tree, tree)
        )
        if own.is_equal(other):
            tree = with_whole_expressions(Domain(tree.child, before.tree.instances))
        steps = next((found for found in _scripts(before, tree) if _arrives(before, found, tree)), None)
        if steps is None:
            raise SchedtreeError("no steps were found that give the second tree's order")
        return Explanation(before, steps, tuple(_notes(before, after, steps, tree)))


def changes_program(before: State, after: State) -> bool:
    """Whether steps between two states changed more than the tree, as those on storage and assumptions do."""
    fields = (name for name in own_fields(before.program) if name != "notes")
    is_same = all(getattr(before.program, name) is getattr(after.program, name) for name in fields)
    return before.document is after.document and not is_same


def _scripts(start: State, tree: Domain) -> Iterator[Steps]:
    """Scripts that should give the tree's order, the best first. The last one replaces the whole tree."""
    trail, reason = StepTrail(start, 0), "the trees run different instances"
    if tree.instances is start.tree.instances:
        goal = parts_of(tree)
        if tree.is_plain:  # other nodes refer to the exact values of the loops around them
            goal = without_tile_offsets(goal)
            if all(row for part in parts_of(start.tree) for row in part.rows):
                goal = without_zero_loops(goal)
        yield from sorted(_loop_scripts(trail, goal), key=_cost)
        with suppress(SchedtreeError):
            yield _attempt(trail, [goal], may_graft=True)
        reason = "loop steps cannot leave instances unordered, drop them or repeat them"
    trail.steps = ()
    trail.take_raw(Call("graft", ("/", to_yaml(tree, loop_names=True))), reason)
    yield trail.steps


def _loop_scripts(trail: StepTrail, goal: list[TreePart]) -> Iterator[Steps]:
    """A script for each way that works. Later ways are tried only while the best script could be better."""
    cores = _distinct([untiled(goal, hoist=False), untiled(goal, hoist=True), goal])
    best: Steps | None = None
    for split_first, core in product((False, True), cores):
        if best is not None and _cost(best) <= _SHORT_ENOUGH:
            return
        if not split_first or len(goal) > len({part.statement for part in goal}):
            with suppress(NoLoopSteps):
                yield (steps := _attempt(trail, [core, goal], split_first))
                best = min(steps, steps if best is None else best, key=_cost)
    # Fusing loops in their old order, and permuting them then, can keep the states on the way legal.
    for stage in islice(permuted(cores[0]), _MOST_PERMUTATIONS):
        if not best or best[-1].call.force or not any(step.call.force for step in best):
            return
        with suppress(NoLoopSteps):
            yield (steps := _attempt(trail, [stage, cores[0], goal]))
            best = min(steps, best, key=_cost)


def _distinct(goals: list[list[TreePart]]) -> list[list[TreePart]]:
    shapes = [[(part.rows, part.places) for part in goal] for goal in goals]
    return [goal for number, goal in enumerate(goals) if shapes[number] not in shapes[:number]]


def _attempt(
    trail: StepTrail, stages: list[list[TreePart]], split_first: bool = False, may_graft: bool = False
) -> Steps:
    """Steps from the start to each of the stages in turn. The last is the goal."""
    goal = stages[-1]
    loops = sum(len(part.rows) + 1 for part in (*goal, *parts_of(trail.start.tree)))
    trail.steps, trail.steps_left = (), _STEPS_PER_LOOP * loops
    matcher = GoalMatcher(trail, may_graft)
    matcher.drop_tags(goal)
    if split_first:
        matcher.split_all(goal)
    for stage in _distinct(stages):
        matcher.match_body(stage)
    matcher.match_tags(goal)
    return trail.steps


def _cost(steps: Steps) -> int:
    """An illegal state on the way counts as two more steps."""
    return len(steps) + 2 * sum(step.call.force for step in steps[:-1])


def _arrives(start: State, steps: Steps, tree: Domain) -> bool:
    """Whether the steps give the order of the tree, and are illegal if it is."""
    end = steps[-1].state if steps else start
    if not compare_order(end.tree, tree, start.program.valid_parameters).same:
        return False
    return end.verdict.legal is False or start.at(tree).verdict.legal is not False


def _notes(before: State, after: State, steps: Steps, tree: Domain) -> Iterator[str]:
    reached = steps[-1].state.tree if steps else before.tree
    if lost := [name for name in _extras(tree) if name not in _extras(reached)]:
        yield f"left out, with no effect on the order: {', '.join(lost)}"
    if changes_program(before, after):
        yield "storage or assumptions have changed too; the steps give only the order, for the first program"


def _extras(tree: Domain) -> list[str]:
    found = []
    for cursor in Cursor(tree).walk():
        if isinstance(cursor.node, Mark):
            found.append("marks")
        elif isinstance(cursor.node, Band) and cursor.node.options is not None:
            found.append("AST options")
        elif cursor.kind == "context":
            found.append("context nodes")
    return sorted(set(found))
