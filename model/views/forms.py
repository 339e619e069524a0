"""A step's arguments as the fields of a form, and back. The step's text is the only state."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ..steps.call import Call
from ..steps.declaration import StepParameter, spell
from ..steps.registry import find_step
from ..steps.selectors import all_loops, find_loops, selector
from ..steps.state import State
from ..support.errors import SchedtreeError
from .data import Selection

_LOOPS_OFFERED = 60
_SLIDER_REACH = 8  # to either side of zero, for a number without bounds


@dataclass(frozen=True)
class FormField:
    """One input: a menu if it has `choices`, a number if it has a `slider`, and otherwise text."""

    name: str
    label: str
    value: str  # empty text leaves the argument out
    choices: tuple[str, ...] = ()
    slider: tuple[int, int] | None = None
    hint: str = ""


@dataclass(frozen=True)
class Form:
    verb: str
    summary: str
    example: str
    fields: tuple[FormField, ...]


def form_of(state: State, selection: Selection, step_text: str) -> Form:
    """The form of a step that may be incomplete. Raises SchedtreeError if the text cannot be read."""
    call = Call.parse(step_text)
    step, words, options = call.step, list(call.words), dict(call.options)
    fields: list[FormField] = []
    loops: list[str] = []
    for parameter in step.parameters:
        if parameter.is_option:
            default = "" if parameter.default is None or parameter.kind.choices else spell(parameter.default)
            values = [options.get(parameter.name, default)]
        elif parameter.is_repeated:
            values, words = [*words, ""], []
            if parameter.kind.name == "loop":
                loops = [each for word in values[:-1] for each in _single_loops(state, word)]
                values = [*loops, ""]
        else:
            default = (
                spell(parameter.default) if parameter.kind.name == "number" and parameter.default else ""
            )
            values, words = words[:1] or [options.get(parameter.name, default)], words[1:]
        fields += _fields(state, selection, parameter, values, loops)
    return Form(step.name, step.summary, step.example_line, tuple(fields))


def step_of(verb: str, values: Mapping[str, Sequence[str]]) -> str:
    """The step for a filled form. `values` has, for each name, the values of its fields in order."""
    words, options, loops = list[str](), [], 0
    for parameter in find_step(verb).parameters:
        given = [value.strip() for value in values.get(parameter.name, ())]
        filled = list(filter(None, given))
        if parameter.is_repeated:
            words += filled
            loops = len(filled)
        elif not parameter.is_option:
            words += given[:1] or [""]
        elif filled:
            if parameter.kind.name == "numbers" and loops:  # a loop was added or taken away
                filled = (filled + filled[-1:] * loops)[:loops]
            options.append((parameter.name, ",".join(filled)))
    while words and not words[-1]:
        words.pop()
    return str(Call(verb, tuple(words), tuple(options)))


def _fields(
    state: State, selection: Selection, parameter: StepParameter, values: list[str], loops: list[str]
) -> Iterator[FormField]:
    name, kind = parameter.name, parameter.kind
    labels = [name, *[""] * len(values)]
    if kind.name == "numbers":
        values = values[0].split(",")
        values = values * len(loops) if len(values) == 1 and loops else values
        labels = [f"{name} {loop.rpartition('.')[2]}" for loop in loops] + [name] * len(values)
    choices = _choices(state, selection, parameter)
    for label, value in zip(labels, values, strict=False):
        if kind.name in ("number", "numbers") and not value.isidentifier():
            bounds = kind.range
            reach = (
                (max(bounds.least, -bounds.usual), bounds.usual)
                if bounds
                else (-_SLIDER_REACH, _SLIDER_REACH)
            )
            yield FormField(name, label, value, slider=reach)
        elif choices:
            blank = [""] if parameter.is_repeated or not parameter.is_required else []
            yield FormField(name, label, value, tuple(dict.fromkeys([*blank, *choices, value])))
        else:
            yield FormField(name, label, value, hint="isl text" if kind.name == "isl" else kind.name)


def _choices(state: State, selection: Selection, parameter: StepParameter) -> Sequence[str]:
    if parameter.kind.name not in ("loop", "array"):
        return parameter.kind.choices
    cursor = state.root.descend(selection.positions)
    nest = cursor.outer_loops[0].cursor if cursor.outer_loops else cursor
    if parameter.kind.name == "array":
        program = state.program
        known = (program.by_name[name] for name in nest.statements if name in program.by_name)
        return sorted({program.label(a.array) for s in known for a in s.accesses or () if not a.callee})
    # The nests on either side too, to fuse with.
    branch = next((c for c in (nest, *reversed(nest.ancestors)) if c.is_branch), None)
    tops = [branch, branch.next_sibling, branch.previous_sibling] if branch else [nest]
    loops = (loop for top in tops if top for loop in all_loops(top))
    return [selector(loop) for loop in islice(loops, _LOOPS_OFFERED)]


def _single_loops(state: State, word: str) -> list[str]:
    """A selector for each loop that the word names; a band names several."""
    with suppress(SchedtreeError):
        return [selector(loop) for loop in find_loops(state.tree, word)]
    return [word]
