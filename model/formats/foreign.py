"""The schedule in another tool's file, restated in terms of a loaded program's statements."""

from contextlib import suppress
from dataclasses import replace

import islpy as isl

from ..ir.document import Document
from ..ir.program import Program
from ..ir.statements import Statement
from ..support.errors import SchedtreeError
from ..support.isltools import IN, OUT, PARAM, SET, maps_of, sets_of, union_of_maps, union_of_sets
from ..tree.cursor import Cursor
from ..tree.natural import UnevenSchedule, natural_tree, repeated_by
from ..tree.nodes import LEAF, Band, Domain, Filter, Node, Sequence
from ..tree.timeline import padded, timeline
from .flat import parameters_of
from .problem import check_statement
from .protocol import Format

Pairs = list[tuple[Statement, Statement]]


def foreign_tree(program: Program, format: Format, document: Document, region: int) -> Domain:
    """The tree of a region of `document`, on the statements of `program`.

    Instances that the file drops, repeats or adds stay that way, for the verdict to find.
    """
    try:
        other = document.region(region)
    except UnevenSchedule as uneven:
        bare = Program.bare(Domain(LEAF, uneven.domain), document.name)
        other = replace(bare, tree=_from_flat(uneven.domain, uneven.schedule), origin=format.bare_origin)
    tree = format.stated_tree(other)
    _check_parameters(program, other)
    if given := other.origin.schedule_map():  # it need not bound its statements, so the program does
        for times in maps_of(given.schedule):
            if not (statement := program.by_name.get(times.get_tuple_name(IN) or "")):
                name = times.get_tuple_name(IN) or "without a name"
                raise SchedtreeError(f"the program has no statement {name}; it has {_names(program)}")
            check_statement(times, statement.domain, "the schedule")
        return _from_flat(program.instances, given.schedule)
    pairs = _paired(program, other)
    if other.origin.can_change_accesses and other.origin.of(program):
        _check_accesses(pairs)
    return _restated(tree, pairs)


def matching_region(program: Program, format: Format, document: Document, current: int) -> int:
    """The one region of `document` that is a schedule for `program`, which is region `current` of its file."""
    titles = document.titles
    candidates = format.candidate_regions(document, program, current)
    if len(candidates) > 1:
        candidates = [i for i in candidates if _has_statements_of(program, document, i)]
    if len(candidates) != 1:
        listed = "".join(f"\n  {i}: {title}" for i, title in enumerate(titles))
        found = "several schedules fit" if candidates else "no schedule in it is for"
        raise SchedtreeError(f"{found} this region; choose one with scop=N:{listed}")
    return candidates[0]


def comparable_tree(program: Program, other: Program, tree: Domain) -> Domain:
    """A tree of `other` with the statement names of `program`, if the two have the same statements."""
    try:
        return _restated(tree, _paired(program, other))
    except SchedtreeError:
        return tree


def _restated(tree: Domain, pairs: Pairs) -> Domain:
    if all(own.name == their.name and own.domain.n_dim() == their.domain.n_dim() for own, their in pairs):
        return tree
    theirs = union_of_maps(_correspondence(own, their) for own, their in pairs)
    if not tree.is_plain or not theirs.is_single_valued():
        times = theirs.apply_range(timeline(Cursor(tree)))
        return _from_flat(times.domain(), times)
    restated = _pulled_back(
        tree, isl.UnionPwMultiAff.from_union_map(theirs), {t.name: o.name for o, t in pairs}
    )
    assert isinstance(restated, Domain)
    return restated


def _has_statements_of(program: Program, document: Document, region: int) -> bool:
    try:
        return program.instances.is_subset(document.region(region).instances)
    except SchedtreeError:
        return False


def _names(program: Program) -> str:
    names = list(program.by_name)
    return ", ".join(names[:8]) + (f", … ({len(names)})" if len(names) > 8 else "")


def _check_parameters(program: Program, other: Program) -> None:
    known = {*program.parameters, *parameters_of(program.valid_parameters)}
    known.update(name for statement in program.statements for name in parameters_of(statement.domain))
    for domain in (statement.domain for statement in other.statements):
        for position, name in enumerate(parameters_of(domain)):
            if name not in known and domain.involves_dims(PARAM, position, 1):
                listed = ", ".join(sorted(known)) or "none"
                raise SchedtreeError(f"the program has no parameter {name}; it has {listed}")


