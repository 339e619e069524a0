"""Expressions that users type in terms of loops and parameters, such as `t + x` or `n/2`."""

import re
from collections.abc import Sequence

import islpy as isl

from ..support.errors import SchedtreeError
from ..support.isltools import KEYWORDS, parse
from ..tree.cursor import Loop
from ..tree.nodes import Member, partial_schedule
from .arguments import parameter_names
from .state import State


def loop_variable(member: Member) -> isl.UnionPwAff:
    """The loop's value as the code shows it."""
    return member.schedule.neg() if member.descending else member.schedule


def evaluate(
    state: State, text: str, loops: Sequence[Loop], statements: isl.UnionSet
) -> list[isl.UnionPwAff]:
    """Each of some comma-separated expressions, as a function of the instances. Quotients round down."""
    by_name = {
        name: loop.member for loop in loops for name in (loop.name, *dict(loop.member.aliases).values())
    }
    parameters = parameter_names(state)
    words = list(dict.fromkeys(re.findall(r"[A-Za-z_]\w*", text)))
    for word in words:
        if word not in by_name and word not in parameters and word not in KEYWORDS:
            known = ", ".join([*by_name, *parameters]) or "none"
            raise SchedtreeError(
                f"{word} is not a loop or parameter that can be used here; those are {known}"
            )
    if re.search(r"[][{};:]", text):
        raise SchedtreeError(f"expected an affine expression such as 2*i + 1, got {text!r}")
    used = [word for word in words if word in by_name]
    declared = ", ".join(word for word in words if word in parameters and word not in by_name)
    try:
        function = parse(isl.MultiPwAff, f"[{declared}] -> {{ [{', '.join(used)}] -> [{_operands(text)}] }}")
    except SchedtreeError:
        raise SchedtreeError(f"expected an affine expression such as 2*i + 1, got {text!r}") from None
    values = [function.get_at(i).floor() for i in range(function.dim(isl.dim_type.out))]
    if not used:
        on_parameters = (value.project_domain_on_params() for value in values)
        return [isl.UnionPwAff.pw_aff_on_domain(statements, value) for value in on_parameters]
    variables = partial_schedule(Member(loop_variable(by_name[word]), word) for word in used)
    return [variables.intersect_domain(statements).apply_pw_aff(value) for value in values]


def evaluate_one(state: State, text: str, loops: Sequence[Loop], statements: isl.UnionSet) -> isl.UnionPwAff:
    values = evaluate(state, text, loops, statements)
    if len(values) != 1:
        raise SchedtreeError(f"expected one expression, got {text!r}")
    return values[0]


def _operands(text: str) -> str:
    """The expressions in parentheses, so that isl does not take a lone name for a new variable."""
    depth, result = 0, "("
    for character in text:
        depth += (character == "(") - (character == ")")
        result += "), (" if character == "," and not depth else character
    return result + ")"
