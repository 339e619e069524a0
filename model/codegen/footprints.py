"""Finds a box around the elements that a loop accumulates into, so that each thread can have a copy of it."""

from collections.abc import Collection, Sequence
from functools import reduce
from typing import NamedTuple

import islpy as isl

from ..ir.expressions import Constant, Expression, Operation, Reference
from ..ir.program import Array, Program
from ..ir.reductions import Update
from ..ir.statements import Access
from ..support.isltools import PARAM, SET
from .elements import instance_of, parameter_for
from .expressions import convert, names_in, substituted, terms_of, tidy
from .syntax import Expr, Op, Run

_LARGEST_RANGE = 1 << 16  # of a subscript that depends on data; a loop may use very few of those elements


class UpdateInLoop(NamedTuple):
    run: Run
    access: Access
    update: Update


class Side(NamedTuple):
    """One dimension of a box. `size` is never negative, and may be C text."""

    first: Expr
    size: Expr


class Footprint(NamedTuple):
    sides: tuple[Side, ...]
    subscripts: tuple[tuple[Expr | Expression, ...], ...]  # for each update, those of its element


def footprint(program: Program, uses: Sequence[UpdateInLoop], inner: Collection[str]) -> Footprint | None:
    """None if no bounds are known. `inner` are the variables of the loop and of those inside it."""
    array = program.arrays[uses[0].access.array]
    sides, columns = [], []
    for position in range(array.rank):
        found = _affine_side(program, uses, inner, position) or _side_from_text(array, uses, position)
        if found is None:
            return None
        sides.append(found[0])
        columns.append(found[1])
    return Footprint(tuple(sides), tuple(tuple(column[at] for column in columns) for at in range(len(uses))))


_Dimension = tuple[Side, Sequence[Expr | Expression]]


def _affine_side(
    program: Program, uses: Sequence[UpdateInLoop], inner: Collection[str], position: int
) -> _Dimension | None:
    subscripts: list[Expr | Expression] = []
    ranges = []
    terms: dict[str, Expr] = {}
    for use in uses:
        run, access, _ = use
        assert run.statement
        own = {parameter_for(program, term): term for value in run.coordinates for term in terms_of(value)}
        instance = instance_of(program, run).intersect(run.statement.domain)
        elements = instance.apply(access.relation).intersect_params(program.valid_parameters)
        used = elements.project_out(SET, position + 1, elements.dim(SET) - position - 1)
        used = used.project_out(SET, 0, position).reset_tuple_id()
        terms |= own
        if used.is_singleton():
            subscripts.append(_expression(used.dim_min(0), used.params(), terms))
        elif reference := _reference(program.arrays[access.array], use):
            subscripts.append(reference.operands[position])
        else:
            return None
        for name, term in own.items():
            at = used.find_dim_by_name(PARAM, name)
            if at >= 0 and not names_in(term).isdisjoint(inner):
                used = used.project_out(PARAM, at, 1)
        ranges.append(used)
    hull = reduce(isl.Set.union, ranges).remove_divs().coalesce()
    if not hull.is_bounded() or hull.is_empty():
        return None
    least, where = hull.dim_min(0), hull.params()
    first = _expression(least, where, terms)
    if hull.is_singleton():
        return Side(first, 1), subscripts
    size = _expression(hull.dim_max(0).sub(least).add_constant_val(isl.Val(1)), where, terms)
    if not isinstance(size, int):
        is_used = isl.AstBuild.from_context(isl.Set.universe(where.get_space())).expr_from_set(
            where.gist(program.valid_parameters).coalesce()
        )
        test = substituted(convert(is_used, {}), terms)
        size = size if test == 1 else Op("?:", (test, size, 0))
    return Side(first, size), subscripts


def _expression(value: isl.PwAff, where: isl.Set, terms: dict[str, Expr]) -> Expr:
    """C for a function of the parameters. It is meaningful only `where` the loop accumulates something."""
    written = isl.AstBuild.from_context(where).expr_from_pw_aff(value.gist_params(where).coalesce())
    return tidy(substituted(convert(written, {}), terms))


def _side_from_text(array: Array, uses: Sequence[UpdateInLoop], position: int) -> _Dimension | None:
    """For a subscript that depends on data: the range of its values, or else the declared size."""
    references = [reference for use in uses if (reference := _reference(array, use))]
    if len(references) < len(uses):
        return None
    subscripts = [reference.operands[position] for reference in references]
    ranges = [_values(subscript) for subscript in subscripts]
    known = [each for each in ranges if each is not None and len(each) <= _LARGEST_RANGE]
    if len(known) == len(ranges):
        first = min(each.start for each in known)
        return Side(first, max(each.stop for each in known) - first), subscripts
    if position not in array.declared_sizes:
        return None
    row = references[0].name + "[0]" * position
    return Side(0, f"(long)(sizeof {row} / sizeof {row}[0])"), subscripts


def _reference(array: Array, use: UpdateInLoop) -> Reference | None:
    """The target, if it is written with one subscript for each dimension."""
    assert use.run.statement
    reference = use.run.statement.reference(use.update.target.accesses[0])
    return reference if reference and len(reference.operands) == array.rank else None


def _values(node: Expression) -> range | None:
    """A range that holds all values of an integer expression, from its types and plain numbers."""
    own, node = node.type, node.bare
    if own.kind == "integer" and own.bits < node.type.bits:
        return None
    if isinstance(node, Constant) and node.integer is not None:
        return range(node.integer, node.integer + 1)
    if isinstance(node, Operation) and len(node.operands) == 2 and node.type.kind == "integer":
        found = _combined(node, *map(_values, node.operands))
        if found is not None and (node.type.signed or found.start >= 0) and found.stop < 1 << 31:
            return found
    if node.type.kind != "integer" or not 0 < node.type.bits <= 16:
        return None
    half = 1 << node.type.bits - 1
    if node.type.spelling == "char":  # its sign depends on the flags
        return range(-half, 2 * half)
    return range(-half, half) if node.type.signed else range(2 * half)


def _combined(node: Operation, left: range | None, right: range | None) -> range | None:
    if node.operator == "&":
        return next((range(each.stop) for each in (right, left) if each and each.start >= 0), None)
    if node.operator in ("<", "<=", ">", ">=", "==", "!="):
        return range(2)
    if node.operator == "%" and right and right.start > 0:
        is_natural = not node.type.signed or (left is not None and left.start >= 0)
        return range(0 if is_natural else 1 - right[-1], right[-1])
    if not left or not right or min(left.start, right.start) < 0:
        return None
    match node.operator:
        case "+":
            return range(left.start + right.start, left[-1] + right[-1] + 1)
        case "*":
            return range(left.start * right.start, left[-1] * right[-1] + 1)
        case "/" if right.start:
            return range(left[-1] // right.start + 1)
        case ">>":
            return range((left[-1] >> right.start) + 1)
    return None
