"""Recognizes the functions that give the lesser or the greater of their two arguments."""

from ..parse.syntax import CNode
from ..parse.unit import Unit
from .understood import is_pure


def selected_by(call: CNode, unit: Unit) -> str | None:
    """`fmin` or `fmax` for the library's, and `min` or `max` for a function that only compares and returns."""
    callee = call.callee
    if callee is None or len(call.children) != 3:
        return None
    if not unit.is_defined(callee):
        name = callee.name.removeprefix("__builtin_").removeprefix("__tg_")
        return (
            name[:4]
            if name[:4] in ("fmin", "fmax") and name[4:] in ("", "f", "l") and is_pure(call)
            else None
        )
    function = unit.definition(callee)
    if function is None or (choice := _choice(function.children[-1].children)) is None:
        return None
    arguments = [child.symbol for child in function.children if child.kind == "argument" and child.symbol]
    test, results = choice[0].bare, [each.variable for each in choice[1:]]
    if test.kind != "binary" or test.operator not in ("<", "<=", ">", ">=") or len(arguments) != 2:
        return None
    compared = [each.variable for each in test.children]
    is_one_type = all(argument.type.canonical == call.type.canonical for argument in arguments)
    if not is_one_type or not set(arguments) == set(compared) == set(results):
        return None
    return "max" if (test.operator[0] == ">") == (results == compared) else "min"


def _choice(statements: list[CNode]) -> tuple[CNode, CNode, CNode] | None:
    """The test and both results of `return t ? a : b;`, or of `if (t) return a;` and another `return`."""
    if len(statements) == 1 and (value := _returned(statements[0])):
        parts = value.bare.children
        return (parts[0], parts[1], parts[2]) if value.bare.kind == "choice" else None
    if not statements or statements[0].kind != "if":
        return None
    test, *branches = (*statements[0].children, *statements[1:])
    results = [value for branch in branches if (value := _returned(branch))]
    return (test, results[0], results[1]) if len(branches) == len(results) == 2 else None


def _returned(statement: CNode) -> CNode | None:
    while statement.kind == "block" and len(statement.children) == 1:
        statement = statement.children[0]
    return statement.children[0] if statement.kind == "return" and statement.children else None
