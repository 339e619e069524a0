"""Puts the parts of the cost model together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import ceil, prod

from ...support.errors import SchedtreeError
from ...support.isltools import isl_errors
from ...support.memo import memo
from ...tree.cursor import path_text
from ...tree.nests import Nest, nests_of
from ...tree.nodes import Domain
from .arithmetic import recipe_of
from .bodies import LoopBody, bodies_of
from .layouts import layouts_of
from .machine import Machine
from .placements import Placement, by_loop, placements_in
from .pricing import Price, price
from .results import CannotEstimate, Estimate, LoopCost
from .traffic import Flow, Traffic
from .uses import GUESSED_TRIPS, SizedProgram
from .work import BodyWork, work_of


@dataclass(frozen=True)
class PricedBody:
    body: LoopBody
    work: BodyWork
    flows: list[Flow]
    price: Price
    seconds: float  # with its share of starting threads


def estimate(sized: SizedProgram, tree: Domain, machine: Machine, threads: int = 1) -> Estimate:
    """The cost of a tree. It raises only CannotEstimate."""
    try:
        with isl_errors("cannot estimate"):
            return Costing(sized, tree, machine, threads).result()
    except OverflowError:
        raise CannotEstimate("cannot estimate: the sizes are too large") from None
    except SchedtreeError as error:
        raise CannotEstimate(str(error)) from None


class Costing:
    """The steps of one estimate."""

    def __init__(self, sized: SizedProgram, tree: Domain, machine: Machine, threads: int) -> None:
        if any(statement.accesses is None for statement in sized.program.statements):
            raise CannotEstimate("cannot estimate: the file does not say what its statements read and write")
        self._sized, self._machine, self._threads = sized, machine, threads
        self._nests = [(nest, _placements(nest, sized)) for nest in nests_of(tree)]
        self._placements = [placement for _, own in self._nests for placement in own]
        layouts = layouts_of(self._placements, sized)
        self._traffic = Traffic(machine, layouts)
        self._traffic.follow(self._placements)
        self.bodies = [self._priced(body) for _, own in self._nests for body in bodies_of(own, layouts)]
        self._body_of = {each: priced for priced in self.bodies for each in priced.body.placements}

    def result(self) -> Estimate:
        loops = [
            loop for index, (nest, own) in enumerate(self._nests) for loop in self._loops(nest, index, own, 0)
        ]
        return Estimate(
            sum(each.seconds for each in self.bodies),
            dict(self._sized.parameters),
            self._machine,
            self._threads,
            _operations(self._placements),
            self._bytes(self._placements),
            *self._bound(self.bodies),
            tuple(loops),
            tuple(dict.fromkeys(self._guesses())),
        )

    def _priced(self, body: LoopBody) -> PricedBody:
        work = work_of(body, self._sized, self._machine)
        flows = [flow for each in body.placements for flow in self._traffic.flows[each]]
        busy, forks = self._sharing(body)
        found, starting = price(work, flows, self._machine, busy), forks * self._machine.rates.fork * 1e-9
        bound = found if found.seconds >= starting else Price(starting, "threads")
        return PricedBody(body, work, flows, bound, found.seconds + starting)

    def _sharing(self, body: LoopBody) -> tuple[float, float]:
        """How many threads are busy with a body on average, and its share of the times that they start."""
        leader = body.leader
        tagged = (
            (depth, tag) for depth, loop in enumerate(leader.loops) if (tag := loop.member.tags.parallel)
        )
        depth, tag = next(tagged, (0, None))
        if tag is None or self._threads == 1:
            return 1, 0
        trips = prod(leader.trips[depth : depth + tag.collapse])
        inside = (each for each in self._placements if leader.loops[depth] in each.loops[depth : depth + 1])
        return trips / ceil(trips / self._threads), leader.runs(depth) * _count(body.placements) / _count(
            inside
        )

    def _loops(self, nest: Nest, index: int, placements: list[Placement], depth: int) -> Iterator[LoopCost]:
        for group in by_loop(placements, depth):
            loop, inside = group[0].loops[depth], set(group)
            bodies = list({id(self._body_of[each]): self._body_of[each] for each in group}.values())
            own = [each for each in bodies if each.body.loop == loop and each.body.is_innermost]
            work = max(own, key=lambda each: each.seconds).work if own else None
            # An unrolled loop may hold only some statements of a body.
            shares = (
                _count(inside.intersection(b.body.placements)) / _count(b.body.placements) for b in bodies
            )
            yield LoopCost(
                f"{path_text(nest.outer_path(index, loop.cursor.child_positions))}:{loop.index}",
                loop.name,
                depth,
                tuple(dict.fromkeys(each.statement.name for each in group)),
                max(each.trips[depth] for each in group),
                max(each.runs(depth) for each in group),
                _operations(group),
                self._traffic.footprints[group[0], depth],
                self._bytes(group),
                work.lanes if work else None,
                work.why_scalar if work else None,
                *self._bound(bodies),
                sum(each.seconds * share for each, share in zip(bodies, shares, strict=True)),
            )
            yield from self._loops(nest, index, group, depth + 1)

    def _bytes(self, placements: list[Placement]) -> dict[str, float]:
        flows = [flow for each in placements for flow in self._traffic.flows[each]]
        levels = enumerate(self._machine.caches)
        return {level.name: level.line * sum(flow.misses[at] for flow in flows) for at, level in levels}

    def _bound(self, bodies: list[PricedBody]) -> tuple[str, str]:
        """What bounds the slowest of some bodies, in a word and with its cause."""
        if not bodies:
            return "", ""
        slowest = max(bodies, key=lambda each: each.seconds)
        found, work = slowest.price, slowest.work
        if found.array:
            array = self._sized.program.label(found.array)
            if found.bound == "TLB":
                return found.bound, f"{array} is spread over too many pages"
            how = "across its rows " if found.is_scattered else ""
            return found.bound, f"{array} is fetched {how}from {found.bound}"
        causes = {
            "latency": f"each iteration waits for {work.chained}",
            "loop overhead": f"the innermost loop has only {work.trips} iterations",
            "threads": "threads are started too often",
        }
        kind = "vector" if work.lanes * work.packed > 1 else "scalar"
        return found.bound, causes.get(found.bound, f"bound by {kind} {found.bound}")

    def _guesses(self) -> Iterator[str]:
        for each in self._placements:
            if each.is_guessed:
                yield f"a loop around {each.statement.name} has no known length, and gets {GUESSED_TRIPS} iterations"
            if guess := recipe_of(each.statement).guess:
                yield guess
            for use in each.uses.values():
                if use.is_irregular:
                    yield f"{use.text} takes one element at random"


def _count(placements: Iterable[Placement]) -> float:
    return sum(each.count for each in placements)


def _operations(placements: list[Placement]) -> float:
    return sum(each.count * len(recipe_of(each.statement).operations) for each in placements)


@memo
def _placements(nest: Nest, sized: SizedProgram) -> list[Placement]:
    return placements_in(nest.tree, sized)
