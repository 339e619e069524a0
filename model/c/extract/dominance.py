"""Finds the guarded assignments that are as good as certain, because what reads them is under the same guards.

Without this, no scalar could be private to a loop that stands under a condition.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ...ir.statements import Mode
from ...support.isltools import SET
from ..parse.syntax import Symbol
from .drafts import Item, LoopDraft, StatementDraft, drafts_in


def with_sure_writes(items: Sequence[Item], is_live_out: Callable[[Symbol], bool]) -> None:
    """Mark those writes as certain.

    A read can see only the last assignment that is sure to come before it, and what lies between the two.
    Taking a write as certain does no harm if it runs whenever that assignment does, or is not between them.
    """
    drafts = list(drafts_in(items))
    guarded = {variable for draft in drafts if draft.scope.guards and (variable := _assigned(draft))}
    for variable in (variable for variable in guarded if not is_live_out(variable)):
        doubtful: set[StatementDraft] = set()
        for source, between in _reaches(variable, items, [], drafts):
            guards = source.scope.guards if source else ()
            doubtful.update(each for each in between if each.scope.guards != guards[: len(each.scope.guards)])
        for draft in drafts:
            if _assigned(draft) is variable and draft not in doubtful:
                draft.touches[:] = [
                    replace(touch, certain=True)
                    if touch.mode is Mode.WRITE and touch.place and touch.place.key == (variable, ())
                    else touch
                    for touch in draft.touches
                ]


def _reaches(
    variable: Symbol, items: Sequence[Item], earlier: list[Item], everything: list[StatementDraft]
) -> Iterator[tuple[StatementDraft | None, list[StatementDraft]]]:
    """For each read, the assignment before it and the statements between. `earlier` ends with the loops around."""
    for at, item in enumerate(items):
        path = [*earlier, *items[: at + 1]]
        if isinstance(item, LoopDraft):
            yield from _reaches(variable, item.body, path, everything)
        elif any(t.mode is Mode.READ and t.place and t.place.variable is variable for t in item.touches):
            sources = (n for n in reversed(range(len(path) - 1)) if _precedes(path[n], item, variable))
            if (found := next(sources, None)) is None:
                yield None, everything
            else:
                yield next(drafts_in(path[found:])), [*drafts_in(path[found:])]


def _precedes(write: Item, read: StatementDraft, variable: Symbol) -> bool:
    if not isinstance(write, StatementDraft) or _assigned(write) is not variable:
        return False
    guards, where = write.scope.guards, write.scope.where
    around = where.add_dims(SET, read.scope.depth - write.scope.depth)
    return read.scope.guards[: len(guards)] == guards and read.scope.where.is_subset(around)


def _assigned(draft: StatementDraft) -> Symbol | None:
    """The variable, if all that a statement does is to assign one."""
    if draft.setting:
        return None if draft.setting.is_control else draft.setting.variable
    if draft.last_value:
        return draft.last_value[0]
    definition = draft.nodes[0].bare.definition if draft.nodes and not draft.reason else None
    return definition[0] if definition and draft.nodes[0].kind != "variable" else None
