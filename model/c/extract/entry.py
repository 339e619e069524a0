"""What is known about variables when a region starts, and whether a loop can change what it has read."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.statements import Mode
from ..parse.syntax import Symbol, assigned
from .conditionals import has_chosen_types
from .drafts import StatementDraft
from .effects import RegionFacts, Touch
from .overlap import are_compatible
from .places import MemoryPlace
from .regions import Region
from .scope import Expected


def expected_values(facts: RegionFacts, region: Region) -> dict[Symbol, Expected]:
    """The numbers that the statements just before a region give to the variables that it goes on with."""
    usage, bounds = facts.usage, region.bounds
    wanted = {
        variable
        for variable in facts.invariants.assigned
        if variable.type.kind == "integer" and 0 <= variable.at < bounds.begin
        if not usage.is_shared(variable) and not variable.type.volatile and variable.type.bits > 1
        if usage.is_read_within(variable, bounds.begin, bounds.end)
    }
    if not wanted or not region.statements:
        return {}
    block = next(node for node in region.function.walk() if region.statements[0] in node.children)
    earlier = block.children[: block.children.index(region.statements[0])] if block.kind == "block" else []
    found = {}
    for statement in reversed(earlier):
        for part in reversed(statement.children) if statement.kind == "declaration" else [statement.bare]:
            if (definition := part.definition) and definition[0] in wanted:
                variable, value = definition
                known = (
                    facts.unit.constant(value) if not any(node.in_macro for node in value.walk()) else None
                )
                if known is not None and max(variable.type.least, -(1 << 30)) <= known <= min(
                    variable.type.most, 1 << 30
                ):
                    found[variable] = Expected(known)
            wanted -= assigned(part)
    return found


def may_change(
    facts: RegionFacts, reads: Sequence[Touch], body: Sequence[StatementDraft], counter: Symbol
) -> bool:
    """Whether evaluating a bound has an effect, or a loop may write what it reads."""
    if any(touch.mode is not Mode.READ for touch in reads):
        return True
    writes = [touch.place for draft in body for touch in draft.touches if touch.mode is not Mode.READ]
    if any(touch.as_bytes and touch.mode is not Mode.READ for draft in body for touch in draft.touches):
        writes.append(None)  # it may change a value of any type
    return any(
        _may_meet(facts, read.place, write) for read in reads for write in (*writes, MemoryPlace(counter))
    )


def _may_meet(facts: RegionFacts, one: MemoryPlace | None, other: MemoryPlace | None) -> bool:
    usage = facts.usage
    if any(place and not place.start and not usage.is_shared(place.variable) for place in (one, other)):
        return one is not None and other is not None and _overlap_in_variable(one, other)
    if one is None or other is None:
        return True
    if not one.start and not other.start:
        return _overlap_in_variable(one, other)
    if not (one.vague or other.vague or are_compatible(one.type, other.type) or has_chosen_types(facts.unit)):
        return False
    return one.variable is other.variable or not any(
        place.start == 1
        and place.variable.type.restrict
        and usage.keeps_value(place.variable)
        and place.variable not in usage.handed_on
        for place in (one, other)
    )


def _overlap_in_variable(one: MemoryPlace, other: MemoryPlace) -> bool:
    """Whether one place is in the other, or is reached through it."""
    return one.variable is other.variable and all(
        a == b for a, b in zip(one.key[1], other.key[1], strict=False)
    )
