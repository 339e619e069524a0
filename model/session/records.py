"""The record of which code the names in some steps mean, as scripts and journals store it. Needs no isl.

docs/scripts.md has the format.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from ..support.errors import SchedtreeError

FORMAT = 2
FIRST_RULES = 1  # the rules by which format 1 numbers regions and statements
_FORMAT_LINE = re.compile(r"\s*#:\s*format\s+[0-9]")


@dataclass(frozen=True)
class StatementRecord:
    name: str
    loops: tuple[str, ...]  # the names of the loops around it, outermost first
    text: str  # a digest of its tokens
    form: str  # a digest of its tokens without the numbers
    writes: str  # a digest of the names of the arrays that it writes
    excerpt: str = field(default="", compare=False)  # for whoever reads the script


@dataclass(frozen=True)
class RegionRecord:
    number: int  # as `--scop` and `region` spell it in these steps
    function: str  # empty in a format that names none
    siblings: tuple[str, ...]  # a digest of each region of the function, in order
    position: int  # of this region among those
    copies: int  # how many regions of other functions have the same digest
    shape: str  # a digest of its tree's nodes and loop names
    statements: tuple[StatementRecord, ...] = ()


@dataclass(frozen=True)
class RecordedCode:
    """The regions that some steps were taken on, the starting one first. With none, names are taken literally."""

    rules: int | None = None  # by which the reader numbered them; None for the newest
    regions: tuple[RegionRecord, ...] = ()
    is_format_1: bool = False

    def lines(self) -> Iterator[str]:
        yield f"#: format {FORMAT}" if self.rules is None else f"#: format {FORMAT} rules={self.rules}"
        for region in self.regions:
            yield (
                f"#: region {region.number} function={shlex.quote(region.function)} shape={region.shape} "
                f"siblings={','.join(region.siblings)} position={region.position} copies={region.copies}"
            )
            for each in region.statements:
                line = (
                    f"#:   statement {shlex.quote(each.name)} loops={shlex.quote(','.join(each.loops))} "
                    f"digests={each.text},{each.form},{each.writes}"
                )
                yield f"{line}  # {each.excerpt}" if each.excerpt else line


FORMAT_1 = RecordedCode(FIRST_RULES, is_format_1=True)


def is_record_line(line: str) -> bool:
    return line.lstrip().startswith("#:")


def read_record(lines: Iterable[str], name: str) -> RecordedCode:
    """The record among the lines of a script. Before a `#: format` line, `#:` starts an ordinary comment."""
    has_version, rules = False, None
    regions: list[tuple[RegionRecord, list[StatementRecord]]] = []
    for number, line in enumerate(lines, 1):
        if not (_FORMAT_LINE.match(line) or (has_version and is_record_line(line))):
            continue
        place = f"{name}:{number}"
        try:
            kind, subject, *rest = shlex.split(" ".join(line.split())[2:], comments=True)
            if kind == "format" and int(subject) != FORMAT:
                if int(subject) == 1:
                    return FORMAT_1
                raise SchedtreeError(f"this release reads formats 1 and {FORMAT}, not {subject}", place)
            values = dict(word.split("=", 1) for word in rest)
            if kind == "format" and not has_version:
                has_version, rules = True, int(values["rules"]) if values else None
            elif kind == "region":
                regions.append((_region(int(subject), values), []))
            elif kind == "statement":
                text, form, writes = values["digests"].split(",")
                loops = tuple(filter(None, values["loops"].split(",")))
                regions[-1][1].append(StatementRecord(subject, loops, text, form, writes))
            else:
                raise ValueError(kind)
        except (ValueError, LookupError):
            raise SchedtreeError(
                "this `#:` line is damaged; without the `#: region` and `#: statement` lines, "
                "the steps are taken by today's names",
                place,
            ) from None
    if not has_version:
        return FORMAT_1
    return RecordedCode(rules, tuple(replace(region, statements=tuple(own)) for region, own in regions))


def _region(number: int, values: dict[str, str]) -> RegionRecord:
    siblings, position = tuple(values["siblings"].split(",")), int(values["position"])
    if not 0 <= position < len(siblings):
        raise ValueError(position)
    return RegionRecord(
        number, values["function"], siblings, position, int(values["copies"]), values["shape"]
    )
