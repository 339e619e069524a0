"""A problem written by hand, in YAML or as islpy objects: a schedule with its reads and writes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import islpy as isl

from ..ir.document import Document
from ..ir.program import Array, Program
from ..ir.statements import Access, Mode, Statement
from ..support.errors import SchedtreeError
from ..support.isltools import (
    ANY_PARAMETERS,
    IN,
    NO_PAIRS,
    OUT,
    SET,
    maps_of,
    parse,
    sets_of,
    text_of,
    tuple_name,
    union_all,
    union_of_maps,
    value_of,
)
from ..tree.natural import natural_tree
from ..tree.nodes import Domain
from ..tree.reader import read_tree
from ..tree.yamldoc import Item, read_document
from .conditional_writes import with_may_writes
from .statement_text import read_body

_ACCESS_KEYS = {"reads": Mode.READ, "writes": Mode.WRITE, "may_writes": Mode.MAY_WRITE}
_KEYS = ("domain", "schedule", "child", *_ACCESS_KEYS, "context", "statements")


def make_program(
    tree: Domain,
    name: str,
    *,
    reads: isl.UnionMap | None = None,
    writes: isl.UnionMap | None = None,
    may_writes: isl.UnionMap | None = None,
    context: isl.Set | None = None,
    texts: Mapping[str, str] | None = None,
) -> Program:
    """The program of a tree and its accesses, which are unknown if none are given. `texts` is C by statement."""
    program = Program.bare(tree, name)
    given = {Mode.READ: reads, Mode.WRITE: writes, Mode.MAY_WRITE: may_writes}
    # Through text, so that objects of any isl context work.
    relations = {mode: parse(isl.UnionMap, str(value)) for mode, value in given.items() if value is not None}
    condition = ANY_PARAMETERS if context is None else parse(isl.Set, str(context))
    return _described(program, relations, parameter_set(condition), texts or {}, {})


def read_problem(text: str, name: str) -> Document:
    document = read_document(text, name)
    fields = {key.replace("-", "_"): item for key, item in document.fields().items()}
    for key in fields:
        if key not in _KEYS:
            raise fields[key].error(f"unknown key {key!r}; the keys are {', '.join(_KEYS)}")
    with located(fields.get("schedule", document).place):
        program = Program.bare(_tree(document, fields, text.split("\n")), name)
    relations = {mode: _union(fields[key]) for key, mode in _ACCESS_KEYS.items() if key in fields}
    context = ANY_PARAMETERS
    if "context" in fields:
        with located(fields["context"].place):
            context = parameter_set(fields["context"].isl(isl.Set))
    texts = (
        {s: item.text() for s, item in fields["statements"].fields().items()}
        if "statements" in fields
        else {}
    )
    places = {_ACCESS_KEYS.get(key, key): item.place for key, item in fields.items()}
    with located(name):
        return Document.of(name, "problem", text, _described(program, relations, context, texts, places))


@contextmanager
def located(place: str | None) -> Iterator[None]:
    """Give a place to errors that have none."""
    try:
        yield
    except SchedtreeError as error:
        error.place = error.place or place
        raise


def parameter_set(context: isl.Set) -> isl.Set:
    if context.dim(SET):
        raise SchedtreeError('a context constrains only parameters, as in "[n] -> { : n > 0 }"')
    if context.is_empty():
        raise SchedtreeError("no value of the parameters satisfies the context")
    return context if context.is_params() else context.params()


def arrays_of(statements: Iterable[Statement]) -> dict[str, Array]:
    """The arrays that are accessed. One name with two ranks would hide dependences, so it is refused."""
    arrays: dict[str, Array] = {}
    spaces: dict[str, isl.Space] = {}
    for statement in statements:
        for access in statement.accesses or ():
            rank, space = access.relation.dim(OUT), access.relation.get_space().range()
            known = arrays.setdefault(access.array, Array(access.array, rank)).rank
            if not spaces.setdefault(access.array, space).has_equal_tuples(space):
                raise SchedtreeError(
                    f"{statement.name} gives {access.array} {rank} subscripts, and another access {known}"
                )
    return arrays


def check_statement(relation: isl.Map, domain: isl.Set, what: str) -> None:
    """Raise unless the relation is on the statement's space. isl would silently apply it to no instance."""
    space = relation.get_space().domain()
    if not space.has_equal_tuples(domain.get_space()):
        found, wanted = (f"{tuple_name(s)} with {s.dim(SET)} coordinates" for s in (space, domain.space))
        raise SchedtreeError(f"{what} is for {found}, but the statement is {wanted}")


