"""The pass that turns loop tags into OpenMP directives and compiler hints, and shares reductions."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..analysis.scope import crossing_at
from ..analysis.witness import causes
from ..ir.expressions import Assignment, Compound
from ..ir.program import Program
from ..ir.reductions import update_of
from ..tree.cursor import Cursor, Loop
from ..tree.naming import fresh_name
from ..tree.nests import Nest
from .expressions import has_branches
from .generate import taken_names
from .lanes import obstacle_to_lanes
from .syntax import (
    Block,
    Braces,
    Commented,
    Declare,
    Define,
    For,
    Item,
    LoopDirective,
    LoopHint,
    Op,
    Run,
    all_items,
    runs,
    with_blocks,
    with_items,
)


def with_directives(program: Program, nest: Nest, block: Block, *, hints: bool) -> Block:
    """Give each tagged loop of a nest's code its directive, as far as that is safe.

    With `hints`, compilers are also told which innermost loops carry no dependence, so that they need not test
    for overlap again, and simple loops are vectorized without OpenMP. `restrict` would say more, but gcc and
    clang heed it only on a function's arguments.
    """
    return _Directives(program, nest, hints).block(block)


@dataclass(frozen=True)
class _Directives:
    """The pass at one place in the code. The later fields tell what is around that place."""

    program: Program
    nest: Nest
    hints: bool
    variables: tuple[str, ...] = ()
    in_lanes: bool = False  # OpenMP allows no threads to start inside a simd loop
    scalars: frozenset[str] = frozenset()  # temporaries that have shrunk to one variable
    atomic: frozenset[str] = frozenset()  # arrays that threads accumulate into

    def block(self, block: Block) -> Block:
        return with_items(block, self._item)

    def _item(self, item: Item) -> Item:
        if isinstance(item, Run):
            return self._atomic(item) if self.atomic else item
        if isinstance(item, For):
            return self._tagged(item) if item.tags and item.bound is not None else self._untagged(item)
        if isinstance(item, Declare):
            arrays = self.program.arrays
            shrunk = {b.array for b in item.buffers if not b.sizes and not arrays[b.array].inner_sizes}
            return with_blocks(item, replace(self, scalars=self.scalars | shrunk).block)
        return with_blocks(item, self.block)

    def _tagged(self, loop: For) -> Item:
        reductions = self._reductions(loop)
        shared = {array for _, array in reductions if not self._is_scalar(array)}
        threads = loop.tags.parallel is not None and not self.in_lanes
        obstacle = self._obstacle(loop, shared) if loop.tags.vectorize else None
        lanes = loop.tags.vectorize is not None and obstacle is None
        inside = replace(
            self,
            variables=(*self.variables, loop.variable),
            in_lanes=self.in_lanes or lanes,
            atomic=self.atomic | shared if threads else self.atomic,
        )
        result: Item = replace(loop, body=inside.block(loop.body))
        assert isinstance(result, For)
        if lanes and self.hints and not threads and not reductions and _is_innermost(loop):
            result = self._hinted(result, "simd")
        elif threads or lanes:
            clauses = tuple((operator, array) for operator, array in reductions if array not in shared)
            result = replace(result, pragma=LoopDirective(threads, lanes, clauses))
        return Commented(f"Left to the compiler to vectorize: {obstacle}.", (result,)) if obstacle else result

    def _untagged(self, loop: For) -> Item:
        if not _is_innermost(loop):
            return with_blocks(loop, replace(self, variables=(*self.variables, loop.variable)).block)
        result = with_blocks(loop, self.block)
        assert isinstance(result, For)
        return self._hinted(result, "independent") if self.hints and self._gains_from_hint(loop) else result

    def _gains_from_hint(self, loop: For) -> bool:
        if loop.member is None or loop.bound is None or self.in_lanes:
            return False
        accesses = (a for run in runs(loop.body) if run.statement for a in run.statement.accesses or ())
        if len({access.array for access in accesses if self.program.arrays[access.array].rank}) < 2:
            return False
        crossing, _ = crossing_at(self.program, self._in_tree(loop))
        is_independent = crossing.is_parallel and crossing.carried_reductions.is_empty()
        return is_independent and self._obstacle(loop, set()) is None

    def _hinted(self, loop: For, hint: LoopHint) -> Item:
        test = loop.test
        assert isinstance(test, Op)
        if not has_branches(test):
            return replace(loop, pragma=hint)
        # gcc drops the hint, with a warning, if the test has branches.
        end = fresh_name(f"{loop.variable}_end", self.variables, taken_names(self.program))
        hinted = replace(loop, test=Op(test.op, (loop.variable, end)), pragma=hint)
        return Braces((Define(end, None, test.args[1], next(runs(loop.body))), hinted))

    def _obstacle(self, loop: For, shared: set[str]) -> str | None:
        """`-fopenmp-simd` heeds `omp simd` and ignores `omp atomic`, so the two must not meet."""
        for run in runs(loop.body) if shared or self.atomic else ():
            if array := _accumulated(run, shared | self.atomic):
                return f"its iterations accumulate into elements of {self.program.label(array)}"
        return obstacle_to_lanes(self.program, loop)

    def _reductions(self, loop: For) -> list[tuple[str, str]]:
        """The operator and the array of each reduction that the loop's iterations share."""
        if "reassociate" not in self.program.assumed or loop.member is None:
            return []
        carried = crossing_at(self.program, self._in_tree(loop))[0].carried_reductions
        found = {(c.first.reduction, c.first.array) for c, _ in causes(self.program, carried)}
        used = {a.array for run in runs(loop.body) if run.statement for a in run.statement.accesses or ()}
        return sorted((operator, array) for operator, array in found if operator and array in used)

    def _atomic(self, run: Run) -> Run:
        if not _accumulated(run, self.atomic):
            return run
        update = run.statement and update_of(run.statement)
        body = update and Compound.of(Assignment.of(update.target, update.value, f"{update.operator}="))
        return replace(run, body=body or run.body, is_atomic=True)

    def _is_scalar(self, name: str) -> bool:
        array = self.program.arrays.get(name)
        if array is None or array.temporary:
            return name in self.scalars
        return array.rank == 0 and array.label is None

    def _in_tree(self, loop: For) -> Loop:
        assert loop.member is not None
        return Loop(Cursor(self.nest.tree).descend(loop.positions), loop.member)


def _accumulated(run: Run, arrays: set[str] | frozenset[str]) -> str | None:
    accesses = run.statement.accesses or () if run.statement else ()
    return next((access.array for access in accesses if access.reduction and access.array in arrays), None)


def _is_innermost(loop: For) -> bool:
    return not any(isinstance(item, For) for item in all_items(loop.body))
