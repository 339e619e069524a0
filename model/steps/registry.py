"""The registry of steps: the built-in ones, those of installed packages, and those that a user declares."""

from __future__ import annotations

import difflib
import pkgutil
import re
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import TypeVar, Unpack, overload

from ..support.errors import SchedtreeError
from .declaration import Step, StepResult, Traits, declared_step

Function = TypeVar("Function", bound=Callable[..., StepResult])

ENTRY_POINT_GROUP = "schedtree.steps"
_steps: dict[str, Step] = {}
_watchers: list[Callable[[Step], None]] = []


@overload
def step(function: Function, /, **traits: Unpack[Traits]) -> Function: ...
@overload
def step(*example: str, **traits: Unpack[Traits]) -> Callable[[Function], Function]: ...
def step(*example: object, **traits: Unpack[Traits]) -> object:
    """Declare a function `(state, selectors…, *, options…)` as a step. Annotations give the arguments' kinds.

    `example` is the name of a sample in docs/generate.py, then lines of a script that uses the step.
    `Traits` lists the keywords. Declaring a step again replaces it, unless it is built in.
    """

    def declare(function: Function) -> Function:
        _register(declared_step(function, tuple(line for line in example if isinstance(line, str)), traits))
        return function

    return declare(example[0]) if example and callable(example[0]) else declare


def all_steps() -> Mapping[str, Step]:
    """Every step by name, in the order of the reference page."""
    _import_installed()
    return _in_order()


def find_step(verb: str) -> Step:
    """Installed packages are searched only for a verb that is not known yet, since that takes time."""
    _import_built_in()
    name = verb.replace("_", "-")
    if found := _steps.get(name) or all_steps().get(name):
        return found
    near = difflib.get_close_matches(verb[:40], all_steps())
    hint = f"did you mean {' or '.join(near)}?" if near else f"the steps are {', '.join(all_steps())}"
    raise SchedtreeError("\n  ".join([f"there is no step {verb[:40]!r}; {hint}", *_import_installed()]))


def watch_steps(watcher: Callable[[Step], None]) -> None:
    """Call `watcher` for each step, now and as more are declared. It can refuse a new one by raising."""
    _import_built_in()
    for known in _steps.values():
        watcher(known)
    _watchers.append(watcher)


def _register(new: Step) -> None:
    if not re.fullmatch(r"[a-z][-a-z0-9]*", new.name, re.IGNORECASE) or new.name == "load":
        raise SchedtreeError(f"a step cannot be called {new.name!r}; choose another name")
    if not _is_built_in(new):
        _import_built_in()
    if new.name in _steps and _is_built_in(_steps[new.name]):
        raise SchedtreeError(f"{new.name} is a built-in step; choose another name")
    for watcher in _watchers:
        watcher(new)
    _steps[new.name] = new
    _in_order.cache_clear()


def _is_built_in(declared: Step) -> bool:
    return str(declared.function.__module__).startswith(f"{__package__}.")


@cache
def _in_order() -> Mapping[str, Step]:
    ordered = sorted(_steps.values(), key=lambda each: each.topic)
    return {each.name: each for each in ordered}


@cache
def _import_built_in() -> None:
    for module in pkgutil.iter_modules(import_module(str(__package__)).__path__):
        import_module(f".{module.name}", __package__)


@cache
def _import_installed() -> tuple[str, ...]:
    """Import the modules that packages name as entry points, and return a message for each that fails."""
    from importlib.metadata import entry_points

    _import_built_in()
    failures = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        earlier = dict(_steps)
        try:
            entry.load()
        except Exception as error:  # one broken package must not take the other steps with it
            failures.append(f"the steps of {entry.value} could not be loaded: {error}")
            warnings.warn(failures[-1], stacklevel=1)
        for name, kept in earlier.items():
            if _steps[name] is not kept:
                warnings.warn(f"{entry.value} also has a step {name}, which is not used", stacklevel=1)
                _register(kept)
    return tuple(failures)
