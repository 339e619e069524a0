"""Steps are declared here once. Scripts, methods, forms, completion, moves and the reference all read this."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TypeVar

from ..support.errors import SchedtreeError
from ..support.memo import cached_property
from ..tree.cursor import Cursor, Loop
from ..tree.nodes import Domain
from .arguments import Kind, kind_of
from .state import State

Result = State | Cursor | Domain
Function = TypeVar("Function", bound=Callable[..., Result])
Candidates = Callable[[State, Loop], Iterable[str]]

# In the order of the reference page.
_TOPICS = {
    "affine": "Loop order",
    "tiling": "Tiling and unrolling",
    "fusion": "Fusion and distribution",
    "index_sets": "Splitting iterations",
    "tags": "Tags and names",
    "scheduler": "isl's scheduler",
    "privatize": "Storage",
    "layout": "Storage",
    "assumptions": "Assumptions and regions",
    "use_tree": "Another tool's schedule",
    "insertion": "Inserting nodes",
    "editing": "Editing the tree",
    "instances": "Changing what the tree is over",
}
_declared: list[Step] = []


@dataclass(frozen=True)
class Parameter:
    name: str  # as scripts spell it, with hyphens
    kind: Kind
    is_option: bool  # given as name=value
    is_repeated: bool
    is_required: bool
    default: object = None

    @property
    def python_name(self) -> str:
        return self.name.replace("-", "_")

    @property
    def usage(self) -> str:
        word = self.name.upper()
        if self.is_option:
            value = "|".join(self.kind.choices) or self.kind.name.upper()
            word = (
                f"{self.name}={value if self.default is None or self.kind.choices else spell(self.default)}"
            )
        word += "…" * self.is_repeated
        return word if self.is_required else f"[{word}]"


@dataclass(frozen=True)
class Step:
    name: str
    function: Callable[..., Result]
    parameters: tuple[Parameter, ...]
    topic: str
    example: tuple[str, ...]  # a sample's name, then lines of a script that uses this step
    candidates: Candidates | None  # the arguments worth trying at a loop
    nodes: tuple[str, ...] | None  # the kinds of node that it applies to; None for all

    @property
    def python_name(self) -> str:
        return self.name.replace("-", "_")

    @cached_property
    def option_names(self) -> frozenset[str]:
        return frozenset(parameter.name for parameter in self.parameters if parameter.is_option)

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(parameter.kind.name for parameter in self.parameters)

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def summary(self) -> str:
        return " ".join(self.description.partition("\n\n")[0].split())

    @property
    def usage(self) -> str:
        return " ".join([self.name, *(parameter.usage for parameter in self.parameters)])

    def applies_to(self, cursor: Cursor) -> bool:
        """Whether the node can be this step's first argument. Steps on the whole program go with the root."""
        first = self.parameters[0].kind.name if self.parameters else ""
        if first in ("loop", "band"):
            return bool(cursor.loops)
        if first == "node":
            return self.nodes is None or cursor.kind in self.nodes
        return cursor.parent is None


def step(
    *example: str, candidates: Candidates | None = None, nodes: tuple[str, ...] | None = None
) -> Callable[[Function], Function]:
    """Declare a function `(state, selectors…, *, options…)` as a step. Annotations give the arguments' kinds."""

    def declare(function: Function) -> Function:
        parameters = tuple(map(_parameter, list(inspect.signature(function).parameters.values())[1:]))
        topic = _TOPICS[function.__module__.rpartition(".")[2]]
        verb = function.__name__.replace("_", "-")
        _declared.append(Step(verb, function, parameters, topic, example, candidates, nodes))
        return function

    return declare


@cache
def all_steps() -> Mapping[str, Step]:
    for module in _TOPICS:
        import_module(f".{module}", __package__)
    topics = list(_TOPICS.values())
    return {each.name: each for each in sorted(_declared, key=lambda each: topics.index(each.topic))}


def find_step(verb: str) -> Step:
    steps = all_steps()
    if found := steps.get(verb.replace("_", "-")):
        return found
    near = difflib.get_close_matches(verb[:40], steps)
    hint = f"did you mean {' or '.join(near)}?" if near else f"the steps are {', '.join(steps)}"
    raise SchedtreeError(f"there is no step {verb[:40]!r}; {hint}")


def spell(value: object) -> str:
    """A Python value as a word of a script."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Cursor | Loop):
        return value.path
    return ",".join(map(spell, value)) if isinstance(value, tuple | list | range) else str(value)


def _parameter(declared: inspect.Parameter) -> Parameter:
    required = declared.default is declared.empty
    return Parameter(
        declared.name.replace("_", "-"),
        kind_of(declared.annotation),
        is_option=declared.kind is declared.KEYWORD_ONLY,
        is_repeated=declared.kind is declared.VAR_POSITIONAL,
        is_required=required,
        default=None if required else declared.default,
    )
