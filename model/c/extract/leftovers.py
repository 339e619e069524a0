"""What loops leave behind: counters whose last value is read, and variables that only served as bounds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import islpy as isl

from ...ir.statements import Mode
from ...support.isltools import IN, OUT, reread
from ..parse.syntax import Symbol
from .drafts import Item, LoopDraft, StatementDraft, drafts_in, loops_in
from .effects import Touch
from .places import MemoryPlace
from .scope import CScope


def with_last_values(items: list[Item], is_live_out: Callable[[Symbol], bool]) -> list[Item]:
    """Generated loops have variables of their own, so a counter that is read later needs an assignment."""
    touches = [touch for draft in drafts_in(items) for touch in draft.touches]
    read = {touch.place.variable for touch in touches if touch.place and touch.mode is Mode.READ}
    used = {touch.place.variable for touch in touches if touch.place}
    anywhere = any(touch.place is None for touch in touches)
    outlasting = (loop for loop in loops_in(items) if loop.is_affine and not loop.header.declares_counter)
    counters = list(dict.fromkeys(loop.counter for loop in outlasting if loop.counter))
    # Data decides whether a guarded loop is the last one.
    used |= {loop.counter for loop in loops_in(items) if loop.counter and loop.outer.guards}
    live = [counter for counter in counters if is_live_out(counter)]
    at_once = {c for c in counters if c in read or (c in live and (c in used or anywhere))}
    items = list(_after_each_loop(items, at_once)) if at_once else items
    # One assignment at the end keeps the nests perfect.
    for counter in live:
        if counter not in at_once and (value := _last_of(items, counter)) is not None:
            items = [*items, _assignment(counter, value, CScope(value.domain().coalesce()))]
    return items


def without_unread(items: list[Item], temporaries: Collection[Symbol]) -> list[Item]:
    """Drop the `int end = i + 4;` whose only uses have gone into domains."""
    drafts = list(drafts_in(items))
    reads = Counter(variable for draft in drafts for variable in _read_by(draft))
    dropped = set()
    for draft in reversed(drafts):
        writes = [
            touch.place and touch.place.variable for touch in draft.touches if touch.mode is not Mode.READ
        ]
        variable = writes[0] if len(writes) == 1 else None
        if variable in temporaries and variable and variable.type.kind == "integer" and not reads[variable]:
            dropped.add(draft)
            reads.subtract(_read_by(draft))
    return _without(items, dropped) if dropped else items


def _read_by(draft: StatementDraft) -> list[Symbol]:
    return [touch.place.variable for touch in draft.touches if touch.place and touch.mode is Mode.READ]


def _without(items: list[Item], dropped: set[StatementDraft]) -> list[Item]:
    kept = (item for item in items if item not in dropped)
    return [
        replace(item, body=_without(item.body, dropped)) if isinstance(item, LoopDraft) else item
        for item in kept
    ]


def _after_each_loop(items: list[Item], counters: set[Symbol]) -> Iterator[Item]:
    for item in items:
        if not isinstance(item, LoopDraft):
            yield item
            continue
        yield replace(item, body=list(_after_each_loop(item.body, counters)))
        if item.counter in counters and item.counter and item.is_affine and not item.iterations.is_endless:
            value = item.iterations.last_value
            scope = CScope(item.outer.where.intersect(value.domain()).coalesce())
            yield _assignment(item.counter, value, scope.under(*item.outer.guards))


def _assignment(counter: Symbol, value: isl.PwAff, scope: CScope) -> StatementDraft:
    touch = Touch(MemoryPlace(counter), Mode.WRITE, scope.where, certain=scope.certain)
    draft = StatementDraft(scope, [touch], last_value=(counter, value.gist(scope.where).coalesce()))
    draft.read_terms()
    return draft


def _last_of(items: list[Item], counter: Symbol) -> isl.PwAff | None:
    """The value of a counter after these items, where any of them sets it."""
    result = None
    for loop in (item for item in items if isinstance(item, LoopDraft) and not item.iterations.is_endless):
        if loop.counter is counter and loop.is_affine:
            value = loop.iterations.last_value
        elif (inner := _last_of(loop.body, counter)) is not None:
            outer = loop.outer.depth
            setting = isl.Map.from_range(reread(inner.domain())).move_dims(IN, 0, OUT, 0, outer)
            last = setting.lexmax() if loop.iterations.step > 0 else setting.lexmin()
            instance = isl.Map.identity(last.get_space().domain().map_from_set()).flat_range_product(last)
            value = inner.pullback_pw_multi_aff(isl.PwMultiAff.from_map(instance))
        else:
            continue
        result = (
            value if result is None else result.subtract_domain(value.domain()).union_add(value)
        ).coalesce()
    return result
