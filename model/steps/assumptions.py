"""Steps that change what is known, or which region is worked on, and leave the tree alone."""

from dataclasses import replace
from typing import Annotated

import islpy as isl

from ..ir.expressions import (
    Expression,
    Lvalue,
)
from ..ir.program import Program
from ..ir.statements import NO_ALIAS, Statement
from ..support.errors import SchedtreeError
from ..support.isltools import PARAM, parse
from .arguments import ArrayName, Range, kind_of, parameter_names
from .declaration import Topic
from .registry import step
from .state import State

TOPIC = Topic(80, "Assumptions and regions")


@step("dot", "assume reassociate", "parallel i")
def assume(state: State, *claim: str) -> State:
    """Take something for granted that cannot be proved. If it is false, the code can be wrong.

    - `assume no-alias`: different arrays do not overlap, so exported C does not test for it.
    - `assume pure f`: the function `f` has no side effects and reads only its arguments.
    - `assume "n > 0"`: a condition on the parameters holds.
    - `assume reassociate`: reductions may be reordered, which changes how floating point rounds.
    - `assume dead A`: nothing reads the array `A` after the region.
    """
    program = state.program
    match claim:
        case ("no-alias" | "reassociate" as what,):
            statements = (
                tuple(_without_callee(s, what) for s in program.statements)
                if what == NO_ALIAS
                else program.statements
            )
            program = replace(program, assumed=program.assumed | {what}, statements=statements)
        case ("pure", *functions) if functions:
            for function in functions:
                program = _with_pure(program, function)
        case ("dead", *arrays) if arrays:
            dead = {str(kind_of(ArrayName).read(array, state)) for array in arrays}
            known = {
                name: replace(a, live_out=False) if name in dead else a for name, a in program.arrays.items()
            }
            program = replace(program, arrays=known)
        case _:
            program = replace(program, context=program.context.intersect(_condition(state, " ".join(claim))))
    return replace(state, program=program)


@step("regions", "region 1", effect="switch-region")
def region(state: State, number: Annotated[int, Range(0)]) -> State:
    """Go on with another region of the file, counted from 0. The steps on each region are kept."""
    states = {each.region: each for each in (*state.others, replace(state, others=()))}
    chosen = states.pop(number, None) or State.of(state.document, number)
    return replace(chosen, others=tuple(each for each in states.values() if not each.is_untouched))


def relying_on(state: State, condition: isl.Set) -> State:
    """The state of a tree that is right only for some parameter values."""
    program = state.program
    if program.valid_parameters.is_subset(condition):
        return state
    _require_possible(state, condition)
    changes = program.changes
    if not program.origin.tests_at_run_time:
        changes += (f"the tree is right only if {condition}",)
    return replace(
        state, program=replace(program, tested=program.tested.intersect(condition), changes=changes)
    )


def _condition(state: State, text: str) -> isl.Set:
    names = parameter_names(state)
    if not any(sign in text for sign in "<>="):
        raise SchedtreeError(
            'expected no-alias, reassociate, pure FUNCTION, dead ARRAY or a condition like "n > 0"'
        )
    text = text.replace("==", "=")
    condition = parse(isl.Set, text if "{" in text else f"[{', '.join(names)}] -> {{ : {text} }}")
    if not condition.is_params():
        raise SchedtreeError("the condition has to be about parameters alone")
    _require_possible(state, condition)
    return condition.drop_unused_params()


def _require_possible(state: State, condition: isl.Set) -> None:
    used, names = condition.drop_unused_params(), parameter_names(state)
    for name in (used.get_dim_name(PARAM, i) for i in range(used.dim(PARAM))):
        if name not in names:
            raise SchedtreeError(
                f"there is no parameter {name}; the parameters are {', '.join(names) or 'none'}"
            )
    if state.program.valid_parameters.intersect(condition).is_empty():
        raise SchedtreeError("no parameter values would be left")


def _with_pure(program: Program, function: str) -> Program:
    callees = sorted(
        {a.callee for s in program.statements for a in s.accesses or () if a.callee} - {NO_ALIAS}
    )
    if function not in callees:
        known = f"those are {', '.join(callees)}" if callees else "there are none"
        raise SchedtreeError(f"{function} is not a function with possible side effects; {known}")
    return replace(program, statements=tuple(_without_callee(s, function) for s in program.statements))


def _without_callee(statement: Statement, function: str) -> Statement:
    accesses = statement.accesses or ()
    kept = [index for index, access in enumerate(accesses) if access.callee != function]
    if len(kept) == len(accesses):
        return statement

    def renumbered(node: Expression) -> Expression:
        if not isinstance(node, Lvalue):
            return node
        return replace(node, accesses=tuple(kept.index(index) for index in node.accesses if index in kept))

    body = statement.body and statement.body.rewritten(renumbered)
    return replace(statement, accesses=tuple(accesses[index] for index in kept), body=body)
