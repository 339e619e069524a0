"""Memoization by identity, for functions of immutable values that are costly or impossible to compare."""

import functools
import sys
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from operator import is_
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

Args = TypeVarTuple("Args")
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


def recently_used(function: Callable[[*Args], R]) -> Callable[[*Args], R]:
    """Keep a bounded number of results, so that a long history does not hold on to all its analyses."""
    results: OrderedDict[tuple[int, ...], tuple[R, object]] = OrderedDict()

    @wraps(function)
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


def kept_on_first(function: Callable[[*Args], R]) -> Callable[[*Args], R]:
    """Keep the latest result on the first argument, for as long as the others stay the same objects."""
    slot = f"_schedtree_{function.__name__}"

    @wraps(function)
    def lookup(*args: *Args) -> R:
        given: tuple[object, ...] = args
        known, others = given[0].__dict__, given[1:]
        entry: tuple[Any, ...] | None = known.get(slot)  # the other arguments, then the result
        if entry is None or not all(map(is_, entry, others)):
            entry = known[slot] = (*others, function(*args))
        result: R = entry[-1]
        return result

    return lookup


def own_fields(value: Any) -> dict[str, object]:
    """What to pickle of a dataclass: its fields, and none of the results kept on it."""
    return {field.name: getattr(value, field.name) for field in fields(value)}
