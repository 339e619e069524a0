"""The cost model's estimates, as the panes show them."""

from functools import lru_cache

from ..analysis.cost.results import Estimate, LoopCost, rough_bytes, rough_count, rough_time
from ..measure.settings import Settings, params_text
from ..measure.threads import for_timing
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.words import plural
from ..tree.cursor import Loop
from .data import Section

ESTIMATED_STATEMENTS = 200  # an estimate takes time for each statement, and panes ask at every step
_LEAST_SHARE = 0.05  # of the time, below which the tree says nothing about a loop's cost


def estimate_of(state: State, settings: Settings) -> Estimate | None:
    """At the sizes and threads that a timing would use. None for an illegal state, or if none can be made."""
    if state.verdict.legal is False or len(state.program.statements) > ESTIMATED_STATEMENTS:
        return None
    return _estimate(state, tuple(settings.params.items()), for_timing(settings, state).thread_count)


def cost_note(estimate: Estimate | None, loop: Loop) -> str:
    """For an innermost loop that matters: its share of the time, and what bounds it."""
    cost = estimate.at(loop.path) if estimate and estimate.seconds else None
    if not (estimate and cost and cost.lanes) or cost.seconds < _LEAST_SHARE * estimate.seconds:
        return ""
    return f"{_share(cost, estimate)}: {cost.reason}"


def cost_section(estimate: Estimate | None, loop: Loop | None) -> Section:
    """The estimate for a loop with all that is inside it, or else for the region. Without one it has no lines."""
    cost = estimate.at(loop.path) if estimate and loop else None
    if estimate is None or (loop and cost is None):
        return Section("", ())
    whole = cost or estimate
    share = f", {_share(cost, estimate)}" if cost and estimate.seconds else ""
    traffic = ", ".join(f"{rough_bytes(count)} to {cache}" for cache, count in whole.traffic.items())
    lines = [whole.reason]
    if cost and cost.lanes:
        lines.append(f"scalar: {cost.why_scalar}" if cost.why_scalar else f"can use vectors of {cost.lanes}")
    if cost:
        lines.append(f"a run has {plural(cost.trips, 'trip')} and touches {rough_bytes(cost.footprint)}")
    lines.append(f"{rough_count(whole.operations)} operations; loads {traffic}")
    lines.append(f" at {params_text(estimate.params)}, {plural(estimate.threads, 'thread')}; nothing was run")
    return Section(f"Estimated {rough_time(whole.seconds)}{share}", tuple(lines))


def _share(cost: LoopCost, estimate: Estimate) -> str:
    return f"~{cost.seconds / estimate.seconds:.0%} of the time"


@lru_cache(maxsize=64)
def _estimate(state: State, params: tuple[tuple[str, int], ...], threads: int) -> Estimate | None:
    from ..measure.estimates import estimate_state  # the model is large, and `show` of a bare tree needs none

    try:
        return estimate_state(state, dict(params), threads)
    except SchedtreeError:
        return None
