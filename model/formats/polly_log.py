"""Polly's printed output: the regions of -polly-print-scops and the trees of -polly-print-opt-isl."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import islpy as isl

from ..ir.document import Document
from ..ir.program import Program
from ..ir.statements import Access, Mode
from ..support.errors import SchedtreeError
from ..support.isltools import ANY_PARAMETERS, isl_errors, sets_of, tuple_name, union_of_sets
from ..tree.nodes import Domain
from ..tree.reader import read_yaml
from .polly_region import (
    PollyArray,
    PollyRegion,
    PollyStatement,
    parse_polly,
    polly_access,
    polly_domain,
    polly_relation,
    program_of,
    with_keywords_renamed,
)
from .problem import located
from .pruning import only
from .tree_log import trees_in

SCHEDULED = ", as Polly scheduled it"  # ends the title of a calculated tree
_HEADING = re.compile(
    r"^[ \t]*+(?:Function: (?P<function>.*+)\s++Region: (?P<region>.*)"
    r"|Printing analysis '[^'\n]*+' for region: '(?P<entry>\S++) => (?P<exit>[^'\n]*+)'"
    r" in function '(?P<owner>.*)':"
    r"|(?P<tree>Calculated schedule:))",
    re.MULTILINE,
)
_MODES = {"ReadAccess": Mode.READ, "MustWriteAccess": Mode.WRITE, "MayWriteAccess": Mode.MAY_WRITE}
_ARRAY = re.compile(r"(.+?) (MemRef\w*|\w+)((?:\[.*\])?)(?: \[BasePtrOrigin: \w+\])?; // Element size")


@dataclass(frozen=True)
class _LogSection:
    """The text from one heading to the next."""

    is_tree: bool
    function: str
    region: str
    text: str
    line: int

    @property
    def title(self) -> str:
        where = f"{self.function}, {self.region}" if self.function else f"line {self.line}"
        return where + SCHEDULED if self.is_tree else where


def read_polly_log(text: str, name: str) -> Document:
    sections = list(_sections(text))
    if not sections:
        raise SchedtreeError(
            "Polly printed no valid region or schedule here; -polly-process-unprofitable keeps small ones",
            name,
        )
    return Document(name, "polly", text, tuple(s.title for s in sections), partial(_read, name, sections))


def _sections(text: str) -> Iterator[_LogSection]:
    headings = list(_HEADING.finditer(text))
    function = region = ""
    line, position = 1, 0
    for index, heading in enumerate(headings):
        line, position = line + text.count("\n", position, heading.start()), heading.start()
        body = text[position : headings[index + 1].start() if index + 1 < len(headings) else len(text)]
        if heading["owner"] is not None:
            leaving = (
                "FunctionExit"
                if heading["exit"] == "<Function Return>"
                else f"%{heading['exit'].lstrip('%')}"
            )
            function, region = heading["owner"], f"%{heading['entry'].lstrip('%')}---{leaving}"
        elif not heading["tree"]:
            yield _LogSection(False, heading["function"].strip(), heading["region"].strip(), body, line)
        elif not re.match(r"[^\n]*\s*n/a", body):
            yield _LogSection(True, function, region, body, line)


def _read(name: str, sections: list[_LogSection], index: int) -> Program:
    section = sections[index]
    with located(f"{name}:{section.line}"), isl_errors("cannot read the region"):
        if not section.is_tree:
            return program_of(_region(section, name), name)
        tree = _tree(section, name)
        for position, other in enumerate(sections):
            if not other.is_tree and (other.function, other.region) == (section.function, section.region):
                program = _read(name, sections, position)
                if program.instances.is_equal(tree.instances):
                    note = (
                        "Polly's new schedule is the reference order here. To check it against the source's, "
                        f"open --scop {position} and apply `use-tree` with this log."
                    )
                    return replace(program, name=section.title, tree=tree, notes=(note,))
        return Program.bare(tree, section.title)


def _tree(section: _LogSection, name: str) -> Domain:
    for excerpt in trees_in("\n" * (section.line - 1) + section.text, name)[:1]:
        text = re.sub(r"(?m)^(?!\s*mark:).+", lambda line: with_keywords_renamed(line[0]), excerpt.text)
        return read_yaml(text, name, excerpt.line)
    raise SchedtreeError("no tree follows `Calculated schedule:`")


class _LogLines:
    """The lines of a section that are not blank, each with its place."""

    def __init__(self, section: _LogSection, name: str) -> None:
        numbered = enumerate(section.text.split("\n"), section.line)
        self._lines = (
            (f"{name}:{n}", text.strip()) for n, text in numbered if text.strip()[:1] not in ("", "#")
        )
        self.place = f"{name}:{section.line}"

    def take(self) -> str:
        for place, text in self._lines:
            self.place = place
            return text
        raise SchedtreeError("the log ends in the middle of a region", self.place)

    def take_isl(self) -> str:
        """Take one isl object, which a mail or a terminal may have wrapped over several lines."""
        text, place = self.take(), self.place
        while text != "n/a" and text.count("{") > text.count("}"):
            text += " " + self.take()
        self.place = place
        return text.removesuffix(";")

    def expect(self, heading: str) -> None:
        if (text := self.take()) != heading:
            raise SchedtreeError(f"expected `{heading}`, got {text[:40]!r}", self.place)


def _region(section: _LogSection, name: str) -> PollyRegion:
    lines = _LogLines(section, name)
    context, arrays = ANY_PARAMETERS, []
    while (text := lines.take()) != "Statements {":
        if text == "Context:":
            context = parse_polly(isl.Set, lines.take_isl(), lines.place)
        elif text == "Arrays {":
            while (text := lines.take()) != "}":
                if not (found := _ARRAY.match(text)):
                    raise SchedtreeError(f"expected an array, got {text[:40]!r}", lines.place)
                sizes = tuple(found[3][1:-1].split("][")) if found[3] else ()
                arrays.append(PollyArray(found[2], sizes, found[1]))
    statements = []
    text = lines.take()
    while text != "}":
        statement, text = _statement(lines)
        statements.append(statement)
    return PollyRegion(section.region, context, tuple(arrays), tuple(statements), function=section.function)


def _statement(lines: _LogLines) -> tuple[PollyStatement, str]:
    """The statement whose name was just read, and the line after it."""
    lines.expect("Domain :=")
    domain = polly_domain(lines.take_isl(), lines.place)
    lines.expect("Schedule :=")
    if (text := lines.take_isl()) == "n/a":
        raise SchedtreeError(
            "Polly printed no schedule; print the regions before it optimises them", lines.place
        )
    schedule = polly_relation(text, lines.place, domain, "the schedule")
    place, accesses = lines.place, list[Access]()
    while True:
        text = lines.take()
        if (kind := text.split()[0]) in _MODES:
            found = re.search(r"\[Reduction Type: ([-+*&|^])\]", text)
            reduction = found[1] if found else None
            accesses.append(polly_access(lines.take_isl(), lines.place, domain, _MODES[kind], reduction))
        elif kind == "new:" and accesses:
            old, relation = accesses.pop(), text.removeprefix("new:").removesuffix(";")
            accesses.append(polly_access(relation, lines.place, domain, old.mode, old.reduction))
        elif text == "Instructions {":
            while lines.take() != "}":
                pass
        elif text == "}" or re.fullmatch(r"\w+", text):
            return PollyStatement(domain, schedule, tuple(accesses), place), text
        else:
            raise SchedtreeError(f"expected an access or the next statement, got {text[:40]!r}", lines.place)


def sections_for(document: Document, program: Program) -> list[int]:
    """The regions of a log that may be about `program`. Computed trees come before printed regions."""
    titles, origin = document.titles, PollyRegion.of(program)
    candidates = list(range(len(titles)))
    if "Calculated schedule:" in document.text:
        candidates = [i for i in candidates if titles[i].endswith(SCHEDULED)]
    return [i for i in candidates if origin is None or _title_fits(origin, titles[i])]


def _title_fits(region: PollyRegion, title: str) -> bool:
    """Whether a title can be this region's. JSCoP names no function, and a bare tree names nothing."""
    function, _, name = title.removesuffix(SCHEDULED).rpartition(", ")
    return not function or (name == region.name and region.function in (None, function))


def without_copies(program: Program, tree: Domain) -> tuple[Program, Domain]:
    """Drop the copies that pack a matrix product's operands: the log does not say what they redirect."""
    parts = sets_of(tree.instances)
    kept = [part for part in parts if not re.fullmatch(r"CopyStmt_\d+", tuple_name(part))]
    if len(kept) == len(parts) or not tree.is_plain:
        return program, tree
    note = "Polly's copy statements are left out and not checked; the verdict is about the order of the rest."
    return replace(program, notes=(*program.notes, note)), only(tree, union_of_sets(kept))
