"""A survey as a table, for the command, the notebook and both front ends."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ..c.survey.results import Survey, SurveyedLoop
from ..support.words import plural

_HOTTEST = 8
STATUS_VERDICTS = {
    "parallel": "legal",
    "unproved": "unknown",
    "no tree": "illegal",
}  # whose colour each takes


class LoopRow(NamedTuple):
    """The cells for one loop."""

    line: str
    loop: str  # its counter, indented by its depth, after its share of the run time if that is known
    pragma: str  # without clauses
    status: str
    reason: str


def loop_row(loop: SurveyedLoop) -> LoopRow:
    words = (loop.pragma or "").split()[1:]
    directive = [word for word in words[:4] if word in ("omp", "acc", "target", "parallel", "for", "simd")]
    pragma = " ".join(directive or [word.partition("(")[0] for word in words[:2]])
    return LoopRow(
        str(loop.line),
        _share_cell(loop) + "  " * loop.depth + (loop.counter or "·"),
        pragma,
        loop.status,
        loop.reason,
    )


def _share_cell(loop: SurveyedLoop) -> str:
    return "" if loop.share is None else f"{loop.share:6.1%}  " if loop.share else " " * 8


def hottest(loops: Survey) -> list[str]:
    """Lines about the loops to start with: the outermost ones of trees, by their share of the run time."""
    if not loops.samples:
        return []
    outermost, depth = [], None
    for loop in loops:
        if depth is None or loop.depth <= depth:
            outermost.append(loop)
            depth = loop.depth if loop.in_tree else None
    ranked = sorted(
        (loop for loop in outermost if loop.share and loop.in_tree), key=lambda loop: -(loop.share or 0)
    )
    lines = [f"  {_share_cell(loop)}{loop.location}  in {loop.function}" for loop in ranked[:_HOTTEST]]
    return [f"the nests in trees that take most of the time, by {plural(loops.samples, 'sample')}:", *lines]


def by_function(loops: Sequence[SurveyedLoop]) -> list[tuple[str, list[LoopRow]]]:
    """Rows under headings such as `gemm.c:kernel`. A reason that only repeats the one above it is cut short."""
    groups = []
    for (file, function), some in groupby(loops, lambda loop: (loop.file, loop.function)):
        rows = list(map(loop_row, some))
        repeats = [False, *(row.reason and row.reason == above.reason for above, row in pairwise(rows))]
        rows = [
            row._replace(reason="the same") if same else row for row, same in zip(rows, repeats, strict=True)
        ]
        groups.append((f"{file}:{function}" if function else file, rows))
    return groups


def aligned(rows: Sequence[LoopRow]) -> list[LoopRow]:
    """With all cells but the reason padded to one width."""
    line, loop, pragma, status = (max((len(row[at]) for row in rows), default=0) for at in range(4))
    return [
        LoopRow(
            r.line.rjust(line), r.loop.ljust(loop), r.pragma.ljust(pragma), r.status.ljust(status), r.reason
        )
        for r in rows
    ]


def survey_summary(loops: Sequence[SurveyedLoop]) -> str:
    def counts(some: Sequence[SurveyedLoop]) -> str:
        return f"{sum(loop.in_tree for loop in some)} in a tree, {sum(bool(loop.parallel) for loop in some)} parallel"

    if not loops:
        return "no loops"
    marked = [loop for loop in loops if (loop.pragma or "").startswith("#pragma omp")]
    summary = f"{plural(len(loops), 'loop')}: {counts(loops)}"
    return f"{summary}. {len(marked)} with OpenMP: {counts(marked)}" if marked else summary


def matching(loops: Sequence[SurveyedLoop], typed: str) -> list[SurveyedLoop]:
    """Those for which each typed word is the line or the counter, or part of the function, pragma or status."""

    def matches(loop: SurveyedLoop, word: str) -> bool:
        if word.isdecimal():
            return word == str(loop.line)
        is_marked = word in ("omp", "acc", "simd") and word in (loop.pragma or "")
        is_named = word == (loop.counter or "").lower() or word in (loop.function or "").lower()
        return is_marked or is_named or any(part.startswith(word) for part in loop.status.split())

    return [loop for loop in loops if all(matches(loop, word) for word in typed.lower().split())]
