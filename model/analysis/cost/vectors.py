"""Whether a compiler can run a loop body in vectors, and why not."""

from operator import sub

from ...ir.program import Program
from ..scope import crossing_at
from .arithmetic import recipe_of
from .bodies import LoopBody
from .chains import Chain


def vector_obstacle(body: LoopBody, program: Program, chain: Chain | None, lanes: int) -> str | None:
    """Why the loop's iterations cannot share vectors of so many lanes."""
    if not body.is_innermost:
        return "it is not in an innermost loop"
    if chain and not _are_free_sums(body, program):
        if any(chain.read.shift):
            return f"{chain.read.use.text} waits for an earlier iteration"
        return f"each iteration updates {chain.read.use.text}, and the order has to stay"
    for placement in body.placements:
        if obstacle := recipe_of(placement.statement).obstacle:
            return obstacle
    if lanes == 1:
        return "the elements are as wide as a vector"
    if body.is_vectorized:
        return None
    for element, motion in body.motions.items():
        if motion == "strided":
            use = body.in_memory[element].use
            return f"{use.text} depends on data" if use.is_irregular else f"{use.text} is not contiguous"
    return _conflict(body, program, lanes)


def _are_free_sums(body: LoopBody, program: Program) -> bool:
    """Whether all that iterations hand on are sums that the compiler may split among the lanes."""
    carried = [
        (copy.placement.statement.accesses or ())[at]
        for copy in body.copies
        for at, touch in copy.touches.items()
        if touch.use.writes and not any(touch.shift)
    ]
    tag = body.loop and body.loop.member.tags.vectorize
    named = {each.array for each in tag.reductions} if tag else set()
    return bool(carried) and all(
        a.array in named or (program.may_reorder(a) and (tag or a.reduction_is_exact)) for a in carried
    )


def _conflict(body: LoopBody, program: Program, lanes: int) -> str | None:
    """A dependence that is in no chain, but would lie within one vector."""
    writes = {touch.use.array: touch for touch in body.in_memory.values() if touch.element in body.written}
    for read in body.in_memory.values():
        write = writes.get(read.use.array)
        if write is None or read.use.writes or not any(write.shift):
            continue
        if read.shift != write.shift:
            assert body.loop
            if not crossing_at(program, body.loop)[0].is_parallel:
                return f"{read.use.text} may be what another iteration writes"
        elif read.element not in body.written and any(read.after(n) in body.written for n in range(1, lanes)):
            return f"{read.use.text} was written just before"
    return None


def side_by_side(body: LoopBody) -> int:
    """How many unrolled copies can share a vector: they write neighbouring elements, and read along rows."""
    copies = [copy for copy in body.copies if copy.placement is body.leader]
    if len(copies) == 1 or recipe_of(body.leader.statement).obstacle:
        return 1
    offsets = set()
    for copy in copies:
        own = {touch.element for touch in copy.touches.values() if touch.use.writes}
        if any(touch.element in body.written and touch.element not in own for touch in copy.touches.values()):
            return 1
        moves = {
            at: tuple(map(sub, touch.element[1], copies[0].touches[at].element[1]))
            for at, touch in copy.touches.items()
        }
        if not any(any(move[:-1]) for move in moves.values()):
            offsets |= {move[-1] for at, move in moves.items() if move and copy.touches[at].use.writes}
    return max(len(offsets), 1)
