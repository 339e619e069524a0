"""What a tree schedules: statements, their accesses, and what is known about the parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import TypeAlias

import islpy as isl

from .errors import SchedtreeError
from .tree.caching import own_fields
from .tree.cursor import Cursor
from .tree.isltools import ANY_PARAMETERS, NO_INSTANCES, sets_of, tuple_name, union_all, union_of_sets
from .tree.nodes import Context, Domain, Expansion

NO_ALIAS = "no-alias"  # an assumption, and the `callee` of accesses that stand for an untestable overlap


@dataclass(frozen=True)
class Span:
    """Lines of a source file, counted from 1."""

    file: str
    line: int
    last_line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Mode(Enum):
    READ = "read"
    WRITE = "write"
    MAY_WRITE = "may-write"


@dataclass(frozen=True, eq=False)
class Access:
    """The elements that a statement's instances touch. The range is named after the array."""

    array: str
    mode: Mode
    relation: isl.Map  # need not be restricted to the statement's domain
    exact: bool = True  # False: a superset, as for a subscript that is not affine
    callee: str | None = None  # a possible side effect of this function; `assume pure` removes it
    reduction: str | None = None  # the operator, on both the read and the write of `x = x op …`

    @property
    def writes(self) -> bool:
        return self.mode is not Mode.READ


@dataclass(frozen=True, eq=False)
class Counter:
    """A source variable whose value follows from the instance. As a part of a text, a use of it."""

    name: str
    value: int | isl.PwAff  # a coordinate of the instance, or a function of it (a counter that wraps)
    c_type: str = "int"  # empty for a subscript that a step made, which needs no cast


@dataclass(frozen=True, eq=False)
class Reference:
    """`name[subscript]…` in a statement's text, so that storage steps can redirect it."""

    name: str
    subscripts: tuple[Text, ...]
    accesses: tuple[int, ...]  # positions in Statement.accesses, all with the same relation


Text: TypeAlias = tuple[str | Counter | Reference, ...]


@dataclass(frozen=True, eq=False)
class Statement:
    name: str
    domain: isl.Set
    accesses: tuple[Access, ...] | None = None  # None: not known
    text: Text | None = None  # one C statement with its `;` or braces; later lines are indented from 0
    span: Span | None = None
    hidden_counters: tuple[Counter, ...] = ()  # used inside macros, so declared around the text
    implicit: bool = False  # not in the source: a copy, or the last value of a counter
    declares: bool = False  # whether its text has variables of its own, which can hide a parameter

    @property
    def source_text(self) -> str:
        return "".join(_spell(self.text)) if self.text else ""

    def reference(self, access: int) -> Reference | None:
        """Where the text spells an access."""
        return next(
            (h for h in holes(self.text or ()) if isinstance(h, Reference) and access in h.accesses), None
        )

    def spelling(self, access: int) -> str | None:
        reference = self.reference(access)
        return "".join(_spell((reference,))) if reference else None


@dataclass(frozen=True, eq=False)
class Array:
    """An array, or with rank 0 a scalar.

    A temporary exists only inside the region, and the generated code declares it. Its first
    `generated` subscripts are computed from the access relations and put before those of each
    `Reference`; the rest have the C sizes `inner_sizes`. A variable declared inside two loops is
    a temporary with `generated=2`, one copy for each iteration, and code generation shrinks it again.
    """

    name: str
    rank: int
    element_type: str | None = None
    label: str | None = None  # how to show it, if not by name: `s.x`, `sum (phi)`
    element: tuple[str | int, ...] | None = None  # C for one element; a number stands for that index
    temporary: bool = False
    generated: int = 0
    inner_sizes: tuple[str, ...] = ()
    padding: int = 0  # unused elements at the end of a temporary's rows
    live_out: bool = True  # whether code after the region can read it


@dataclass(frozen=True)
class Parameter:
    text: str  # C for its value in a signed type, safe as an operand: `n`, `(long)size`, `(N)`
    c_type: str = "int"  # the type of `text`


