"""The record of one run of clang with Polly: each region's input and result, and where they are in the source."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, replace
from functools import partial

from ..ir.document import Document, OutlineQuery, RegionOutline, digest_of
from ..ir.program import Program
from ..ir.statements import Span
from ..support.errors import SchedtreeError
from ..support.isltools import SET, isl_errors
from ..tree.nodes import Domain
from .flat import parameters_of
from .jscop import region_in
from .polly_log import printed_region
from .polly_packing import unpacked
from .polly_region import PollyRegion, PollyStatement, program_of
from .polly_result import as_scheduled, with_result
from .problem import located
from .statement_text import isl_names


@dataclass(frozen=True)
class StatementSource:
    """What debug information says about a statement."""

    counters: list[str]  # of the loops around it, outermost first; empty text where there is no name
    file: str = ""
    line: int = 0  # 0 if it is not known
    last_line: int = 0
    text: str = ""


@dataclass(frozen=True)
class RecordedRegion:
    function: str
    first_line: int
    last_line: int
    jscop: str  # as the scheduler got it
    printed: str  # as the scheduler left it; empty if it kept the order
    sources: dict[str, StatementSource]

    @property
    def title(self) -> str:
        return f"{self.function}, lines {self.first_line}-{self.last_line}"


@dataclass(frozen=True)
class RejectedLoop:
    function: str
    place: str
    reasons: list[str]

    def __str__(self) -> str:
        heading = f"{self.place}: Polly rejected this loop of {self.function}"
        return "\n  ".join([heading, *(self.reasons or ["it gave no reason"])])


@dataclass(frozen=True)
class PollyRun:
    regions: list[RecordedRegion]
    rejected: list[RejectedLoop]
    source_name: str
    source_text: str

    @property
    def text(self) -> str:
        return json.dumps({"polly-run": 1, **asdict(self)}, indent=1) + "\n"

    @staticmethod
    def parse(text: str, name: str) -> PollyRun:
        try:
            data = json.loads(text)
            regions = [
                RecordedRegion(
                    **each | {"sources": {k: StatementSource(**v) for k, v in each["sources"].items()}}
                )
                for each in data["regions"]
            ]
            rejected = [RejectedLoop(**each) for each in data["rejected"]]
            return PollyRun(regions, rejected, data["source_name"], data["source_text"])
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise SchedtreeError(
                f"the record is damaged ({error}); run `schedtree polly` again", name
            ) from None


def read_polly_run(text: str, name: str) -> Document:
    run = PollyRun.parse(text, name)
    if not run.regions:
        raise SchedtreeError("Polly found no region in this run", name)
    read, outlines = partial(_read, name, run), partial(_outlines, run.regions)
    return Document(name, "polly-run", text, (), read, outlines, source=(run.source_name, run.source_text))


def _outlines(regions: list[RecordedRegion], _query: OutlineQuery) -> tuple[RegionOutline, ...]:
    return tuple(
        RegionOutline(each.function, range(each.first_line, each.last_line + 1), digest_of([each.jscop]))
        for each in regions
    )


def _read(name: str, run: PollyRun, index: int) -> Program:
    recorded = run.regions[index]
    with located(name), isl_errors("cannot read the region"):
        region = region_in(recorded.jscop, name)
        if recorded.printed:  # which also has the types of scalars, may-writes and reductions
            region = as_scheduled(region, unpacked(printed_region(recorded.printed, name), region))
        statements = tuple(_described(each, recorded.sources.get(each.name)) for each in region.statements)
        program = program_of(replace(region, statements=statements, function=recorded.function), name)
        notes = (*program.notes, *(str(loop) for loop in run.rejected if loop.function == recorded.function))
        return replace(program, notes=notes, name=recorded.title, tested=region.assumed)


def _described(statement: PollyStatement, source: StatementSource | None) -> PollyStatement:
    if source is None:
        return statement
    domain = statement.domain
    if len(source.counters) == domain.n_dim():
        wanted = (name or f"i{position}" for position, name in enumerate(source.counters))
        for position, name in enumerate(isl_names(wanted, parameters_of(domain))):
            domain = domain.set_dim_name(SET, position, name)
    span = Span(source.file, source.line, source.last_line) if source.line else None
    return replace(statement, domain=domain, span=span, excerpt=source.text)


def recorded_result(document: Document, index: int, program: Program) -> tuple[Program, Domain]:
    """`program` in the order that Polly gave a region of the record."""
    own = document.region(index)
    printed = PollyRun.parse(document.text, document.name).regions[index].printed
    if not PollyRegion.of(program):
        raise SchedtreeError("a record of `schedtree polly` has schedules only for Polly's own regions")
    return with_result(program, printed_region(printed, document.name)) if printed else (program, own.tree)