def _paired(program: Program, other: Program) -> Pairs:
    """Match statements by name, or by position if no name is shared or only one file has names."""
    numbered = other.origin.numbers_statements
    own = [statement for statement in program.statements if not statement.implicit]
    renumbered = numbered != program.origin.numbers_statements and (numbered or other.has_accesses)
    if renumbered or program.by_name.keys().isdisjoint(other.by_name):
        own = own if len(own) == len(other.statements) else list(program.statements)
        if len(own) != len(other.statements):
            raise SchedtreeError(f"the file schedules {_names(other)}, but the program has {_names(program)}")
    else:
        own = [program.by_name.get(statement.name, statement) for statement in other.statements]
    pairs = list(zip(own, other.statements, strict=True))
    for mine, their in pairs:
        a, b = _counters(mine), _counters(their)
        # Pluto adds the tile iterators to a statement's own, which keep their names.
        if len(a) != len(b) and not (numbered and all(a) and set(a) < set(b)):
            raise SchedtreeError(
                f"{mine.name} has {len(a)} coordinates, but the file's {their.name} has {len(b)}"
            )
    return pairs


def _counters(statement: Statement) -> list[str | None]:
    return [statement.domain.get_dim_name(SET, i) for i in range(statement.domain.n_dim())]


def _correspondence(own: Statement, their: Statement) -> isl.Map:
    mine, others = _counters(own), _counters(their)
    pairs = isl.Map.from_domain_and_range(*(isl.Set.universe(s.domain.get_space()) for s in (own, their)))
    for position, name in enumerate(mine):
        pairs = pairs.equate(IN, position, OUT, position if len(mine) == len(others) else others.index(name))
    return pairs if len(mine) == len(others) else pairs.intersect_range(their.domain)


def _pulled_back(node: Node, function: isl.UnionPwMultiAff, names: dict[str, str]) -> Node:
    if isinstance(node, Domain | Filter):
        node = replace(node, instances=node.instances.preimage_union_pw_multi_aff(function))
    elif isinstance(node, Band):
        members = (
            replace(
                member,
                schedule=member.schedule.pullback_union_pw_multi_aff(function),
                aliases=tuple((names.get(statement, statement), name) for statement, name in member.aliases),
            )
            for member in node.members
        )
        node = replace(node, members=tuple(members))
    return node.with_children([_pulled_back(child, function, names) for child in node.children])


def _check_accesses(pairs: Pairs) -> None:
    """Refuse a file that also changes accesses, since checking only its order could pass a wrong program."""

    def touched(statement: Statement, writes: bool) -> isl.UnionMap:
        return union_of_maps(a.relation for a in statement.accesses or () if a.writes == writes)

    for own, their in pairs:
        same = isl.UnionMap.from_map(
            _correspondence(own, their).intersect_range(their.domain).intersect_domain(own.domain)
        )
        for writes in (False, True) if own.accesses is not None and their.accesses is not None else ():
            if not same.apply_range(touched(their, writes)).is_equal(
                touched(own, writes).intersect_domain(same.domain())
            ):
                raise SchedtreeError(
                    f"the file also changes what {own.name} {'writes' if writes else 'reads'}, "
                    "so its order alone says nothing; make that change with `remap` first"
                )


def _from_flat(domain: isl.UnionSet, schedule: isl.UnionMap) -> Domain:
    """The tree of a flat schedule, even one that drops or repeats instances.

    A band gives an instance only one time, so repeated instances go to the end, in two branches.
    """
    bounded = schedule.intersect_domain(domain)
    timed = domain if domain.is_subset(bounded.domain()) else bounded.domain().coalesce()
    with suppress(UnevenSchedule):
        return natural_tree(timed, schedule)
    parts = [part.flatten_range().reset_tuple_id(OUT) for part in maps_of(bounded)]
    length = max(part.dim(OUT) for part in parts)
    times = union_of_maps(padded(part, length) for part in parts)
    again = union_of_sets(map(repeated_by, maps_of(times)))
    once = natural_tree(timed.subtract(again), times)
    by_coordinates = union_of_maps(s.identity().flatten_range().reset_tuple_id(OUT) for s in sets_of(again))
    twice = Filter(natural_tree(again, by_coordinates).child, again)
    return Domain(Sequence((Filter(once.child, once.instances), twice, twice)), timed)
