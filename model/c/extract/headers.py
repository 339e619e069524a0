"""Takes apart loop headers that are not affine: those with several counters, or with a part that is data."""

from __future__ import annotations

from dataclasses import dataclass, replace

import islpy as isl

from ...support.isltools import SET, value_of
from ..parse.source import CSource
from ..parse.syntax import CNode, CType, Symbol, assigned, operands
from .loops import Header, Iterations, Loops, is_plain_bound, step_of
from .parameters import has_huge_numbers
from .scope import Count, CScope, coordinate, deepened, number
from .values import Values

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FARTHEST = 1 << 59  # stands for the end of a 64-bit type, and leaves room for arithmetic


@dataclass(frozen=True)
class DataHeader:
    """A counted loop of which only a superset of the iterations is affine."""

    iterations: Iterations
    start: isl.PwAff | CNode | Symbol  # the counter itself, if it starts earlier
    limit: int | None  # where the superset starts, if `start` is not affine
    stride: isl.PwAff | None  # the size of a step, if the superset takes steps of 1 in its place
    open_tests: tuple[CNode, ...]  # the parts of the test that are not in the superset
    is_bounded: bool
    bound: tuple[str, CNode] | None  # if the only open test is `counter < bound` or its like

    @property
    def is_exact(self) -> bool:
        """Whether the superset has only real iterations, unless the body leaves the loop."""
        return self.limit is None and self.stride is None and not self.open_tests


def stands_alone(part: CNode, whole: CNode, source: CSource) -> bool:
    """Whether the text of an expression is that expression and no more, whatever macros there are."""
    own = set(part.walk())
    others = (node for node in whole.walk() if not node.children and node not in own)
    before, after = source.token(source.index(part.begin) - 1), source.token(source.index(part.end))
    return (
        whole.begin < part.begin
        and before in ("(", ";", ",", "=", "&&", "case", *_MIRRORED)
        and after in (")", ";", ",", "&&", ":", *_MIRRORED)
        and all(node.end <= part.begin or node.begin >= part.end for node in others)
    )


def with_one_counter(header: Header, loop: CNode, source: CSource) -> tuple[list[CNode], Header]:
    """The clauses that have to run before a loop with several counters, and its header with one of them."""
    steps = operands(header.advance, ",") if header.advance else []
    first = header.first
    starts = [] if first is None else first.children if first.kind == "declaration" else operands(first, ",")
    if len(steps) < 2 and all(
        (found := part.bare.definition) and found[0] is header.counter for part in starts
    ):
        return [], header
    if not all(part.kind == "variable" or stands_alone(part, loop, source) for part in (*starts, *steps)):
        return [], header
    if len(steps) > 1:
        tested = (at for at, step in enumerate(steps) if _is_counted(step, header, steps[at + 1 :]))
        if (at := next(tested, None)) is None:
            return [], header
        header = replace(header, advance=steps[at], tail=(*steps[:at], *steps[at + 1 :]))
    counter = header.counter
    own = [part for part in starts if (found := part.bare.definition) and found[0] is counter]
    others = [part for part in starts if part not in own]
    if first is None or counter is None or not others:
        return [], header
    is_apart = len(own) == 1 and not any(part.mentions(counter) for part in others)
    if not is_apart or any(own[0].mentions(v) for v in assigned(*starts[starts.index(own[0]) + 1 :])):
        own, others = [], starts
    if first.kind == "declaration":
        own, others = [replace(first, children=own)] if own else [], [replace(first, children=others)]
    return others, replace(header, first=own[0] if own else None)


def _is_counted(step: CNode, header: Header, later: list[CNode]) -> bool:
    variable = step.bare.target.variable if step.bare.target else None
    if variable is None or variable.type.kind != "integer" or any(part.mentions(variable) for part in later):
        return False
    return header.test is not None and header.test.mentions(variable) and not assigned(step) - {variable}


