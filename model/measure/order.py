"""Verifies code whose statements have no text: interprets its loops, and looks at what runs when."""

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from math import prod
from typing import TypeAlias

import islpy as isl

from .. import limits
from ..analysis.dependences import dependences_of
from ..c.harness.surroundings import Size
from ..codegen.syntax import Block, Expr, For, If, Run, items_inside
from ..steps.arguments import parameter_names
from ..steps.state import State
from ..support.isltools import (
    CONTEXT,
    IN,
    SET,
    isl_errors,
    maps_of,
    points_of,
    sets_of,
    tuple_name,
    union_of_sets,
    value_of,
    with_parameters,
)
from .results import CouldNotCheck, Verification
from .settings import Watch, params_text
from .sizes import SizeSpace

Instance: TypeAlias = tuple[str, tuple[int, ...]]
Lanes: TypeAlias = tuple[tuple[object, int], ...]  # each parallel or vector loop around, and its iteration

_WANTED = ([0], [1], [2], [3, 2], [4, 5, 3], [7, 9, 5], [13, 11], [37, 35], [71, 67], [271, 263])
_ENOUGH_INSTANCES = 250
_WINDOW, _WINDOW_STARTS = 4, (0, 30, None)  # the second box lies across the edge of the usual tiles
_OPERATIONS: dict[str, Callable[..., int]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_OPERATIONS |= {"neg": operator.neg, "min": min, "max": max, "?:": lambda test, a, b: a if test else b}
_OPERATIONS |= {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATIONS |= {"&&": lambda a, b: a and b, "||": lambda a, b: a or b}
# isl uses / and % only where rounding towards zero and downwards come to the same.
_OPERATIONS |= {"floord": operator.floordiv, "/": operator.floordiv, "%": operator.mod}


class _TooMany(Exception):
    pass


def verify_order(state: State, params: Mapping[str, int], watch: Watch) -> Verification:
    space = SizeSpace(tuple(Size(n, n, n) for n in parameter_names(state)), state.program.valid_parameters)
    given = space.given(params)
    if not space.sizes and _is_large(state) and (found := _verify_windows(state, watch)):
        return found
    done: list[dict[str, int]] = []
    total = 0
    with isl_errors("cannot verify"):
        for number, sizes in enumerate(space.near(wanted, given, keep_known=False) for wanted in _WANTED):
            if sizes in done:
                continue
            watch.report(f"checking the order at {params_text(sizes)}", number / len(_WANTED))
            try:
                trace = list(islice(_executed(state.code.syntax, sizes, (), watch), limits.TRACED_POINTS + 1))
                fault = _first_fault(state, sizes, trace)
            except _TooMany:
                break
            if fault:
                return Verification(False, f"wrong at {params_text(sizes)}: {fault}")
            done.append(sizes)
            total += len(trace)
            if len(trace) > _ENOUGH_INSTANCES:
                break
    if not done and not sizes and (found := _verify_windows(state, watch)):
        return found
    if not done:
        raise CouldNotCheck.because(
            f"at {params_text(sizes)} there are more instances or dependences than the limit of {limits.TRACED_POINTS}"
        )
    largest = params_text(done[-1])
    where = f"{len(done)} sizes up to {largest}" if len(done) > 1 else largest
    if state.verdict.legal is False:
        raise CouldNotCheck.because(f"no fault showed at {where}, but the state is {state.verdict.summary}")
    order = (
        "and in an order that keeps the dependences"
        if state.program.has_accesses
        else "but the order was not checked, as no dependences are known"
    )
    details = (f"the statements have no text, so the loops were interpreted: {total} instances",)
    return Verification(
        True, f"every instance runs once {order}, at {where}", details, state.program.has_accesses
    )


def _is_large(state: State) -> bool:
    """Whether the boxes around the statements, which have no parameters, hold too many instances to trace."""
    domains = [each.domain for each in state.program.statements if each.domain.is_bounded()]
    extents = (
        [int((each.dim_max_val(at) - each.dim_min_val(at)).to_python()) + 1 for at in range(each.n_dim())]
        for each in domains
        if not each.is_empty()
    )
    return sum(map(prod, extents)) > limits.TRACED_POINTS


def _verify_windows(state: State, watch: Watch) -> Verification | None:
    """For fixed sizes that are too large: the same check on the tree cut down to small boxes of instances."""
    total = 0
    for number, start in enumerate(_WINDOW_STARTS):
        watch.report("checking the order in a part of the instances", number / len(_WINDOW_STARTS))
        program = state.program
        if not (state.tree.is_plain and all(each.domain.is_bounded() for each in program.statements)):
            return None
        window = union_of_sets(_box(each.domain, start) for each in program.statements)
        cut = replace(state, tree=replace(state.tree, instances=state.tree.instances.intersect(window)))
        try:
            trace = list(islice(_executed(cut.code.syntax, {}, (), watch), limits.TRACED_POINTS + 1))
            fault = _first_fault(state, {}, trace, window)
        except _TooMany:
            return None
        if fault:
            return Verification(False, f"wrong at its fixed sizes: {fault}")
        total += len(trace)
    if state.verdict.legal is False:
        raise CouldNotCheck.because(f"no fault showed in a sample, but the state is {state.verdict.summary}")
    details = (
        f"there are too many instances, so loops were generated and interpreted for {total} of them: "
        "at the start, around 32 and at the end of each coordinate",
    )
    order = "and in an order that keeps the dependences" if state.program.has_accesses else ""
    return Verification(
        True, f"in a sample at its fixed sizes, every instance runs once {order}".strip(), details
    )


def _box(domain: isl.Set, start: int | None) -> isl.Set:
    """The instances with a few values of each coordinate: from `start` on, or else the last ones."""
    box = domain
    for position in range(0 if domain.is_empty() else domain.n_dim()):
        last = box.dim_max_val(position).to_python() - _WINDOW + 1
        first = last if start is None else min(box.dim_min_val(position).to_python() + start, last)
        narrower = box.lower_bound_val(SET, position, value_of(first))
        narrower = narrower.upper_bound_val(SET, position, value_of(first + _WINDOW - 1))
        box = box if narrower.is_empty() else narrower
    return box


def _first_fault(
    state: State,
    sizes: Mapping[str, int],
    trace: list[tuple[Instance, Lanes]],
    window: isl.UnionSet | None = None,
) -> str | None:
    program = state.program
    window = program.instances if window is None else window
    values = with_parameters(
        isl.Set.universe(isl.Space.create_from_names(CONTEXT, set=[], params=list(sizes)).params()), sizes
    )
    instances = sets_of(window.intersect_params(values))
    expected = {(tuple_name(some), point) for some in instances for point in _points(some)}
    if len(trace) > limits.TRACED_POINTS:
        raise _TooMany
    when: dict[Instance, tuple[int, Lanes]] = {}
    for time, (instance, lanes) in enumerate(trace):
        if instance[0] in program.by_name and (instance in when or instance not in expected):
            return f"{_text(instance)} runs {'twice' if instance in when else 'but is not in the domain'}"
        when[instance] = time, lanes
    if missing := expected - when.keys():
        return f"{_text(min(missing))} never runs"
    if not program.has_accesses:
        return None
    dependences = dependences_of(program).among(frozenset(program.by_name))[0].intersect_params(values)
    for pairs in maps_of(dependences.intersect_domain(window).intersect_range(window)):
        names, cut = (tuple_name(pairs.domain()), tuple_name(pairs.range())), pairs.dim(IN)
        for point in _points(pairs.wrap()):
            source, sink = (names[0], point[:cut]), (names[1], point[cut:])
            (before, its_lanes), (after, own_lanes) = when[source], when[sink]
            if after < before:
                return f"{_text(sink)} runs before {_text(source)}, which it depends on"
            if any(a[0] is b[0] and a != b for a, b in zip(its_lanes, own_lanes, strict=False)):
                return f"{_text(sink)} can run at the same time as {_text(source)}, which it depends on"
    return None


def _points(points: isl.Set) -> list[tuple[int, ...]]:
    if (
        not points.is_bounded()
        or len(found := points_of(points, limits.TRACED_POINTS + 1)) > limits.TRACED_POINTS
    ):
        raise _TooMany
    return sorted(found)


def _executed(
    block: Block, values: Mapping[str, int], lanes: Lanes, watch: Watch
) -> Iterator[tuple[Instance, Lanes]]:
    for item in block:
        if isinstance(item, Run):
            yield (item.name, tuple(_value(each, values) for each in item.coordinates)), lanes
        elif isinstance(item, If):
            yield from _executed(
                item.then if _value(item.test, values) else item.otherwise, values, lanes, watch
            )
        elif isinstance(item, For):
            inner, this_run = {**values, item.variable: _value(item.start, values)}, object()
            for _ in range(limits.TRACED_POINTS):
                watch.check()
                if item.test is not None and not _value(item.test, inner):
                    break
                lane = ((this_run, inner[item.variable]),) if item.tags else ()
                yield from _executed(item.body, inner, lanes + lane, watch)
                inner[item.variable] += item.step
                if item.test is None:
                    break
            else:
                raise _TooMany
        else:
            yield from _executed(items_inside(item), values, lanes, watch)


def _value(expression: Expr, values: Mapping[str, int]) -> int:
    if isinstance(expression, int | str):
        return expression if isinstance(expression, int) else values[expression]
    return _OPERATIONS[expression.op](*(_value(each, values) for each in expression.args))


def _text(instance: Instance) -> str:
    return f"{instance[0]}[{', '.join(map(str, instance[1]))}]"
