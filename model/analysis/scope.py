"""What reaches a node: its instances, and the dependences that outer nodes have not carried yet.

Scopes are derived through memoized functions, so an unchanged path from the root gives the very same
objects, and everything computed from them is found again.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import islpy as isl

from ..program import Program
from ..tree.caching import kept_on_first, recently_used
from ..tree.cursor import Cursor, Loop
from ..tree.isltools import NO_PAIRS, names_of, restricted
from ..tree.nests import Nest, in_nest
from ..tree.nodes import Band, Domain, Filter, Member
from ..tree.plain import plain_tree
from .dependences import dependences_of


@dataclass(frozen=True, eq=False)
class Scope:
    program: Program
    instances: isl.UnionSet
    tied: isl.UnionMap
    reductions: isl.UnionMap  # tied too, but free to be reordered
    outer: tuple[Member, ...] = ()

    def is_empty(self, pairs: isl.UnionMap) -> bool:
        """For all parameter values that matter. They are left out of the maps, which keeps those small."""
        return pairs.is_empty() or pairs.intersect_params(self.program.valid_parameters).is_empty()

    def through(self, member: Member) -> Crossing:
        return _cross(self, member.schedule)

    def within(self, instances: isl.UnionSet) -> Scope:
        return _narrow(self, instances)


@dataclass(frozen=True, eq=False)
class Crossing:
    """What one loop does to the dependences that are tied above it."""

    above: Scope
    member: Member

    @cached_property
    def backward(self) -> isl.UnionMap:
        """The dependences whose sink would run in an earlier iteration."""
        return _compare(self.above.tied, self.member, "gt")

    @cached_property
    def carried(self) -> isl.UnionMap:
        """The dependences between different iterations."""
        return _compare(self.above.tied, self.member, "lt").union(self.backward)

    @cached_property
    def is_parallel(self) -> bool:
        return self.above.is_empty(self.carried)

    @cached_property
    def carried_reductions(self) -> isl.UnionMap:
        return self.above.reductions.subtract(self.below.reductions)

    @cached_property
    def below(self) -> Scope:
        above, member = self.above, self.member
        tied, reductions = _compare(above.tied, member, "eq"), _compare(above.reductions, member, "eq")
        return Scope(above.program, above.instances, tied, reductions, (*above.outer, member))


@kept_on_first
def plain_nest(nest: Nest, program: Program) -> Domain:
    """The nest's tree in terms of the program's own instances; it has the same child positions."""
    if nest.tree.is_plain:
        return nest.tree
    return plain_tree(nest.tree, dependences_of(program).instances(nest.statements))


def top_scope(nest: Nest, program: Program) -> Scope:
    return _top(program, plain_nest(nest, program).instances)


def scope_at(program: Program, cursor: Cursor) -> tuple[Scope, Cursor]:
    """The scope that reaches a node, and that node in the plain tree of its nest."""
    nest, inside = in_nest(cursor)
    plain = Cursor(plain_nest(nest, program)).descend(inside.child_positions)
    scope = top_scope(nest, program)
    for above in plain.ancestors:
        if isinstance(above.node, Filter):
            scope = scope.within(above.node.instances)
        elif isinstance(above.node, Band):
            for member in above.node.members:
                scope = scope.through(member).below
    return scope, plain


def crossing_at(program: Program, loop: Loop) -> tuple[Crossing, Loop]:
    """What a loop does to the dependences that reach it, and that loop in the plain tree of its nest."""
    scope, plain = scope_at(program, loop.cursor)
    for outer in plain.loops[: loop.index]:
        scope = scope.through(outer.member).below
    return scope.through(plain.loops[loop.index].member), plain.loops[loop.index]


def _compare(pairs: isl.UnionMap, member: Member, relation: str) -> isl.UnionMap:
    if not pairs.n_map():
        return NO_PAIRS
    if relation == "eq":
        return pairs.eq_at_multi_union_pw_aff(member.function)
    if relation == "gt":
        return pairs.lex_gt_at_multi_union_pw_aff(member.function)
    return pairs.lex_lt_at_multi_union_pw_aff(member.function)


@recently_used
def _top(program: Program, instances: isl.UnionSet) -> Scope:
    dependences = dependences_of(program)
    names = names_of(instances)
    scope = Scope(program, instances, *dependences.among(names))
    return scope if dependences.instances(names).is_subset(instances) else _cut(scope, instances, instances)


@recently_used
def _cross(scope: Scope, schedule: isl.UnionPwAff) -> Crossing:
    return Crossing(scope, Member(schedule, ""))


@recently_used
def _narrow(scope: Scope, filter: isl.UnionSet) -> Scope:
    return _cut(scope, restricted(scope.instances, filter), filter)


def _cut(scope: Scope, instances: isl.UnionSet, filter: isl.UnionSet) -> Scope:
    tied, reductions = (
        pairs.intersect_domain(filter).intersect_range(filter) if pairs.n_map() else pairs
        for pairs in (scope.tied, scope.reductions)
    )
    return Scope(scope.program, instances, tied, reductions, scope.outer)
