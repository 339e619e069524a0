"""The text of one OpenScop region as plain data, and that data as text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ... import limits
from ...support.errors import SchedtreeError
from ...support.files import encode

ACCESS_KINDS = ("READ", "WRITE", "MAY_WRITE")
BODY_TAGS = ("body", "extbody")
LINE_BYTES = 2047  # libosl's OSL_MAX_STRING, less the closing NUL
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")


@dataclass(frozen=True)
class Matrix:
    """A conjunction. Columns: 0 for = or 1 for ≥, outputs, inputs, locals, parameters, the constant."""

    outputs: int
    inputs: int
    locals: int
    parameters: int
    rows: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class RawRelation:
    kind: str
    parts: tuple[Matrix, ...]  # their union
    place: str = ""


@dataclass(frozen=True)
class RawExtension:
    tag: str
    text: str
    line: int = 0  # of the opening tag


@dataclass(frozen=True)
class RawStatement:
    domain: RawRelation | None
    scattering: RawRelation | None
    accesses: tuple[RawRelation, ...]
    extensions: tuple[RawExtension, ...]


@dataclass(frozen=True)
class RawScop:
    language: str
    context: RawRelation
    parameters: tuple[str, ...]
    statements: tuple[RawStatement, ...]
    extensions: tuple[RawExtension, ...]


class ScopLines:
    """Steps through text, past comments and blank lines."""

    def __init__(self, text: str, file: str, first_line: int) -> None:
        self._lines = text.split("\n")
        self._file = file
        self._first_line = first_line
        self._next = 0

    @property
    def line(self) -> int:
        return self._first_line + max(self._next - 1, 0)

    @property
    def place(self) -> str:
        """The file and number of the line that was taken last."""
        return f"{self._file}:{self.line}"

    def error(self, message: str) -> SchedtreeError:
        return SchedtreeError(message, self.place)

    def peek(self) -> str:
        while self._next < len(self._lines):
            if content := self._lines[self._next].partition("#")[0].strip():
                return content
            self._next += 1
        return ""

    def take(self, what: str) -> str:
        if not (content := self.peek()):
            raise self.error(f"expected {what}, but the text ends")
        self._next += 1
        return content

    def integers(self, what: str, *counts: int) -> tuple[int, ...]:
        words = self.take(what).split()
        if len(words) not in counts or not all(map(_INTEGER.fullmatch, words)):
            raise self.error(f"expected {what}, got {' '.join(words)[:60]!r}")
        return tuple(map(int, words))

    def count(self, what: str) -> int:
        (number,) = self.integers(what, 1)
        if number < 0:
            raise self.error(f"{what} cannot be negative")
        return number

    def rest(self) -> Iterator[str]:
        while self.peek():
            yield self.take("")

    def extension(self) -> RawExtension:
        """`<tag>` to `</tag>`, with everything between them as it is."""
        opening = re.match(r"<(\w+)>(.*)", content := self.take("an extension"))
        if not opening:
            raise self.error(f"expected an extension such as <body>, got {content[:60]!r}")
        tag, line, place = opening[1], self.line, self.place
        body = [opening[2]]
        while f"</{tag}>" not in body[-1].partition("#")[0]:
            if self._next == len(self._lines):
                raise SchedtreeError(f"<{tag}> is not closed by </{tag}>", place)
            body.append(self._lines[self._next])
            self._next += 1
        return RawExtension(tag, "\n".join(body).rpartition(f"</{tag}>")[0], line)


def parse_scop(lines: ScopLines) -> RawScop:
    """Parse one region, from `<OpenScop>` to `</OpenScop>`."""
    lines.take("<OpenScop>")
    language = lines.take("the language")
    context = _relation(lines, ("CONTEXT",))
    names: tuple[str, ...] = ()
    if lines.count("0 or 1, for whether parameter names follow"):
        names = tuple(re.sub(r"#.*", "", lines.extension().text).split())
        if len(names) != context.parts[0].parameters:
            raise lines.error(f"{len(names)} names for {context.parts[0].parameters} parameters")
    statements = tuple(_statement(lines) for _ in range(lines.count("the number of statements")))
    extensions = []
    while lines.peek() != "</OpenScop>":
        if not lines.peek():
            raise lines.error("<OpenScop> is not closed by </OpenScop>")
        extensions.append(lines.extension())
    return RawScop(language, context, names, statements, tuple(extensions))


def _statement(lines: ScopLines) -> RawStatement:
    single: dict[str, RawRelation] = {}
    accesses = []
    for _ in range(lines.count("the number of a statement's relations")):
        relation = _relation(lines, ("DOMAIN", "SCATTERING", *ACCESS_KINDS))
        if relation.kind in ACCESS_KINDS:
            accesses.append(relation)
        elif single.setdefault(relation.kind, relation) is not relation:
            raise SchedtreeError(f"a statement has only one {relation.kind}", relation.place)
    extensions = tuple(
        lines.extension() for _ in range(lines.count("the number of a statement's extensions"))
    )
    return RawStatement(single.get("DOMAIN"), single.get("SCATTERING"), tuple(accesses), extensions)


def _relation(lines: ScopLines, kinds: Sequence[str]) -> RawRelation:
    kind = lines.take(" or ".join(kinds))
    if kind not in kinds:
        raise lines.error(f"expected {' or '.join(kinds)}, got {kind[:60]!r}")
    place = lines.place
    count = lines.count("the number of parts") if len(lines.peek().split()) == 1 else 1
    if not count:
        raise lines.error("a union has at least one part")
    return RawRelation(kind, tuple(_matrix(lines) for _ in range(count)), place)


def _matrix(lines: ScopLines) -> Matrix:
    rows, columns, *shape = lines.integers(
        "six numbers: rows, columns, outputs, inputs, locals, parameters", 6
    )
    if min(rows, *shape) < 0 or columns != sum(shape) + 2:
        raise lines.error(
            f"these numbers do not add up: {columns} columns, but {sum(shape)} variables and 2 more"
        )
    if columns > limits.RELATION_COLUMNS:
        raise lines.error(f"more columns than the limit of {limits.RELATION_COLUMNS}")
    matrix = []
    for _ in range(rows):
        matrix.append(lines.integers(f"a row of {columns} integers", columns))
        if matrix[-1][0] not in (0, 1):
            raise lines.error("a row starts with 0 for an equality or 1 for an inequality")
    return Matrix(shape[0], shape[1], shape[2], shape[3], tuple(matrix))


def scop_text(scop: RawScop) -> str:
    """Refuses a scop with a line that libosl would read only in part."""
    lines = ["<OpenScop>", "", "# Language", scop.language, ""]
    lines += _fitting(_relation_lines(scop.context), "a constraint of the context")
    lines += ["# Parameter names follow", str(int(bool(scop.parameters)))]
    if scop.parameters:
        lines += ["<strings>", " ".join(_fitting(scop.parameters, "a parameter")), "</strings>"]
    lines += ["", "# Number of statements", str(len(scop.statements))]
    for number, statement in enumerate(scop.statements, 1):
        relations = [r for r in (statement.domain, statement.scattering, *statement.accesses) if r]
        lines += ["", f"# {'=' * 40} Statement {number}", "# Number of relations", str(len(relations)), ""]
        for relation in relations:
            lines += _fitting(_relation_lines(relation), f"a constraint of statement {number}")
        lines += ["# Number of extensions", str(len(statement.extensions))]
        for extension in statement.extensions:
            if extension.tag in BODY_TAGS:
                code = (line.partition("#")[0].lstrip() for line in extension.text.split("\n"))
                _fitting(code, f"the text of statement {number}")
            lines.append(_extension_text(extension))
    lines += ["", f"# {'=' * 40} Extensions", *map(_extension_text, scop.extensions)]
    return "\n".join([*lines, "", "</OpenScop>"])


def _fitting(lines: Iterable[str], what: str) -> list[str]:
    """The lines, if each fits libosl's buffer."""
    listed = list(lines)
    for line in listed:
        if (length := len(encode(line))) > LINE_BYTES:
            raise SchedtreeError(
                f"{what} is {length} bytes long, and OpenScop tools would cut it, "
                f"as their library reads at most {LINE_BYTES} bytes of a line"
            )
    return listed


def _extension_text(extension: RawExtension) -> str:
    content = extension.text.strip("\n").rstrip()
    return f"<{extension.tag}>\n{content}\n</{extension.tag}>"


def _relation_lines(relation: RawRelation) -> Iterator[str]:
    yield relation.kind
    if len(relation.parts) > 1:
        yield f"{len(relation.parts)}  # parts of a union"
    for part in relation.parts:
        shape = (part.outputs, part.inputs, part.locals, part.parameters)
        yield " ".join(map(str, (len(part.rows), sum(shape) + 2, *shape)))
        yield from (" ".join(f"{number:4}" for number in row) for row in part.rows)
    yield ""
