"""What the processor does in one iteration of a loop: loads, stores, operations, and chains that wait."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import add, sub
from typing import Literal, NamedTuple, TypeAlias

from ...ir.program import Program
from .arithmetic import COUNTER, OperationKind, recipe_of
from .layouts import ArrayLayout
from .machine import Machine
from .placements import Placement
from .sets import Point
from .uses import ArrayUse

Motion: TypeAlias = Literal["fixed", "unit", "strided"]
_Cell: TypeAlias = tuple[str, Point]  # an array and one of its elements

_ROUNDS = 3  # iterations in each half of the search for chains; it finds those of up to this distance


@dataclass(frozen=True)
class BodyWork:
    """One scalar iteration of a loop, with all its unrolled copies."""

    iterations: float  # in the whole region
    trips: int
    loads: Mapping[Motion, float]
    stores: Mapping[Motion, float]
    operations: Mapping[OperationKind, float]
    chain: float  # the cycles that each iteration adds to the longest chain
    chained: str  # the access that the chain goes through
    lanes: int
    why_scalar: str | None
    packed: int = 1  # how many unrolled copies share a vector, where the loop itself is scalar
    is_straight: bool = False  # so short and constant that the compiler leaves no loop


class _Touch(NamedTuple):
    use: ArrayUse
    cell: _Cell
    shift: Point  # to the element of the next iteration


@dataclass(frozen=True)
class _Copy:
    """One instance in the unrolled body."""

    placement: Placement
    touches: dict[int, _Touch]

    def assignments(self, arrays: set[str]) -> Iterator[tuple[_Touch, list[tuple[_Touch, int]]]]:
        """Each write, with the reads of `arrays` that it waits for, and for how many cycles."""
        for write, delays in recipe_of(self.placement.statement).delays.items():
            if write in self.touches:
                reads = ((self.touches[at], cycles) for at, cycles in delays.items() if at in self.touches)
                yield self.touches[write], [pair for pair in reads if pair[0].use.array in arrays]


class Body:
    """Statements that stand directly in one loop, and run in the same iterations of it."""

    def __init__(
        self, placements: list[Placement], layouts: Mapping[str, ArrayLayout], is_innermost: bool
    ) -> None:
        self.placements, self._layouts, self.is_innermost = placements, layouts, is_innermost
        self.leader = max(placements, key=lambda each: each.count)
        self.depth = self.leader.rolled
        self.loop = self.leader.loops[self.depth - 1] if self.depth else None
        self.trips = self.leader.trips[self.depth - 1] if self.depth else 1
        self._copies = [copy for placement in placements for copy in self._copies_of(placement)]
        self._touches = [touch for copy in self._copies for touch in copy.touches.values()]
        self._written = {touch.cell for touch in self._touches if touch.use.writes}

    def work(self, program: Program, machine: Machine) -> BodyWork:
        chain, chained = self._chain()
        widest = max((self._bytes(touch.use.array) for touch in self._touches if any(touch.shift)), default=8)
        lanes = max(machine.vector_bytes // widest, 1)
        is_shared_sum = chain > 0 and self._only_reductions(program)
        motions = self._motions()
        why_scalar = self._obstacle(motions, chained if not is_shared_sum else None, lanes)
        packed = min(self._side_by_side(), lanes) if why_scalar else 1
        lanes = 1 if why_scalar else lanes
        is_straight = bool(self.loop and self.loop.member.tags.isolate) and self.trips <= 8 * lanes
        loads, stores = self._memory(motions, machine.registers, self.trips / lanes if is_straight else None)
        return BodyWork(
            max(each.count / len(each.copies) for each in self.placements),
            self.trips,
            loads,
            stores,
            self._operations(),
            chain / 4 if is_shared_sum and lanes > 1 else chain,  # compilers keep several partial sums
            chained or "",
            lanes,
            why_scalar,
            packed,
            is_straight,
        )

    def _bytes(self, array: str) -> int:
        return self._layouts[array].element if array in self._layouts else 8

    def _copies_of(self, placement: Placement) -> Iterator[_Copy]:
        first = placement.copies[0]
        following = tuple(map(add, first, placement.step))
        shifts = {
            at: tuple(map(sub, use.element(following), use.element(first)))
            for at, use in placement.uses.items()
        }
        reads_first = sorted(placement.uses.items(), key=lambda pair: pair[1].writes)
        for instance in placement.copies:
            touches = {
                at: _Touch(use, (use.array, use.element(instance)), shifts[at]) for at, use in reads_first
            }
            yield _Copy(placement, touches)

    def _chain(self) -> tuple[float, str | None]:
        """Run some iterations with unlimited units, and see by how much each one delays the last result."""
        written = {array for array, _ in self._written}
        ready: dict[_Cell, float] = {}
        finish, culprit = [], None
        steps = [step for copy in self._copies for step in copy.assignments(written)]
        for turn in range(2 * _ROUNDS if self.trips > 1 else 0):
            latest = 0.0
            for target, sources in steps:
                waits = [(ready.get(_after(source, turn), 0) + cycles, source) for source, cycles in sources]
                time, source = max(waits, key=lambda pair: pair[0], default=(0, target))
                ready[_after(target, turn)] = time
                if time > latest:
                    latest, culprit = time, source.use.text
            finish.append(latest)
        growth = (finish[-1] - finish[_ROUNDS - 1]) / _ROUNDS if finish else 0
        return (growth, culprit) if growth > 0 else (0, None)

    def _only_reductions(self, program: Program) -> bool:
        """Whether all that the loop hands from one iteration to the next are sums that may be split among lanes."""
        is_tagged = bool(self.loop and self.loop.member.tags.vectorize)
        carried = [
            (copy.placement.statement.accesses or ())[at]
            for copy in self._copies
            for at, touch in copy.touches.items()
            if touch.use.writes and not any(touch.shift)
        ]
        return bool(carried) and all(
            program.may_reorder(a) and (is_tagged or a.reduction_is_exact) for a in carried
        )

    def _motions(self) -> dict[_Cell, tuple[Motion, _Touch]]:
        """How each element in memory moves, with the first access to it."""
        cells = {touch.cell for touch in self._touches}
        found: dict[_Cell, tuple[Motion, _Touch]] = {}
        for touch in self._touches:
            array, element = touch.cell
            if touch.cell in found or array not in self._layouts:
                continue
            shape = self._layouts[array].shape
            moves = [(at, abs(n)) for at, n in enumerate(touch.shift) if n and shape[at] > 1]
            motion: Motion = "strided" if moves or touch.use.is_irregular else "fixed"
            if (
                len(moves) == 1
                and not touch.use.is_irregular
                and all(n == 1 for n in shape[moves[0][0] + 1 :])
            ):
                row = ((array, (*element[:-1], element[-1] + n)) for n in range(1 - moves[0][1], moves[0][1]))
                if moves[0][1] == 1 or (
                    moves[0][1] <= len(cells) and sum(c in cells for c in row) >= moves[0][1]
                ):
                    motion = "unit"
            found[touch.cell] = motion, touch
        return found

    def _obstacle(
        self, motions: Mapping[_Cell, tuple[Motion, _Touch]], chained: str | None, lanes: int
    ) -> str | None:
        if not self.is_innermost or not self.loop:
            return "it is not in an innermost loop"
        if chained:
            is_sum = any(t.use.writes and t.use.text == chained and not any(t.shift) for t in self._touches)
            if is_sum:
                return f"each iteration updates {chained}, and the order has to stay"
            return f"{chained} waits for an earlier iteration"
        for placement in self.placements:
            if obstacle := recipe_of(placement.statement).obstacle:
                return obstacle
        strided = [touch.use for motion, touch in motions.values() if motion == "strided"]
        if strided and not self.loop.member.tags.vectorize:
            return (
                f"{strided[0].text} {'depends on data' if strided[0].is_irregular else 'is not contiguous'}"
            )
        return "the elements are as wide as a vector" if lanes == 1 else None

    def _side_by_side(self) -> int:
        """How many copies write neighbouring elements, and read either the same elements or neighbouring ones."""
        copies = [copy for copy in self._copies if copy.placement is self.leader]
        if len(copies) == 1 or recipe_of(self.leader.statement).obstacle:
            return 1
        first, offsets = copies[0], set()
        for copy in copies:
            moves = {
                at: tuple(map(sub, touch.cell[1], first.touches[at].cell[1]))
                for at, touch in copy.touches.items()
            }
            own = {moves[at] for at, touch in copy.touches.items() if touch.use.writes}
            mine = {touch.cell for touch in copy.touches.values() if touch.use.writes}
            if any(touch.cell in self._written and touch.cell not in mine for touch in copy.touches.values()):
                return 1
            if all(not any(move[:-1]) for move in moves.values()):
                offsets |= {move[-1] for move in own if move}
        return max(len(offsets), 1)

    def _memory(
        self, motions: Mapping[_Cell, tuple[Motion, _Touch]], registers: int, vectors: float | None
    ) -> tuple[dict[Motion, float], dict[Motion, float]]:
        """The loads and stores. `vectors` is the length of a loop that becomes straight code."""
        loads: dict[Motion, float] = dict.fromkeys(("fixed", "unit", "strided"), 0)
        stores = dict(loads)
        kept = self._kept_across_runs() if vectors else set()
        held = [cell for cell, (_, touch) in motions.items() if touch.use in kept and cell in self._written]
        spilled = max(1 - (registers - 4) / (len(held) * vectors), 0) if vectors and held else 0
        for cell, (motion, touch) in motions.items():
            share = spilled if touch.use in kept else 1
            if not touch.use.writes:
                loads[motion] += share
            if cell in self._written:
                stores[motion] += share
        return loads, stores

    def _kept_across_runs(self) -> set[ArrayUse]:
        """The accesses that touch the same elements in each iteration of the loop around this one."""
        if self.depth < 2:
            return set()
        return {
            use
            for each in self.placements
            for use in each.uses.values()
            if each.trips[self.depth - 2] > 1
            and use.box(each.boxes[self.depth - 2]) == use.box(each.boxes[self.depth - 1])
        }

    def _operations(self) -> dict[OperationKind, float]:
        """Without those that the compiler shares among copies, or moves out of the loop."""
        distinct: set[tuple[OperationKind, int, int, tuple[_Cell, ...]]] = set()
        for copy in self._copies:
            for number, (kind, inputs) in enumerate(recipe_of(copy.placement.statement).operations):
                touches = [copy.touches[at] for at in inputs if at in copy.touches]
                if (
                    COUNTER in inputs
                    or not touches
                    or any(t.cell in self._written or t.use.is_irregular for t in touches)
                ):
                    distinct.add((kind, id(copy), number, ()))
                elif self.trips == 1 or any(any(touch.shift) for touch in touches):
                    distinct.add((kind, id(copy.placement), number, tuple(touch.cell for touch in touches)))
        counts = Counter(key[0] for key in distinct)
        return {"simple": counts["simple"], "division": counts["division"], "call": counts["call"]}


def _after(touch: _Touch, iterations: int) -> _Cell:
    array, element = touch.cell
    return array, tuple([at + iterations * shift for at, shift in zip(element, touch.shift, strict=True)])


def bodies_of(placements: list[Placement], layouts: Mapping[str, ArrayLayout]) -> list[Body]:
    groups: dict[object, list[Placement]] = {}
    for each in placements:
        if each.rolled:
            loop = each.loops[each.rolled - 1]
            is_brief = each.trips[each.rolled - 1] == 1
            groups.setdefault((loop, is_brief, *each.values[: each.rolled]), []).append(each)
        else:
            groups[each] = [each]
    outer = {loop for each in placements for loop in each.loops[: max(each.rolled - 1, 0)]}
    return [
        Body(group, layouts, bool(group[0].rolled) and group[0].loops[group[0].rolled - 1] not in outer)
        for group in groups.values()
    ]
