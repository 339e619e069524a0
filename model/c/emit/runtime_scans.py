"""The tests that have loops: they read the pointers to rows, or find the least and greatest of some indices."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import islpy as isl

from ...codegen.generate import taken_names
from ...codegen.syntax import Block, Run
from ...ir.program import Program
from ...support.isltools import SET
from ...tree.naming import fresh_name
from ...tree.nodes import LEAF, Band, Domain, Member
from ..origin import ScannedCells
from .code import code_of
from .runtime_bounds import WidePrinter

# Rows that follow each other closely become one entry, so there is seldom much to sort.
SCAN_HELPERS = {
    "scan": "#define {scan}(...) /* runs the statements, and gives whether no test among them failed */ \\\n"
    "  __extension__({{ int {scan}_ok = 1; __VA_ARGS__ {scan}_ok; }})",
    "require": "#define {require}(test) ({scan}_ok = {scan}_ok && (test))",
    "range": "#define {range}(r, p, i, j) /* names the bytes of p[i..j) */ \\\n"
    "  __UINTPTR_TYPE__ r[2] = {{{at}(p, i), {at}(p, j)}}; {require}(r[0] <= r[1])",
    "extend": "#define {extend}(r, p, i, j) /* takes in p[i..j) too */ do {{ \\\n"
    "  {range}({extend}_more, p, i, j); \\\n"
    "  r[0] = {min}(r[0], {extend}_more[0]), r[1] = {max}(r[1], {extend}_more[1]); \\\n"
    "}} while (0)",
    "clear": "#define {clear}(r, ...) /* r shares no byte with any of the others */ do {{ \\\n"
    "  const __UINTPTR_TYPE__ *{clear}_of[] = {{__VA_ARGS__, 0}}, **{clear}_one = {clear}_of; \\\n"
    "  for (; *{clear}_one; {clear}_one++) \\\n"
    "    {require}(r[1] <= (*{clear}_one)[0] || (*{clear}_one)[1] <= r[0]); \\\n"
    "}} while (0)",
    "widen": "#define {widen}(least, most, x) (least = (x) < least ? (x) : least, most = (x) > most ? (x) : most)",
    "row": "#define {row}(p, i, j, written) /* adds p[i..j) to the list of {rows} */ do {{ \\\n"
    "  __UINTPTR_TYPE__ {row}_new[3] = {{{at}(p, i), {at}(p, j), written}}; \\\n"
    "  __UINTPTR_TYPE__ *{row}_last = {rows}_count ? {rows}_list[{rows}_count - 1] : 0; \\\n"
    "  {require}({row}_new[0] <= {row}_new[1]); \\\n"
    "  if ({row}_last && {row}_last[2] == written \\\n"
    "      && {row}_new[0] - {row}_last[1] < {min}({row}_new[1] - {row}_new[0], 64)) {{ \\\n"
    "    {row}_last[1] = {row}_new[1]; \\\n"
    "    break; \\\n"
    "  }} \\\n"
    "  if (({rows}_count & ({rows}_count + 1)) == 0 \\\n"
    "      && !({rows}_list = (__UINTPTR_TYPE__ (*)[3]) \\\n"
    "           __builtin_realloc({rows}_list, (2 * {rows}_count + 1) * sizeof *{rows}_list))) \\\n"
    "    __builtin_abort(); \\\n"
    "  __builtin_memcpy({rows}_list[{rows}_count++], {row}_new, sizeof {row}_new); \\\n"
    "}} while (0)",
    "rows": "#define {rows}(...) /* sorts the listed rows: a written one may overlap no other */ {{ \\\n"
    "  __UINTPTR_TYPE__ (*{rows}_list)[3] = 0, {rows}_held[3], {rows}_end[2] = {{0, 0}}; \\\n"
    "  __SIZE_TYPE__ {rows}_count = 0, {rows}_gap, {rows}_i, {rows}_j; \\\n"
    "  __VA_ARGS__ \\\n"
    "  for ({rows}_gap = {rows}_count; {rows}_gap > 1;) \\\n"
    "    for ({rows}_i = {rows}_gap = {rows}_gap / 3 + 1; {rows}_i < {rows}_count; {rows}_i++) {{ \\\n"
    "      __builtin_memcpy({rows}_held, {rows}_list[{rows}_j = {rows}_i], sizeof {rows}_held); \\\n"
    "      for (; {rows}_j >= {rows}_gap && {rows}_list[{rows}_j - {rows}_gap][0] > {rows}_held[0]; "
    "{rows}_j -= {rows}_gap) \\\n"
    "        __builtin_memcpy({rows}_list[{rows}_j], {rows}_list[{rows}_j - {rows}_gap], sizeof {rows}_held); \\\n"
    "      __builtin_memcpy({rows}_list[{rows}_j], {rows}_held, sizeof {rows}_held); \\\n"
    "    }} \\\n"
    "  for ({rows}_i = 0; {rows}_i < {rows}_count; {rows}_i++) {{ \\\n"
    "    __UINTPTR_TYPE__ *{rows}_one = {rows}_list[{rows}_i]; \\\n"
    "    {require}({rows}_one[0] >= {rows}_end[1] && (!{rows}_one[2] || {rows}_one[0] >= {rows}_end[0])); \\\n"
    "    {rows}_end[{rows}_one[2]] = {max}({rows}_end[{rows}_one[2]], {rows}_one[1]); \\\n"
    "  }} \\\n"
    "  __builtin_free({rows}_list); \\\n"
    "}}",
}
SCAN_NEEDS = {
    "range": ("at",),
    "extend": ("min", "max"),
    "scan": ("require",),
    "rows": ("row", "at", "min", "max"),
}


class ScanLoops:
    """The loops that visit some cells, each once."""

    def __init__(self, program: Program, cells: ScannedCells) -> None:
        self._element = cells.element
        points = cells.points.set_tuple_name("cell")
        count, space = points.dim(SET), isl.LocalSpace.from_space(points.get_space())
        members = tuple(
            Member(
                isl.UnionPwAff.from_pw_aff(isl.PwAff.var_on_domain(space, SET, at)),
                fresh_name(f"st_i{at}", taken_names(program)),
            )
            for at in range(count)
        )
        tree = Domain(Band(LEAF, members) if members else LEAF, isl.UnionSet.from_set(points))
        code = code_of(Program.bare(tree, "scan"), tree)
        code.require_proof()
        self.block: Block = code.syntax

    def lines(self, printer: WidePrinter, statement: Callable[[str], str]) -> Iterator[str]:
        """`statement` gives the C for one cell."""

        def visit(run: Run) -> str:
            parts = (
                p if isinstance(p, str) else printer.expression(run.coordinates[p]) for p in self._element
            )
            return statement("".join(parts))

        inner = _ScanPrinter(printer, visit)
        return ("  " * line.level + line.text for line in inner.lines(self.block))


class _ScanPrinter(WidePrinter):
    def __init__(self, outer: WidePrinter, visit: Callable[[Run], str]) -> None:
        super().__init__(outer.program, outer.helpers)
        self.used_helpers, self.loop_type, self._visit = outer.used_helpers, "long long", visit

    def _run(self, run: Run) -> list[str]:
        return [self._visit(run)]
