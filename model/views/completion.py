"""Help with typing a step: what can follow, and a likely step for the selected loop. Needs no isl."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from .data import Frame, ParameterInfo, Selection, StepInfo
from .links import ancestors, name_for

_SCANNED_ROWS = 400  # of the rows far from the selection, until a statement's name has been typed


def step_typed(line: str, steps: Mapping[str, StepInfo]) -> StepInfo | None:
    words = line.lstrip("! ").split()
    return steps.get(words[0].replace("_", "-")) if words else None


def complete(
    line: str, frame: Frame, selection: Selection, steps: Mapping[str, StepInfo]
) -> tuple[int, list[str]]:
    """Where the last word of the line starts, and what it can become, the likeliest first."""
    if line.count('"') % 2 or line.count("'") % 2:
        return len(line), []
    *before, word = re.split(r"\s+", re.sub(r""""[^"]*"|'[^']*'""", "_", line.lstrip("! ")))
    step = step_typed(line, steps)
    choices: Iterable[str] = () if before else steps
    if before and step:
        choices = _arguments(step, before[1:], word, frame, selection)
    fitting = (each for each in choices if each.startswith(word) or each.partition(".")[2].startswith(word))
    return len(line) - len(word), [each for each in dict.fromkeys(fitting) if each not in before]


def loop_selector(frame: Frame, selection: Selection) -> str:
    """A selector for the selected loop: its name where that is unambiguous, since names survive steps."""
    row = frame.row(selection)
    for statement in row.statements[:8] if selection.member is not None else ():
        name = name_for(row, selection.member or 0, statement)
        around = (each for each in frame.rows_by_statement[statement] if each.loops)
        names = [name_for(each, member, statement) for each in around for member in range(len(each.loops))]
        if names.count(name) == 1 and re.fullmatch(r"\w+", statement):
            return f"{statement}.{name}"
    return selection.path


def suggest(frame: Frame, selection: Selection, step: StepInfo) -> str:
    """A step on the selected loop, with the loops that it most likely goes with."""
    outer = _outer_loops(frame, selection)
    inner = _inner_loops(frame, selection) or _first_loop_inside(frame, selection)
    placeholders = {
        "{loop}": [selection],
        "{nest}": [selection, *inner] if inner else [*outer[-1:], selection],
        "{pair}": [selection, inner[0]] if inner else [*outer[-1:], selection],
        "{outer}": outer[-1:] or inner[:1],
    }
    words = [step.name]
    for word in step.suggestion.split():
        loops = _sibling_pair(frame, selection) if word == "{siblings}" else placeholders.get(word)
        words += [word] if loops is None else [loop_selector(frame, loop) for loop in loops]
    return " ".join(words)


def _arguments(
    step: StepInfo, given: list[str], word: str, frame: Frame, selection: Selection
) -> Iterator[str]:
    options = {p.name: p for p in step.parameters if p.is_option}
    key, equals, value = word.partition("=")
    if equals:
        listed = value[: value.rfind(",") + 1]
        values = _values(options[key], "", frame, selection) if key in options else ()
        yield from (f"{key}={listed}{each}" for each in values)
        return
    positional = [p for p in step.parameters if not p.is_option]
    index = sum("=" not in each for each in given)
    for parameter in positional[index : index + 1] or [p for p in positional if p.is_repeated]:
        yield from _values(parameter, word, frame, selection)
    used = {each.partition("=")[0] for each in given}
    if index >= len(positional):
        yield from (f"{name}=" for name in options if name not in used)


def _values(parameter: ParameterInfo, word: str, frame: Frame, selection: Selection) -> Iterator[str]:
    yield from parameter.choices
    if parameter.kind == "statements":
        yield from frame.row(selection).statements
    if parameter.kind == "array":
        names = (*frame.row(selection).statements, *frame.statements)
        yield from (a for name in names if name in frame.statements for a in frame.statements[name].arrays)
    if parameter.kind in ("node", "tree") and selection.member is None:
        yield selection.path
    if parameter.kind in ("loop", "band", "node", "tree"):
        near = [selection, *_inner_loops(frame, selection), *reversed(_outer_loops(frame, selection))]
        yield from (loop_selector(frame, loop) for loop in near if loop.member is not None)
        statement = word.partition(".")[0]
        for row in frame.rows_by_statement.get(statement, ()):
            yield from (f"{statement}.{name_for(row, i, statement)}" for i in range(len(row.loops)))
        for row in frame.rows[:_SCANNED_ROWS] if "." not in word else ():
            yield from (loop_selector(frame, Selection(row.positions, i)) for i in range(len(row.loops)))
    if parameter.kind in ("node", "tree"):
        yield from (f"@{row.label.title}" for row in frame.rows if row.label.kind == "mark")


def _outer_loops(frame: Frame, selection: Selection) -> list[Selection]:
    *above, own = ancestors(frame, selection)
    loops = [Selection(row.positions, member) for row in above for member in range(len(row.loops))]
    return loops + [Selection(own.positions, member) for member in range(selection.member or 0)]


def _inner_loops(frame: Frame, selection: Selection) -> list[Selection]:
    """The loops inside the selected one that hold its whole body."""
    found, positions, first = [], selection.positions, (selection.member or 0) + 1
    while positions in frame.row_numbers:
        row = frame.row(Selection(positions))
        if row.label.kind in ("sequence", "set"):
            break
        found += [Selection(positions, member) for member in range(first, len(row.loops))]
        positions, first = (*positions, 0), 0
    return found


def _first_loop_inside(frame: Frame, selection: Selection) -> list[Selection]:
    """Where other statements stand beside it. Nothing if the selected loop is innermost."""
    positions, here = selection.positions, frame.row_numbers[selection.positions]
    below = takewhile(lambda row: row.positions[: len(positions)] == positions, frame.rows[here + 1 :])
    return next(([Selection(row.positions, 0)] for row in below if row.loops), [])


def _sibling_pair(frame: Frame, selection: Selection) -> list[Selection]:
    """The selected loop and the next one at the same depth, or else the one before."""
    depth, here = len(_outer_loops(frame, selection)), frame.row_numbers[selection.positions]
    for rows in (
        frame.rows[here + 1 : here + _SCANNED_ROWS],
        frame.rows[max(here - _SCANNED_ROWS, 0) : here][::-1],
    ):
        for row in rows:
            member = depth - len(_outer_loops(frame, Selection(row.positions)))
            if 0 <= member < len(row.loops):
                return sorted([selection, Selection(row.positions, member)])
    return [selection]