def _union(item: Item) -> isl.UnionMap:
    """One map or a list of them."""
    if item.is_list:
        return union_all((entry.isl(isl.UnionMap) for entry in item.items()), NO_PAIRS)
    return item.isl(isl.UnionMap) if item.text() else NO_PAIRS


def _tree(document: Item, fields: dict[str, Item], lines: list[str]) -> Domain:
    schedule = fields.get("schedule")
    if "child" in fields:
        if schedule:
            raise schedule.error("give either `schedule:` or a tree's `child:`, not both")
        return read_tree(document.picked(domain="domain", child="child"), lines)
    domain = fields["domain"].isl(isl.UnionSet) if "domain" in fields else None
    if schedule and schedule.is_mapping:
        if "domain" not in schedule.fields():
            if domain is None:
                raise schedule.error("the tree needs a `domain:`")
            return read_tree(document.picked(domain="domain", child="schedule"), lines)
        tree = read_tree(schedule, lines)
    elif schedule and not schedule.is_list and re.match(r'[\s{"]*domain"?\s*:', schedule.text()):
        tree = read_tree(read_document(schedule.text(), schedule.file, schedule.line + schedule.first_line))
    elif schedule:
        flat = _union(schedule)
        return natural_tree(flat.domain() if domain is None else domain, flat)
    elif domain is None:
        raise document.error("a problem needs a `domain:` or a `schedule:`")
    else:
        return natural_tree(domain, _written_order(domain))
    if domain is not None and not domain.is_equal(tree.instances):
        raise fields["domain"].error("this domain differs from the one in the schedule tree")
    return tree


def _written_order(domain: isl.UnionSet) -> isl.UnionMap:
    """One loop nest for each statement, in the order in which the domain lists them."""
    ranks = {
        name: rank for rank, name in reversed(list(enumerate(re.findall(r"(\w+)\s*\[", text_of(domain)))))
    }
    return union_of_maps(
        isl.Set.universe(instances.space)
        .identity()
        .flatten_range()
        .reset_tuple_id(OUT)
        .insert_dims(OUT, 0, 1)
        .fix_val(OUT, 0, value_of(ranks.get(tuple_name(instances), -1)))
        for instances in sets_of(domain)
        if not instances.is_params()
    )


def _described(
    program: Program,
    relations: Mapping[Mode, isl.UnionMap],
    context: isl.Set,
    texts: Mapping[str, str],
    places: Mapping[Mode | str, str],
) -> Program:
    if relations and len(program.by_name) < len(program.statements):
        raise SchedtreeError("two statements have the same name", places.get("domain"))
    accesses: dict[str, list[Access]] = defaultdict(list)
    for mode, union in relations.items():
        with located(places.get(mode)):
            for relation in sorted(maps_of(union), key=lambda part: part.get_tuple_name(OUT) or ""):
                statement = _statement(program, relation.get_tuple_name(IN) or "")
                check_statement(relation, statement.domain, f"the {mode.value}")
                if not (array := relation.get_tuple_name(OUT)):
                    raise SchedtreeError(
                        f'an access names its array, as in "{{ {statement.name}[i] -> A[i] }}"'
                    )
                pieces = map(isl.Map.from_basic_map, relation.get_basic_maps())
                accesses[statement.name] += (Access(array, mode, piece) for piece in pieces)
    with located(places.get("statements")):
        for name in texts:
            _statement(program, name)
    statements = []
    for statement in program.statements:
        own = accesses[statement.name]
        domain = statement.domain
        counters = [domain.get_dim_name(SET, i) or "" for i in range(domain.n_dim())]
        body = read_body(texts[statement.name], counters, domain, own) if texts.get(statement.name) else None
        statements.append(
            replace(statement, accesses=with_may_writes(own, body) if relations else None, body=body)
        )
    context = program.context.intersect(context)
    return replace(program, statements=tuple(statements), arrays=arrays_of(statements), context=context)


def _statement(program: Program, name: str) -> Statement:
    if name not in program.by_name:
        known = ", ".join(list(program.by_name)[:20])
        raise SchedtreeError(f"the domain has no statement {name or 'without a name'}; it has {known}")
    return program.by_name[name]
