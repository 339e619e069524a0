"""Finds steps that make a refused step legal. Every repair is replayed and checked before it is offered."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import islpy as isl

from ..analysis.scope import crossing_at, scope_at
from ..analysis.verdict import Verdict
from ..support.errors import SchedtreeError
from ..support.isltools import IN, OUT, PARAM, maps_of, natural_key, sets_of, value_of
from ..tree.cursor import Loop
from .call import Call
from .fusion import same_loop
from .privatize import arrays_behind
from .selectors import all_loops, find_loops, selector
from .state import State
from .surgery import nested

_LARGEST_FACTOR = 1024
_MOST_STATEMENTS = 64  # a search over a larger loop would keep the user waiting


@dataclass(frozen=True)
class Repair:
    """Legal steps that end with the refused one, or with its counterpart in the changed tree."""

    steps: tuple[str, ...]
    note: str = ""

    def __str__(self) -> str:
        return "; ".join(self.steps)


class _Trial:
    """A refused step, and the steps tried ahead of it."""

    def __init__(self, state: State, call: Call, verdict: Verdict) -> None:
        self.state, self.call, self.verdict = state, call, verdict
        self.effect = call.step.effect
        self.steps: list[str] = []
        self.note = ""

    def take(self, text: str) -> None:
        self.state = Call.parse(text).apply(self.state)
        if self.state.verdict.legal is False:
            raise SchedtreeError(f"{text} is illegal itself")
        self.steps.append(text)

    def loops(self) -> list[Loop]:
        """The loops that the refused step names, in the present tree."""
        words = [word for parameter, word in self.call.arguments() if parameter.kind.name == "loop"]
        return [loop for word in words for loop in find_loops(self.state.tree, word)]


def find_repairs(state: State, call: Call, verdict: Verdict) -> tuple[Repair, ...]:
    """The repairs for a refused call, shortest first. `verdict` is that of the state it would lead to."""
    found = []
    for strategy in _strategies(state, call, verdict) if state.verdict.legal else (_end_races,):
        trial = _Trial(state, call, verdict)
        with suppress(SchedtreeError, isl.Error):
            strategy(trial)
            if trial.steps:
                trial.take(str(trial.call))
                found.append(Repair(tuple(trial.steps), trial.note))
    return tuple(sorted(dict.fromkeys(found), key=lambda repair: len(repair.steps)))


def _strategies(state: State, call: Call, verdict: Verdict) -> Iterator[Callable[[_Trial], None]]:
    violation = verdict.violation
    if violation is None or not isinstance(violation.culprits, isl.UnionMap) or not call.words:
        return
    effect = call.step.effect
    tagging = effect == "concurrent"
    if violation.kind in ("parallel", "vectorize") and not tagging:
        yield _drop_tags
        return
    yield _privatize
    loops = len(_Trial(state, call, verdict).loops())
    if effect == "fuse" and loops == 2:
        yield _shift_for_fusion
    if effect in ("permute", "sink", "jam") and loops:
        yield _skew
    if tagging and loops == 1:
        yield _wavefront
    if effect in ("concurrent", "reverse") and loops == 1:
        yield _distribute


def _end_races(trial: _Trial) -> None:
    """Mend the source's own pragmas. Until the last is mended, the steps have to be forced."""
    while (
        (violation := trial.state.verdict.violation)
        and violation.repair
        and len(trial.steps) < _MOST_STATEMENTS
    ):
        trial.state = Call.parse(violation.repair).apply(trial.state)
        trial.steps.append(f"!{violation.repair}" if trial.state.verdict.legal is False else violation.repair)


def _drop_tags(trial: _Trial) -> None:
    names = {violation.loop for violation in trial.verdict.violations}
    statements = {v.witness.source.statement for v in trial.verdict.violations}
    for loop in list(all_loops(trial.state.root)):
        named = names & {loop.name, *dict(loop.member.aliases).values()} or loop in trial.loops()
        if named and (statements.intersection(loop.cursor.statements) or trial.effect == "fuse"):
            for tag in loop.member.tags.concurrent.words:
                trial.take(f"{tag} {selector(loop)} off=true")