@dataclass(frozen=True, eq=False)
class Program:
    """A region's meaning. `tree` is the reference order, which dependences are computed from."""

    name: str
    tree: Domain
    statements: tuple[Statement, ...]
    arrays: Mapping[str, Array] = field(default_factory=dict)
    parameters: Mapping[str, Parameter] = field(default_factory=dict)  # by isl name; may be partial
    context: isl.Set = ANY_PARAMETERS  # known or assumed to hold
    tested: isl.Set = ANY_PARAMETERS  # relied on, so exported code tests it at run time
    assumed: frozenset[str] = frozenset()  # `no-alias`, `reassociate`
    reserved: frozenset[str] = frozenset()  # identifiers that generated variables must not take
    validity: isl.UnionMap | None = None  # dependences that the file states in place of accesses
    changes: tuple[str, ...] = ()  # how steps changed the instances on purpose
    notes: tuple[str, ...] = ()  # what a user should know about how the file was read
    span: Span | None = None
    origin: object = None  # what the format's writer needs to give the file back; it has to pickle

    def __getstate__(self) -> dict[str, object]:
        return own_fields(self)

    @cached_property
    def by_name(self) -> Mapping[str, Statement]:
        return {statement.name: statement for statement in self.statements}

    @cached_property
    def instances(self) -> isl.UnionSet:
        return union_of_sets(statement.domain for statement in self.statements)

    @cached_property
    def valid_parameters(self) -> isl.Set:
        """The parameter values that verdicts and generated code have to be right for."""
        return self.context.intersect(self.tested)

    @cached_property
    def has_accesses(self) -> bool:
        """Whether the dependences between all statements are known."""
        return self.validity is not None or all(s.accesses is not None for s in self.statements)

    def label(self, array: str) -> str:
        return (self.arrays[array].label or array) if array in self.arrays else array

    @staticmethod
    def bare(tree: Domain, name: str) -> Program:
        """The program of a tree that comes with no accesses."""
        expansions = [c for c in Cursor(tree).walk() if isinstance(c.node, Expansion)]
        expanded = (c.node.expansion.domain() for c in expansions if isinstance(c.node, Expansion))
        groups = union_all(expanded, NO_INSTANCES)
        members = union_all((leaf.instances for c in expansions for leaf in c.leaves), NO_INSTANCES)
        instances = tree.instances.subtract(groups).union(members) if expansions else tree.instances
        top = tree.child
        context = top.condition.params() if isinstance(top, Context) else ANY_PARAMETERS
        statements = tuple(Statement(tuple_name(domain), domain) for domain in sets_of(instances))
        return Program(name, tree, statements, context=context)


@dataclass(frozen=True, eq=False)
class Document:
    """A loaded file. A region is modelled when first asked for, so a bad one does not block the rest."""

    name: str
    format: str
    text: str
    titles: tuple[str, ...]  # one for each region, such as `kernel_gemm, lines 88-97`
    read_region: Callable[[int], Program]  # has to pickle
    _regions: dict[int, Program] = field(default_factory=dict, repr=False)

    def region(self, index: int) -> Program:
        if not 0 <= index < len(self.titles):
            listed = "".join(f"\n  {i}: {title}" for i, title in enumerate(self.titles))
            raise SchedtreeError(f"there is no region {index}; the regions are{listed}", self.name)
        if index not in self._regions:
            self._regions[index] = self.read_region(index)
        return self._regions[index]

    @staticmethod
    def of(name: str, format: str, text: str, *programs: Program) -> Document:
        """A document whose regions are modelled already."""
        return Document(name, format, text, tuple(p.name for p in programs), programs.__getitem__)


def holes(text: Text) -> Iterator[Counter | Reference]:
    """The parts of a text that code generation fills in, those inside subscripts too."""
    for part in text:
        if not isinstance(part, str):
            yield part
        if isinstance(part, Reference):
            for subscript in part.subscripts:
                yield from holes(subscript)


def _spell(text: Text) -> Iterator[str]:
    for part in text:
        yield part if isinstance(part, str) else part.name
        if isinstance(part, Reference):
            yield from (f"[{''.join(_spell(subscript))}]" for subscript in part.subscripts)
