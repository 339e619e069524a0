"""A program and a tree as OpenScop. What came from an OpenScop file and is unchanged goes back as it was."""

import collections
import re
from collections.abc import Iterator
from dataclasses import replace

import islpy as isl

from ...ir.expressions import Counter, Expression, Reference
from ...ir.program import Program
from ...ir.statements import Access, Statement
from ...support.errors import SchedtreeError
from ...support.isltools import ANY_PARAMETERS, IN, OUT, PARAM, SET, isl_errors, value_of
from ...tree.naming import fresh_name
from ...tree.nodes import Domain
from ..flat import over_parameters, parameters_of, times_by_statement
from ..statement_text import Expressions
from .matrices import to_matrices
from .reader import DIRECTIVES, MODES, OpenScopOrigin
from .scattering import TaggedLoop, scattering_of
from .syntax import BODY_TAGS, RawExtension, RawRelation, RawScop, RawStatement, scop_text

_KINDS = {mode: kind for kind, mode in MODES.items()}
_LITERAL_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|//.*|/\*[\s\S]*?\*/""")
# Extensions that describe the old scattering, or are a script for it.
_STALE = {"scatnames", "loop", "pluto_unroll", "scatinfos", "clay", "dependence", "candl"}


def write_openscop(program: Program, tree: Domain) -> str:
    origin = OpenScopOrigin.of(program)
    _check(program)
    with isl_errors("cannot write OpenScop"):
        text = scop_text(_ScopWriter(program, tree, origin).scop())
    return origin.before + text + origin.after if origin else text + "\n"


def _check(program: Program) -> None:
    if program.validity is not None:
        raise SchedtreeError("OpenScop has accesses, and cannot take validity constraints in their place")
    if len(program.by_name) < len(program.statements):
        raise SchedtreeError("OpenScop cannot take two statements of one name")
    if not program.has_accesses and any(statement.accesses for statement in program.statements):
        raise SchedtreeError("OpenScop cannot say that the accesses of only some statements are unknown")
    for array in program.arrays.values():
        if array.temporary and OpenScopOrigin.of(program) is None:
            cause = f"{program.label(array.name)} exists only inside the region"
            raise SchedtreeError(f"OpenScop has no declarations, and {cause}; export c")
    for statement in program.statements:
        for counter in statement.hidden_counters:
            raise SchedtreeError(
                f"a macro in {statement.name} uses {counter.name}, which OpenScop tools cannot replace there"
            )