def data_header(header: Header, scope: CScope, values: Values, loops: Loops) -> DataHeader | None:
    """None unless the loop has a counter that nothing but its step changes, and that cannot wrap unnoticed."""
    counter, changed = header.counter, assigned(*header.body, *header.tail)
    if counter is None or counter in changed or header.advances_in_test or header.test is None:
        return None
    c_type, outer = counter.type, scope.forgetting(changed | {counter})
    if c_type.kind != "integer" or c_type.bits not in (32, 64) or c_type.volatile or assigned(header.test):
        return None
    start = _start(header, counter, scope, loops)
    step = _step(header, counter, outer, values, loops)
    if start is None or step is None:
        return None
    (sign, size), depth = step, scope.depth + 1
    own, limit = coordinate(scope.depth, depth), None
    if isinstance(start, isl.PwAff):
        origin = deepened(start, depth)
    else:
        limit = max(c_type.least, -_FARTHEST) if sign > 0 else min(c_type.most, _FARTHEST)
        origin = number(limit, depth)
    tried = (own.ge_set(origin) if sign > 0 else own.le_set(origin)).intersect(scope.where.add_dims(SET, 1))
    stride = None if isinstance(size, int) and (size == 1 or limit is None) else _as_value(size, scope.depth)
    if stride is None and isinstance(size, int) and size > 1:
        tried = tried.intersect(own.sub(origin).mod_val(value_of(size)).zero_set())
    inner = replace(outer, where=tried.coalesce()).knowing(counter, Count(own, scope.depth))
    where, open_tests = inner.where, list[CNode]()
    for test in operands(header.test, "&&"):
        tested = replace(inner, entered=scope.where) if test is header.test else inner.perhaps()
        holds = values.truth(test, tested) if limit is None else None
        if holds is not None and is_plain_bound(holds, sign):
            where = where.intersect(holds).coalesce()
        else:
            open_tests.append(test)
    is_bounded = where is not inner.where
    is_first = len(open_tests) == 1 and open_tests[0] is operands(header.test, "&&")[0]
    bound = _bound(open_tests[0], counter, sign) if is_first else None
    is_unit = isinstance(size, int) and size == 1
    if is_bounded:
        after = own.add(deepened(_as_value(size, scope.depth), depth).mul(number(sign, depth)))
        if (not is_unit or not c_type.signed) and not values.parameters.exclude(
            _beyond(after, c_type), where
        ):
            return None
    elif bound is None or (not c_type.signed and (not is_unit or bound[0].endswith("="))):
        return None
    if bound and not _keeps_value(bound[1].type, c_type, inner, values):
        bound = None
    if has_huge_numbers(where) or not (is_bounded or bound):
        return None
    steps = sign * size if stride is None and isinstance(size, int) else sign
    iterations = Iterations(replace(inner, where=where), steps, tried, lambda: tried.subtract(where), None)
    return DataHeader(iterations, start, limit, stride, tuple(open_tests), is_bounded, bound)


def _start(header: Header, counter: Symbol, scope: CScope, loops: Loops) -> isl.PwAff | CNode | Symbol | None:
    if (value := loops.start(header, counter, scope)) is not None:
        return value
    if header.first is None:
        return counter
    parts = header.first.children if header.declares_counter else [header.first.bare]
    definition = parts[0].definition if len(parts) == 1 else None
    return definition[1] if definition and definition[0] is counter and not assigned(definition[1]) else None


def _step(
    header: Header, counter: Symbol, scope: CScope, values: Values, loops: Loops
) -> tuple[int, int | isl.PwAff] | None:
    """The direction and the size. The model relies on a size that is a variable being positive."""
    assert header.advance
    if constant := loops.step(header, counter, scope):
        return (1 if constant > 0 else -1), abs(constant)
    sign, amount = step_of(header.advance, counter) or (0, None)
    size = values.affine(amount, scope.perhaps()) if amount else None
    if size is None or size.is_cst():
        return None
    is_positive = values.parameters.exclude(size.le_set(number(0, scope.depth)), scope.where)
    return (sign, size) if is_positive else None


def _as_value(size: int | isl.PwAff, depth: int) -> isl.PwAff:
    return number(size, depth) if isinstance(size, int) else size


def _beyond(value: isl.PwAff, c_type: CType) -> isl.Set:
    depth = value.dim(isl.dim_type.in_)
    least, most = max(c_type.least, -_FARTHEST), min(c_type.most, _FARTHEST)
    return value.lt_set(number(least, depth)).union(value.gt_set(number(most, depth)))


def _bound(test: CNode, counter: Symbol, sign: int) -> tuple[str, CNode] | None:
    node = test.bare
    if node.kind != "binary" or node.operator not in _MIRRORED:
        return None
    (left, right), operator = node.children, node.operator
    if right.variable is counter:
        left, right, operator = right, left, _MIRRORED[operator]
    is_bound = left.variable is counter and not right.mentions(counter) and right.type.kind == "integer"
    return (operator, right) if is_bound and operator.startswith("<") == (sign > 0) else None


def _keeps_value(compared: CType, own: CType, scope: CScope, values: Values) -> bool:
    """Whether the counter has its own value in the type of the comparison, and gets to any bound of that type."""
    if not own.signed:
        return compared.bits == own.bits and not compared.signed
    negative = coordinate(scope.depth - 1, scope.depth).lt_set(number(0, scope.depth))
    return compared.bits <= 64 and (compared.signed or values.parameters.exclude(negative, scope.where))
