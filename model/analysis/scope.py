"""What reaches a node: its instances, and the dependences that outer nodes have not carried yet.

A scope is known by the filters and the loops above it, in whatever order. A step that only permutes, tiles
or skews loops therefore leads back to the same scope below them, where all results are found again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

import islpy as isl

from ..program import Program
from ..tree.caching import cached_property, kept_on_first, recently_used
from ..tree.cursor import Cursor, Loop
from ..tree.isltools import names_of, remembered, restricted
from ..tree.lineage import is_coarse, is_tied, order_sources, simplest
from ..tree.nests import Nest, in_nest
from ..tree.nodes import Band, Domain, Filter, Member, as_vector
from ..tree.plain import plain_tree
from .dependences import dependences_of

_Schedules = tuple[isl.UnionPwAff, ...]
_Pairs = tuple[isl.UnionMap, isl.UnionMap]
_REMEMBERED_PROOFS = 4


@dataclass(frozen=True, eq=False)
class Scope:
    program: Program
    instances: isl.UnionSet
    _compute: Callable[[], _Pairs]
    _family: WeakValueDictionary[object, Scope] = field(default_factory=WeakValueDictionary)  # of one nest
    _filters: tuple[isl.UnionSet, ...] = ()
    _ties: _Schedules = ()
    _untiled: Scope | None = None  # the scope above the tile loops that end here

    @cached_property
    def _pairs(self) -> _Pairs:
        return self._compute()

    @property
    def tied(self) -> isl.UnionMap:
        return self._pairs[0]

    @property
    def reductions(self) -> isl.UnionMap:
        """Tied too, but free to be reordered."""
        return self._pairs[1]

    def is_empty(self, pairs: isl.UnionMap) -> bool:
        """For all parameter values that matter. They are left out of the maps, which keeps those small."""
        return pairs.is_empty() or pairs.intersect_params(self.program.valid_parameters).is_empty()

    def through(self, member: Member) -> Crossing:
        return _cross(self, member.schedule)

    def within(self, instances: isl.UnionSet) -> Scope:
        return _narrow(self, instances)

    def _relative(
        self, filters: tuple[isl.UnionSet, ...], ties: _Schedules, make: Callable[[], Scope]
    ) -> Scope:
        key = frozenset(map(id, filters)), frozenset(map(id, ties))
        found = self._family.get(key)
        if found is None:
            found = self._family[key] = replace(make(), _filters=filters, _ties=ties)
        return found

    def _is_proved_forward(self, schedule: isl.UnionPwAff) -> bool:
        """By a proof for at least the pairs that are tied here."""
        return any(
            family is self._family
            and all(any(each is own for own in self._filters) for each in filters)
            and all(is_tied(each, self._ties) for each in ties)
            for family, filters, ties in _proofs(schedule)
        )


@dataclass(frozen=True, eq=False)
class Crossing:
    """What one loop does to the dependences that are tied above it."""

    above: Scope
    schedule: isl.UnionPwAff

    @cached_property
    def backward(self) -> isl.UnionMap:
        """The dependences whose sink would run in an earlier iteration."""
        return _compare(self.above.tied, self.schedule, isl.UnionMap.lex_gt_at_multi_union_pw_aff)

    @cached_property
    def is_forward(self) -> bool:
        """Whether `backward` is empty."""
        scope, sources = self.above, list(order_sources(self.schedule, self.above._ties))
        if any(map(scope._is_proved_forward, sources)):
            return True
        if scope._untiled or len(sources) > 1:  # an easier question first, without the tile loops' divisions
            wider = scope._untiled or scope
            if _cross(wider, list(order_sources(self.schedule, wider._ties))[-1]).is_forward:
                return True
        if not scope.is_empty(self.backward):
            return False
        proofs = _proofs(self.schedule)
        proofs[:] = [(scope._family, scope._filters, scope._ties), *proofs[:_REMEMBERED_PROOFS]]
        return True

    @cached_property
    def carried(self) -> isl.UnionMap:
        """The dependences between different iterations."""
        forward = _compare(self.above.tied, self.schedule, isl.UnionMap.lex_lt_at_multi_union_pw_aff)
        return forward if self.is_forward else forward.union(self.backward)

    @cached_property
    def is_parallel(self) -> bool:
        return self.above.is_empty(self.carried)

    @cached_property
    def carried_reductions(self) -> isl.UnionMap:
        reductions = self.above.reductions
        return reductions.subtract(self.below.reductions) if reductions.n_map() else reductions

    @cached_property
    def below(self) -> Scope:
        above, schedule = self.above, self.schedule

        def still_tied() -> _Pairs:
            tied, reductions = (
                _compare(p, schedule, isl.UnionMap.eq_at_multi_union_pw_aff) for p in above._pairs
            )
            return tied, reductions

        untiled = (above._untiled or above) if is_coarse(schedule) else None
        ties = simplest((*above._ties, schedule))
        return above._relative(
            above._filters, ties, lambda: replace(above, _compute=still_tied, _untiled=untiled)
        )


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


def _compare(
    pairs: isl.UnionMap,
    schedule: isl.UnionPwAff,
    relation: Callable[[isl.UnionMap, isl.MultiUnionPwAff], isl.UnionMap],
) -> isl.UnionMap:
    return relation(pairs, as_vector(schedule)) if pairs.n_map() else pairs


@remembered
def _proofs(schedule: isl.UnionPwAff) -> list[tuple[object, tuple[isl.UnionSet, ...], _Schedules]]:
    """The family, filters and ties of scopes in which no dependence goes backwards in this schedule."""
    return []


@recently_used
def _top(program: Program, instances: isl.UnionSet) -> Scope:
    dependences, names = dependences_of(program), names_of(instances)
    pairs = dependences.among(names)
    if not dependences.instances(names).is_subset(instances):
        pairs = _cut(pairs, instances)
    return Scope(program, instances, lambda: pairs)


@recently_used
def _cross(scope: Scope, schedule: isl.UnionPwAff) -> Crossing:
    return Crossing(scope, schedule)


@recently_used
def _narrow(scope: Scope, filter: isl.UnionSet) -> Scope:
    def make() -> Scope:
        instances = _restricted(scope.instances, filter)
        return replace(scope, instances=instances, _compute=lambda: _cut(scope._pairs, filter), _untiled=None)

    return scope._relative((*scope._filters, filter), scope._ties, make)


_restricted = recently_used(restricted)


def _cut(pairs: _Pairs, filter: isl.UnionSet) -> _Pairs:
    tied, reductions = (p.intersect_domain(filter).intersect_range(filter) if p.n_map() else p for p in pairs)
    return tied, reductions
