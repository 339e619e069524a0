"""What a step does besides changing the code: to parallelism, strides, temporary storage and estimated speed."""

from collections.abc import Iterator, Sequence

from ..analysis.cost.results import rough_speedup
from ..analysis.facts import LoopFacts, Stride
from ..c.emit.printer import Printer
from ..codegen.syntax import Declare, Expr, Op, all_items
from ..measure.settings import DEFAULTS, Settings
from ..steps.selectors import loops_around
from ..steps.state import State
from ..support.isltools import isl_errors
from .costs import estimate_of
from .data import Consequence, Frame
from .links import name_for
from .outline import frame_of
from .preview import changed_rows

_STATEMENTS_COMPARED = 60
_STATEMENTS_WITH_STRIDES = 8
_LISTED = 3


def consequences(before: State, after: State, settings: Settings = DEFAULTS) -> tuple[Consequence, ...]:
    """The estimated speed first. An illegal state has none, and neither has one of another region."""
    if after.verdict.legal is False or after.region != before.region:
        return ()
    old, new = frame_of(before), frame_of(after)
    changed = (name for row in changed_rows(old, new) if row.loops for name in row.statements)
    statements = [name for name in dict.fromkeys(changed) if name in old.rows_by_statement]
    with isl_errors("cannot compare the states"):
        return (
            *_speed(before, after, settings),
            *_parallelism(old, new, statements[:_STATEMENTS_COMPARED]),
            *_strides(before, after, statements[:_STATEMENTS_WITH_STRIDES]),
            *_storage(before, after),
        )


def _speed(before: State, after: State, settings: Settings) -> Iterator[Consequence]:
    old, new = estimate_of(before, settings), estimate_of(after, settings)
    if old and new:
        yield Consequence(f"estimated {rough_speedup(old.seconds, new.seconds)}", "estimate")


def _parallelism(old: Frame, new: Frame, statements: Sequence[str]) -> Iterator[Consequence]:
    gained: dict[str, None] = {}
    lost: dict[str, None] = {}
    for statement in statements:
        was, now = _loops_of(old, statement), _loops_of(new, statement)
        for name, is_parallel in now.items():
            # A new loop, such as a tile loop, is news only to a statement that had no parallel loop.
            was_parallel = was.get(name, True if any(was.values()) else None)
            if is_parallel and not was_parallel:
                gained[f"{statement}.{name}"] = None
            elif is_parallel is False and was.get(name):
                lost[f"{statement}.{name}"] = None
    if lost:
        yield Consequence(f"no longer parallel: {_listed(list(lost))}", "loss")
    if gained:
        yield Consequence(f"now parallel: {_listed(list(gained))}", "gain")


def _loops_of(frame: Frame, statement: str) -> dict[str, bool | None]:
    """Whether each loop around a statement is parallel, by the statement's name for it."""
    return {
        name_for(row, member, statement): info.parallel
        for row in frame.rows_by_statement[statement]
        for member, info in enumerate(row.members)
    }


def _strides(before: State, after: State, statements: Sequence[str]) -> Iterator[Consequence]:
    """Accesses that start or cease to jump through memory in their innermost loop."""
    changes: dict[bool, dict[str, None]] = {True: {}, False: {}}
    for statement in statements:
        old = _innermost_strides(before, statement)
        for access, stride in _innermost_strides(after, statement).items():
            if access in old and _jumps(old[access]) != _jumps(stride):
                changes[_jumps(stride)][f"{access} {old[access]} → {stride}"] = None
    for jumps, texts in changes.items():
        if texts:
            yield Consequence(f"stride of {_listed(list(texts))}", "loss" if jumps else "gain")


def _innermost_strides(state: State, statement: str) -> dict[str, Stride]:
    loops = [loop for loop in loops_around(state.tree, statement) if loop.member.loop_type != "unroll"]
    strides = LoopFacts(state.program, loops[-1]).strides if loops else []
    return {stride.access: stride for stride in strides if stride.statement == statement}


def _jumps(stride: Stride) -> bool:
    return stride.step is None or any(stride.step[:-1]) or abs(stride.step[-1]) > 1


def _storage(before: State, after: State) -> Iterator[Consequence]:
    old, new = _temporaries(before), _temporaries(after)
    texts = [
        f"{old[array]} → {shape}" if array in old else shape
        for array, shape in new.items()
        if old.get(array) != shape
    ]
    if texts:
        yield Consequence(f"temporary {_listed(texts)}", "note")
    if gone := [shape for array, shape in old.items() if array not in new]:
        yield Consequence(f"no temporary {_listed(gone)}", "note")


def _temporaries(state: State) -> dict[str, str]:
    """Each as the code declares it, such as `t_p[n]`."""
    program, found = state.program, dict[str, str]()
    if not any(array.temporary for array in program.arrays.values()):
        return found
    printer = Printer(program)
    for item in all_items(state.code.syntax):
        for buffer in item.buffers if isinstance(item, Declare) else ():
            generated = (printer.expression(_usual(size)) for size in buffer.sizes)
            sizes = (*generated, *program.arrays[buffer.array].inner_sizes)
            found.setdefault(buffer.array, program.label(buffer.array) + "".join(f"[{s}]" for s in sizes))
    return found


def _usual(size: Expr) -> Expr:
    """A size without the test that keeps it positive."""
    if isinstance(size, Op) and size.op == "?:" and 1 in size.args[1:]:
        return _usual(size.args[2] if size.args[1] == 1 else size.args[1])
    return size


def _listed(texts: list[str]) -> str:
    rest = f" and {len(texts) - _LISTED} more" if len(texts) > _LISTED else ""
    return ", ".join(texts[:_LISTED]) + rest
