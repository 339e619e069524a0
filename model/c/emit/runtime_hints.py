"""Tells the compiler which loops carry no dependence, so that it need not test for overlap again.

`restrict` would say more, but gcc and clang heed it only on a function's arguments.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ...analysis.scope import crossing_at
from ...codegen.generate import taken_names
from ...codegen.syntax import Block, Declare, For, If, Marked, Op, Positions, Run, runs
from ...ir.program import Program
from ...tree.cursor import Cursor
from ...tree.naming import fresh_name
from ...tree.nests import Nest
from ...tree.tags import NO_TAGS
from ..origin import c_origin
from .printer import Line, Printer

_BRANCHING = ("min", "max", "floord", "?:", "&&", "||")


class HintingPrinter(Printer):
    """Puts the helper `independent` before innermost loops whose iterations are.

    Those that are to be vectorized get `simd`, because compilers ignore OpenMP's pragma without a flag.
    """

    def __init__(self, program: Program, helpers: Mapping[str, str], nests: Iterable[Nest]) -> None:
        super().__init__(program, helpers)
        self._nests = {statement: nest for nest in nests for statement in nest.statements}

    def _loop(self, loop: For, level: int) -> Iterator[Line]:
        test, hint = loop.test, self._hint(loop)
        if not isinstance(test, Op) or test.args[0] != loop.variable or not hint:
            yield from super()._loop(loop, level)
        elif _branches(test):
            # gcc drops the hint, with a warning, if the test has branches.
            end = fresh_name(f"{loop.variable}_end", self._variables, taken_names(self.program))
            inner = replace(loop, test=Op(test.op, (loop.variable, end)))
            yield from super()._loop(For(end, test.args[1], None, 1, (inner,), loop.positions), level)
        else:
            self.used_helpers.add(hint)
            yield Line(level, self.helpers[hint], loop.positions, loop.member)
            yield from super()._loop(replace(loop, tags=NO_TAGS), level)

    def _controlled(
        self, head: str, body: Block, level: int, at: Positions, member: int | None
    ) -> Iterator[Line]:
        """The braces around a loop and its bound go on the line of what controls them."""
        first, *rest = super()._controlled(head, body, level, at, member)
        if first.text == head and rest and rest[0].text == "{":
            first = replace(first, text=f"{head} {{")
            rest = [replace(line, level=line.level - 1) for line in rest[1:]]
        yield from (first, *rest)

    def _hint(self, loop: For) -> str | None:
        if (
            loop.tags.words == ("vectorize",)
            and not loop.reductions
            and _is_straight(loop.body, self.program)
        ):
            return None if any(outer.reductions for outer in self._concurrent) else "simd"
        return "independent" if self._is_independent(loop) else None

    def _is_independent(self, loop: For) -> bool:
        if loop.member is None or loop.tags or any(outer.tags.vectorize for outer in self._concurrent):
            return False
        if not _is_straight(loop.body, self.program) or not self._has_several_arrays(loop):
            return False
        nest = self._nests.get(next(runs(loop.body)).name)
        if nest is None:
            return False
        member = Cursor(nest.tree).descend(loop.positions).loops[loop.member]
        crossing, _ = crossing_at(self.program, member)
        return crossing.is_parallel and crossing.carried_reductions.is_empty()

    def _has_several_arrays(self, loop: For) -> bool:
        accesses = (a for run in runs(loop.body) if run.statement for a in run.statement.accesses or ())
        return len({a.array for a in accesses if self.program.arrays[a.array].rank}) > 1


def _branches(expression: object) -> bool:
    return isinstance(expression, Op) and (
        expression.op in _BRANCHING or any(map(_branches, expression.args))
    )


def _is_straight(block: Block, program: Program) -> bool:
    """No loop, and no memory of its own that the iterations share although the model sees none."""
    origin = c_origin(program)
    for item in block:
        if isinstance(item, Run):
            if not item.statement or not (item.statement.implicit or item.name in origin.simple):
                return False
        elif isinstance(item, Declare):
            arrays = [program.arrays[buffer.array] for buffer in item.buffers]
            if any(b.sizes for b in item.buffers) or any(array.inner_sizes for array in arrays):
                return False
        elif not isinstance(item, If | Marked):
            return False
        inner = item.then + item.otherwise if isinstance(item, If) else getattr(item, "body", ())
        if not _is_straight(inner, program):
            return False
    return True
