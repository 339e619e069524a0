"""C text that starts and merges the partial results of a reduction."""

from ..ir.reductions import is_flag
from ..ir.types import ValueType


def has_builtin_clause(operator: str, own: ValueType) -> bool:
    """Whether OpenMP's own operator gives what the loop does, for a variable of this type.

    clang starts a real maximum at `-FLT_MAX`, which is above minus infinity. `&&` and `||` would turn a 5
    into a 1 in a loop that never runs.
    """
    if operator in ("&&", "||"):
        return own.bits == 1
    return operator in ("+", "*", "&", "|", "^") or (operator in ("min", "max") and own.kind == "integer")


def identity(operator: str, own: ValueType, spelling: str) -> str | None:
    """The value of a partial result that no update has changed. None if it cannot be told from all others."""
    if is_flag(operator):
        return f"!({spelling})({operator[1:]})"
    if operator.endswith(("min", "max")):
        is_least = operator.endswith("max")
        if own.kind == "real":
            return "-__builtin_inf()" if is_least else "__builtin_inf()"
        greatest = (1 << own.bits - own.signed) - 1
        if own.signed:
            return f"(-{greatest} - 1)" if is_least else str(greatest)
        return "0" if is_least else f"({spelling})-1"
    if operator in ("&&", "||") and own.bits > 1:
        return "2" if operator == "&&" else None
    return {"*": "1", "&&": "1", "&": f"({spelling})-1"}.get(operator, "0")


def merged(operator: str, total: str, part: str, spelling: str) -> str:
    """The value of two results together. `spelling` is their type."""
    if is_flag(operator):
        return f"{part} == ({spelling})({operator[1:]}) ? {part} : {total}"
    if operator.endswith(("min", "max")):
        test = f"{part} {'>' if operator.endswith('max') else '<'} {total}"
        test += f" || __builtin_isnan({total})" if operator.startswith("f") else ""
        return f"{test} ? {part} : {total}"
    if operator in ("&&", "||"):
        return f"{part} == {total} ? {total} : {total} {operator} {part}"
    return f"{total} {operator} {part}"
