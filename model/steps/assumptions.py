"""Steps that change what is known, or which region is worked on, and leave the tree alone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Annotated

import islpy as isl

from ..analysis.scope import crossing_at
from ..ir.program import Independence, Program
from ..ir.statements import NO_ALIAS, Access, Statement
from ..support.errors import SchedtreeError
from ..support.isltools import OUT, PARAM, maps_of, parse, union_of_maps
from ..tree.cursor import Loop
from .arguments import ArrayName, Range, kind_of, parameter_names
from .declaration import Topic
from .registry import step
from .selectors import find_loop, selector
from .state import State

TOPIC = Topic(80, "Assumptions and regions")


@step("dot", "assume reassociate", "parallel i")
def assume(state: State, *claim: str) -> State:
    """Take something for granted that cannot be proved. If it is false, the code can be wrong.

    - `assume no-alias`: different arrays do not overlap, so exported C does not test for it.
    - `assume no-alias u r`: no two of these arrays overlap. Name one twice to say that its rows do not.
    - `assume independent k`: in one run of the loop `k`, no iteration uses an element that another writes.
      It removes only dependences that might not exist, as through `dst[place[k]]`, and holds for these
      iterations whatever later steps do to the loop.
    - `assume pure f`: the function `f` has no side effects and reads only its arguments.
    - `assume "n > 0"`: a condition on the parameters holds.
    - `assume reassociate`: reductions of real numbers may be reordered, which changes how they round.
      Those of integers need no assumption.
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
        case ("no-alias", *names):
            program = _with_apart(program, names)
        case ("independent", *loops) if loops:
            for loop in loops:
                program = _with_independent(program, find_loop(state.tree, loop))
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
            "expected no-alias, reassociate, pure FUNCTION, dead ARRAY, independent LOOP "
            'or a condition like "n > 0"'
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
    return statement.without_accesses(lambda _, access: access.callee == function)


def _with_apart(program: Program, names: Sequence[str]) -> Program:
    """Each two of the arrays do not overlap."""
    labels = sorted({program.label(array) for array in program.arrays})
    for name in names:
        if name not in labels:
            raise SchedtreeError(f"there is no array {name}; the arrays are {', '.join(labels)}")
    if len(names) < 2:
        raise SchedtreeError(f"name two arrays, or {names[0]} twice to say that its rows do not overlap")
    apart = program.apart | {frozenset(pair) for pair in combinations(names, 2)}

    def narrowed(access: Access) -> Access:
        own = program.label(access.array)
        left = frozenset(each for each in access.overlapping if {own, program.label(each)} not in apart)
        return access if left == access.overlapping else replace(access, overlapping=left)

    def without_overlap(statement: Statement) -> Statement:
        old = statement.accesses or ()
        new = tuple(map(narrowed, old))
        if new == old:
            return statement
        return replace(statement, accesses=new).without_accesses(
            lambda at, access: bool(old[at].overlapping) and not access.overlapping
        )

    assumed = program.assumed | {" ".join((NO_ALIAS, *names))}
    return replace(
        program, statements=tuple(map(without_overlap, program.statements)), apart=apart, assumed=assumed
    )


def _with_independent(program: Program, loop: Loop) -> Program:
    if not program.has_accesses or program.validity is not None:
        raise SchedtreeError("that needs the accesses of the statements, which this file does not give")
    plain = crossing_at(program, loop)[1]
    values = plain.values
    outer = union_of_maps(part.project_out(OUT, plain.depth, 1) for part in maps_of(values))
    pairs = outer.apply_range(outer.reverse()).subtract(values.apply_range(values.reverse()))
    arrays = frozenset(
        access.array for statement in program.statements for access in statement.accesses or ()
    )
    claims = (*program.independent, Independence(loop.name, pairs.coalesce(), arrays))
    return replace(program, independent=claims, assumed=program.assumed | {f"independent {selector(loop)}"})
