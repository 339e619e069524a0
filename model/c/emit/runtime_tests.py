"""The condition under which a rewritten region does what the original does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod

import islpy as isl

from ... import limits
from ...codegen.allocation import is_on_heap
from ...codegen.syntax import Block, Declare, Expr, Op, all_items
from ...ir.program import Program
from ...ir.statements import NO_ALIAS
from ...support.errors import SchedtreeError
from ...support.isltools import ANY_PARAMETERS, PARAM, SET, value_of
from ..origin import Checks, Stretch
from .printer import Printer, loop_type
from .runtime_bounds import end_index, ends_where_needed, expression_of, first_index
from .runtime_ranges import INT, LONG, Interval, Ranges, stays_in_range, widest_ranges

# Loops count in `long` if `int` would not do for sizes of this many bits.
_BITS_FOR_INT = 24
_AND, _RELATION, _OPERAND = 6, 11, 15  # the printer's precedences, plus one


@dataclass(frozen=True)
class _Test:
    """Text with a `{}` for each expression, and the precedence that the expression has to have."""

    form: str
    values: tuple[tuple[Expr, int], ...] = ()


class _WidePrinter(Printer):
    """Computes in 64 bits, where no sum of `int`s can overflow."""

    def expression(self, expression: Expr, context: int = 0) -> str:
        if isinstance(expression, Op) and expression.op in ("+", "-", "*", "neg"):
            expression = Op(expression.op, tuple(map(self._widened, expression.args)))
        return super().expression(expression, context)

    def _widened(self, operand: Expr) -> Expr:
        parameter = self.program.parameters.get(operand) if isinstance(operand, str) else None
        if parameter and parameter.c_type == "int":
            return f"(long long){parameter.text}"
        if isinstance(operand, Op) and operand.op not in ("+", "-", "*", "neg"):
            return Op(operand.op, tuple(map(self._widened, operand.args)))
        return operand


class RuntimeTests:
    """`conditions` are C, to be joined by `&&` in this order: each is safe once those before it hold."""

    def __init__(self, program: Program, checks: Checks, block: Block, helpers: Mapping[str, str]) -> None:
        self._program, self._checks, self._helpers = program, checks, helpers
        self._printer = _WidePrinter(program, helpers)
        self.used_helpers = self._printer.used_helpers
        known = self._bounded(self._type_ranges(), program.context)
        allowed = self._bounded(known, program.tested)
        rest = program.tested.gist(program.context.intersect(_as_set(allowed))).coalesce()
        tests = [*_holds(rest), *self._flats(), *self._rows(), *self._overlaps(), *self._heap_sizes(block)]
        values = [value for test in tests for value, _ in test.values]
        self.loop_type, ranges = self._safe_ranges(block, values, allowed)
        readable = (test for condition in checks.readable for test in _holds(condition))
        tests = [*readable, *self._range_tests(known, ranges), *tests]
        self.conditions = list(dict.fromkeys(map(self._text, tests)))

    def _text(self, test: _Test) -> str:
        return test.form.format(*(self._printer.expression(value, context) for value, context in test.values))

    def _type_ranges(self) -> Ranges:
        return {
            name: Interval(*self._checks.ranges[name], INT if parameter.c_type == "int" else LONG)
            for name, parameter in self._program.parameters.items()
        }

    def _bounded(self, ranges: Ranges, condition: isl.Set) -> Ranges:
        """Narrowed to what a condition says about each parameter alone."""
        narrowed = dict(ranges)
        for position in range(condition.dim(PARAM)):
            if (name := condition.get_dim_name(PARAM, position) or "") in ranges:
                line = condition.from_params().move_dims(SET, 0, PARAM, position, 1).project_out_all_params()
                low, high = line.dim_min_val(0), line.dim_max_val(0)
                least, most, limit = ranges[name]
                least = max(least, int(str(low))) if low.is_int() else least
                narrowed[name] = Interval(least, min(most, int(str(high))) if high.is_int() else most, limit)
        return narrowed

    def _safe_ranges(self, block: Block, values: list[Expr], allowed: Ranges) -> tuple[str, Ranges]:
        program = self._program
        unsafe = program.valid_parameters.subtract(self._checks.relied)
        for c_type, limit, smallest in (("int", INT, _BITS_FOR_INT), ("long", LONG, 0)):
            if c_type == "int" and loop_type(program) != "int":
                continue

            def are_safe(ranges: Ranges, limit: int = limit) -> bool:
                fits = stays_in_range(block, values, ranges, limit)
                return fits and (unsafe.is_empty() or unsafe.intersect(_as_set(ranges)).is_empty())

            if (ranges := widest_ranges(allowed, are_safe, smallest)) is not None:
                return c_type, ranges
        raise SchedtreeError("cannot export as C: the bounds of the loops would overflow")

    def _range_tests(self, known: Ranges, ranges: Ranges) -> Iterator[_Test]:
        for name, (least, most, _) in ranges.items():
            sides = [f"{{0}} >= {least}"] * (least > known[name].least)
            sides += [f"{{0}} <= {most}"] * (most < known[name].most)
            if len(sides) == 2 and most == -least and most > 1 and most & (most - 1) == 0:
                yield _Test(f"{self._helper('small')}({{}}, {most.bit_length() - 1})", ((name, 0),))
            elif sides:
                yield _Test(
                    f"{{0}} == {least}" if least == most else " && ".join(sides), ((name, _RELATION),)
                )

    def _flats(self) -> Iterator[_Test]:
        for flat in self._checks.flats:
            factors = (end_index(flat.indices), *map(expression_of, flat.sizes))
            form = f"(double){' * '.join(['{}'] * len(factors))} <= {flat.limit}.0"
            yield _Test(form, tuple((factor, _OPERAND) for factor in factors))

    def _heap_sizes(self, block: Block) -> Iterator[_Test]:
        """The original needs no such memory, so it runs where a temporary would be huge."""
        declared = (item for item in all_items(block) if isinstance(item, Declare))
        for buffer in (buffer for item in declared for buffer in item.buffers):
            array = self._program.arrays[buffer.array]
            fixed = [size for size in buffer.sizes if isinstance(size, int)]
            is_known = (
                len(fixed) == len(buffer.sizes) and not array.inner_sizes and array.value_type.is_number
            )
            if is_on_heap(self._program, buffer) and not (
                is_known and 16 * prod(fixed) <= limits.TEMPORARY_BYTES
            ):
                written = [
                    f"(double)sizeof({array.element_type})",
                    *(f"({size})" for size in array.inner_sizes),
                ]
                factors = [text.replace("{", "{{").replace("}", "}}") for text in written] + ["{}"] * len(
                    buffer.sizes
                )
                form = f"{' * '.join(factors)} <= {limits.TEMPORARY_BYTES}.0"
                yield _Test(form, tuple((size, _OPERAND) for size in buffer.sizes))

    def _rows(self) -> Iterator[_Test]:
        for row in self._checks.rows:
            for bound in ends_where_needed(row.indices):
                fits = _Test(f"{self._helper('fits')}({{}}, {row.array})", ((expression_of(bound.value), 0),))
                if bound.needed.plain_is_universe():
                    yield fits
                else:
                    unused = expression_of(bound.needed.complement().coalesce())
                    yield _Test(f"({{}} || {fits.form})", ((unused, _AND), *fits.values))

    def _overlaps(self) -> Iterator[_Test]:
        if NO_ALIAS in self._program.assumed:
            return
        spelled: dict[Stretch, _Test] = {}
        for pair in self._checks.pairs():
            if frozenset(stretch.pointer.removeprefix("&") for stretch in pair) in self._program.apart:
                continue
            for stretch in pair:
                if stretch not in spelled:
                    spelled[stretch] = _stretch(stretch)
                    yield from _holds(stretch.readable) if stretch.readable is not None else ()
            one, other = (spelled[stretch] for stretch in pair)
            yield _Test(f"{self._helper('apart')}({one.form}, {other.form})", one.values + other.values)

    def _helper(self, name: str) -> str:
        self.used_helpers.add(name)
        return self._helpers[name]


def _holds(condition: isl.Set) -> Iterator[_Test]:
    if not ANY_PARAMETERS.is_subset(condition):
        yield _Test("{}", ((expression_of(condition), _AND - 1),))


def _stretch(stretch: Stretch) -> _Test:
    """The pointer, the first index and the index after the last."""
    if stretch.indices is None:
        return _Test(f"{stretch.pointer}, 0, 1")
    forms, values = [], []
    for index in (first_index(stretch.indices), end_index(stretch.indices)):
        factors = [index, *(map(expression_of, stretch.sizes) if index != 0 else ())]
        # Unsigned, because the product may be out of range where nothing is used.
        forms.append("(unsigned long long)" * (len(factors) > 1) + " * ".join(["{}"] * len(factors)))
        values += [(factor, _OPERAND * (len(factors) > 1)) for factor in factors]
    return _Test(", ".join((stretch.pointer, *forms)), tuple(values))


def _as_set(ranges: Ranges) -> isl.Set:
    result = isl.Set(f"[{', '.join(ranges)}] -> {{ : }}")
    for position, (least, most, _) in enumerate(ranges.values()):
        result = result.lower_bound_val(PARAM, position, value_of(least))
        result = result.upper_bound_val(PARAM, position, value_of(most))
    return result
