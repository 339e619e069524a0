"""From the work of a loop body and its traffic to a time, with what bounds it."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt

from .bodies import BodyWork
from .machine import Machine, Rates
from .traffic import Flow


@dataclass(frozen=True)
class Price:
    seconds: float
    bound: str
    array: str | None = None  # the one with most of the traffic, if that is the bound
    is_scattered: bool = False


def price(work: BodyWork, flows: list[Flow], machine: Machine, threads: float) -> Price:
    """`threads` is how many work on it at a time."""
    rates = machine.rates
    core, bound = _core(work, rates)
    waits = _waits(flows, machine, threads)
    core, memory = core / threads, sum(waits.values())
    longer = max(core, memory)
    seconds = 1e-9 * longer * (1 + (min(core, memory) / longer) ** rates.overlap) ** (1 / rates.overlap)
    if core >= memory:
        return Price(seconds, bound)
    source, flow = max(waits, key=waits.__getitem__)
    return Price(seconds, source, flow.array, (flow.scatter or 0) > 0.5)


def _core(work: BodyWork, rates: Rates) -> tuple[float, str]:
    """Nanoseconds if all data were in the first cache."""
    trips, lanes = work.trips, work.lanes
    each, bound = _iteration(work, rates, lanes)
    # What whole vectors leave over runs in shorter vectors, or else one by one.
    vectors, left = divmod(trips, lanes)
    short = left // 4 if lanes > 4 else 0
    body = (vectors + short) * each + ((left - 4 * short) * _iteration(work, rates, 1)[0] if left else 0)
    start = work.loads["fixed"] * rates.load + work.stores["fixed"] * rates.store
    if not work.is_straight and trips > 1:
        start += rates.loop_start + (rates.vector_start if lanes > 1 else 0)
    return work.iterations / trips * (body + start), bound if body >= start else "loop overhead"


def _iteration(work: BodyWork, rates: Rates, lanes: int) -> tuple[float, str]:
    scale = (rates.vector if lanes > 1 else 1) / work.packed
    loads = work.loads["unit"] * scale + work.loads["strided"] * lanes / work.packed
    stores = work.stores["unit"] * scale + work.stores["strided"] * lanes / work.packed
    simple, divisions, calls = (work.operations[kind] * scale for kind in ("simple", "division", "call"))
    instructions = loads + stores + simple + divisions + 1
    # The processor starts on the next run of a loop while the chain of a short one is still waiting.
    length = work.trips * instructions
    times = {
        "arithmetic": simple * rates.operation + calls * rates.call,
        "division": divisions * rates.division,
        "loads": loads * rates.load,
        "stores": stores * rates.store,
        "instructions": instructions * rates.issue,
        "latency": work.chain * rates.cycle * length / (length + rates.window),
    }
    bound = max(times, key=times.__getitem__)
    return times[bound], bound


def _waits(flows: list[Flow], machine: Machine, threads: float) -> dict[tuple[str, Flow], float]:
    """Nanoseconds for the data of each flow, by where it comes from."""
    rates, count, waits = machine.rates, len(machine.caches), {}
    sources = [*(level.name for level in machine.caches[1:]), "memory"]
    for flow in flows:
        for at, source in enumerate(sources):
            is_last = at == count - 1
            level = -1 if is_last else min(at, 1)
            stream = rates.stream[level] * (1 + rates.write_back if flow.is_written else 1)
            each = (
                stream / (sqrt(threads) if is_last else threads)
                + (flow.scatter or 0) * rates.jump[level] / threads
            )
            waits[source, flow] = flow.misses[at] * each
        waits["TLB", flow] = (
            sum(n * each for n, each in zip(flow.misses[count:], rates.page, strict=False)) / threads
        )
    return waits
