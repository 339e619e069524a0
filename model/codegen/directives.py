"""The pass that turns loop tags into OpenMP directives and compiler hints, and has their reductions shared."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..analysis.dependences import dependences_of
from ..analysis.scope import crossing_at
from ..analysis.witness import causes
from ..ir.program import Program
from ..tree.cursor import Cursor, Loop
from ..tree.naming import fresh_name
from ..tree.nests import Nest
from .expressions import has_branches
from .generate import taken_names
from .lanes import obstacle_to_lanes
from .sharing import shared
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
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # variables for elements, by their array
    locked: frozenset[str] = frozenset()  # arrays whose updates are atomic
    copied: frozenset[str] = frozenset()  # arrays of which each thread has a copy

    def block(self, block: Block) -> Block:
        return with_items(block, self._item)

    def _item(self, item: Item) -> Item:
        if isinstance(item, Run):
            return item
        if isinstance(item, For):
            return self._tagged(item) if item.tags and item.bound is not None else self._untagged(item)
        if isinstance(item, Declare):
            arrays = self.program.arrays
            shrunk = {b.array for b in item.buffers if not b.sizes and not arrays[b.array].inner_sizes}
            return with_blocks(item, replace(self, scalars=self.scalars | shrunk).block)
        return with_blocks(item, self.block)

    def _tagged(self, loop: For) -> Item:
        reductions = self._reductions(loop)
        variables = {array: array for array in reductions if self._is_scalar(array)} | dict(self.stand_ins)
        # The threads of a loop around have rewritten these updates, for themselves.
        is_taken = bool(self.locked or self.copied) and not reductions <= variables.keys()
        threads = loop.tags.parallel is not None and not self.in_lanes and not is_taken
        sharing = shared(
            self.program, loop, reductions - self.locked - self.copied, variables, threads=threads
        )
        elements = reductions & (self.copied | sharing.copied | sharing.locked)
        obstacle = self._obstacle(loop, elements) if loop.tags.vectorize else None
        lanes = loop.tags.vectorize is not None and obstacle is None
        if not threads and not lanes:
            sharing = shared(self.program, loop, (), {}, threads=False)
        inside = replace(
            self,
            variables=(*self.variables, loop.variable),
            in_lanes=self.in_lanes or lanes,
            stand_ins={**self.stand_ins, **sharing.stand_ins},
            locked=self.locked | sharing.locked,
            copied=self.copied | sharing.copied,
        )
        finished = replace(loop, body=inside.block(sharing.loop.body))
        result: Item = finished
        if lanes and self.hints and not threads and not reductions and _is_innermost(loop):
            result = self._hinted(finished, "simd")
        elif threads or lanes:
            directive = LoopDirective(threads, lanes, tuple(sharing.clauses), in_team=bool(sharing.copied))
            result = sharing.around(replace(finished, pragma=directive))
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
        return is_independent and self._obstacle(loop, frozenset()) is None

    def _hinted(self, loop: For, hint: LoopHint) -> Item:
        test = loop.test
        assert isinstance(test, Op)
        if not has_branches(test):
            return replace(loop, pragma=hint)
        # gcc drops the hint, with a warning, if the test has branches.
        end = fresh_name(f"{loop.variable}_end", self.variables, taken_names(self.program))
        hinted = replace(loop, test=Op(test.op, (loop.variable, end)), pragma=hint)
        return Braces((Define(end, None, test.args[1], next(runs(loop.body))), hinted))

    def _obstacle(self, loop: For, elements: frozenset[str]) -> str | None:
        """`-fopenmp-simd` heeds `omp simd` and ignores `omp atomic`, so the two must not meet."""
        for run in runs(loop.body) if elements or self.locked else ():
            if array := _accumulated(run, elements | self.locked):
                return f"its iterations accumulate into elements of {self.program.label(array)}"
        return obstacle_to_lanes(self.program, loop)

    def _reductions(self, loop: For) -> frozenset[str]:
        """The arrays that several iterations of the loop accumulate into."""
        accesses = (a for run in runs(loop.body) if run.statement for a in run.statement.accesses or ())
        used = frozenset(access.array for access in accesses if self.program.may_reorder(access))
        if not used or loop.member is None:
            return frozenset()
        carried = crossing_at(self.program, self._in_tree(loop))[0].carried_reductions
        commutes = dependences_of(self.program).commutes
        return used & {each.first.array for each, _ in causes(self.program, carried) if commutes(each)}

    def _is_scalar(self, name: str) -> bool:
        array = self.program.arrays.get(name)
        if array is None or array.temporary:
            return name in self.scalars
        return array.rank == 0 and array.label is None

    def _in_tree(self, loop: For) -> Loop:
        assert loop.member is not None
        return Loop(Cursor(self.nest.tree).descend(loop.positions), loop.member)


def _accumulated(run: Run, arrays: frozenset[str]) -> str | None:
    accesses = run.statement.accesses or () if run.statement else ()
    return next((access.array for access in accesses if access.reduction and access.array in arrays), None)


def _is_innermost(loop: For) -> bool:
    return not any(isinstance(item, For) for item in all_items(loop.body))
