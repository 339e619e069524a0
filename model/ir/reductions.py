"""Finds the statements that accumulate into one place, whose instances may then run in any order."""

from dataclasses import replace
from typing import NamedTuple

from .expressions import Assignment, Expression, Lvalue, Operation, Reference, are_alike
from .statements import NO_ALIAS, Statement

# Subtracting accumulates as adding does.
_COMBINED_BY = {"+": "+", "-": "+", "*": "*", "&": "&", "|": "|", "^": "^"}


class Update(NamedTuple):
    """`target operator= value`, also where the source says `target = target operator value`."""

    target: Lvalue
    operator: str
    value: Expression
    accesses: tuple[int, ...]  # the read and the write of the target


def update_of(statement: Statement) -> Update | None:
    """The update that is the whole statement, if it is one."""
    assignment = statement.assignment
    if assignment is None or len(assignment.operands) != 2:
        return None
    target, value = map(_without_brackets, assignment.operands)
    if not isinstance(target, Lvalue) or not target.accesses:
        return None
    if assignment.operator != "=":
        return Update(target, assignment.operator[:-1], assignment.operands[1], target.accesses)
    if not isinstance(value, Operation) or len(value.operands) != 2:
        return None
    left, right = value.operands
    for source, other in ((left, right),) if value.operator == "-" else ((left, right), (right, left)):
        if isinstance(source.bare, Lvalue) and are_alike(source, target):
            return Update(target, value.operator, other, (*source.bare.accesses, *target.accesses))
    return None


def with_reduction(statement: Statement) -> Statement:
    """Mark the accesses of a statement that is a reduction with its operator."""
    update, accesses = update_of(statement), statement.accesses or ()
    if update is None or update.operator not in _COMBINED_BY or not _can_accumulate(update):
        return statement
    writes = sum(access.writes and access.callee != NO_ALIAS for access in accesses)
    # Some formats do not say which of several equal references makes which access.
    if writes != 1 or len(set(update.accesses)) != 2 or _has_assignments(update):
        return statement
    operator = _COMBINED_BY[update.operator]
    marked = (replace(a, reduction=operator) if at in update.accesses else a for at, a in enumerate(accesses))
    return replace(statement, accesses=tuple(marked))


def _can_accumulate(update: Update) -> bool:
    """Whether only the rounding depends on the order, and compilers can share the target without a library."""
    own, added = update.target.type, _without_brackets(update.value).type
    if own.kind == "integer" and (own.bits == 1 or added.kind != "integer"):
        return False
    is_variable = isinstance(update.target, Reference) and not update.target.operands
    return own.kind == "unknown" or (own.is_number and (own.bits <= 64 or is_variable))


def _has_assignments(update: Update) -> bool:
    return any(isinstance(node, Assignment) for part in (update.target, update.value) for node in part.walk())


def _without_brackets(node: Expression) -> Expression:
    """As `bare`, but not looking into macros, whose parts cannot be printed on their own."""
    while isinstance(node, Operation) and node.operator in ("()", "convert"):
        node = node.operands[0]
    return node
