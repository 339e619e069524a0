"""Verdicts, dependences and facts about loops as text and as JSON values."""

from dataclasses import asdict
from pathlib import PurePath

from ..analysis.dataflow import Dependence
from ..analysis.facts import LoopFacts
from ..analysis.verdict import Verdict
from ..ir.program import Program
from ..ir.statements import Span
from ..steps.selectors import selector
from ..tree.cursor import Cursor
from .outline import label_of


def verdict_data(verdict: Verdict) -> dict[str, object]:
    witness = verdict.witness
    return {
        "legal": verdict.legal,
        "summary": verdict.summary,
        "conservative": verdict.conservative,
        "violations": [{"kind": v.kind, "path": v.path, "loop": v.loop} for v in verdict.violations],
        "witness": witness
        and {**asdict(witness), "parameters": dict(witness.parameters), "distance": witness.distance},
    }


def tree_data(program: Program, cursor: Cursor) -> dict[str, object]:
    return {
        "path": cursor.path,
        "kind": cursor.kind,
        "label": str(label_of(program, cursor)),
        "loops": [selector(loop) for loop in cursor.loops],
        "children": [tree_data(program, child) for child in cursor.children],
    }


def dependence_data(dependence: Dependence) -> dict[str, object]:
    return {
        "kind": dependence.kind,
        "source": dependence.source,
        "sink": dependence.sink,
        "array": dependence.array,
        "distance": dependence.distance,
        "relation": str(dependence.relation),
        "source_line": dependence.source_span and dependence.source_span.line,
        "sink_line": dependence.sink_span and dependence.sink_span.line,
        "conservative": dependence.conservative,
    }


def dependence_line(dependence: Dependence) -> str:
    words = [str(dependence), *([f"distance {dependence.distance}"] if dependence.distance != "()" else [])]
    if dependence.source_span and dependence.sink_span:
        words.append(f"{_place(dependence.source_span)} -> {_place(dependence.sink_span)}")
    if dependence.conservative:
        words.append("conservative")
    return ", ".join(words)


def loop_data(facts: LoopFacts) -> dict[str, object]:
    return {
        "loop": selector(facts.loop),
        "path": facts.loop.path,
        "parallel": facts.parallel,
        "permutable_with": [selector(loop) for loop in facts.permutable_with],
        "carries": [
            {**dependence_data(each.dependence), "distance": each.distance} for each in facts.carried
        ],
        "strides": [{**asdict(stride), "text": str(stride)} for stride in facts.strides],
    }


def loop_lines(facts: LoopFacts) -> list[str]:
    """A heading, then what the loop carries and the stride of each access."""
    words = [{True: "parallel", False: "not parallel", None: "dependences unknown"}[facts.parallel]]
    if neighbours := facts.permutable_with:
        words.append(f"permutable with {', '.join(map(selector, neighbours))}")
    return [
        f"{selector(facts.loop)}: {', '.join(words)}",
        *(f"  carries {each.dependence}, distance {each.distance}" for each in facts.carried),
        *(f"  stride of {stride.access} in {stride.statement}: {stride}" for stride in facts.strides),
    ]


def _place(span: Span) -> str:
    return f"{PurePath(span.file).name}:{span.line}"
