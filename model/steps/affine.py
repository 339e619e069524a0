"""Steps that give loops other values or another order."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import islpy as isl

from ..support.errors import SchedtreeError
from ..support.isltools import value_of
from ..tree.cursor import Cursor, Loop
from ..tree.lineage import derived
from ..tree.nodes import LEAF, Band
from ..tree.reader import members_of
from ..tree.validation import check_node
from .arguments import Range, Statements, kind_of
from .declaration import Topic, with_each_inner
from .expressions import evaluate, evaluate_one
from .perfect import on_perfect_nest
from .registry import step
from .selectors import selector
from .state import State
from .surgery import nested, statement_filter, with_members, with_schedule

TOPIC = Topic(10, "Loop order")
Factor = Annotated[int, Range(-1024, 1024, usual=4)]
Divisor = Annotated[int, Range(1, usual=32)]


def _by_outer(_: State, loop: Loop) -> Iterator[str]:
    return (f"{selector(loop)} {selector(outer)} factor=1" for outer in loop.outer_loops[-1:])


def _each_statement(_: State, loop: Loop) -> Iterator[str]:
    names = loop.cursor.statements
    for only in [f" only={name}" for name in names[1:4]] or [""]:
        yield f"{selector(loop)} by=1{only}"


@step("grid", "interchange i j", effect="permute", rank=2)
def interchange(state: State, first: Loop, second: Loop) -> State:
    """Swap two loops, of which one is inside the other.

    Statements that stand beside the inner loop get loops of their own. Where that would be illegal they
    move into the inner loop, at its first value or just after its last.
    """
    return reorder(state, *reversed(nested([first, second])))


@step("product", "reorder i k S1.j", candidates=None, effect="permute")
def reorder(state: State, *loops: Loop) -> State:
    """Put nested loops in the given order, outermost first.

    Loops that are not named stay where they are. Imperfect nests are handled as by `interchange`.
    """

    def permute(found: list[Loop]) -> Cursor:
        return with_members({place: loop.member for place, loop in zip(nested(found), found, strict=True)})

    chain = nested(loops)
    moved = [loop for loop, place in zip(loops, chain, strict=True) if loop != place]
    return on_perfect_nest(state, moved, permute) if moved else state


@step("stencil", "skew x t factor=1", candidates=_by_outer, suggestion="{loop} {outer} factor=1", rank=7)
def skew(state: State, loop: Loop, by: Loop, *, factor: Factor = 1) -> State | Cursor:
    """Add `factor` times the loop `by` to a loop.

    Skewing by an outer loop keeps the order, and is what makes a stencil tileable.
    """

    def add(found: list[Loop]) -> Cursor:
        own, other = found[0].member, found[1].member
        return with_members({found[0]: with_schedule(own, _plus(own.schedule, other.schedule, factor))})

    return add([loop, by]) if nested([loop, by])[0] == by else on_perfect_nest(state, [loop, by], add)


@step("pipeline", "shift S1.i by=1", candidates=_each_statement, suggestion="{loop} by=1")
def shift(state: State, loop: Loop, *, by: str, only: Statements | None = None) -> Cursor:
    """Run a loop's statements `by` iterations later, or earlier if it is negative.

    `by` may use parameters and outer loops, as in `by=n-1`. `only` lists the statements to shift.
    """
    old = loop.member.schedule
    if not re.fullmatch(r"-?[0-9]{1,18}", by):
        moved = old.union_add(evaluate_one(state, by, loop.outer_loops, _chosen(loop, only)))
    elif only is None:
        moved = derived(old.add(isl.UnionPwAff.val_on_domain(old.domain(), value_of(int(by)))), old)
    else:
        moved = old.union_add(isl.UnionPwAff.val_on_domain(_chosen(loop, only), value_of(int(by))))
    return with_members({loop: with_schedule(loop.member, moved)})


@step("grid", "reverse j", effect="reverse")
def reverse(state: State, loop: Loop) -> Cursor:
    """Run a loop's iterations backwards."""
    member = with_schedule(loop.member, _times(loop.member.schedule, -1))
    return with_members({loop: replace(member, descending=not member.descending)})


