"""isl's AST expressions as `Expr`, and the algebra that lets a downward loop count down."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import islpy as isl

from .syntax import Expr, Op

_T: Any = isl.ast_expr_op_type  # islpy's stubs misname some members and mistype get_type()
_OPERATORS = {
    _T.and_: "&&",
    _T.and_then: "&&",
    _T.or_: "||",
    _T.or_else: "||",
    _T.max: "max",
    _T.min: "min",
    _T.minus: "neg",
    _T.add: "+",
    _T.sub: "-",
    _T.mul: "*",
    _T.div: "/",
    _T.fdiv_q: "floord",
    _T.pdiv_q: "/",
    _T.pdiv_r: "%",
    _T.zdiv_r: "%",
    _T.cond: "?:",
    _T.select: "?:",
    _T.eq: "==",
    _T.le: "<=",
    _T.lt: "<",
    _T.ge: ">=",
    _T.gt: ">",
}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_KIND: Any = isl.ast_expr_type
_ID, _INT = _KIND.id, _KIND.int


def convert(expression: isl.AstExpr, variables: Mapping[str, Expr]) -> Expr:
    """`variables` gives what stands for each of isl's iterators: a name, or minus a name."""
    result = _convert(expression, variables)
    return tidy(result) if any(isinstance(value, Op) for value in variables.values()) else result


def negated(expression: Expr) -> Expr:
    return tidy(Op("neg", (expression,)))


def tidy(expression: Expr) -> Expr:
    """Fold signs into sums, and turn `-i <= -n` into `i >= n`."""
    if not isinstance(expression, Op):
        return expression
    op, args = expression
    if op in ("+", "-", "*", "neg"):
        return _sum(terms_of(expression))
    args = tuple(map(tidy, args))
    if op in MIRRORED and isinstance(args[0], Op) and args[0].op == "neg":
        return Op(MIRRORED[op], (args[0].args[0], negated(args[1])))
    return Op(op, args)


def terms_of(expression: Expr) -> dict[Expr, int]:
    """The coefficient of each term of a sum. The constant is that of the term 1."""
    terms: dict[Expr, int] = {}
    _add_terms(expression, 1, terms)
    return terms


def names_in(value: Expr) -> set[str]:
    """The loop variables and parameters."""
    if isinstance(value, Op):
        return set().union(*map(names_in, value.args))
    return {value} if isinstance(value, str) else set()


def substituted(value: Expr, new: Mapping[str, Expr]) -> Expr:
    """`value` with some loop variables or parameters replaced."""
    if isinstance(value, Op):
        return Op(value.op, tuple(substituted(argument, new) for argument in value.args))
    return new.get(value, value) if isinstance(value, str) else value


def without_dead_tests(test: Expr) -> Expr:
    """A condition without the parts that always or never hold. It is 1 or 0 if nothing else is left."""
    match test:
        case Op("&&" | "||" as op, parts):
            kept = [part for part in map(without_dead_tests, parts) if part != int(op == "&&")]
            if int(op == "||") in kept or not kept:
                return int((op == "||") == bool(kept))
            return reduce(lambda left, right: Op(op, (left, right)), kept)
        case Op(">" | ">=" as op, (left, right)):
            mirrored = Op(MIRRORED[op], (right, left))
            simple = without_dead_tests(mirrored)
            return test if simple == mirrored else simple
        case Op("<" | "<=" as op, (left, right)):
            pairs = [(low, high) for low in operands(left, "max") for high in operands(right, "min")]
            gaps = [tidy(Op("-", (high, low))) for low, high in pairs]
            if any(isinstance(gap, int) for gap in gaps):
                tests = [
                    int(gap >= (op == "<")) if isinstance(gap, int) else Op(op, pair)
                    for gap, pair in zip(gaps, pairs, strict=True)
                ]
                return without_dead_tests(Op("&&", tuple(tests)))
    return test


def has_branches(value: Expr) -> bool:
    """Whether C for it has a condition inside."""
    branching = ("min", "max", "floord", "?:", "&&", "||")
    return isinstance(value, Op) and (value.op in branching or any(map(has_branches, value.args)))


def operands(bound: Expr, extreme: str) -> list[Expr]:
    """Those of a nested `min` or `max`."""
    if isinstance(bound, Op) and bound.op == extreme:
        return [operand for each in bound.args for operand in operands(each, extreme)]
    return [bound]


def mentions(value: Expr, variable: str) -> bool:
    return variable in names_in(value)


def _convert(expression: isl.AstExpr, variables: Mapping[str, Expr]) -> Expr:
    kind = expression.get_type()
    if kind == _ID:
        name = expression.id_get_id().get_name()
        return variables.get(name, name)
    if kind == _INT:
        return int(expression.int_get_val().to_str())
    args = [_convert(expression.op_get_arg(i), variables) for i in range(expression.op_get_n_arg())]
    result = Op(_OPERATORS[expression.op_get_type()], tuple(args))
    match result:
        case Op("+", (Op("neg", (subtracted,)), added)):  # x - t reads better than isl's -t + x
            return Op("-", (added, subtracted))
        case Op("+", (Op("*", (int() as factor, subtracted)), added)) if factor < 0:
            return Op("-", (added, Op("*", (-factor, subtracted))))
    return result


def _add_terms(expression: Expr, factor: int, terms: dict[Expr, int]) -> None:
    match expression:
        case int():
            terms[1] = terms.get(1, 0) + factor * expression
        case Op("+" | "-" as op, (left, right)):
            _add_terms(left, factor, terms)
            _add_terms(right, factor if op == "+" else -factor, terms)
        case Op("neg", (operand,)):
            _add_terms(operand, -factor, terms)
        case Op("*", (int() as scale, operand)) | Op("*", (operand, int() as scale)):
            _add_terms(operand, factor * scale, terms)
        case Op("min" | "max" as op, args) if factor < 0:
            _add_terms(Op("max" if op == "min" else "min", tuple(map(negated, args))), -factor, terms)
        case _:
            term = (
                Op(expression.op, tuple(map(tidy, expression.args)))
                if isinstance(expression, Op)
                else expression
            )
            terms[term] = terms.get(term, 0) + factor


def _sum(terms: dict[Expr, int]) -> Expr:
    result: Expr | None = None
    for term, factor in sorted(terms.items(), key=lambda item: (item[0] == 1, item[1] < 0)):
        if factor:
            size: Expr = (
                abs(factor) if term == 1 else term if abs(factor) == 1 else Op("*", (abs(factor), term))
            )
            if result is not None:
                result = Op("+" if factor > 0 else "-", (result, size))
            else:
                result = size if factor > 0 else -size if isinstance(size, int) else Op("neg", (size,))
    return 0 if result is None else result
