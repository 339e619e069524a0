"""The kinds of argument that steps take: how each is read from text, and how front ends should ask for it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, Union, get_args, get_origin

import islpy as isl

from ..support.errors import SchedtreeError
from ..support.isltools import KEYWORDS, parameters_of, parse
from ..tree.cursor import Cursor, Loop
from .selectors import find_loop, find_node, resolve
from .state import State
from .surgery import starting_at

BandAt = NewType("BandAt", Cursor)  # a whole band, whichever of its loops names it
Name = NewType("Name", str)
ArrayName = NewType("ArrayName", str)
Statements = NewType("Statements", tuple[str, ...])
NumbersOrNames = tuple[int | str, ...]
TreeSource = NewType("TreeSource", str)  # a selector, a file, or isl YAML


@dataclass(frozen=True)
class Range:
    """Bounds on a number. Sliders go up to `usual`."""

    least: int
    most: int = 2**30
    usual: int = 8


@dataclass(frozen=True)
class Kind:
    """A kind of argument.

    `name` is one of loop, node, band, number, numbers, flag, choice, name, array, statements, text, isl, file
    and tree.
    """

    name: str
    python_type: str  # what the Session method takes
    read: Callable[[str, State], object]
    choices: tuple[str, ...] = ()
    range: Range | None = None


def kind_of(annotation: Any) -> Kind:
    """The kind of argument that a parameter's annotation stands for."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        inner = [arg for arg in args if arg is not NoneType]
        if len(inner) == 1:
            return kind_of(inner[0])
    if origin is Literal and all(isinstance(arg, str) for arg in args):
        return Kind("choice", f"Literal{list(args)}", lambda text, _: _choice(text, args), choices=args)
    if origin is Annotated:
        kind, bounds = kind_of(args[0]), args[1]
        if not isinstance(bounds, Range):
            return kind
        read = _number if kind.name == "number" else _sizes if args[0] == NumbersOrNames else _numbers
        return replace(kind, read=lambda text, _: read(text, bounds), range=bounds)
    if annotation in _ISL:
        python_type = f"str | isl.{annotation.__name__}"
        return Kind("isl", python_type, lambda text, state: parse(annotation, _with_parameters(text, state)))
    if annotation not in _KINDS:
        raise SchedtreeError(
            f"a script cannot spell a {getattr(annotation, '__name__', annotation)}; use Loop, Cursor, int, "
            "tuple[int, ...], bool, str, a Literal of strings, Path, or an isl set or union map"
        )
    return _KINDS[annotation]


def is_file(kind: Kind, text: str) -> bool:
    """Whether the word is a path, which a script holds relative to itself."""
    if kind.name == "file":
        return "{" not in text
    return kind.name == "tree" and bool(re.fullmatch(r"[^{\n]*\.(st|ya?ml|txt)", text))


def parameter_names(state: State) -> list[str]:
    program = state.program
    return sorted(
        parameters_of(program.tree.instances).union(
            parameters_of(program.valid_parameters), program.parameters
        )
    )


def _with_parameters(text: str, state: State) -> str:
    """isl text with a declaration of the program's parameters that it uses, unless it has one."""
    if re.match(r"\s*\[[^]{]*\]\s*->", text):
        return text
    used = [name for name in parameter_names(state) if re.search(rf"\b{re.escape(name)}\b", text)]
    return f"[{', '.join(used)}] -> {text}" if used else text


def _number(text: str, bounds: Range) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,18}", text.strip()):
        raise SchedtreeError(f"expected a whole number, got {text!r}")
    if not bounds.least <= int(text) <= bounds.most:
        side = f"at least {bounds.least}" if int(text) < bounds.least else f"at most {bounds.most}"
        raise SchedtreeError(f"has to be {side}, got {text}")
    return int(text)


def _numbers(text: str, bounds: Range) -> tuple[int, ...]:
    return tuple(_number(part, bounds) for part in text.split(","))


def _sizes(text: str, bounds: Range) -> tuple[int | str, ...]:
    parts = (part.strip() for part in text.split(","))
    return tuple(part if part.isidentifier() else _number(part, bounds) for part in parts)


def _choice(text: str, choices: tuple[str, ...]) -> str:
    if text not in choices:
        raise SchedtreeError(f"expected one of {', '.join(choices)}, got {text!r}")
    return text


def _flag(text: str, _: State) -> bool:
    return _choice(text.lower(), ("true", "false", "yes", "no", "1", "0")) in ("true", "yes", "1")


def check_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII) or text.lower() in _RESERVED:
        raise SchedtreeError(f"expected a name that is not a keyword of C or isl, got {text!r}")
    return text


def _array(text: str, state: State) -> str:
    program = state.program
    used = {access.array for statement in program.statements for access in statement.accesses or ()}
    found = [text] if text in used else sorted(name for name in used if program.label(name) == text)
    if len(found) != 1:
        known = f"choose one of {', '.join(found or sorted(used))}" if used else "no accesses are known"
        raise SchedtreeError(
            f"{text} is ambiguous; {known}" if found else f"there is no array {text}; {known}"
        )
    return found[0]


def _statements(text: str, state: State) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    for name in names:
        if name not in state.program.by_name and not any(name in c.names_below for c in state.root.walk()):
            raise SchedtreeError(f"there is no statement {name}; they are {', '.join(state.root.statements)}")
    return names


def _node(text: str, state: State) -> Cursor:
    """The node that a selector names. A loop inside a band names the part of the band that starts with it."""
    target = resolve(state.tree, text)
    return starting_at(target) if isinstance(target, Loop) else target


def _band(text: str, state: State) -> Cursor:
    cursor = find_node(state.tree, text)
    if cursor.kind != "band":
        raise SchedtreeError(f"{text} is a {cursor.kind}, not a band")
    return cursor


_RESERVED = KEYWORDS | frozenset(
    "auto break case char const continue default do double else enum extern float for goto if inline int long "  # noqa: SIM905
    "register restrict return short signed sizeof static struct switch typedef union unsigned void volatile "
    "while".split()
)
_ISL = (isl.Set, isl.UnionSet, isl.UnionMap, isl.UnionPwMultiAff, isl.MultiUnionPwAff)
_ANY = Range(-(2**30))
_KINDS: dict[object, Kind] = {
    Loop: Kind("loop", "str | Loop | Cursor", lambda text, state: find_loop(state.tree, text)),
    Cursor: Kind("node", "str | Cursor", _node),
    BandAt: Kind("band", "str | Cursor", _band),
    int: Kind("number", "int", lambda text, _: _number(text, _ANY)),
    tuple[int, ...]: Kind("numbers", "int | Sequence[int]", lambda text, _: _numbers(text, _ANY)),
    NumbersOrNames: Kind("numbers", "int | str | Sequence[int | str]", lambda text, _: _sizes(text, _ANY)),
    bool: Kind("flag", "bool", _flag, choices=("true", "false")),
    str: Kind("text", "str | int", lambda text, _: text),
    Name: Kind("name", "str", lambda text, _: check_name(text)),
    ArrayName: Kind("array", "str", _array),
    Statements: Kind("statements", "str | Sequence[str]", _statements),
    Path: Kind("file", "str | Path", lambda text, _: Path(text)),
    TreeSource: Kind("tree", "str | Path | Cursor", lambda text, _: text),
}