@step("grid", "scale j factor=2")
def scale(state: State, loop: Loop, *, factor: Factor) -> Cursor:
    """Multiply a loop's values, which leaves room to fuse it with a denser loop."""
    if factor == 0:
        raise SchedtreeError("a factor of 0 would erase the loop's order; `delete` removes a band")
    member = with_schedule(loop.member, _times(loop.member.schedule, factor))
    return with_members({loop: replace(member, descending=member.descending != (factor < 0))})


@step("tree", "scale-down j factor=4")
def scale_down(state: State, loop: Loop, *, factor: Divisor) -> Cursor:
    """Divide a loop's values, rounding down. Instances that come to share a value lose their order."""
    schedule = loop.member.schedule.scale_down_val(value_of(factor)).floor()
    return with_members({loop: with_schedule(loop.member, schedule)})


@step("tree", "mod j factor=4")
def mod(state: State, loop: Loop, *, factor: Divisor) -> Cursor:
    """Replace a loop's values by their remainders."""
    return with_members({loop: with_schedule(loop.member, loop.member.schedule.mod_val(value_of(factor)))})


@step("sweep", "wavefront i j", candidates=with_each_inner, effect="permute", suggestion="{pair}")
def wavefront(state: State, *loops: Loop, factor: Annotated[int, Range(1, 1024, usual=4)] = 1) -> State:
    """Make the outermost of the loops step along their diagonals, which can leave the others parallel.

    Its new value is `factor` times its old one plus the other loops.
    """

    def add(found: list[Loop]) -> Cursor:
        first, *others = nested(found)
        schedule = _times(first.member.schedule, factor)
        for other in others:
            schedule = _plus(schedule, other.member.schedule, 1)
        return with_members({first: with_schedule(first.member, schedule)})

    if len(loops) < 2:
        raise SchedtreeError("a wavefront needs at least two loops")
    return on_perfect_nest(state, loops, add)


@step("steps", 'set-members t x to="t + x, t - x"')
def set_members(state: State, *loops: Loop, to: str) -> State:
    """Give nested loops the values that you type.

    `to` has one expression a loop, in these loops, outer ones and parameters. It can also be isl's
    `[{ S0[t, x] -> [(t + x)] }, …]`.
    """

    def assign(found: list[Loop]) -> Cursor:
        innermost = nested(found)[-1]
        if to.lstrip().startswith("["):
            given = kind_of(isl.MultiUnionPwAff).read(to, state)
            assert isinstance(given, isl.MultiUnionPwAff)
            check_node(Band(LEAF, members_of(given)), 0)
            values = [member.schedule for member in members_of(given)]
        else:
            statements = innermost.cursor.instances.universe()
            values = evaluate(state, to, [*innermost.outer_loops, innermost], statements)
        if len(values) != len(found):
            raise SchedtreeError(f"there are {len(values)} values for {len(found)} loops")
        members = (
            replace(with_schedule(p.member, v), descending=False) for p, v in zip(found, values, strict=True)
        )
        return with_members(dict(zip(found, members, strict=True)))

    return on_perfect_nest(state, loops, assign)


def _times(schedule: isl.UnionPwAff, factor: int) -> isl.UnionPwAff:
    if factor == 1:
        return schedule
    scaled = schedule.scale_val(value_of(factor))
    return derived(scaled, schedule, keeps_order=factor > 0) if factor else scaled


def _plus(schedule: isl.UnionPwAff, other: isl.UnionPwAff, factor: int) -> isl.UnionPwAff:
    return derived(schedule.add(_times(other, factor)), schedule, given=other)


def _chosen(loop: Loop, only: Statements | None) -> isl.UnionSet:
    instances = loop.cursor.instances
    return instances.universe() if only is None else statement_filter(instances, only)
