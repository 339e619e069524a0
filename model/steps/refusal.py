"""The message with which an illegal step is refused."""

from contextlib import suppress

import islpy as isl

from ..analysis.dependences import Conflict, dependences_of
from ..analysis.verdict import IllegalStep, Verdict
from ..analysis.witness import causes
from ..ir.program import Program
from ..ir.reductions import LOGICAL
from ..ir.statements import NO_ALIAS
from ..support.errors import SchedtreeError
from ..support.refusal import OfferedRepair, Refusal
from .call import Call, quote
from .repairs import Repair, find_repairs
from .state import State

_MOST_PAIRS = 3  # of arrays that a message names one by one


def needs_force(call: Call, result: State) -> bool:
    """Whether a step leads to an illegal state. Going to a region changes nothing, whatever its verdict."""
    return result.verdict.legal is False and call.step.effect != "switch-region"


def refusal(state: State, call: Call, verdict: Verdict) -> IllegalStep:
    """The error that refuses `call`, with its repairs. `verdict` is that of the state it would lead to."""
    assert verdict.violation and verdict.witness
    details = list(verdict.witness.lines)
    if call.step.effect == "replace":
        details.append(f"in the new tree at {verdict.violation.place}; `!{call.verb}` takes it all the same")
    if state.verdict.legal is False:
        details.append("the state was illegal before this step too; `!` before a step allows that")
    reason = f"{call.attempt}: {verdict.violation.reason}"
    repairs = tuple(_offered(repair, call) for repair in find_repairs(state, call, verdict))
    assumption = _helpful_assumption(state, call, verdict) or ""
    return IllegalStep(Refusal(reason, tuple(details), repairs, assumption), verdict)


def _offered(repair: Repair, refused: Call) -> OfferedRepair:
    *first, last = repair.steps
    advice = f"try first: {'; '.join(first)}" if last == str(refused) else f"try: {repair}"
    return OfferedRepair(repair.steps, advice, repair.note)


def _helpful_assumption(state: State, call: Call, verdict: Verdict) -> str | None:
    """A line naming the narrowest `assume` that would help. Only the user knows whether it holds."""
    violation, witness = verdict.violation, verdict.witness
    assert violation and witness
    if witness.callee and witness.callee != NO_ALIAS:
        return f"if that cannot happen: assume pure {witness.callee}"
    if not isinstance(violation.culprits, isl.UnionMap):
        return None
    program, commutes = violation.program, dependences_of(violation.program).commutes
    conflicts = [conflict for conflict, _ in causes(program, violation.culprits) if not commutes(conflict)]
    if witness.callee:
        pairs = _overlapping_pairs(program, conflicts)
        claims = (
            [f"{NO_ALIAS} {one} {other}" for one, other in pairs]
            if 0 < len(pairs) <= _MOST_PAIRS
            else [NO_ALIAS]
        )
        return f"if that cannot happen: {'; '.join(f'assume {claim}' for claim in claims)}"
    reductions = [c for c in conflicts if c.first.reduction and c.first.reduction == c.second.reduction]
    if reductions and (len(reductions) == len(conflicts) or _helps(state, "reassociate", call)):
        is_logical = all(conflict.first.reduction in LOGICAL for conflict in reductions)
        change = (
            "the operands that it skips are safe to evaluate" if is_logical else "its rounding may change"
        )
        return f"this is a reduction; if {change}: assume reassociate"
    loops = [word for parameter, word in call.arguments() if parameter.kind.name == "loop"]
    for loop in loops if any(not conflict.is_certain for conflict in conflicts) else ():
        if _helps(state, f"independent {quote(loop)}", call):
            return f"if no two iterations of {loop} meet: assume independent {quote(loop)}"
    return None


def _overlapping_pairs(program: Program, conflicts: list[Conflict]) -> list[tuple[str, str]]:
    accesses = (access for conflict in conflicts for access in (conflict.first, conflict.second))
    pairs = ((program.label(a.array), program.label(other)) for a in accesses for other in a.overlapping)
    return sorted({(min(pair), max(pair)) for pair in pairs})


def _helps(state: State, claim: str, call: Call) -> bool:
    """Whether the call is legal under the assumption, as it is or after a repair."""
    with suppress(SchedtreeError):
        assuming = Call.parse(f"assume {claim}").apply(state)
        verdict = call.apply(assuming).verdict
        return verdict.legal is not False or bool(find_repairs(assuming, call, verdict))
    return False
