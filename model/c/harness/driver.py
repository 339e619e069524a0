"""Writes the C file that sets up a region's data, runs the region, and shows runtime.c what it wrote."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import islpy as isl

from ...analysis.dataflow import accesses_to
from ...codegen.expressions import convert
from ...codegen.syntax import Expr
from ...ir.program import Array, Parameter, Program
from ...support.files import encode
from ...support.isltools import ANY_PARAMETERS, OUT, SET, union_all
from ...support.memo import memo
from ..emit.printer import Printer
from . import RUNTIME
from .surroundings import Surroundings, Variable

FALLBACK = 'schedtree_give_up("fallback");'
HELPERS = {name: f"schedtree_{name}" for name in ("min", "max", "floord")}
_MACROS = """
#define schedtree_min(a, b) ((a) < (b) ? (a) : (b))
#define schedtree_max(a, b) ((a) > (b) ? (a) : (b))
#define schedtree_floord(a, b) ((a) < 0 ? -((-(a) + (b) - 1) / (b)) : (a) / (b))
#define main static __inline__ schedtree_unused_main
"""


@dataclass(frozen=True)
class _Data:
    """The box of elements of one array that the region can touch."""

    name: str
    element: str  # C for the element at schedtree_at
    bounds: tuple[tuple[isl.PwAff, isl.PwAff] | None, ...]  # None where subscripts are not known
    written: bool
    is_roamed: bool = False  # a moving pointer can get anywhere in it

    @property
    def variable(self) -> str:
        return re.split(r"[^\w$]", self.element.lstrip("(*"))[0]

    @property
    def subscripts(self) -> list[tuple[str, str]]:
        """Each subscript of the element, after the text that it is applied to."""
        found, depth, start = [], 0, 0
        for at, character in enumerate(self.element):
            start = at if character == "[" and not depth else start
            depth += (character == "[") - (character == "]")
            if character == "]" and not depth:
                found.append((self.element[:start], self.element[start + 1 : at]))
        return found


def driver_source(
    program: Program,
    around: Surroundings,
    code: bytes,
    constants: Mapping[str, int] | None,
    dead: Collection[str],
) -> bytes:
    """`program` is the region as it was loaded, and `code` a version of it. `dead` arrays are not shown."""
    writer = _Writer(program, around, dead)
    push, pop = writer.macros(constants)
    return b"\n".join(
        [
            encode(_header() + _MACROS),
            around.before,
            encode(f'{push}#line 1 "the region"\n{writer.head()}'),
            code,
            encode(f'{writer.tail()}\n#line 1 "the driver"\n' + "\n".join(writer.drive()) + f"\n{pop}"),
            around.after,
        ]
    )


class _Writer:
    def __init__(self, program: Program, around: Surroundings, dead: Collection[str]) -> None:
        self.around, self.sizes = around, around.sizes
        moved = {v.name: v for v in around.variables if v.is_moved}
        self.data = [
            each for each in _data_of(program) if each.variable not in {*around.out_of_reach, *moved}
        ]
        self.data += [
            _Data(f"*{name}", f"{name}[schedtree_at[0]]", (None,), not v.type.startswith("const "), True)
            for name, v in moved.items()
        ]
        self.shown = [each for each in self.data if each.written and each.name not in dead]
        shown = {each.variable for each in self.shown}
        self.returned = [v for v in around.variables if v.name in shown and not v.is_pointer]
        # Bounds are needed before the memory that holds a size exists.
        spelled = {s.parameter: Parameter(_slot(i)) for i, s in enumerate(self.sizes) if s.parameter}
        self.printer = Printer(replace(program, parameters={**program.parameters, **spelled}), HELPERS)

    def macros(self, constants: Mapping[str, int] | None) -> tuple[str, str]:
        """What gives macros the chosen sizes, and what restores them for the rest of the file."""
        push, pop = "", ""
        for at, size in enumerate(self.sizes):
            value = _slot(at) if constants is None else constants[size.name]
            if size.macro_type and value != size.known:
                push += f'#pragma push_macro("{size.name}")\n#undef {size.name}\n'
                push += f"#define {size.name} (({size.macro_type}){value})\n"
                pop += f'#pragma pop_macro("{size.name}")\n'
        return push, pop

    def head(self) -> str:
        """Not static, so that the compiler knows as little about the arguments as in a library."""
        results = (f"__typeof__({v.type}) *schedtree_last_{v.name}" for v in self.returned)
        arguments = ", ".join([*map(_declaration, self.around.variables), *results]) or "void"
        return f"__attribute__((noinline)) void schedtree_region({arguments}) {{"

    def tail(self) -> str:
        return "".join(f"*schedtree_last_{v.name} = {v.name};\n" for v in self.returned) + "}"

    def drive(self) -> Iterator[str]:
        variables = self.around.variables
        yield "void schedtree_drive(void) {"
        yield f"long schedtree_at[{max((len(d.bounds) for d in self.data), default=0) + 1}] = {{0}};"
        yield "int schedtree_pass = schedtree_fill;"
        yield from (f"{_declaration(v)} = {{0}};" for v in variables if not v.is_pointer)
        yield from self._set_sizes(0)
        yield from (f"{_declaration(replace(v, is_restrict=False))} = 0;" for v in variables if v.is_pointer)
        for level in range(max((len(each.subscripts) for each in self.data), default=0)):
            yield from (line for each in self.data for line in self._needs(each, level))
            yield "schedtree_allocate();"
            yield from self._set_sizes(level + 1)
        modelled = {each.variable for each in self.data} | {size.target for size in self.sizes}
        others = [
            _Data(v.name, v.name, (), False) for v in variables if not v.is_pointer and v.name not in modelled
        ]
        yield "do {"
        for each in (*others, *self.data):
            yield f"if ({int(each.written)} || schedtree_pass == schedtree_fill) {self._visit(each)}"
            if any(each.variable in (size.target, *size.holders) for size in self.sizes):
                yield from self._set_sizes(None)
        arguments = [*(v.name for v in variables), *(f"&{v.name}" for v in self.returned)]
        yield f"schedtree_pass = schedtree_refill; schedtree_start(); schedtree_region({', '.join(arguments)});"
        yield "} while (schedtree_stop());"
        yield "schedtree_pass = schedtree_inspect;"
        yield from map(self._visit, self.shown)
        yield "}"

    def _set_sizes(self, levels: int | None) -> Iterator[str]:
        """Those that are reached through so many subscripts, or all."""
        for at, size in enumerate(self.sizes):
            if size.target and levels in (None, size.depth):
                yield f"{{ __typeof__((void)0, {size.target}) schedtree_value = {_slot(at)};"
                yield f"  __builtin_memcpy((void *)&{size.target}, &schedtree_value, sizeof schedtree_value); }}"

    def _needs(self, data: _Data, level: int) -> Iterator[str]:
        """A flat subscript is least and greatest at the corners of the box."""
        if level < len(data.subscripts):
            base, index = data.subscripts[level]
            loops = "".join(self._loop(data, at) for at in _dimensions(base))
            corners = "".join(self._loop(data, at, ends_only=True) for at in _dimensions(index))
            yield f"{loops}if ({_fits(data.subscripts[:level])}) {corners}SCHEDTREE_NEED({base}, {index});"

    def _visit(self, data: _Data) -> str:
        rank, subscripts = len(data.bounds), data.subscripts
        form = re.sub(r"schedtree_at\[(\d+)\]", lambda at: f"${chr(ord('a') + int(at[1]))}", data.element)
        form = re.sub(r"\(long\)\((\$.)\)|\((\$.)\)", r"\1\2", form)
        last = f"schedtree_at[{rank - 1}]"
        by_rows = all(data.bounds) and data.element.endswith((f"[{last}]", f" + ({last}))]"))
        loops = "".join(self._loop(data, at) for at in range(rank - by_rows))
        visit = f"SCHEDTREE_VISIT({data.element}, {json.dumps(form)}, {rank},"
        misfit = ' else schedtree_give_up("bounds");' if all(data.bounds) else ""
        if not by_rows:
            return f"{{ {loops}if ({_fits(subscripts)}) {visit} 1);{misfit} }}"
        low, high = self._range(data, rank - 1)
        fits = f"({last} = {high}, {_fits(subscripts)}) && ({last} = {low}, {_fits(subscripts)})"
        row = f"{visit} {high} - {low} + 1);"
        return f"{{ if ({low} <= {high}) {loops}{{ if ({fits}) {row}{misfit} }} }}"

    def _loop(self, data: _Data, at: int, ends_only: bool = False) -> str:
        (low, high), index = self._range(data, at), f"schedtree_at[{at}]"
        step = f"schedtree_max({high} - {low}, 1)" if ends_only else "1"
        return f"for ({index} = {low}; {index} <= {high}; {index} += {step}) "

    def _range(self, data: _Data, at: int) -> tuple[str, str]:
        if data.is_roamed:
            lengths = (f"(schedtree_max({_slot(at)}, 0) + 1)" for at in range(len(self.sizes)))
            return "-schedtree_reach", f"(schedtree_reach + {' * '.join(['4', *lengths])})"
        if (bounds := data.bounds[at]) is None:
            return "0", "schedtree_reach"
        low, high = (f"({self.printer.expression(_expression(bound))})" for bound in bounds)
        return low, high


@memo
def _data_of(program: Program) -> list[_Data]:
    arrays = dict(program.arrays)
    for statement in program.statements:
        for access in statement.accesses or ():
            arrays.setdefault(access.array, Array(access.array, access.relation.dim(OUT)))
    return [_data(program, a) for a in arrays.values() if not a.temporary and (a.element or not a.label)]


def _data(program: Program, array: Array) -> _Data:
    plain = (array.name, *(part for at in range(array.rank) for part in ("[", at, "]")))
    element = "".join(p if isinstance(p, str) else f"schedtree_at[{p}]" for p in array.element or plain)
    accesses = [(s, a) for s, a in accesses_to(program, array.name) if not a.callee]
    parts = [a.relation.intersect_domain(s.domain).range().remove_divs() for s, a in accesses]
    used = union_all(parts, parts[0]).coalesce() if parts else None
    bounds = tuple(None if used is None else _bounds(used, at) for at in range(array.rank))
    written = any(a.writes for _, a in accesses)
    return _Data(array.name, element, bounds, written)


def _bounds(elements: isl.Set, at: int) -> tuple[isl.PwAff, isl.PwAff] | None:
    """An empty range for the parameter values that leave no element."""
    line = elements.project_out(SET, at + 1, elements.dim(SET) - at - 1).project_out(SET, 0, at).remove_divs()
    if not line.is_bounded():
        return None
    nowhere = line.params().complement()
    low, high = (isl.PwAff(f"{{ [({value})] }}").intersect_params(nowhere) for value in (0, -1))
    return line.dim_min(0).union_add(low).coalesce(), line.dim_max(0).union_add(high).coalesce()


@memo
def _expression(value: isl.PwAff) -> Expr:
    build = isl.AstBuild.from_context(ANY_PARAMETERS.align_params(value.get_space()))
    return convert(build.expr_from_pw_aff(value), {})


def _declaration(variable: Variable) -> str:
    pointer = "*" * variable.is_pointer + "__restrict " * variable.is_restrict
    return f"__typeof__({variable.type}) {pointer}{variable.name}"


def _fits(subscripts: list[tuple[str, str]]) -> str:
    return " && ".join(f"SCHEDTREE_FITS({base}, {index})" for base, index in subscripts) or "1"


def _dimensions(text: str) -> list[int]:
    return sorted({int(at) for at in re.findall(r"schedtree_at\[(\d+)\]", text)})


def _slot(at: int) -> str:
    return f"schedtree_sizes[{at}]"


@cache
def _header() -> str:
    return RUNTIME.with_suffix(".h").read_text(encoding="utf-8")
