"""Writes that a file lists as certain although the statement's C text shows that they may not happen.

Clan, and people who write a problem by hand, list `if (c) a[i] = 0;` as a plain write. Taken at its word,
it would let `privatize` or `remap` lose the old value of `a[i]`.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..ir.expressions import Assignment, Branch, Compound, Expression, Opaque, Operation, Reference
from ..ir.statements import Access, Mode


def with_may_writes(accesses: Sequence[Access], body: Expression | None) -> tuple[Access, ...]:
    """If `body` has a condition, every write is a may-write, except those of assignments outside all conditions."""
    if body is None or not any(map(_has_condition, body.walk())):
        return tuple(accesses)
    statements = body.operands if isinstance(body, Compound) else ()
    targets = (node.target for node in statements if isinstance(node, Assignment))
    certain = {
        position for target in targets if isinstance(target, Reference) for position in target.accesses
    }
    return tuple(
        replace(access, mode=Mode.MAY_WRITE) if access.writes and position not in certain else access
        for position, access in enumerate(accesses)
    )


def _has_condition(node: Expression) -> bool:
    return isinstance(node, Branch | Opaque) or (
        isinstance(node, Operation) and node.operator in ("?:", "&&", "||")
    )
