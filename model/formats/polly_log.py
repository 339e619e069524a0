"""Polly's printed output: the regions of -polly-print-scops and -polly-optimized-scops, and the trees of
-polly-print-opt-isl.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import islpy as isl

from ..ir.document import Document
from ..ir.program import Program
from ..ir.statements import Access, Mode
from ..support.errors import SchedtreeError
from ..support.isltools import ANY_PARAMETERS, isl_errors
from ..tree.nodes import Domain
from ..tree.reader import read_yaml
from .polly_region import (
    PollyArray,
    PollyRegion,
    PollyStatement,
    is_copy,
    parse_polly,
    polly_access,
    polly_domain,
    polly_relation,
    polly_statement,
    program_of,
    with_readable_names,
)
from .polly_result import scheduled_program, with_bare_tree, with_result
from .problem import located
from .tree_log import trees_in

SCHEDULED = (
    ", as Polly scheduled it"  # ends the title of a calculated tree, or of a region that is printed with it
)
_HEADING = re.compile(
    r"^[ \t]*+(?:Function: (?P<function>.*+)\s++Region: (?P<region>.*)"
    r"|Printing analysis '[^'\n]*+' for region: '(?P<entry>\S++) => (?P<exit>[^'\n]*+)'"
    r" in function '(?P<owner>.*)':"
    r"|(?P<tree>Calculated schedule:))",
    re.MULTILINE,
)
_NO_SCHEDULE = re.compile(r"Calculated schedule:[^\n]*\s*n/a")
_KEPT = "Polly kept the order of the source (`Calculated schedule: n/a`)"
_MODES = {"ReadAccess": Mode.READ, "MustWriteAccess": Mode.WRITE, "MayWriteAccess": Mode.MAY_WRITE}
_ARRAY = re.compile(r"(.+?) (MemRef\w*|\w+)((?:\[.*?\])?);?(?: \[BasePtrOrigin: \w+\])?;? // Element size")


@dataclass(frozen=True)
class _LogSection:
    """The text from one heading to the next."""

    is_tree: bool
    function: str
    region: str
    text: str
    line: int
    is_result: bool = False  # of the scheduler
    is_announced: bool = False  # a heading of -polly-print-scops is above it

    @property
    def key(self) -> tuple[str, str]:
        return self.function, self.region

    @property
    def title(self) -> str:
        where = f"{self.function}, {self.region}" if self.function else f"line {self.line}"
        return where + SCHEDULED if self.is_result else where


def read_polly_log(text: str, name: str) -> Document:
    sections = _sections(text)
    if not sections:
        if _NO_SCHEDULE.search(text):
            raise SchedtreeError(f"{_KEPT}, and -polly-print-scops would print the region", name)
        raise SchedtreeError(
            "Polly printed no valid region or schedule here; -polly-process-unprofitable keeps small ones",
            name,
        )
    return Document(name, "polly", text, tuple(s.title for s in sections), partial(_read, name, sections))


def printed_regions(text: str) -> dict[tuple[str, str], str]:
    """The text of each region, by its function and its name."""
    return {section.key: section.text for section in _cut(text) if not section.is_tree}


def printed_region(text: str, name: str) -> PollyRegion:
    for section in _cut(text):
        return _region(section, name)
    raise SchedtreeError("expected a region as Polly prints it", name)


def _sections(text: str) -> list[_LogSection]:
    """Of several prints of one region, all but the first are results.

    A result goes to standard error, so it can overtake the print that has a heading. It is then listed last.
    """
    sections = [section for section in _cut(text) if not _NO_SCHEDULE.match(section.text.lstrip())]
    first: dict[tuple[str, str], _LogSection] = {}
    for section in sorted(sections, key=lambda each: not each.is_announced):
        if not section.is_tree:
            first.setdefault(section.key, section)
    early = [each for each in sections if not each.is_tree and each.line < first[each.key].line]
    ordered = [each for each in sections if each not in early] + early
    return [replace(each, is_result=first.get(each.key) is not each) for each in ordered]


def _cut(text: str) -> Iterator[_LogSection]:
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
            above = headings[index - 1]
            is_announced = index > 0 and bool(above["owner"]) and not text[above.end() : position].strip()
            names = heading["function"].strip(), heading["region"].strip()
            yield _LogSection(False, *names, body, line, is_announced=is_announced)
        else:
            yield _LogSection(True, function, region, body, line)


def _printed_result(sections: list[_LogSection], key: tuple[str, str]) -> _LogSection | None:
    return next((s for s in reversed(sections) if s.is_result and not s.is_tree and s.key == key), None)


def _read(name: str, sections: list[_LogSection], index: int) -> Program:
    section = sections[index]
    with located(f"{name}:{section.line}"), isl_errors("cannot read the region"):
        if not section.is_tree:
            if not section.is_result and (result := _printed_result(sections, section.key)):
                return scheduled_program(_region(section, name), _region(result, name), name)
            return program_of(_region(section, name), name)
        tree = _tree(section, name)
        for position, other in enumerate(sections):
            if not other.is_result and other.key == section.key:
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
        text = re.sub(r"(?m)^(?!\s*mark:).+", lambda line: with_readable_names(line[0]), excerpt.text)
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
    context, assumed, arrays = ANY_PARAMETERS, ANY_PARAMETERS, []
    while (text := lines.take()) != "Statements {":
        if text == "Context:":
            context = parse_polly(isl.Set, lines.take_isl(), lines.place)
        elif text == "Assumed Context:":
            stated = parse_polly(isl.Set, lines.take_isl(), lines.place)
            # It is false for a region that Polly has given up, and under that every order would be legal.
            assumed = assumed if stated.intersect(context).is_empty() else stated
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
    return PollyRegion(
        section.region, context, tuple(arrays), tuple(statements), function=section.function, assumed=assumed
    )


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
    place, accesses, instructions = lines.place, list[Access](), list[str]()
    while True:
        text = lines.take()
        if (kind := text.split()[0]) in _MODES:
            found = re.search(r"\[Reduction Type: ([-+*&|^])\]", text)
            reduction = found[1] if found else None
            if not (relation := lines.take_isl()):  # a copy has only a new relation
                relation = lines.take_isl().removeprefix("new:")
            accesses.append(polly_access(relation, lines.place, domain, _MODES[kind], reduction))
        elif kind == "new:" and accesses:
            old, relation = accesses.pop(), text.removeprefix("new:").removesuffix(";")
            accesses.append(polly_access(relation, lines.place, domain, old.mode, old.reduction))
        elif text == "Instructions {":
            instructions += iter(lines.take, "}")
        elif text == "}" or re.fullmatch(r"[\w%]+", text):
            statement = polly_statement(domain, schedule, tuple(accesses), place)
            return replace(statement, instructions=tuple(instructions)), text
        else:
            raise SchedtreeError(f"expected an access or the next statement, got {text[:40]!r}", lines.place)


def sections_for(document: Document, program: Program) -> list[int]:
    """The sections of a log that may be a schedule for `program`: trees, else printed results, else regions."""
    origin = PollyRegion.of(program)
    fitting = {i: each for i, each in enumerate(_sections(document.text)) if _fits(origin, each)}
    if trees := [i for i, section in fitting.items() if section.is_tree]:
        return trees
    if results := [i for i, section in fitting.items() if section.is_result]:
        return results
    if any(section.is_tree and _fits(origin, section) for section in _cut(document.text)):
        raise SchedtreeError(f"no schedule in it is for this region: {_KEPT}")
    return list(fitting)


def _fits(region: PollyRegion | None, section: _LogSection) -> bool:
    """Whether a section can be about this region. JSCoP names no function, and a bare tree names nothing."""
    if region is None or not section.function:
        return True
    return section.region == region.name and region.function in (None, section.function)


def logged_result(document: Document, index: int, program: Program) -> tuple[Program, Domain] | None:
    """`program` in the order of a section of the log, if it is a region of Polly's too."""
    other, sections, name = document.region(index), _sections(document.text), document.name
    section, source = sections[index], PollyRegion.of(program)
    if source is None:
        return None
    if any(map(is_copy, program.by_name)):
        raise SchedtreeError("this region is Polly's result already; -polly-print-scops prints its input")
    if source.instances.universe().intersect(other.instances).is_empty():
        return None
    if not section.is_tree:
        return with_result(program, _region(section, name))
    for printed in (each for each in reversed(sections) if not each.is_tree and each.key == section.key):
        result = _region(printed, name)
        if printed.is_result or not (printed.is_announced or result.schedule.is_equal(source.schedule)):
            return with_result(program, result, other.tree)
    return with_bare_tree(program, other.tree)
