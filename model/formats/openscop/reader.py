"""OpenScop regions as programs. Statements have no names there; they are S1, S2, … as in CLooG and Pluto."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import islpy as isl

from ...ir.document import Document
from ...ir.expressions import FunctionCall, Opaque
from ...ir.program import Parameter, Program
from ...ir.statements import Access, Mode, Span, Statement
from ...support.errors import SchedtreeError
from ...support.isltools import IN, OUT, SET, isl_errors, union_all, union_of_maps, union_of_sets
from ...tree.naming import fresh_name
from ...tree.natural import TreeBuilder
from ...tree.nodes import Domain
from ..conditional_writes import with_may_writes
from ..openscop_format import NumberedOrigin
from ..problem import arrays_of, located, parameter_set
from ..statement_text import isl_names, read_body
from .matrices import to_map
from .syntax import Matrix, RawExtension, RawRelation, RawScop, RawStatement, ScopLines, parse_scop

MODES = {"READ": Mode.READ, "WRITE": Mode.WRITE, "MAY_WRITE": Mode.MAY_WRITE}
DIRECTIVES = {"parallel": 1, "vectorize": 4}  # bits of a directive in <loop>
_USER_DIRECTIVE = 8


@dataclass(frozen=True, eq=False)
class OpenScopOrigin(NumberedOrigin):
    """The origin of a program from OpenScop: what the file said, and what was made of it."""

    can_change_accesses = True

    scop: RawScop
    tree: Domain
    statements: tuple[Statement, ...]  # one for each of the scop's, even if it has no instances
    context: isl.Set
    parameters: tuple[str, ...]
    array_ids: Mapping[str, int]
    before: str  # the rest of the file
    after: str


def read_openscop(text: str, name: str) -> Document:
    starts = [found.start() for found in re.finditer(r"^[ \t]*<OpenScop>", text, re.MULTILINE)]
    if not starts:
        raise SchedtreeError("there is no <OpenScop> in it; the tool that wrote it may have failed", name)
    lines = [1 + text.count("\n", 0, starts[0])]
    for start, end in pairwise(starts):
        lines.append(lines[-1] + text.count("\n", start, end))
    regions = list(zip(starts, [*starts[1:], len(text)], lines, strict=True))
    titles = tuple(f"the scop on line {line}" for line in lines)
    return Document(name, "openscop", text, titles, partial(_read, text, name, regions))


def _read(text: str, name: str, regions: list[tuple[int, int, int]], index: int) -> Program:
    start, end, line = regions[index]
    scop = parse_scop(ScopLines(text[start:end], name, line))
    stop = text.rindex("</OpenScop>", start, end) + len("</OpenScop>")
    with located(f"{name}:{line}"), isl_errors("cannot read the scop"):
        return _ScopReader(scop, name).program(text[:start], text[stop:])


def _has_first_iteration(times: isl.Map, domain: isl.Set) -> bool:
    points = domain.apply(times).remove_divs()
    return points.is_empty() or all(points.dim_has_lower_bound(SET, i) for i in range(points.n_dim()))


class _ScopReader:
    def __init__(self, scop: RawScop, file: str) -> None:
        self.scop = scop
        self.file = file
        count = scop.context.parts[0].parameters
        self.spelled = scop.parameters or tuple(f"P{i + 1}" for i in range(count))
        self.parameters = tuple(isl_names(re.sub(r"^\(long\)", "", name) for name in self.spelled))
        self.array_spellings = self._array_spellings()
        self.array_names = dict(
            zip(self.array_spellings, isl_names(self.array_spellings.values()), strict=True)
        )
        self.ranks: dict[str, int] = {}

    def program(self, before: str, after: str) -> Program:
        scop = self.scop
        if not scop.statements:
            raise SchedtreeError("this scop has no statements, so there is nothing to schedule")
        with located(scop.context.place):
            context = parameter_set(self._set(scop.context))
        bare = [self._statement(f"S{number}", raw) for number, raw in enumerate(scop.statements, 1)]
        known = any(raw.accesses for raw in scop.statements)
        statements = tuple(self._with_body(statement, known, *body) for statement, body in bare)
        times = (
            part
            for s, raw in zip(statements, scop.statements, strict=True)
            for part in self._times(s.domain, raw)
        )
        ranks = {statement.name: rank for rank, statement in enumerate(statements)}
        places = {n: r.scattering.place for n, r in zip(ranks, scop.statements, strict=True) if r.scattering}
        builder = TreeBuilder(tags=self._tags(), ranks=ranks, places=places)
        tree = builder.build(union_of_sets(s.domain for s in statements), union_of_maps(times))
        notes = []
        if builder.broke_ties:
            notes.append("Tied instances run as CLooG runs them: by iterators, then by statement.")
        if known and any(
            isinstance(node, FunctionCall | Opaque) for s in statements if s.body for node in s.body.walk()
        ):
            notes.append("Functions are taken to touch only what the file's access relations list.")
        live = tuple(statement for statement in statements if not statement.domain.is_empty())
        labels = {self.array_names[key]: name for key, name in self.array_spellings.items()}
        arrays = {
            name: replace(array, label=labels[name]) if labels.get(name, name) != name else array
            for name, array in arrays_of(live).items()
        }
        ids = {name: key for key, name in self.array_names.items()}
        return Program(
            self.file,
            tree,
            live,
            arrays,
            {
                own: Parameter(name)
                for own, name in zip(self.parameters, self.spelled, strict=True)
                if own != name
            },
            context,
            notes=tuple(notes),
            span=self._span(),
            origin=OpenScopOrigin(scop, tree, statements, context, self.parameters, ids, before, after),
        )

    def _lines(self, extensions: Sequence[RawExtension], *tags: str) -> ScopLines | None:
        found = (ScopLines(e.text, self.file, e.line) for tag in tags for e in extensions if e.tag == tag)
        return next(found, None)

    def _map(self, relation: RawRelation, part: Matrix, inputs: int) -> isl.Map:
        for what, found, wanted in (
            ("parameters", part.parameters, len(self.parameters)),
            ("inputs", part.inputs, inputs),
        ):
            if found != wanted:
                raise SchedtreeError(
                    f"this {relation.kind} has {found} {what} in place of {wanted}", relation.place
                )
        return to_map(part, self.parameters)

    def _set(self, relation: RawRelation) -> isl.Set:
        if len({part.outputs for part in relation.parts}) > 1:
            raise SchedtreeError("the parts of this union differ in their dimensions", relation.place)
        parts = [self._map(relation, part, 0).range() for part in relation.parts]
        return union_all(parts, parts[0]).coalesce()

    def _statement(self, name: str, raw: RawStatement) -> tuple[Statement, tuple[list[str], str]]:
        counters, body = self._body(raw)
        domain = self._set(raw.domain or RawRelation("DOMAIN", (Matrix(0, 0, 0, len(self.parameters), ()),)))
        if body and len(counters) != domain.n_dim():
            place = raw.domain.place if raw.domain else None
            cause = f"{name} names {len(counters)} iterators, but its domain has {domain.n_dim()}"
            raise SchedtreeError(cause, place)
        for position, counter in enumerate(isl_names(counters, self.parameters)):
            domain = domain.set_dim_name(SET, position, counter)
        domain = domain.set_tuple_name(name)
        # As in CLooG, an instance without a time does not run. Clay's unroll relies on that.
        timed = [part.domain() for part in self._times(domain, raw)]
        if not domain.is_subset(runs := union_all(timed, timed[0])):
            domain = domain.intersect(runs).coalesce()
        if (
            raw.domain
            and not domain.is_bounded()
            and not all(_has_first_iteration(t, domain) for t in self._times(domain, raw))
        ):
            cause = "a loop around it has no start, as Clay's unroll leaves its last loop"
            raise SchedtreeError(f"{name} has no first instance: {cause}", raw.domain.place)
        accesses = tuple(self._access(relation, domain) for relation in raw.accesses)
        return Statement(name, domain, accesses), (counters, body)

    def _body(self, raw: RawStatement) -> tuple[list[str], str]:
        if not (lines := self._lines(raw.extensions, "body")):
            if not (lines := self._lines(raw.extensions, "extbody")):
                return [], ""
            for _ in range(lines.count("the number of accesses")):
                lines.integers("the start and length of an access", 2)
        counters = lines.take("the iterators").split() if lines.count("the number of iterators") else []
        body = "\n".join(lines.rest())
        return counters if body else [], body

    def _from_statement(self, relation: isl.Map, domain: isl.Set) -> isl.Map:
        for position in range(domain.n_dim()):
            relation = relation.set_dim_name(
                IN, position, domain.get_dim_name(SET, position) or f"i{position}"
            )
        return relation.set_tuple_id(IN, domain.get_tuple_id())

    def _access(self, raw: RawRelation, domain: isl.Set) -> Access:
        parts = [self._map(raw, part, domain.n_dim()) for part in raw.parts]
        keys = [part.plain_get_val_if_fixed(OUT, 0) if part.dim(OUT) else None for part in parts]
        if not all(key is not None and key.is_int() for key in keys) or len({str(key) for key in keys}) > 1:
            raise SchedtreeError("the first output of an access has to be the number of one array", raw.place)
        key = int(str(keys[0]))
        if key not in self.array_names:
            self.array_names[key] = fresh_name(f"A{abs(key)}", self.array_names.values())
        array, rank = self.array_names[key], max(part.dim(OUT) for part in parts) - 1
        self.ranks[array] = max(rank, self.ranks.get(array, 0))
        parts = [part.project_out(OUT, 0, 1).add_dims(OUT, rank + 1 - part.dim(OUT)) for part in parts]
        relation = self._from_statement(union_all(parts, parts[0]), domain)
        return Access(array, MODES[raw.kind], relation.set_tuple_name(OUT, array))

    def _with_body(self, statement: Statement, known: bool, counters: list[str], body: str) -> Statement:
        """The statement with its text, and with its accesses completed to each array's rank.

        Clan writes `s` beside `s.x`, and `f(A)` beside `A[i]`. A missing subscript takes any value.
        """
        accesses = []
        for access in statement.accesses or ():
            relation = access.relation
            if missing := self.ranks[access.array] - relation.dim(OUT):
                relation = relation.add_dims(OUT, missing).set_tuple_name(OUT, access.array)
            exact = (
                relation.is_single_valued() or relation.intersect_domain(statement.domain).is_single_valued()
            )
            accesses.append(replace(access, relation=relation, exact=exact))
        tree = read_body(body, counters, statement.domain, accesses) if body else None
        return replace(statement, accesses=with_may_writes(accesses, tree) if known else None, body=tree)

    def _times(self, domain: isl.Set, raw: RawStatement) -> list[isl.Map]:
        if raw.scattering is None:
            return [isl.Map.from_domain(domain)]
        parts = (self._map(raw.scattering, part, domain.n_dim()) for part in raw.scattering.parts)
        return [self._from_statement(part, domain) for part in parts]

    def _array_spellings(self) -> dict[int, str]:
        names = {}
        if lines := self._lines(self.scop.extensions, "arrays"):
            for _ in range(lines.count("the number of arrays")):
                if not (found := re.fullmatch(r"(-?[0-9]{1,9})\s+(\S+)", lines.take("an array"))):
                    raise lines.error("expected an array's number and its name")
                names[int(found[1])] = found[2]
        return names

    def _tags(self) -> dict[tuple[str, int], frozenset[str]]:
        """The loops that Pluto marks parallel or vectorizable: claims, which the verdict checks."""
        loops, scatnames = (self._lines(self.scop.extensions, tag) for tag in ("loop", "scatnames"))
        names = " ".join(scatnames.rest()).split() if scatnames else []
        tags: dict[tuple[str, int], frozenset[str]] = {}
        for _ in range(loops.count("the number of loops") if loops else 0):
            assert loops
            iterator = loops.take("a loop's iterator")
            numbers = [
                loops.count("a statement's number") for _ in range(loops.count("the number of statements"))
            ]
            loops.take("the private variables")
            directive = loops.count("the directive")
            if directive & _USER_DIRECTIVE:
                loops.take("the user's directive")
            own = frozenset(tag for tag, bit in DIRECTIVES.items() if directive & bit)
            for number in numbers if iterator in names else ():
                key = f"S{number}", names.index(iterator)
                tags[key] = tags.get(key, own) | own
        return tags

    def _span(self) -> Span | None:
        lines = self._lines(self.scop.extensions, "coordinates")
        found = (
            re.match(r"(.+)\n([0-9]{1,9})\s+\d+\s+([0-9]{1,9})", "\n".join(lines.rest())) if lines else None
        )
        return Span(found[1], int(found[2]), int(found[3])) if found else None
