"""Computes the verdict by walking the tree with the dependences that are not carried yet."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import islpy as isl

from ..errors import SchedtreeError
from ..program import Program
from ..tree.caching import kept_on_first, recently_used
from ..tree.cursor import Cursor
from ..tree.isltools import (
    IN,
    NO_INSTANCES,
    NO_PAIRS,
    OUT,
    is_whole,
    maps_of,
    names_of,
    natural_key,
    remembered,
    union_all,
)
from ..tree.nests import Nest, nests_of
from ..tree.nodes import (
    CONCURRENT,
    Band,
    Branching,
    Context,
    Domain,
    Expansion,
    Extension,
    Filter,
    Guard,
    Leaf,
    Member,
    Node,
    Sequence,
)
from .dependences import dependences_of
from .scope import Crossing, Scope, plain_nest, top_scope
from .unrolling import require_bounded_unrolling
from .verdict import Verdict, Violation
from .witness import causes, instance_witness

Found = tuple[Violation, ...]


def verdict_of(program: Program, tree: Domain) -> Verdict:
    """Raises SchedtreeError for a tree from which no code can be generated."""
    nests = nests_of(tree)
    violations: list[Violation] = []
    doubts = list(program.changes)
    for index, nest in enumerate(nests):
        found, own_doubts = _check_nest(nest, program)
        doubts += own_doubts
        if found:
            violations += [replace(v, positions=nest.outer_path(index, v.positions)) for v in found]
    violations += _check_order_of_nests(program, nests)
    if not program.has_accesses:
        doubts.append("there are no accesses to check the order against")
    return Verdict(tuple(violations), tuple(doubts))


def _check_order_of_nests(program: Program, nests: tuple[Nest, ...]) -> Iterator[Violation]:
    """Nests that keep the reference order need no work from isl."""
    dependences = dependences_of(program)
    latest, seen = -1, 0
    for index, nest in enumerate(nests):
        first, last, count = _reference_range(nest, program)
        if first <= latest or program.validity is not None:
            earlier = {
                name
                for other in nests[:index]
                if _reference_range(other, program)[1] >= first or program.validity is not None
                for name in other.statements
            }
            pairs = dependences.candidates(nest.statements | earlier)
            backward = [dependences.between(a, b) for a, b in pairs if a in nest.statements and b in earlier]
            culprits = union_all(backward, NO_PAIRS).intersect_params(program.valid_parameters)
            if not culprits.is_empty():
                yield Violation("order", program, culprits, (0,))
        latest, seen = max(latest, last), seen + count
    special = [nest for nest in nests if not nest.tree.is_plain]
    if special or seen < len(program.by_name):
        absent = frozenset(program.by_name).difference(*map(_accounted_for, nests))
        if _any(program, dependences.instances(absent)):
            yield Violation("dropped", program, dependences.instances(absent))
    yield from _check_shared_statements(program, special, nests)


def _check_shared_statements(
    program: Program, special: list[Nest], nests: tuple[Nest, ...]
) -> Iterator[Violation]:
    """An extension can bring in a statement that another nest runs too."""
    for a in special:
        for b in nests:
            if a is not b and not a.statements.isdisjoint(b.statements):
                twice = plain_nest(a, program).instances.intersect(plain_nest(b, program).instances)
                if _any(program, twice):
                    yield Violation("repeated", program, twice, (0,))


def _accounted_for(nest: Nest) -> frozenset[str]:
    """The statements that run in a nest, and those that enter it to be expanded into others."""
    return nest.statements | names_of(nest.tree.instances)


@kept_on_first
def _reference_range(nest: Nest, program: Program) -> tuple[int, int, int]:
    """The first and last reference nest that a nest has statements of, and how many statements it has."""
    number = dependences_of(program).nest_number
    known = [number[name] for name in nest.statements if name in number]
    return (
        min(known, default=len(number)),
        max(known, default=-1),
        len(nest.statements & program.by_name.keys()),
    )


@kept_on_first
def _check_nest(nest: Nest, program: Program) -> tuple[Found, tuple[str, ...]]:
    require_bounded_unrolling(program, nest.tree)
    tree, scope = plain_nest(nest, program), top_scope(nest, program)
    found = _check(tree.child, scope)
    violations, doubts = [replace(v, positions=(0, *v.positions)) for v in found], list[str]()
    if nest.tree.is_plain:
        violations += _check_instances(program, tree.instances)
    else:
        excused = _check_special_nodes(program, Cursor(nest.tree), violations, doubts)
        wanted = dependences_of(program).instances(_accounted_for(nest))
        violations += _compare_instances(program, wanted.subtract(excused), wanted, tree.instances)
    return tuple(violations), tuple(doubts)


@recently_used
def _check_instances(program: Program, instances: isl.UnionSet) -> Found:
    wanted = dependences_of(program).instances(names_of(instances))
    return tuple(_compare_instances(program, wanted, wanted, instances))


def _compare_instances(
    program: Program, needed: isl.UnionSet, allowed: isl.UnionSet, present: isl.UnionSet
) -> Iterator[Violation]:
    if _any(program, missing := needed.subtract(present)):
        yield Violation("dropped", program, missing)
    if _any(program, extra := present.subtract(allowed)):
        yield Violation("added", program, extra)


def _check_special_nodes(
    program: Program, root: Cursor, violations: list[Violation], doubts: list[str]
) -> isl.UnionSet:
    """Report on the nodes that the plain tree hides. Returns the instances whose loss is accounted for."""
    excused = NO_INSTANCES
    for cursor in root.walk():
        node, positions = cursor.node, cursor.child_positions
        if isinstance(node, Band):
            _require_values(cursor.instances, node.members, program)
        elif isinstance(node, Guard | Context):
            lost = cursor.instances.subtract(cursor.instances_below)
            if not _any(program, lost):
                continue
            excused = excused.union(lost).union(lost.apply(cursor.subtree_expansion))
            example = instance_witness(program, lost).lines[0]
            if isinstance(node, Guard):
                doubts.append(f"a guard keeps instances from running, such as {example}")
            elif program.has_accesses:
                violations.append(Violation("context", program, lost, positions))
            else:
                doubts.append(f"a context rules out instances, such as {example}")
        elif isinstance(node, Expansion | Extension):
            made = node.expansion if isinstance(node, Expansion) else node.extension
            known = program.by_name.keys()
            if isinstance(node, Expansion):
                _require_inverse(node, cursor)
                foreign = made.subtract_range(program.instances.universe())
                excused = excused.union(foreign.domain().intersect(cursor.instances))
            for name in sorted(names_of(made.range()) & set(cursor.statements) - known, key=natural_key):
                doubts.append(f"an {node.kind} adds {name}, whose accesses are not known")
        elif isinstance(node, Leaf):
            own = cursor.prefix_schedule.intersect_domain(program.instances.universe())
            if _any(program, twice := _multivalued(own)):
                violations.append(Violation("repeated", program, twice, positions))
    return excused


def _require_inverse(node: Expansion, cursor: Cursor) -> None:
    back = node.expansion.intersect_domain(cursor.instances).reverse()
    if not back.is_subset(isl.UnionMap.from_union_pw_multi_aff(node.contraction)):
        raise SchedtreeError(
            "an expansion's contraction does not map its instances back to where they came from"
        )


def _multivalued(prefix: isl.UnionMap) -> isl.UnionSet:
    return NO_INSTANCES if prefix.is_single_valued() else prefix.subtract(prefix.lexmin()).domain()


@recently_used
def _check(node: Node, scope: Scope) -> Found:
    """The violations in a plain subtree, with positions counted from it."""
    found: list[Violation] = []
    program = scope.program
    if isinstance(node, Leaf):
        return () if scope.is_empty(scope.tied) else (Violation("unordered", program, scope.tied),)
    if isinstance(node, Branching):
        found += _check_branches(node, scope)
        for position, branch in enumerate(node.filters):
            below = _check(branch.child, scope.within(branch.instances))
            found += [replace(v, positions=(position, 0, *v.positions)) for v in below]
        return tuple(found)
    if isinstance(node, Filter):
        found += _check_cover(scope, node.instances)
        scope = scope.within(node.instances)
    elif isinstance(node, Band):
        _require_values(scope.instances, node.members, program)
        for index, member in enumerate(node.members):
            crossing = scope.through(member)
            found += [replace(v, member=index, loop=member.name) for v in _check_loop(crossing, member)]
            scope = crossing.below
    return (*found, *(replace(v, positions=(0, *v.positions)) for v in _check(node.children[0], scope)))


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


def _check_branches(node: Branching, scope: Scope) -> Iterator[Violation]:
    program = scope.program
    filters = [branch.instances for branch in node.filters]
    owners: dict[str, list[int]] = {}
    for position, instances in enumerate(filters):
        for name in names_of(instances):
            owners.setdefault(name, []).append(position)
    yield from _check_cover(scope, union_all(filters, NO_INSTANCES))
    for a, b in sorted({pair for some in owners.values() for pair in combinations(some, 2)}):
        if _any(program, twice := filters[a].intersect(filters[b]).intersect(scope.instances)):
            yield Violation("repeated", program, twice)
    ordered = isinstance(node, Sequence)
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
    if _any(scope.program, lost := scope.instances.subtract(kept)):
        yield Violation("dropped", scope.program, lost)


def _require_values(instances: isl.UnionSet, members: tuple[Member, ...], program: Program) -> None:
    for member in members:
        if _any(program, lost := _outside(instances, member.schedule)):
            example = instance_witness(program, lost).lines[0]
            raise SchedtreeError(f"loop {member.name} has no value for {example}")


@remembered
def _spaces(instances: isl.UnionSet) -> isl.UnionSet:
    return instances.universe()


@recently_used
def _outside(instances: isl.UnionSet, schedule: isl.UnionPwAff) -> isl.UnionSet:
    defined = schedule.domain()
    return NO_INSTANCES if _spaces(instances).is_subset(defined) else instances.subtract(defined)


def _any(program: Program, instances: isl.UnionSet) -> bool:
    return not instances.is_empty() and not instances.intersect_params(program.valid_parameters).is_empty()