def _privatize(trial: _Trial) -> None:
    """Privatize the arrays that are in the way. That fails if a value flows from one iteration to another."""
    program = trial.state.program
    found = (
        arrays_behind(v.program, v.culprits)
        for v in trial.verdict.violations
        if isinstance(v.culprits, isl.UnionMap)
    )
    arrays = sorted({array for some in found for array in some})
    loops = trial.loops()
    if not arrays or not loops:
        return
    places = [selector(loop) for loop in (loops if trial.effect == "fuse" else nested(loops)[::-1])]
    start, chosen = trial.state, {place: list[str]() for place in places}
    for array in arrays:
        before = len(trial.steps)
        for place in places:
            with suppress(SchedtreeError):
                trial.take(f"privatize {place} {array}")
                chosen[place].append(array)
                if trial.effect != "fuse":
                    break
        if len(trial.steps) == before:
            raise SchedtreeError(f"values flow through {array}")
    if any(len(some) > 1 for some in chosen.values()):  # one step for each loop
        trial.state, trial.steps = start, []
        for place, some in chosen.items():
            if some:
                trial.take(f"privatize {place} {' '.join(some)}")
    labels = ", ".join(map(program.label, arrays))
    trial.note = f"only anti and output dependences on {labels} are in the way: the storage is reused"
    if not program.origin.takes_new_statements:
        added = (s for s in trial.state.program.statements if s.name not in program.by_name)
        if copied := sorted({a.array for s in added for a in s.accesses or () if a.writes} & set(arrays)):
            claims = " and ".join(f"`assume dead {array}`" for array in copied)
            trial.note += f"; the export takes no copy back, so start with {claims} if that is true"


def _shift_for_fusion(trial: _Trial) -> None:
    first, second = sorted(trial.loops(), key=lambda loop: loop.cursor.child_positions)
    _align(trial, first, second, all_levels=False)


def _align(trial: _Trial, first: Loop, second: Loop, all_levels: bool) -> None:
    """Shift the second loop, and those around it, by the least that lets it fuse with the first.

    With `all_levels`, no distance is left negative, as tiling needs.
    """
    program, parent = trial.state.program, first.cursor.shared_ancestor(second.cursor)
    sources, sinks = (_branch(loop, parent.depth) for loop in (first, second))
    pairs = scope_at(program, parent)[0].tied.intersect_domain(sources).intersect_range(sinks)
    pairs = pairs.intersect_params(program.valid_parameters)
    for depth in range(parent.schedule_depth, first.depth + 1):
        a, b = (same_loop(trial.state.tree, loop, depth) for loop in (first, second))
        values_a, values_b = (isl.UnionMap.from_union_pw_aff(loop.member.schedule) for loop in (a, b))
        for deltas in sets_of(pairs.apply_domain(values_a).apply_range(values_b).deltas()):
            least = deltas.project_out(PARAM, 0, deltas.dim(PARAM)).dim_min_val(0)
            if least.is_neginfty():
                raise SchedtreeError("no constant shift is enough")
            if least.is_int() and least.is_neg():
                trial.take(f"shift {selector(b)} by={least.neg()}")
        if not all_levels:
            values_b = isl.UnionMap.from_union_pw_aff(
                same_loop(trial.state.tree, second, depth).member.schedule
            )
            pairs = pairs.intersect(values_a.apply_range(values_b.reverse()))


def _branch(loop: Loop, depth: int) -> isl.UnionSet:
    """The instances in the child of the ancestor at `depth` that leads to a loop."""
    return loop.cursor.ancestors[depth + 1].instances_below


