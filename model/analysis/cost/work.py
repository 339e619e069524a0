"""What the processor does in one iteration of a loop, once the compiler has kept what it can in registers."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from math import isclose, prod

from .arithmetic import COUNTER, OperationKind, recipe_of
from .bodies import LoopBody, Motion
from .chains import longest_chain
from .machine import Machine
from .uses import ArrayUse, SizedProgram
from .vectors import side_by_side, vector_obstacle

_STRAIGHT_VECTORS = 8  # compilers leave no loop if its constant length is at most so many vectors
_PARTIAL_SUMS = 4  # vectors in which they keep a sum that they may reorder
_SPARE_REGISTERS = 4


@dataclass(frozen=True)
class BodyWork:
    """One scalar iteration of a loop, with all its unrolled copies."""

    iterations: float  # in the whole region
    trips: int
    loads: Counter[Motion]
    stores: Counter[Motion]
    operations: Counter[OperationKind]
    chain: float  # the cycles that each iteration adds to the longest chain
    chained: str  # an access that the chain goes through
    lanes: int
    why_scalar: str | None
    packed: int  # how many unrolled copies share a vector, where the loop itself is scalar
    is_straight: bool  # so short and constant that the compiler leaves no loop


def work_of(body: LoopBody, sized: SizedProgram, machine: Machine) -> BodyWork:
    moving = [touch.use.array for touch in body.touches if any(touch.shift)]
    widest = max(map(sized.element_bytes, moving), default=8)
    room, chain = max(machine.vector_bytes // widest, 1), longest_chain(body)
    why_scalar = vector_obstacle(body, sized.program, chain, room)
    lanes = 1 if why_scalar else room
    is_straight = body.trips <= _STRAIGHT_VECTORS * lanes and _has_constant_length(body, sized)
    kept = _kept_across_runs(body, body.trips / lanes, machine.registers) if is_straight else set()
    in_memory = [(body.motions[key], touch) for key, touch in body.in_memory.items() if touch.use not in kept]
    return BodyWork(
        max(each.iterations for each in body.placements),
        body.trips,
        Counter(motion for motion, touch in in_memory if not touch.use.writes),
        Counter(motion for motion, touch in in_memory if touch.element in body.written),
        _operations(body),
        chain.cycles / (1 if why_scalar else _PARTIAL_SUMS) if chain else 0,
        chain.read.use.text if chain else "",
        lanes,
        why_scalar,
        min(side_by_side(body), room) if why_scalar else 1,
        is_straight,
    )


def _has_constant_length(body: LoopBody, sized: SizedProgram) -> bool:
    if body.loop is None or not body.is_innermost:
        return False
    is_even = isclose(prod(body.leader.trips), body.leader.count)
    return body.loop.member.tags.isolate or (sized.are_constants and is_even)


def _kept_across_runs(body: LoopBody, vectors: float, registers: int) -> set[ArrayUse]:
    """The accesses whose elements stay in registers throughout the loop around a body that is straight code."""
    depth = body.depth
    same = {
        use
        for each in body.placements
        for use in each.uses.values()
        if depth > 1 and each.trips[depth - 2] > 1 and each.box(use, depth - 2) == each.box(use, depth - 1)
    }
    needed = vectors * sum(touch.use in same for touch in body.in_memory.values())
    return same if needed <= registers - _SPARE_REGISTERS else set()


def _operations(body: LoopBody) -> Counter[OperationKind]:
    """Without those that the compiler shares among copies, or moves out of the loop."""
    distinct: dict[object, OperationKind] = {}
    for copy in body.copies:
        for number, (kind, inputs) in enumerate(recipe_of(copy.placement.statement).operations):
            touches = [copy.touches[at] for at in inputs if at in copy.touches]
            varies = any(touch.element in body.written or touch.use.is_irregular for touch in touches)
            if varies or COUNTER in inputs or not touches:
                distinct[copy, number] = kind
            elif body.trips == 1 or any(any(touch.shift) for touch in touches):
                distinct[copy.placement, number, *(touch.element for touch in touches)] = kind
    return Counter(distinct.values())
