"""Surveys one file in small tasks, so that a slow one can be given up without losing the others."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...ir.document import NEWEST_RULES
from ...support.isltools import isl_errors
from ...support.memo import cached_property
from ...tree.cursor import Cursor, Loop
from ..extract.assemble import ModelledRegion
from ..extract.drafts import NO_EFFECT, StatementDraft, drafts_in, loops_in
from ..extract.file import File
from ..extract.loops import header_of
from ..extract.pragmas import lines_before
from ..extract.regions import Bounds, Region, errors_in
from ..parse.flags import LoadFlags
from ..parse.source import CSource
from ..parse.syntax import LOOPS, CNode
from ..parse.unit import refusal
from ..reader import room_for_nesting
from .parallel import parallelism_of
from .results import SurveyedLoop
from .spelled import SpelledLoop, directive_text, directives_before, spelled_loops


class SurveyTask(NamedTuple):
    """A piece of the work on one file. It pickles, and runs on a new survey of the same file too."""

    method: Callable[..., Findings]
    arguments: tuple[int, ...]
    about: tuple[int, ...]  # the numbers of the loops that stay open if it fails
    activity: str

    def run(self, survey: FileSurvey) -> Findings:
        with room_for_nesting(), isl_errors("isl gave up"):
            return self.method(survey, *self.arguments)


class Findings(NamedTuple):
    loops: dict[int, SurveyedLoop]  # by their numbers in the file
    tasks: Sequence[SurveyTask] = ()


class _Listed(NamedTuple):
    offset: int
    loop: SurveyedLoop
    node: CNode | None = None  # None if clang has no tree for it
    function: CNode | None = None


class FileSurvey:
    def __init__(self, data: bytes, name: str, flags: LoadFlags, rules: int = NEWEST_RULES) -> None:
        self._data, self.name, self._flags, self._rules = data, name, flags, rules
        self._modelled: dict[tuple[int, int], ModelledRegion] = {}

    def unparsed(self, reason: str) -> list[SurveyedLoop]:
        """The loops of a file that does not load. This does not run clang."""
        source = CSource(self._data.replace(b"\0", b""), self.name)  # so that those of UTF-16 show too
        return [_from_tokens(source, loop, reason) for loop in sorted(spelled_loops(source), key=_offset)]

    def parse(self) -> Findings:
        functions = (number for number in range(len(self._functions)) if self._nodes[number])
        tasks = [
            SurveyTask(
                FileSurvey.find_regions, (number,), (*self._nodes[number].values(),), "finding regions"
            )
            for number in functions
        ]
        return Findings(dict(enumerate(listed.loop for listed in self._listed)), tasks)

    def find_regions(self, function: int) -> Findings:
        outside, tasks = dict(self._nodes[function]), []
        for number, region in enumerate(self._file.regions_in(self._functions[function])):
            inside = [outside.pop(node) for node in [*outside] if self._holds(region, node)]
            if inside:
                tasks.append(
                    SurveyTask(FileSurvey.model, (function, number), (*inside,), "modelling its region")
                )
        reasons = {
            at: self._file.why_outside(self._functions[function], node) for node, at in outside.items()
        }
        return Findings({at: self._with(at, reason=reason) for at, reason in reasons.items()}, tasks)

    def model(self, function: int, region: int) -> Findings:
        found, numbers = {}, self._nodes[function]
        for draft in drafts_in(self._region(function, region).items):
            for node in (inner for outer in draft.nodes for inner in outer.walk() if inner in numbers):
                found[numbers[node]] = self._with(numbers[node], reason=self._why_whole(draft, node))
        in_tree = {numbers[node]: selector for node, _, selector in self._tree_loops(function, region)}
        found |= {at: self._with(at, in_tree=True, selector=selector) for at, selector in in_tree.items()}
        bounds = self._file.regions_in(self._functions[function])[region]
        for node, at in numbers.items():
            if at not in found and self._holds(bounds, node):
                found[at] = self._with(at, reason=NO_EFFECT)
        task = SurveyTask(FileSurvey.analyse, (function, region), (*in_tree,), "finding its dependences")
        return Findings(found, [task] if in_tree else [])

    def analyse(self, function: int, region: int) -> Findings:
        found, program = {}, self._region(function, region).program
        for node, loop, selector in self._tree_loops(function, region):
            at = self._nodes[function][node]
            parallel, reason = parallelism_of(program, loop)
            found[at] = self._with(at, in_tree=True, selector=selector, parallel=parallel, reason=reason)
        return Findings(found)

    def _with(
        self,
        at: int,
        reason: str = "",
        in_tree: bool = False,
        selector: str | None = None,
        parallel: bool | None = None,
    ) -> SurveyedLoop:
        return replace(
            self._listed[at].loop, in_tree=in_tree, selector=selector, parallel=parallel, reason=reason
        )

    def _holds(self, region: Region | Bounds, loop: CNode) -> bool:
        bounds = region if isinstance(region, Bounds) else region.bounds
        return bounds.begin <= loop.begin < bounds.end

    def _why_whole(self, draft: StatementDraft, loop: CNode) -> str:
        if draft.reason is None:
            return "it is inside an expression"
        if draft.nodes == (loop,):
            return draft.reason
        return (
            f"the code from line {self._source.line(draft.begin)} on is one statement, because {draft.reason}"
        )

    def _region(self, function: int, number: int) -> ModelledRegion:
        if (function, number) not in self._modelled:
            region = self._file.regions_in(self._functions[function])[number]
            self._modelled = {(function, number): self._file.modelled(region)}
        return self._modelled[function, number]

    def _tree_loops(self, function: int, region: int) -> Iterator[tuple[CNode, Loop, str]]:
        """The source's loops that are loops of the region's tree, each with that loop and its selector."""
        modelled = self._region(function, region)
        leaves = {name: leaf for leaf in Cursor(modelled.program.tree).leaves for name in leaf.statements}
        for draft in loops_in(modelled.items):
            names = (modelled.names[statement] for statement in drafts_in(draft.body))
            if draft.node in self._nodes[function] and (
                name := next((n for n in names if n in leaves), None)
            ):
                loop = leaves[name].outer_loops[draft.outer.depth]
                yield draft.node, loop, f"{name}.{loop.name}"

    @cached_property
    def _file(self) -> File:
        return File(self._data, self.name, self._flags, self._rules)

    @property
    def _source(self) -> CSource:
        return self._file.unit.source

    @cached_property
    def _functions(self) -> list[CNode]:
        return self._file.unit.functions()

    @cached_property
    def _nodes(self) -> list[dict[CNode, int]]:
        """For each function, the numbers of its loops."""
        found: dict[CNode | None, dict[CNode, int]] = {function: {} for function in self._functions}
        for at, listed in enumerate(self._listed):
            if listed.node:
                found[listed.function][listed.node] = at
        return list(found.values())

    @cached_property
    def _listed(self) -> list[_Listed]:
        unit = self._file.unit
        found = [each for function in self._functions for each in self._from_tree(function)]
        seen = {unit.spelled_at(each.node) for each in found if each.node}
        seen |= {(unit.path, each.node.at) for each in found if each.node}
        for loop in spelled_loops(self._source):
            if (unit.path, loop.offset) not in seen:
                found.append(_Listed(loop.offset, self._unseen(loop)))
        return sorted(found, key=_offset)

    def _from_tree(self, function: CNode) -> Iterator[_Listed]:
        unit, source = self._file.unit, self._source
        pending, offset, starts = [(function, 0)], function.begin, set()
        while pending:
            node, depth = pending.pop()
            offset = max(offset, node.at)
            is_loop = node.kind in LOOPS and not self._is_wrapper(node)
            pending += [(child, depth + is_loop) for child in reversed(node.children)]
            if not is_loop:
                continue
            header = header_of(node, source) if node.begin >= 0 or len(node.children) == 4 else None
            counter = header.counter.name if header and header.counter else None
            file, line, pragma = self.name, source.line(node.at), None
            if node.begin < 0:  # the function has an `#include` inside
                path, at = unit.position(node.handle)
                file = os.path.join(os.path.dirname(file), os.path.relpath(path, os.path.dirname(unit.path)))
                line = unit.own_files.get(path, "").count("\n", 0, at) + 1
                offset = max(
                    [offset, *(at for name, at in unit.includers.get(path, ()) if name == unit.path)]
                )
            elif node.begin not in starts:  # of the loops in one macro, a pragma is on the first
                starts.add(node.begin)
                lines = sorted(lines_before(unit, node.begin), key=lambda line: self._is_skipped(line.begin))
                pragma = directive_text(source, lines)
            loop = SurveyedLoop(file, self._file.name_of(function), line, counter, pragma=pragma, depth=depth)
            yield _Listed(offset, loop, node, function)

    def _is_wrapper(self, node: CNode) -> bool:
        """Whether it is the `do { … } while (0)` that makes a macro one statement."""
        return node.kind == "do" and node.in_macro and self._file.unit.constant(node.children[-1]) == 0

    def _is_skipped(self, offset: int) -> bool:
        return any(offset in skipped for skipped in self._file.unit.skipped)

    def _unseen(self, loop: SpelledLoop) -> SurveyedLoop:
        """A loop that clang's tree does not have."""
        unit = self._file.unit
        function = next((f for f in self._functions if f.begin <= loop.offset < f.end), None)
        if skipped := next((skipped for skipped in unit.skipped if loop.offset in skipped), None):
            line = next(iter(self._source.directives_between(skipped.start, skipped.stop)), None)
            condition = (
                " ".join(self._source.without_comments(line.begin, line.end).split()) if line else "#if"
            )
            reason = (
                f"`{condition}` (line {self._source.line(skipped.start)}) leaves it out under these flags"
            )
        elif loop.macro:
            reason = f"it is in the macro {loop.macro}, which no function of this file expands"
        elif errors := errors_in(unit, function) if function else unit.errors:
            reason = refusal(errors).in_a_line(self._source.name)
        elif unit.is_cpp and function is None and "template" in self._source.names:
            reason = "it is in a template that this file never instantiates"
        else:
            reason = "a macro drops it, or it is outside any function"
        named = loop._replace(function=self._file.name_of(function)) if function else loop
        return _from_tokens(self._source, named, reason)


def _from_tokens(source: CSource, loop: SpelledLoop, reason: str) -> SurveyedLoop:
    pragma = None if loop.macro else directive_text(source, directives_before(source, loop.offset))
    line = source.line(loop.offset)
    return SurveyedLoop(
        source.name, loop.function, line, loop.counter, pragma=pragma, reason=reason, depth=loop.depth
    )


def _offset(loop: SpelledLoop | _Listed) -> int:
    return loop.offset
