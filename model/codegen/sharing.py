"""Lets the threads or lanes of a loop share its reductions.

A variable gets an OpenMP clause. So does one element or member, through a variable that stands in for it. An
array gets a copy on the heap for each thread: clauses for array sections put theirs on the stack, and clang 19
miscompiles them for a global array. Only what the loop changed in a copy is merged, so no other element is
touched, and none has to exist. Where no bounds are known, they are found at run time if possible,
and else each update is made atomic.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from ..ir.expressions import (
    Counter,
    Expression,
    Opaque,
)
from ..ir.program import Array, Program
from ..ir.reductions import updates_of
from ..ir.wrapping import wrapping
from ..tree.naming import fresh_name
from .atomics import atomic_update
from .combiners import declaration, has_builtin_clause, merged
from .expressions import names_in, tidy
from .footprints import Footprint, Side, UpdateInLoop, footprint
from .generate import taken_names
from .inspection import early_subscripts, inspection
from .partial_results import TextPieces, is_wide_or, needs_unsigned, part_type, redirection, target_places
from .syntax import (
    Block,
    Braces,
    Define,
    Expr,
    For,
    Generated,
    Item,
    Op,
    Release,
    Run,
    Team,
    Text,
    all_items,
    runs,
    with_blocks,
    with_items,
)


@dataclass
class Sharing:
    """How one loop shares its reductions. `around` puts the other parts around the finished loop."""

    loop: For  # with the updates rewritten
    clauses: list[tuple[str, str]] = field(default_factory=list)  # (operator, variable)
    stand_ins: dict[str, str] = field(default_factory=dict)  # the variable for an array's one element
    locked: set[str] = field(default_factory=set)  # arrays whose updates exclude each other
    copied: set[str] = field(default_factory=set)  # arrays of which each thread has a copy
    before: list[Item] = field(default_factory=list)
    after: list[Item] = field(default_factory=list)
    thread_start: list[Item] = field(default_factory=list)
    thread_end: list[Item] = field(default_factory=list)

    def around(self, loop: For, clauses: Sequence[str], guard: str) -> Item:
        """`clauses` and `guard` are for the directive that starts the threads."""
        team = Team((*self.thread_start, loop, *self.thread_end), " ".join(["parallel", *clauses]), guard)
        inner: Item = team if self.copied else loop
        return Braces((*self.before, inner, *self.after)) if self.before else inner


def shared(
    program: Program, loop: For, arrays: Collection[str], variables: Mapping[str, str], *, threads: bool
) -> Sharing:
    """Share the reductions into `arrays`. `variables` gives the plain variable that holds an array, if one does.

    Without `threads`, what has no clause is left as it is, and only listed as locked.
    """
    planner = _Planner(program, loop, threads)
    for array in sorted(arrays):
        planner.share(array, variables.get(array))
    return planner.finished()


def with_wrapping(program: Program, block: Block, statements: Collection[str]) -> Block:
    """The pass that makes the signed sums and products of these statements unsigned."""

    def wrapped(item: Item) -> Item:
        if not isinstance(item, Run):
            return with_blocks(item, lambda inside: with_wrapping(program, inside, statements))
        if item.name not in statements or item.statement is None or item.body is None:
            return item
        updates = (
            u for access, u in updates_of(item.statement) if u.can_overflow and program.may_reorder(access)
        )
        return replace(
            item, body=item.body.substituted({update.node: wrapping(update) for update in updates})
        )

    return with_items(block, wrapped)


class _Planner:
    def __init__(self, program: Program, loop: For, threads: bool) -> None:
        self._program, self._loop, self._threads = program, loop, threads
        self._result = Sharing(loop)
        self._inner = {item.variable for item in all_items((loop,)) if isinstance(item, For)}
        self._names = self._inner.union(*(names_in(v) for run in runs(loop.body) for v in run.coordinates))
        self._changes: dict[int, dict[Expression, Expression]] = {}  # by the identity of the run
        self._sizes: set[Expr] = set()  # variables that hold the size of a copy
        self._locked: list[UpdateInLoop] = []

    def share(self, name: str, variable: str | None) -> None:
        uses = [
            UpdateInLoop(run, access, update)
            for run in runs(self._loop.body)
            for access, update in (updates_of(run.statement) if run.statement else ())
            if access.array == name
        ]
        array = self._program.arrays.get(name)
        if variable and (variable != name or not any(needs_unsigned(use) or is_wide_or(use) for use in uses)):
            self._clause(name, variable)
        elif not (array and uses and (self._replaced(array, uses) or self._inspected(array, uses))):
            self._result.locked.add(name)
            self._locked += uses

    def finished(self) -> Sharing:
        critical = self._lock() if self._threads else set()

        def changed(item: Item) -> Item:
            if not isinstance(item, Run):
                return with_blocks(item, lambda inside: with_items(inside, changed))
            body = item.body and item.body.substituted(self._changes.get(id(item), {}))
            if body and id(item) in critical:
                body = Opaque.of((f"{self._critical}\n", body))
            if body is None or body is item.body:
                return item
            added: dict[Counter, Expr] = {
                hole: hole.expression for hole in body.holes if isinstance(hole, Generated)
            }
            return replace(item, body=body, counters={**item.counters, **added}, is_shared=True)

        self._result.loop = replace(self._loop, body=with_items(self._loop.body, changed))
        return self._result

    @property
    def _critical(self) -> str:
        """It has a name, so that it can stand inside the user's own critical sections."""
        return f"#pragma omp critical (st_region{self._program.span.line if self._program.span else ''})"

    def _lock(self) -> set[int]:
        """Make the updates atomic. If one cannot be, give the runs that have to be critical sections."""
        atomic = [atomic_update(self._program, use) for use in self._locked]
        for (run, _, update), new in zip(self._locked, atomic, strict=True):
            if new and all(atomic):
                self._change(run, update.node, new)
            elif update.can_overflow:
                self._change(run, update.node, wrapping(update))
        return set() if all(atomic) else {id(use.run) for use in self._locked}

    def _clause(self, name: str, variable: str) -> None:
        accesses = (a for run in runs(self._loop.body) if run.statement for a in run.statement.accesses or ())
        operator = next(access.reduction for access in accesses if access.array == name) or ""
        array = self._program.arrays.get(name)
        if array and not has_builtin_clause(operator, array.value_type):
            declared = self._name(f"{variable}_merge")
            self._result.before.append(
                self._text(declaration(declared, operator, array.value_type, variable))
            )
            operator = declared
        self._result.clauses.append((operator, variable))

    def _replaced(self, array: Array, uses: Sequence[UpdateInLoop]) -> bool:
        """Point the updates at a variable or at a copy, if that can be done."""
        places = [target_places(use) for use in uses]
        operator, (spelling, start) = uses[0].update.operator, part_type(array, uses)
        if spelling is None or start is None or not all(places):
            return False
        if array.temporary:
            box, target = None, self._fixed_element(uses)
        else:
            box = footprint(self._program, uses, self._inner) if array.element else None
            target = box and _element(array, [side.first for side in box.sides])
        if target is None:
            return False
        name = self._name(f"{array.name}_part")
        elements: list[TextPieces] = [(name,)] * len(uses)
        if box is None or all(side.size == 1 for side in box.sides):
            self._result.before.append(self._text(f"{spelling} {name} = {start};"))
            self._clause(array.name, name)
            self._result.stand_ins[array.name] = name
            merge = _merge(operator, target, name, spelling, start)
            self._result.after.append(Text(Opaque.of(merge), uses[0].run, self._loop.positions))
        elif self._threads:
            elements = self._copy(array, box, name, operator, spelling, start)
        else:
            return False
        for use, element in zip(uses, elements, strict=True):
            self._changes.setdefault(id(use.run), {}).update(redirection(use, element))
        return True

    def _inspected(self, array: Array, uses: Sequence[UpdateInLoop]) -> bool:
        """Copy the range that a first run of the loop finds, unless it is large beside the number of updates."""
        (spelling, start), atomic = (
            part_type(array, uses),
            [atomic_update(self._program, use) for use in uses],
        )
        is_possible = (
            self._threads and array.rank == 1 and not array.temporary and all(map(target_places, uses))
        )
        subscripts = early_subscripts(self._loop, uses) if is_possible and all(atomic) else None
        if spelling is None or start is None or subscripts is None:
            return False
        bits, count, size = (self._name(f"{array.name}_{each}") for each in ("bits", "updates", "size"))
        self._sizes.add(size)
        self._result.before += [
            self._text(f"long {bits} = 0, {count} = 0;"),
            inspection(self._loop, uses, subscripts, bits, count),
            self._text(f"const long {size} = {bits} >= 0 && {bits} / 2 < {count} ? {bits} + 1 : 0;"),
        ]
        box = Footprint((Side(0, size),), tuple((each,) for each in subscripts))
        name, operator = self._name(f"{array.name}_part"), uses[0].update.operator
        elements = self._copy(array, box, name, operator, spelling, start)
        self._result.locked.add(array.name)
        for use, element, locked in zip(uses, elements, atomic, strict=True):
            assert use.run.body and locked
            own = use.update.node.substituted(redirection(use, element))
            self._change(
                use.run, use.run.body, Opaque.of((f"if ({size})\n  ", own, ";\nelse\n", locked, ";"))
            )
        return True

    def _fixed_element(self, uses: Sequence[UpdateInLoop]) -> TextPieces | None:
        """The element of a temporary, if all iterations spell the same one."""
        found = set()
        for run, access, update in uses:
            assert run.statement
            reference = run.statement.reference(update.target.accesses[0])
            if reference is None or reference.operands or not access.exact:
                return None
            found.add(run.generated_subscripts(reference))
        if len(found) > 1 or any(names_in(each) & self._inner for each in next(iter(found))):
            return None
        return (
            uses[0].access.array,
            *(p for each in found.pop() for p in ("[", Generated.holding(each), "]")),
        )

    def _copy(
        self, array: Array, box: Footprint, name: str, operator: str, spelling: str, start: str
    ) -> list[TextPieces]:
        """Give each thread a flat copy of the box. Returns its element for each update."""
        result, text = self._result, self._text
        result.copied.add(array.name)
        sizes: dict[int, Expr] = {at: side.size for at, side in enumerate(box.sides) if side.size != 1}
        for at, size in sizes.items():
            if not isinstance(size, int) and size not in self._sizes:
                sizes[at] = self._name(f"{array.name}_size")
                result.before.append(
                    Define(str(sizes[at]), "long", size, next(runs(self._loop.body)), is_constant=True)
                )
        count, counter = " * ".join(map(str, sizes.values())), self._name("st_e")
        result.thread_start += [
            text(
                f"{spelling} *__restrict {name} = ({spelling} *)__builtin_malloc(sizeof *{name} * {count} + 1);"
            ),
            text(f"if (!{name}) __builtin_abort();"),
            text(f"for (long {counter} = 0; {counter} < {count}; {counter}++) {name}[{counter}] = {start};"),
        ]
        counters = {at: self._name(f"st_e{at}") for at in sizes}
        indices = [tidy(Op("+", (side.first, counters.get(at, 0)))) for at, side in enumerate(box.sides)]
        part = (
            f"{name}[{''.join(map(str, _flat([(each,) for each in counters.values()], [*sizes.values()])))}]"
        )
        loops = "".join(
            f"{'  ' * depth}for (long {each} = 0; {each} < {sizes[at]}; {each}++)\n"
            for depth, (at, each) in enumerate(counters.items())
        )
        merge = _merge(operator, _element(array, indices), part, spelling, start)
        result.thread_end += [
            text(f"{self._critical}\n{loops}{'  ' * len(counters)}", *merge),
            Release(name, self._loop.positions),
        ]
        offsets = ([_offset(own[at], box.sides[at]) for at in sizes] for own in box.subscripts)
        return [(f"{name}[", *_flat(own, [*sizes.values()]), "]") for own in offsets]

    def _change(self, run: Run, old: Expression, new: Expression) -> None:
        self._changes.setdefault(id(run), {})[old] = new

    def _name(self, wanted: str) -> str:
        self._names.add(name := fresh_name(wanted, self._names, taken_names(self._program)))
        return name

    def _text(self, *pieces: str | Expression) -> Text:
        return Text(Opaque.of(pieces), next(runs(self._loop.body)), self._loop.positions)


def _element(array: Array, indices: Sequence[Expr]) -> TextPieces:
    assert array.element
    return tuple(
        part if isinstance(part, str) else Generated.holding(indices[part]) for part in array.element
    )


def _merge(
    operator: str, target: TextPieces, part: str, spelling: str, start: str
) -> Iterator[str | Expression]:
    yield from (f"if ({part} != {start}) ", *target, " = ")
    yield from merged(operator, target, part, spelling)
    yield ";"


def _offset(subscript: Expr | Expression, side: Side) -> TextPieces:
    if not isinstance(subscript, Expression):
        return (Generated.holding(tidy(Op("-", (subscript, side.first)))),)
    return (
        (subscript,)
        if side.first == 0
        else ("(long)(", subscript, ") - (", Generated.holding(side.first), ")")
    )


def _flat(offsets: Sequence[TextPieces], sizes: Sequence[Expr]) -> TextPieces:
    """The position of an element in a flat array, row by row."""
    rest = zip(offsets[1:], sizes[1:], strict=True)
    return reduce(lambda done, new: ("(long)(", *done, f") * {new[1]} + (", *new[0], ")"), rest, offsets[0])