class _ScopWriter:
    def __init__(self, program: Program, tree: Domain, origin: OpenScopOrigin | None) -> None:
        self.program, self.tree, self.origin = program, tree, origin
        given = {statement.name: statement for statement in origin.statements} if origin else {}
        raw = dict(zip(given, origin.scop.statements, strict=True)) if origin else {}
        self.given = {name: (given[name], raw[name]) for name in given}
        emptied = {n: replace(s, domain=isl.Set.empty(s.domain.get_space())) for n, s in given.items()}
        self.statements = list((emptied | dict(program.by_name)).values())
        self.array_ids = dict(origin.array_ids) if origin else {}
        self.scattering = scattering_of(tree)
        self.leaf_counts = collections.Counter(times.get_tuple_name(IN) for times in self.scattering.times)
        self.space = self._parameter_space()
        self.same_parameters = origin is not None and self.space.dim(PARAM) == len(origin.parameters)
        self.same_tree = origin is not None and tree is origin.tree and self.same_parameters

    def scop(self) -> RawScop:
        program, origin = self.program, self.origin
        domains = {statement.name: statement.domain for statement in self.statements}
        times = times_by_statement(self.scattering.times, domains, program.valid_parameters, "OpenScop")
        statements = tuple(self._statement(s, times[s.name]) for s in self.statements)
        context = self._relation("CONTEXT", isl.Map.from_range(program.valid_parameters.from_params()))
        if origin and self.same_parameters and program.valid_parameters.is_equal(origin.context):
            context = origin.scop.context
        names = tuple(self._parameter_text(name) for name in parameters_of(isl.Set.universe(self.space)))
        extensions = (
            [] if self.same_tree else list(self._loops(max((t.dim(OUT) for t in times.values()), default=0)))
        )
        extensions += self._arrays()
        replaced = {extension.tag for extension in extensions} | (set() if self.same_tree else _STALE)
        extensions += [e for e in origin.scop.extensions if e.tag not in replaced] if origin else []
        return RawScop(origin.scop.language if origin else "C", context, names, statements, tuple(extensions))

    def _parameter_space(self) -> isl.Space:
        names = dict.fromkeys(self.origin.parameters if self.origin else ())
        accesses = (access.relation for s in self.statements for access in s.accesses or ())
        domains = (statement.domain for statement in self.statements)
        values: list[isl.Set | isl.Map] = [*domains, self.program.valid_parameters]
        values += [*self.scattering.times, *accesses]
        for value in values:
            names |= dict.fromkeys(parameters_of(value))
        space = ANY_PARAMETERS.get_space().add_dims(PARAM, len(names))
        for position, name in enumerate(names):
            space = space.set_dim_name(PARAM, position, name)
        return space

    def _parameter_text(self, name: str) -> str:
        """A parameter's C text as one word, since CLooG pastes the name into the loop bounds."""
        text = self.program.parameters[name].text if name in self.program.parameters else name
        return re.sub(r"^\((\w+)\)$", r"\1", "".join(text.replace("long long", "long").split()))

    def _relation(self, kind: str, relation: isl.Map) -> RawRelation:
        return RawRelation(kind, to_matrices(over_parameters(relation, self.space, "OpenScop")))

    def _statement(self, statement: Statement, times: isl.Map) -> RawStatement:
        old, raw = self.given.get(statement.name, (None, None))
        domain: RawRelation | None = self._relation("DOMAIN", isl.Map.from_range(statement.domain))
        accesses = [self._access(access) for access in statement.accesses or ()]
        extensions = tuple(self._body(statement))
        scattering: RawRelation | None = self._relation("SCATTERING", times)
        if old and raw and self.same_parameters:
            if self.same_tree:
                domain, scattering = raw.domain, raw.scattering
            before = zip(statement.accesses or (), old.accesses or (), raw.accesses, strict=False)
            for position, (access, old_access, relation) in enumerate(before):
                if access.array == old_access.array and str(access.relation) == str(old_access.relation):
                    accesses[position] = relation
            # libosl reads only the first line of a body, so one of several lines is written anew.
            if statement.source_text == old.source_text and "\n" not in old.source_text:
                extensions = raw.extensions
            else:
                extensions += tuple(e for e in raw.extensions if e.tag not in BODY_TAGS)
        return RawStatement(domain, scattering, tuple(accesses), extensions)

    def _access(self, access: Access) -> RawRelation:
        key = self.array_ids.get(access.array)
        if key is None:
            key = self.array_ids[access.array] = max(self.array_ids.values(), default=0) + 1
        relation = access.relation.flatten_range().insert_dims(OUT, 0, 1).fix_val(OUT, 0, value_of(key))
        return self._relation(_KINDS[access.mode], relation)

    def _body(self, statement: Statement) -> Iterator[RawExtension]:
        domain = statement.domain
        words = set(re.findall(r"\w+", " ".join(_plain_text(statement.body) if statement.body else ())))
        words.update(parameters_of(isl.Set.universe(self.space)))
        counters: list[str] = []
        for position in range(domain.n_dim()):
            wanted = re.sub(r"\W", "", domain.get_dim_name(SET, position) or f"i{position}")
            counters.append(fresh_name(wanted, words.union(counters)))
        text = f"{statement.name}({', '.join(counters)});"
        if statement.body:
            text = _one_line(_spelled(self.program, statement, counters))
        if "#" in text:
            raise SchedtreeError(
                f"OpenScop takes `#` for a comment, and the text of {statement.name} has one"
            )
        if "</body>" in text:
            raise SchedtreeError(f"OpenScop would end the text of {statement.name} at its `</body>`")
        iterators = ["# Iterators", str(len(counters))]
        if counters:
            iterators.append(" ".join(counters))
        yield RawExtension("body", "\n".join([*iterators, f"# The body of {statement.name}", text]))

    def _arrays(self) -> Iterator[RawExtension]:
        if self.array_ids and not (self.origin and self.array_ids == self.origin.array_ids):
            labels = {key: self.program.label(name) for name, key in self.array_ids.items()}
            names = {key: name for name, key in self.array_ids.items()}
            rows = [f"{key} {label if label.isidentifier() else names[key]}" for key, label in labels.items()]
            yield RawExtension("arrays", "\n".join([str(len(rows)), *rows]))

    def _loops(self, length: int) -> Iterator[RawExtension]:
        taken = {word for s in self.statements for word in re.findall(r"\w+", s.source_text)}
        taken.update(self.program.reserved, parameters_of(isl.Set.universe(self.space)))
        names = [fresh_name(f"t{position + 1}", taken) for position in range(length)]
        yield RawExtension("scatnames", " ".join(names))
        if tagged := [loop for loop in self.scattering.tagged if self._can_mark(loop)]:
            numbers = {statement.name: number for number, statement in enumerate(self.statements, 1)}
            rows, by_depth = [str(len(tagged))], {(loop.depth, loop.tags) for loop in tagged}
            for loop in tagged:
                # CLooG declares its variables once, outside the loops, so each thread needs its own.
                inner = [tags for depth, tags in by_depth if depth > loop.depth]
                private = names[2 * loop.depth + 3 :: 2]
                if any(tags.vectorize for tags in inner):
                    private += ["lbv", "ubv"]
                if any(tags.parallel for tags in inner):
                    private += ["lbp", "ubp"]
                directive = DIRECTIVES["parallel" if loop.tags.parallel else "vectorize"]
                rows += [names[2 * loop.depth + 1], str(len(loop.statements))]
                rows += [*(str(numbers[name]) for name in loop.statements), ",".join(private) or "(null)"]
                rows.append(str(directive))
            yield RawExtension("loop", "\n".join(rows))

    def _can_mark(self, loop: TaggedLoop) -> bool:
        """Whether a `<loop>` directive can express the tag.

        A directive has no reduction clause, and it applies to every loop of its name around its statements.
        """
        reduces = any(
            self.program.may_reorder(access)
            for name in loop.statements
            for access in self.program.by_name[name].accesses or ()
        )
        return not reduces and all(self.leaf_counts[name] == 1 for name in loop.statements)


