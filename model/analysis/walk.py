"""Finds the violations in a plain subtree, by walking it with the dependences that are not carried yet."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import islpy as isl

from ..errors import SchedtreeError
from ..program import Program
from ..tree.caching import kept_on_first, recently_used
from ..tree.isltools import (
    IN,
    NO_INSTANCES,
    NO_PAIRS,
    OUT,
    is_whole,
    maps_of,
    names_of,
    remembered,
    union_all,
)
from ..tree.nodes import (
    CONCURRENT,
    Band,
    Branching,
    Filter,
    Leaf,
    Member,
    Node,
    Sequence,
)
from .dependences import dependences_of
from .scope import Crossing, Scope, narrowed
from .verdict import Violation
from .witness import causes, instance_witness

Found = tuple[Violation, ...]


@recently_used
def is_right(node: Node, scope: Scope) -> bool:
    """Whether a plain subtree has no violation. It stops at the first, as what lies below one is slow to check."""
    if any(_own_violations(node, scope)):
        return False
    if isinstance(node, Branching):
        return all(_is_right_branch(branch, scope) for branch in node.filters)
    return all(is_right(child, inside) for _, child, inside in _children(node, scope))


@kept_on_first  # a long sequence would push its own results out of a bounded cache
def _is_right_branch(branch: Filter, scope: Scope) -> bool:
    return is_right(branch.child, scope.within(branch.instances))


def violations_below(node: Node, scope: Scope) -> Iterator[Violation]:
    """With positions counted from the node."""
    if not is_right(node, scope):
        yield from _own_violations(node, scope)
        for path, child, inside in _children(node, scope):
            yield from (replace(v, positions=(*path, *v.positions)) for v in violations_below(child, inside))


def _own_violations(node: Node, scope: Scope) -> Iterator[Violation]:
    if isinstance(node, Leaf) and not scope.is_settled:
        yield Violation("unordered", scope.program, scope.tied)
    elif isinstance(node, Branching):
        yield from _check_branches(scope, type(node), *(branch.instances for branch in node.filters))
    elif isinstance(node, Filter):
        yield from _check_cover(scope, node.instances)
    elif isinstance(node, Band):
        for index, member in enumerate(node.members):
            crossing = scope.through(member)
            yield from (replace(v, member=index, loop=member.name) for v in _check_loop(crossing, member))
            scope = crossing.below


def _children(node: Node, scope: Scope) -> list[tuple[tuple[int, ...], Node, Scope]]:
    if isinstance(node, Branching):
        return [((at, 0), each.child, scope.within(each.instances)) for at, each in enumerate(node.filters)]
    if isinstance(node, Filter):
        scope = scope.within(node.instances)
    for member in node.members if isinstance(node, Band) else ():
        scope = scope.through(member).below
    return [((0,), child, scope) for child in node.children]


def _check_loop(crossing: Crossing, member: Member) -> Iterator[Violation]:
    scope = crossing.above
    if not crossing.is_forward:
        yield Violation("order", scope.program, crossing.backward)
    elif member.tags & CONCURRENT:
        culprits = crossing.carried if not crossing.is_parallel else _unshareable_reductions(crossing)
        if not scope.is_empty(culprits):
            yield Violation("parallel" if "parallel" in member.tags else "vectorize", scope.program, culprits)


def _unshareable_reductions(crossing: Crossing) -> isl.UnionMap:
    """A reduction clause hides the variable from every other access in the loop."""
    program, carried = crossing.above.program, crossing.carried_reductions
    inside = [program.by_name[name] for name in names_of(crossing.above.instances) if name in program.by_name]
    for conflict, _ in causes(program, carried):
        array, operator = conflict.first.array, conflict.first.reduction
        others = (a for s in inside for a in s.accesses or () if a.array == array and a.reduction != operator)
        if dependences_of(program).commutes(conflict) and any(others):
            return carried
    return NO_PAIRS


@recently_used
def _check_branches(scope: Scope, kind: type[Branching], *filters: isl.UnionSet) -> Found:
    return tuple(_branch_violations(scope, filters, ordered=kind is Sequence))


def _branch_violations(scope: Scope, filters: tuple[isl.UnionSet, ...], ordered: bool) -> Iterator[Violation]:
    program = scope.program
    owners: dict[str, list[int]] = {}
    for position, instances in enumerate(filters):
        for name in names_of(instances):
            owners.setdefault(name, []).append(position)
    yield from _check_cover(scope, union_all(filters, NO_INSTANCES))
    for a, b in sorted({pair for some in owners.values() for pair in combinations(some, 2)}):
        if has_instances(program, twice := filters[a].intersect(filters[b]).intersect(scope.instances)):
            yield Violation("repeated", program, twice)
    wrong = [
        isl.UnionMap.from_map(part).intersect_domain(filters[a]).intersect_range(filters[b])
        for part in maps_of(scope.tied)
        for a in owners.get(part.get_tuple_name(IN) or "", ())
        for b in owners.get(part.get_tuple_name(OUT) or "", ())
        if a > b or (a < b and not ordered)
    ]
    if wrong and not scope.is_empty(culprits := union_all(wrong, NO_PAIRS)):
        yield Violation("order" if ordered else "unordered", program, culprits)


def _check_cover(scope: Scope, kept: isl.UnionSet) -> Iterator[Violation]:
    if is_whole(kept) and _spaces(scope.instances).is_subset(kept):
        return
    if has_instances(scope.program, lost := scope.instances.subtract(kept)):
        yield Violation("dropped", scope.program, lost)


@recently_used
def require_values_below(node: Node, instances: isl.UnionSet, program: Program) -> None:
    """In a plain subtree. `instances` are those below the node."""
    if isinstance(node, Band):
        require_values(instances, node.members, program)
    for child in node.children:
        if isinstance(child, Filter):
            _require_values_in_branch(child, instances, program)
        elif not isinstance(child, Leaf):
            require_values_below(child, instances, program)


@kept_on_first
def _require_values_in_branch(branch: Filter, instances: isl.UnionSet, program: Program) -> None:
    require_values_below(branch, narrowed(instances, branch.instances), program)


def require_values(instances: isl.UnionSet, members: tuple[Member, ...], program: Program) -> None:
    for member in members:
        if has_instances(program, lost := _outside(instances, member.schedule)):
            example = instance_witness(program, lost).lines[0]
            raise SchedtreeError(f"loop {member.name} has no value for {example}")


@remembered
def _spaces(instances: isl.UnionSet) -> isl.UnionSet:
    return instances.universe()


@recently_used
def _outside(instances: isl.UnionSet, schedule: isl.UnionPwAff) -> isl.UnionSet:
    defined = schedule.domain()
    return NO_INSTANCES if _spaces(instances).is_subset(defined) else instances.subtract(defined)


def has_instances(program: Program, instances: isl.UnionSet) -> bool:
    return not instances.is_empty() and not instances.intersect_params(program.valid_parameters).is_empty()
