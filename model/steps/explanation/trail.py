"""The script that is being found: the steps taken so far, with the state after each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from ...support.errors import SchedtreeError
from ...tree.cursor import Cursor, Loop
from ...tree.nodes import Domain
from ..call import Call
from ..selectors import find_loop, resolve, selector
from ..state import State
from .cells import NoLoopSteps
from .parts import parts_of

_PERMUTING = ("interchange", "reorder")
_DISTRIBUTING = (*_PERMUTING, "tile", "wavefront", "diamond")  # they make a nest perfect by themselves


@dataclass(frozen=True)
class ExplainedStep:
    """A step of an explanation, with `!` if the state after it is illegal."""

    call: Call
    state: State
    raw: str = ""  # for an edit of the tree, why loop steps would not do


class StepTrail:
    def __init__(self, start: State, most_steps: int) -> None:
        self.start = start
        self.steps: tuple[ExplainedStep, ...] = ()
        self.steps_left = most_steps
        self._tried: dict[tuple[State, str], ExplainedStep | str] = {}

    @property
    def state(self) -> State:
        return self.steps[-1].state if self.steps else self.start

    def take(self, *lines: str) -> None:
        """Take the first of these steps that leaves a legal state, or else the first that applies."""
        self.steps_left -= 1
        if self.steps_left < 0:
            raise NoLoopSteps("it would take too many loop steps")
        chosen = None
        for step in self.outcomes(lines):
            if not step.call.force or self.state.verdict.legal is False:
                chosen = step
                break
            chosen = chosen or step
        if chosen is None:
            raise NoLoopSteps(str(self._tried[self.state, lines[0]]) if lines else "no loop step leads there")
        self.steps = (*self.steps, chosen)
        while len(self.steps) > 1 and (single := self._as_one_step()):
            self.steps = (*self.steps[:-2], single)

    def take_raw(self, call: Call, reason: str) -> None:
        state = call.apply(self.state)
        self.steps = (
            *self.steps,
            ExplainedStep(replace(call, force=state.verdict.legal is False), state, reason),
        )

    def outcomes(self, lines: Iterable[str], state: State | None = None) -> Iterator[ExplainedStep]:
        """What each of the steps that apply would lead to."""
        state = state or self.state
        for line in lines:
            if (state, line) not in self._tried:
                try:
                    call = Call.parse(line)
                    after = call.apply(state)
                    self._tried[state, line] = ExplainedStep(
                        replace(call, force=after.verdict.legal is False), after
                    )
                except SchedtreeError as error:
                    self._tried[state, line] = str(error)
            if isinstance(step := self._tried[state, line], ExplainedStep):
                yield step

    def _as_one_step(self) -> ExplainedStep | None:
        """One step that does the same as the last two, if there is an obvious one."""
        first, second = (step.call for step in self.steps[-2:])
        before = self.steps[-3].state if len(self.steps) > 2 else self.start
        lines = []
        if first.verb in ("distribute", "embed") and second.verb in _DISTRIBUTING:
            lines.append(str(second))
        elif first.verb in _PERMUTING and second.verb in _PERMUTING:
            with suppress(SchedtreeError):
                words = {find_loop(self.state.tree, word): word for word in (*first.words, *second.words)}
                moved = [
                    loop for loop, word in words.items() if find_loop(before.tree, word).depth != loop.depth
                ]
                lines.append(
                    permutation([words[loop] for loop in sorted(moved, key=lambda loop: loop.depth)])
                )
        same = (s for s in self.outcomes(lines, before) if _layout(s.state.tree) == _layout(self.state.tree))
        return next(same, None)


def permutation(loops: list[str]) -> str:
    """The step that puts loops in this order, in which each has a new place."""
    return f"interchange {loops[1]} {loops[0]}" if len(loops) == 2 else f"reorder {' '.join(loops)}"


def name_of(target: Loop | Cursor) -> str:
    """The shortest selector of a loop, or of a leaf."""
    cursor = target.cursor if isinstance(target, Loop) else target
    for name in [target.name] if isinstance(target, Loop) else cursor.statements[:1]:
        with suppress(SchedtreeError):
            if name.isidentifier() and resolve(cursor.tree, name) == target:
                return name
    return selector(target)


def _layout(tree: Domain) -> list[object]:
    return [(part.statement, part.places, part.rows, str(part.instances)) for part in parts_of(tree)]
