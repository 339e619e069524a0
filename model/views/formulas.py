"""A loop's value as a short formula in its statements' own counters, such as `x + t` or `⌊i/32⌋`."""

from collections.abc import Sequence

import islpy as isl

from ..ir.program import Program
from ..support.isltools import IN, PARAM, SET, pieces_of, tuple_name
from ..support.memo import memo
from ..tree.cursor import Loop
from ..tree.nodes import Member

_FORMULAS_SHOWN = 3
_STATEMENTS_NAMED = 2


def formula_of(program: Program, loop: Loop) -> str:
    """Empty if the loop is just each statement's counter of that name. If they differ: `y + 1 in Down`."""
    member, statements = loop.member, loop.cursor.statements
    formulas = _formulas(member, program)
    users: dict[str, list[str]] = {}
    for name in statements if formulas else ():
        if name in formulas:
            users.setdefault(formulas[name], []).append(name)
    if [len(names) for names in users.values()] == [len(statements)]:
        return next(iter(users))
    parts = [f"{formula} in {_listed(names)}" for formula, names in users.items()]
    return "; ".join(parts if len(parts) <= _FORMULAS_SHOWN else [*parts[:_FORMULAS_SHOWN], "…"])


@memo
def _formulas(member: Member, program: Program) -> dict[str, str]:
    """By statement, leaving out those for which the loop is a plain counter."""
    found = {}
    for function in pieces_of(member.schedule):
        name = tuple_name(function.get_domain_space())
        counters = _counters(program, name, function)
        own = member.name_for(name)
        pieces = (aff.neg() if member.descending else aff for _, aff in function.get_pieces())
        formula = " or ".join(dict.fromkeys(_text(aff, counters, own.partition("_t")[0]) for aff in pieces))
        if formula and formula not in (own, member.name):
            found[name] = formula
    return found


def _counters(program: Program, statement: str, function: isl.PwAff) -> list[str]:
    count, known = function.dim(IN), program.by_name.get(statement)
    space = known.domain.get_space() if known and known.domain.n_dim() == count else None
    space = space or function.get_domain_space()
    return [space.get_dim_name(SET, at) or f"i{at}" for at in range(count)]


def _text(aff: isl.Aff, counters: Sequence[str], first: str) -> str:
    """The counter called `first` leads the sum, so that a skewed `x` reads `x + t`."""
    denominator = aff.get_denominator_val()
    whole = aff.scale_val(denominator) if not denominator.is_one() else aff

    def factor(kind: isl.dim_type, at: int) -> int:
        return int(whole.get_coefficient_val(kind, at).to_str())

    terms = [(factor(IN, at), name) for at, name in enumerate(counters)]
    terms.sort(key=lambda term: term[1] != first)
    for at in range(whole.dim(isl.dim_type.div)):
        if count := factor(isl.dim_type.div, at):
            terms.append((count, f"⌊{_text(whole.get_div(at), counters, first)}⌋"))
    terms += [(factor(PARAM, at), whole.get_dim_name(PARAM, at) or "") for at in range(whole.dim(PARAM))]
    terms.append((int(whole.get_constant_val().to_str()), ""))
    total = _sum([term for term in terms if term[0]])
    if denominator.is_one():
        return total
    return f"({total})/{denominator}" if " " in total else f"{total}/{denominator}"


def _sum(terms: list[tuple[int, str]]) -> str:
    text = ""
    for count, name in terms:
        sign = (" - " if text else "-") if count < 0 else (" + " if text else "")
        text += sign + (name if name and abs(count) == 1 else f"{abs(count)}{name}")
    return text or "0"


def _listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= _STATEMENTS_NAMED else f"{names[0]} and {len(names) - 1} more"
