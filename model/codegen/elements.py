"""Which array element a statement instance in generated code touches, as a function of the loop variables."""

from collections.abc import Mapping

import islpy as isl

from ..ir.program import Program
from ..ir.statements import Access, Statement
from ..support.isltools import PARAM, SET, value_of
from ..support.memo import memo
from .expressions import substituted, terms_of
from .syntax import Expr, Run


def instance_of(program: Program, run: Run, values: Mapping[str, Expr] | None = None) -> isl.Set:
    """The instance that `run` executes, as one point whose parameters include the loop variables.

    `values` replaces loop variables. A term that is not linear, such as a quotient, becomes a parameter of
    its own, so that two instances can only seem to meet more often than they do.
    """
    assert run.statement
    sums = [terms_of(substituted(each, values) if values else each) for each in run.coordinates]
    terms = list(dict.fromkeys(term for own in sums for term in own if term != 1))
    space = run.statement.domain.get_space()
    space = space.drop_dims(PARAM, 0, space.dim(PARAM)).add_dims(PARAM, len(terms))
    for position, term in enumerate(terms):
        space = space.set_dim_name(PARAM, position, parameter_for(program, term))
    point, blank = (
        isl.BasicSet.universe(space),
        isl.Constraint.alloc_equality(isl.LocalSpace.from_space(space)),
    )
    for position, own in enumerate(sums):
        equality = blank.set_coefficient_val(SET, position, value_of(-1))
        for term, factor in own.items():
            if term == 1:
                equality = equality.set_constant_val(value_of(factor))
            else:
                equality = equality.set_coefficient_val(PARAM, terms.index(term), value_of(factor))
        point = point.add_constraint(equality)
    return point.to_set()


def parameter_for(program: Program, term: Expr) -> str:
    """The name of the isl parameter that stands for a term in `instance_of`."""
    return term if isinstance(term, str) and term in program.parameters else f"#{term}"


def elements_of(instance: isl.Set, statement: Statement, access: Access) -> isl.Set:
    """What an access touches in an instance. It means something only where the instance exists."""
    return instance.apply(_plain_relation(access, statement.domain))


def where_it_exists(instance: isl.Set, statement: Statement) -> isl.Set:
    """The values of the parameters and loop variables for which an instance belongs to its statement."""
    return instance.intersect(statement.domain).params()


@memo
def _plain_relation(access: Access, domain: isl.Set) -> isl.Map:
    return access.relation.gist_domain(domain)
