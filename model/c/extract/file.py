"""A parsed C file and its regions."""

from __future__ import annotations

import os
from dataclasses import replace

from ...ir.document import RegionOutline, digest_of
from ...ir.program import Program
from ..parse import bare
from ..parse.flags import LoadFlags
from ..parse.languages import refuse_by_content, refuse_by_extension
from ..parse.macros import definitions
from ..parse.screening import screen
from ..parse.source import CSource
from ..parse.syntax import CNode
from ..parse.unit import Problem, Unit, refusal
from .assemble import model_region
from .calls import Calls
from .detect import Detector
from .regions import Bounds, Region, marked_bounds, marked_region
from .usage import Usage


class File:
    def __init__(self, data: bytes, name: str, flags: LoadFlags, rules: int) -> None:
        refuse_by_extension(name)
        self._source = source = CSource(data, name)
        self.rules = rules  # a change to how regions, statements or loops are divided has to depend on this
        screen(source)
        opening = None
        if bare.is_bare(source):
            opening = bare.opening(source, {*definitions(source.raw), *definitions(flags.directives)})
        self._unit = Unit(source, os.path.abspath("stdin.c" if name == "-" else name), flags, opening)
        refuse_by_content(source, self._unit.errors)
        self._calls = Calls(self._unit)
        self._usages: dict[CNode, Usage] = {}
        self._regions: list[Region | Bounds] = [*(marked_bounds(self._unit) or self._unmarked())]
        self.outlines = tuple(map(self._outline, self._regions))

    def program(self, index: int) -> Program:
        region = self._regions[index]
        if isinstance(region, Bounds):
            region = marked_region(self._unit, region)
        program = model_region(
            self._unit, self._calls, self._usage(region.function), region, self._name(region.function)
        )
        if self._unit.is_bare:
            note = "undeclared names are taken as int if they count or subscript, and as double otherwise"
            arrays = {name: replace(a, live_out=not a.temporary) for name, a in program.arrays.items()}
            program = replace(program, arrays=arrays, notes=(note, *program.notes))
        return program

    def _unmarked(self) -> list[Region]:
        unit, source = self._unit, self._source
        functions = unit.functions()
        if unit.is_bare and functions:
            statements = functions[0].children[-1].children[-1].children
            begin, end = source.starts[0], source.end_of(len(source.tokens) - 1)
            return [Region(Bounds(begin, end, begin, end), functions[0], statements)]
        detectors = [Detector(unit, self._calls, function, self._usage(function)) for function in functions]
        for allow_calls in (False, True):
            if regions := [region for detector in detectors for region in detector.regions(allow_calls)]:
                return regions
        reasons = [problem for detector in detectors for problem in detector.problems] or unit.errors
        raise refusal([Problem(-1, source.name, "no #pragma scop, and no loop with affine bounds"), *reasons])

    def _usage(self, function: CNode) -> Usage:
        if function not in self._usages:
            self._usages[function] = Usage(function, self._source, self._unit.macros)
        return self._usages[function]

    def _name(self, function: CNode | None) -> str:
        return function.symbol.name if function and function.symbol else "region"

    def _outline(self, region: Region | Bounds) -> RegionOutline:
        bounds = region if isinstance(region, Bounds) else region.bounds
        function = self._unit.function_around(bounds.begin) if isinstance(region, Bounds) else region.function
        first, last = self._source.line(bounds.begin), self._source.line(bounds.end - 1)
        digest = digest_of(self._source.between(bounds.begin, bounds.end))
        return RegionOutline(self._name(function), range(first, last + 1), digest)
