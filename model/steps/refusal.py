"""The message with which an illegal step is refused."""

import islpy as isl

from ..analysis.verdict import IllegalStep, Verdict
from ..analysis.witness import causes
from ..ir.statements import NO_ALIAS
from .call import Call
from .repairs import find_repairs
from .state import State


def refusal(state: State, call: Call, verdict: Verdict) -> IllegalStep:
    """`verdict` is that of the state to which `call` would lead."""
    assert verdict.violation and verdict.witness
    repairs = find_repairs(state, call, verdict)
    lines = [f"{call.attempt}: {verdict.violation.reason}", *verdict.witness.lines]
    if call.verb in ("use-tree", "graft"):
        lines.append(f"in the new tree at {verdict.violation.place}; `!{call.verb}` takes it all the same")
    if state.verdict.legal is False:
        lines.append("the state was illegal before this step too; `!` before a step allows that")
    for number, repair in enumerate(repairs):
        *first, last = repair.steps
        lines += [repair.note] if repair.note else []
        steps = f"try first: {'; '.join(first)}" if last == str(call) else f"try: {repair}"
        lines.append(f"or {steps}" if number else steps)
    if assumption := _helpful_assumption(state, verdict):
        lines.append(assumption)
    return IllegalStep("\n  ".join(lines), verdict, tuple(repair.steps for repair in repairs))


def _helpful_assumption(state: State, verdict: Verdict) -> str | None:
    """Never offered as a repair: only the user can know whether it holds."""
    violation, witness = verdict.violation, verdict.witness
    assert violation and witness
    if witness.callee:
        return (
            f"if that cannot happen: assume {'' if witness.callee == NO_ALIAS else 'pure '}{witness.callee}"
        )
    if isinstance(violation.culprits, isl.UnionMap) and "reassociate" not in state.program.assumed:
        conflicts = [conflict for conflict, _ in causes(violation.program, violation.culprits)]
        if conflicts and all(
            c.first.reduction and c.first.reduction == c.second.reduction for c in conflicts
        ):
            return "this is a reduction; if its rounding may change: assume reassociate"
    return None