def _skew(trial: _Trial) -> None:
    """Skew each loop by the least that leaves no distance negative, after fusing nests that stand side by side."""
    _fuse_siblings(trial)
    for index in range(1, len(_chain(trial))):
        for outer in reversed(range(index)):
            chain = _chain(trial)
            if factor := _least_factor(trial.state, chain[index], chain[outer]):
                trial.take(f"skew {selector(chain[index])} {selector(chain[outer])} factor={factor}")


def _chain(trial: _Trial) -> list[Loop]:
    """All loops from the outermost to the innermost that the step would move."""
    loops = nested(trial.loops())
    if trial.effect in ("jam", "sink"):
        return [loops[0], *(each for each in loops[0].inner_loops if each.member.loop_type != "unroll")]
    return [*loops[-1].outer_loops[loops[0].depth :], loops[-1]]


def _fuse_siblings(trial: _Trial) -> None:
    for _ in range(_MOST_STATEMENTS):
        loops = nested(trial.loops())
        outer = [loops[0], *loops[0].inner_loops][-1]
        siblings = outer.loops_just_inside
        jams = trial.effect == "jam"
        if len(siblings) < 2 or (outer.depth >= loops[-1].depth and not jams):
            return
        pairs = list(zip(*([each, *each.inner_loops] for each in siblings[:2]), strict=False))
        first, second = pairs[-1] if jams else pairs[: loops[-1].depth - outer.depth][-1]
        _align(trial, first, second, all_levels=True)
        first, second = (same_loop(trial.state.tree, loop, loop.depth) for loop in (first, second))
        trial.take(f"fuse {selector(first)} {selector(second)}")


def _least_factor(state: State, loop: Loop, by: Loop) -> int:
    """The least skew of `loop` by `by` after which no dependence tied above `by` goes backwards in `loop`."""
    scope = crossing_at(state.program, by)[0].above.within(loop.cursor.instances)

    def is_enough(factor: int) -> bool:
        schedule = loop.member.schedule.add(by.member.schedule.scale_val(value_of(factor)))
        return scope.through(replace(loop.member, schedule=schedule)).is_forward

    if is_enough(0):
        return 0
    if not is_enough(_LARGEST_FACTOR):
        raise SchedtreeError("no skew is enough")
    return bisect_left(range(_LARGEST_FACTOR), True, key=is_enough)


def _wavefront(trial: _Trial) -> None:
    """Skew so that the enclosing loop carries all dependences, which frees this one."""
    (loop,) = trial.loops()
    if not loop.outer_loops:
        return
    outer = loop.outer_loops[-1]
    names = f"{selector(outer)} {selector(loop)}"
    factor = _least_factor(trial.state, loop, outer) + 1
    trial.take(f"wavefront {names} factor={factor}" if factor > 1 else f"wavefront {names}")


def _distribute(trial: _Trial) -> None:
    """Give a statement, with those that are on a cycle with it, a loop of its own."""
    (loop,) = trial.loops()
    crossing = crossing_at(trial.state.program, loop)[0]
    names = loop.cursor.statements
    if len(names) > _MOST_STATEMENTS:
        return
    upstream = {name: {name} for name in names}
    for part in maps_of(crossing.above.tied):
        upstream[part.get_tuple_name(OUT) or ""].add(part.get_tuple_name(IN) or "")
    for through in names:
        for known in upstream.values():
            known |= upstream[through] if through in known else set()
    blocked = {
        (p.get_tuple_name(IN), p.get_tuple_name(OUT)) for p in maps_of(crossing.carried) if not p.is_empty()
    }
    named = trial.call.words[0].rpartition(".")[0]
    for name in sorted(names, key=lambda each: each != named):
        cycle = {other for other in upstream[name] if name in upstream[other]}
        if not any(source in cycle and sink in cycle for source, sink in blocked):
            own = f"{name}.{loop.member.name_for(name)}"
            for first in (upstream[name] - cycle, cycle if len(upstream[name]) < len(names) else set()):
                if first:
                    trial.take(f"distribute {own} first={','.join(sorted(first, key=natural_key))}")
            trial.call = replace(trial.call, words=(own, *trial.call.words[1:]))
            return
