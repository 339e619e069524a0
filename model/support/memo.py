"""Memoization by identity, for functions of immutable values that are costly or impossible to compare.

Functions of strings and numbers use `functools` as usual.
"""

import functools
import sys
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import fields
from inspect import CO_VARARGS
from operator import is_
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

Args = TypeVarTuple("Args")
T = TypeVar("T")
R = TypeVar("R")
RECENT_RESULTS = 2048

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Python 3.11's takes one lock for all instances, which is slow and can hang a forked child."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value


class _Results(dict[object, tuple[Any, ...]]):
    """The results kept on one value: by function, the result and then the other arguments."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Results, ()  # identities mean nothing in another process


def memo(function: Callable[[*Args], R]) -> Callable[[*Args], R]:
    """Keep a function's latest result on its first argument, so that both are freed together.

    The result is reused for as long as the other arguments are the same objects.
    """

    @functools.wraps(function)
    def lookup(value: Any, *others: Any) -> Any:
        results = value.__dict__.get("_memo")
        entry = results.get(lookup) if results else None
        if entry is None or (others and not all(map(is_, entry[1:], others))):
            entry = (function(value, *others), *others)  # type: ignore[call-arg]
            _results_on(value)[lookup] = entry
        return entry[0]

    @functools.wraps(function)
    def lookup_alone(value: Any) -> Any:
        results = value.__dict__.get("_memo")
        if results is None or (entry := results.get(lookup_alone)) is None:
            entry = _results_on(value)[lookup_alone] = (function(value),)
        return entry[0]

    # Most take one argument, and a step calls them dozens of times.
    code = function.__code__
    is_alone = code.co_argcount == 1 and not code.co_flags & CO_VARARGS
    return lookup_alone if is_alone else lookup  # type: ignore[return-value]


def recent_memo(function: Callable[[*Args], R]) -> Callable[[*Args], R]:
    """As `memo`, for large results that a long history must not hold on to: only the recently used are kept."""
    results: OrderedDict[tuple[int, ...], tuple[R, object]] = OrderedDict()

    @functools.wraps(function)
    def lookup(*args: *Args) -> R:
        key = tuple(map(id, args))
        if entry := results.get(key):
            results.move_to_end(key)
        else:
            # The entry holds the arguments, so that their ids are not given to other objects.
            entry = results[key] = function(*args), args
            if len(results) > RECENT_RESULTS:
                results.popitem(last=False)
        return entry[0]

    return lookup


def remember(function: Callable[[T], object], value: T, result: object) -> None:
    """Make a `memo` function return `result` for `value` from now on."""
    _results_on(value)[function] = (result,)


def own_fields(value: Any) -> dict[str, object]:
    """What to pickle of a dataclass: its fields, without its cached properties."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _results_on(value: object) -> _Results:
    results: _Results | None = value.__dict__.get("_memo")
    if results is None:
        results = value.__dict__["_memo"] = _Results()
    return results
