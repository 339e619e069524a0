"""The message with which an illegal step is refused."""

import islpy as isl

from ..analysis.verdict import IllegalStep, Verdict
from ..analysis.witness import causes
from ..ir.statements import NO_ALIAS
from ..support.refusal import OfferedRepair, Refusal
from .call import Call
from .repairs import Repair, find_repairs
from .state import State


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
    assumption = _helpful_assumption(state, verdict) or ""
    return IllegalStep(Refusal(reason, tuple(details), repairs, assumption), verdict)


def _offered(repair: Repair, refused: Call) -> OfferedRepair:
    *first, last = repair.steps
    advice = f"try first: {'; '.join(first)}" if last == str(refused) else f"try: {repair}"
    return OfferedRepair(repair.steps, advice, repair.note)


def _helpful_assumption(state: State, verdict: Verdict) -> str | None:
    """A line naming an `assume` that would help. It is no repair: only the user knows whether it holds."""
    violation, witness = verdict.violation, verdict.witness
    assert violation and witness
    if witness.callee:
        claim = NO_ALIAS if witness.callee == NO_ALIAS else f"pure {witness.callee}"
        return f"if that cannot happen: assume {claim}"
    if isinstance(violation.culprits, isl.UnionMap) and "reassociate" not in state.program.assumed:
        conflicts = [conflict for conflict, _ in causes(violation.program, violation.culprits)]
        if conflicts and all(
            c.first.reduction and c.first.reduction == c.second.reduction for c in conflicts
        ):
            return "this is a reduction; if its rounding may change: assume reassociate"
    return None
