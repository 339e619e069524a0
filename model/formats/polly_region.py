"""A region as Polly describes it, in JSCoP or in print, and the program that it stands for."""

import re
from dataclasses import dataclass, replace
from typing import TypeVar

import islpy as isl

from ..ir.origin import ProgramOrigin
from ..ir.program import Array, Program
from ..ir.statements import Access, Mode, Span, Statement
from ..support.errors import SchedtreeError
from ..support.isltools import (
    ANY_PARAMETERS,
    IN,
    KEYWORDS,
    OUT,
    parse,
    tuple_name,
    union_of_maps,
    union_of_sets,
)
from ..tree.natural import TreeBuilder
from .problem import arrays_of, check_statement, located, parameter_set

T = TypeVar("T")

# The keywords that isl prints only as calls or before a number, which `_KEYWORD_AS_NAME` leaves alone.
_NAMES = "|".join(sorted(KEYWORDS - {"and", "or", "exists", "true", "false"}))
_KEYWORD_AS_NAME = re.compile(rf"(?<![A-Za-z_])(?<![A-Za-z_]\d)(?:{_NAMES})(?![\w(]| \d)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class PollyArray:
    name: str
    sizes: tuple[str, ...]
    type: str
    allocation: str | None = None


@dataclass(frozen=True, eq=False)
class PollyStatement:
    domain: isl.Set
    schedule: isl.Map
    accesses: tuple[Access, ...]
    place: str  # of the schedule
    span: Span | None = None
    excerpt: str = ""  # of the source
    instructions: tuple[str, ...] = ()  # of LLVM, as -polly-print-instructions lists them

    @property
    def name(self) -> str:
        return tuple_name(self.domain)


@dataclass(frozen=True, eq=False)
class PollyRegion(ProgramOrigin):
    """The origin of a program from Polly. Everything is in Polly's order, which its importer relies on."""

    can_change_accesses = True
    takes_new_statements = False

    name: str
    context: isl.Set
    arrays: tuple[PollyArray, ...]  # scalars have no sizes, and JSCoP does not list them
    statements: tuple[PollyStatement, ...]
    location: str | None = None
    function: str | None = None
    assumed: isl.Set = ANY_PARAMETERS  # Polly tests it at run time; JSCoP leaves it out

    @property
    def instances(self) -> isl.UnionSet:
        return union_of_sets(statement.domain for statement in self.statements)

    @property
    def schedule(self) -> isl.UnionMap:
        return union_of_maps(statement.schedule for statement in self.statements)


def is_copy(statement: str) -> bool:
    """Whether Polly added the statement, to pack an operand of a matrix product."""
    return re.fullmatch(r"CopyStmt_\d+", statement) is not None


def with_readable_names(text: str) -> str:
    """Rename what isl prints but cannot read: a parameter `max` to `max_`, and `Stmt_%8` to `Stmt__8`.

    Other names are safe, because the importer matches parameters and statements by position.
    """
    text = re.sub(r"\bStmt_[\w%]+", lambda name: name[0].replace("%", "_"), text)
    return _KEYWORD_AS_NAME.sub(r"\g<0>_", text)


def parse_polly(kind: type[T], text: str, place: str) -> T:
    return parse(kind, with_readable_names(text), place)


def polly_domain(text: str, place: str) -> isl.Set:
    domain = parse_polly(isl.Set, text, place)
    if not tuple_name(domain):
        raise SchedtreeError('a domain names its statement, as in "{ Stmt_body[i0] : 0 <= i0 < 9 }"', place)
    return domain.flatten().set_tuple_name(tuple_name(domain)) if domain.is_wrapping() else domain


def polly_relation(text: str, place: str, domain: isl.Set, what: str) -> isl.Map:
    relation = parse_polly(isl.Map, text, place)
    if relation.domain_is_wrapping() and (name := relation.get_tuple_name(IN)):
        relation = relation.flatten_domain().set_tuple_name(IN, name)
    with located(place):
        check_statement(relation, domain, what)
    return relation


def polly_statement(
    domain: isl.Set, schedule: isl.Map, accesses: tuple[Access, ...], place: str
) -> PollyStatement:
    """Polly gives a copy more instances than it runs: those that the schedule has are the real ones."""
    if is_copy(tuple_name(domain)):
        domain = domain.intersect(schedule.domain())
    return PollyStatement(domain, schedule, accesses, place)


def polly_access(text: str, place: str, domain: isl.Set, mode: Mode, reduction: str | None = None) -> Access:
    relation = polly_relation(text, place, domain, "the access")
    if not (array := relation.get_tuple_name(OUT)):
        raise SchedtreeError('an access names its array, as in "{ Stmt_body[i0] -> MemRef_A[i0] }"', place)
    exact = relation.is_single_valued() or relation.intersect_domain(domain).is_single_valued()
    return Access(array, mode, relation, exact, reduction=reduction)


def program_of(region: PollyRegion, file: str, notes: tuple[str, ...] = ()) -> Program:
    ranks: dict[str, int] = {}
    for rank, statement in enumerate(region.statements):
        if ranks.setdefault(statement.name, rank) != rank:
            raise SchedtreeError(f"two statements are called {statement.name}")
    builder = TreeBuilder(ranks=ranks, places={s.name: s.place for s in region.statements})
    tree = builder.build(region.instances, region.schedule)
    if builder.broke_ties and not any(map(is_copy, ranks)):
        notes += (
            "The schedule gives some instances the same time; here they run in the order of the source.",
        )
    statements = tuple(
        Statement(s.name, s.domain, s.accesses, span=s.span, excerpt=s.excerpt)
        for s in region.statements
        if not s.domain.is_empty()
    )
    types = {array.name: array.type for array in region.arrays}
    arrays = {name: _described(array, types.get(name)) for name, array in arrays_of(statements).items()}
    name = f"{region.function}, {region.name}" if region.function else file
    context = parameter_set(region.context)
    return Program(
        name,
        tree,
        statements,
        arrays,
        context=context,
        notes=notes,
        span=span_of(region),
        origin=region,
    )


def _described(array: Array, element_type: str | None) -> Array:
    """The array with its element type, and with a label if it is the storage of a PHI node.

    Only the node itself reads that storage, so it is dead after the region.
    """
    is_phi = not array.rank and array.name.endswith("__phi")
    label = f"{array.name.removesuffix('__phi')} (phi)" if is_phi else None
    return replace(array, element_type=element_type, label=label, live_out=not is_phi)


def span_of(region: PollyRegion) -> Span | None:
    found = re.fullmatch(r"(.+):([0-9]{1,9})-([0-9]{1,9})", region.location or "")
    return Span(found[1], max(int(found[2]), 1), int(found[3])) if found else None
