"""Runs clang with Polly on a file, and records what Polly got, what it made of it, and what it rejected."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..formats.polly_log import printed_region, printed_regions
from ..formats.polly_region import PollyRegion, span_of
from ..formats.polly_run import PollyRun, RecordedRegion, RejectedLoop
from ..support.files import read_named_file
from .llvm_ir import IrFunction, NaturalLoop, functions_in
from .polly_clang import ClangCommand, PollyClang
from .polly_sources import StatementFinder, shown_path
from .process import scratch_folder
from .settings import UNWATCHED, Watch

_NO_CODE = "-polly-code-generation=none"  # code for one region would rename the blocks of the next
_REMARKS = (
    "-fsave-optimization-record=yaml",
    "-foptimization-record-file=remarks.yaml",
    "-foptimization-record-passes=polly-detect|polly-scops",
)


class _Rejection(NamedTuple):
    """A part of a function that Polly looked at and gave up."""

    lines: range
    reasons: list[str]


def record_run(command: ClangCommand, watch: Watch = UNWATCHED) -> PollyRun:
    """Polly prints a region only after scheduling it, so its input comes from a run without the scheduler."""
    source = read_named_file(Path(command.folder, command.source)).decode(errors="replace")
    with scratch_folder() as scratch:
        watch.report("compiling", 0)
        clang = PollyClang(command, scratch, "-g", watch=watch)
        watch.report("finding Polly's regions", 0.2)
        export = ["-polly-export", "-polly-import-jscop-dir=.", "-polly-dump-before"]
        clang.analyse([_NO_CODE, "-polly-optimizer=none", *export], *_REMARKS)
        exported = list(clang.exported())
        dumps = (file.read_text(errors="replace") for file in sorted(scratch.glob("*-before.ll")))
        functions = {function.name: function for dump in dumps for function in functions_in(dump)}
        rejections = _rejections(scratch / "remarks.yaml")
        texts = [file.read_text(errors="replace") for file, _, _ in exported]
        watch.report("running Polly's scheduler", 0.5)
        printing = [_NO_CODE, "-polly-optimized-scops", "-polly-print-instructions"]
        printed = printed_regions(clang.analyse(printing)) if exported else {}
    regions, modelled = [], defaultdict[str, list[NaturalLoop]](list)
    for text, (_, name, region) in zip(texts, exported, strict=True):
        finder = StatementFinder(functions.get(name) or IrFunction(name, "", {}))
        regions.append(_recorded(name, region, text, printed.get((name, region.name), ""), finder))
        modelled[name] += (loop for each in region.statements for loop in finder.loops_around(each))
    rejected = (_rejected_loops(each, modelled[name], rejections[name]) for name, each in functions.items())
    return PollyRun(
        sorted(regions, key=lambda each: (each.first_line, each.function)),
        [loop for _, loop in sorted((pair for some in rejected for pair in some), key=lambda pair: pair[0])],
        command.source,
        source,
    )


def _recorded(
    function: str, region: PollyRegion, jscop: str, printed: str, finder: StatementFinder
) -> RecordedRegion:
    results = printed_region(printed, function).statements if printed else ()
    instructions = {statement.name: statement.instructions for statement in results}
    sources = {each.name: finder.source_of(each, instructions.get(each.name)) for each in region.statements}
    lines = (span.line, span.last_line) if (span := span_of(region)) else (0, 0)
    return RecordedRegion(function, *lines, jscop, printed, sources)


def _rejected_loops(
    function: IrFunction, modelled: list[NaturalLoop], rejections: list[_Rejection]
) -> Iterator[tuple[tuple[str, int], RejectedLoop]]:
    """The loops of the source of which no copy is in a region, each with the reasons for the least part around it."""
    seen = {loop.place for loop in function.loops if any(loop.header in each.blocks for each in modelled)}
    for place in (loop.place for loop in function.loops):
        if place is None or place in seen:
            continue
        seen.add(place)
        around = [each for each in rejections if place.line in each.lines]
        reasons = min(around, key=lambda each: len(each.lines)).reasons if around else []
        yield place[:2], RejectedLoop(function.name, f"{shown_path(place.file)}:{place.line}", reasons)


def _rejections(file: Path) -> defaultdict[str, list[_Rejection]]:
    """By function. Polly's remarks on a part come between one at its start and one at its end."""
    found: defaultdict[str, list[_Rejection]] = defaultdict(list)
    start, reasons = 0, list[str]()
    remark: dict[str, Any]
    for remark in yaml.load_all(file.read_text(errors="replace"), yaml.CBaseLoader):
        kind, line = remark["Name"], int(remark.get("DebugLoc", {}).get("Line", 0))
        words = (text for part in remark.get("Args", ()) for key, text in part.items() if key != "DebugLoc")
        message = " ".join("".join(words).split())
        if kind in ("RejectionErrors", "ScopEntry"):
            start, reasons = line, []
        elif kind == "InvalidScopEnd" or (kind == "ScopEnd" and "dismissed" in message):
            if kind == "ScopEnd":
                reasons = ["Polly modelled the region and then dismissed it", *reasons[-1:]]
            lines = range(min(start, line or start), max(start, line) + 1)
            found[remark["Function"]].append(_Rejection(lines, list(dict.fromkeys(reasons))))
        else:
            reasons.append(f"line {line}: {message}" if line else message)
    return found