def _plain_text(node: Expression) -> Iterator[str]:
    """Yield the text outside counters, which has the names of macros, types and members too."""
    if not isinstance(node, Counter):
        yield from node.text
        yield from (text for operand in node.operands for text in _plain_text(operand))


def _spelled(program: Program, statement: Statement, counters: list[str]) -> str:
    """The statement's text in terms of `counters`, with the subscripts that storage steps generate."""
    expressions, accesses = Expressions(statement.domain, counters), statement.accesses or ()

    def spell(part: str | Counter | Reference) -> str:
        if isinstance(part, str):
            return part
        if isinstance(part, Counter):
            own = (
                counters[part.value] if isinstance(part.value, int) else f"({expressions.c_text(part.value)})"
            )
            return own if part.type.spelling in ("int", "") else f"(({part.type.spelling}){own})"
        subscripts = ["".join(map(spell, subscript.pieces)) for subscript in part.operands]
        array = program.arrays.get(accesses[part.accesses[0]].array) if part.accesses else None
        if array and array.generated:
            element = isl.PwMultiAff.from_map(
                accesses[part.accesses[0]].relation.intersect_domain(statement.domain)
            )
            subscripts[:0] = (expressions.c_text(element.get_at(i)) for i in range(array.generated))
        return part.name + "".join(f"[{subscript}]" for subscript in subscripts)

    return "".join(map(spell, statement.body.pieces if statement.body else ()))


def _one_line(text: str) -> str:
    """The text on one line and without comments, since libosl reads only one line of a body."""
    without = _LITERAL_OR_COMMENT.sub(lambda found: found[1] or " ", text.replace("\\\n", ""))
    return " ".join(line.strip() for line in without.split("\n"))
