"""Decides whether a compiler may be told that a loop is safe to vectorize.

That its iterations are independent is not enough. Under `ivdep`, `assume_safety` and `omp simd`, gcc and clang
skip their own dependence tests, and then gather strided accesses of one iteration into groups, past other
accesses to the same memory. clang also lets all lanes share an array that is local to the loop's body.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement

import islpy as isl

from ..ir.expressions import Assignment, Expression, FunctionCall, Lvalue, Opaque, Operation, Reference
from ..ir.program import Program
from ..ir.statements import Access, Statement
from ..support.isltools import PARAM, SET, value_of
from ..support.memo import memo
from .elements import elements_of, instance_of, parameter_for, where_it_exists
from .syntax import Declare, Expr, For, Op, Run, all_items, runs

_MOST_PAIRS = 5000  # of accesses that are compared in one loop


def obstacle_to_lanes(program: Program, loop: For) -> str | None:
    """Why no such promise may be made for a loop whose iterations are independent; None if it may."""
    items = list(all_items(loop.body))
    private = set()
    for buffer in (buffer for item in items if isinstance(item, Declare) for buffer in item.buffers):
        array = program.arrays[buffer.array]
        if buffer.sizes or array.inner_sizes or array.value_type.kind == "aggregate":
            return f"the lanes could share {program.label(array.name)}"
        private.add(array.name)
    uses: dict[str, list[_AccessInLoop]] = {}
    for order, run in enumerate(runs(loop.body)):
        if run.statement is None:
            continue
        if run.body and _has_own_memory(run.body):
            return f"{run.name} may have memory of its own, which the lanes could share"
        for position, access in enumerate(run.statement.accesses or ()):
            if access.array not in private:
                uses.setdefault(access.array, []).append(
                    _AccessInLoop(run, run.statement, order, position, access)
                )
    inner = tuple(dict.fromkeys(item.variable for item in items if isinstance(item, For)))
    comparison = _Comparison(program, loop, inner)
    for name, own in uses.items():
        if any(use.access.writes for use in own) and not comparison.keep_their_order(own):
            return f"one iteration can use an element of {program.label(name)} twice"
    return None


@dataclass(frozen=True, eq=False)
class _AccessInLoop:
    run: Run
    statement: Statement
    order: int  # of the run in the loop's body
    position: int  # in the statement's accesses
    access: Access


class _Comparison:
    """Compares the accesses that one iteration of a loop makes to one array."""

    def __init__(self, program: Program, loop: For, inner_variables: tuple[str, ...]) -> None:
        self._program, self._inner = program, inner_variables
        self._values: dict[str, dict[str, Expr]] = {
            "here": {},
            "other inner iteration": {name: f"{name}'" for name in inner_variables},
            "next iteration": {loop.variable: Op("+", (loop.variable, loop.stride or loop.step))},
        }
        self._instances: dict[tuple[int, str], isl.Set] = {}
        self._elements: dict[tuple[_AccessInLoop, str], isl.Set] = {}

    def keep_their_order(self, uses: list[_AccessInLoop]) -> bool:
        if len(uses) ** 2 > 2 * _MOST_PAIRS:
            return False
        pairs = combinations_with_replacement(uses, 2)
        return all(self._is_safe(a, b) for a, b in pairs if a.access.writes or b.access.writes)

    def _is_safe(self, first: _AccessInLoop, second: _AccessInLoop) -> bool:
        # The write of one assignment needs all its reads, so no compiler can make it first.
        is_one_assignment = first.order == second.order and _is_one_assignment(first.statement)
        if not self._inner and (is_one_assignment or first is second):
            return is_one_assignment or first.access.exact
        other = "other inner iteration" if self._inner else "here"
        one, two = self._touched(first, "here"), self._touched(second, other)
        running = self._program.valid_parameters.intersect(self._running(first, "here"))
        meeting = one.intersect(two).params().intersect(running).intersect(self._running(second, other))
        if meeting.is_empty() or (is_one_assignment and self._is_same_inner_iteration(meeting)):
            return True
        if not (one.is_singleton() and one.is_equal(two)):
            return False
        # Groups move loads up and stores down, and only accesses with gaps between the lanes are grouped.
        is_read_first = not first.access.writes and first.order < second.order and not self._inner
        return all(map(self._is_dense, (first, second))) or (
            is_read_first and all(map(_number_reference, (first, second)))
        )

    def _is_same_inner_iteration(self, meeting: isl.Set) -> bool:
        for name in self._inner:
            here, other = (
                meeting.find_dim_by_name(PARAM, parameter_for(self._program, each))
                for each in (name, f"{name}'")
            )
            if max(here, other) < 0:
                continue  # the statement is not inside that loop
            if min(here, other) < 0 or not meeting.is_subset(meeting.equate(PARAM, here, PARAM, other)):
                return False
        return True

    def _is_dense(self, use: _AccessInLoop) -> bool:
        """Whether it goes to a plain scalar, or neighbouring iterations use neighbouring numbers in memory."""
        if not _number_reference(use):
            return False
        now, later = self._touched(use, "here"), self._touched(use, "next iteration")
        steps = isl.Map.from_domain_and_range(now, later).deltas()
        return steps.dim(SET) == 0 or any(steps.is_subset(each) for each in _unit_steps(steps.get_space()))

    def _instance(self, use: _AccessInLoop, where: str) -> isl.Set:
        if (use.order, where) not in self._instances:
            self._instances[use.order, where] = instance_of(self._program, use.run, self._values[where])
        return self._instances[use.order, where]

    def _touched(self, use: _AccessInLoop, where: str) -> isl.Set:
        if (use, where) not in self._elements:
            self._elements[use, where] = elements_of(self._instance(use, where), use.statement, use.access)
        return self._elements[use, where]

    def _running(self, use: _AccessInLoop, where: str) -> isl.Set:
        return where_it_exists(self._instance(use, where), use.statement)


def _unit_steps(space: isl.Space) -> Iterator[isl.Set]:
    """Yield the two differences between an element and its neighbours in memory."""
    last, same_row = space.dim(SET) - 1, isl.Set.universe(space)
    for position in range(last):
        same_row = same_row.fix_val(SET, position, value_of(0))
    return (same_row.fix_val(SET, last, value_of(step)) for step in (1, -1))


def _number_reference(use: _AccessInLoop) -> bool:
    """Whether the access is written as `name[…]…`, and is to one integer or real number."""
    reference = use.statement.reference(use.position)
    return (
        use.access.exact and reference is not None and reference.type.kind in ("integer", "real", "unknown")
    )


@memo
def _is_one_assignment(statement: Statement) -> bool:
    """Whether it assigns one number, and writes nothing else."""
    assignment = statement.assignment
    if assignment is None or not isinstance(target := assignment.target, Lvalue):
        return statement.body is None
    writes = [at for at, access in enumerate(statement.accesses or ()) if access.writes]
    is_plain = not any(
        isinstance(node, Assignment) or (isinstance(node, Operation) and node.operator == ",")
        for operand in assignment.operands
        for node in operand.walk()
    )
    return is_plain and len(writes) <= 1 and target.type.kind not in ("aggregate", "complex")


@memo
def _has_own_memory(body: Expression) -> bool:
    for node in body.walk():
        if isinstance(node, Opaque) and node.has_memory:
            return True
        if isinstance(node, FunctionCall) and not node.is_arithmetic:
            return True
        if isinstance(node, Operation) and node.operator == "&" and len(node.operands) == 1:
            return True
        if isinstance(node, Reference) and node.type.kind == "aggregate":
            return True
    return False
