"""Reads the blocks, loops and debug information of functions in LLVM's text form."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

_NAME = r'(?:"[^"]*"|[-\w.$]+)'


class SourcePlace(NamedTuple):
    file: str
    line: int
    column: int


@dataclass(frozen=True)
class NaturalLoop:
    header: str
    blocks: frozenset[str]
    counter: str  # the source's name for its induction variable; empty if there is none
    place: SourcePlace | None


def functions_in(text: str) -> Iterator[IrFunction]:
    metadata = dict(re.findall(r"(?m)^(!\d+) = (.*)", text))
    for name, body in re.findall(rf"(?ms)^define [^@]*@({_NAME})\([^\n]*\n(.*?)^\}}", text):
        yield IrFunction(name.strip('"'), body, metadata)


def without_metadata(instruction: str) -> str:
    """What stays the same in every printout: metadata and attribute groups are numbered anew in each."""
    return re.sub(r" #\d+|, !\w.*", "", instruction).strip()


class IrFunction:
    def __init__(self, name: str, body: str, metadata: dict[str, str]) -> None:
        self.name, self._body, self._metadata = name, body, metadata
        parts = re.split(rf"(?m)^({_NAME}):.*", body)
        self.blocks = {
            label.strip('"'): [line.strip() for line in lines.strip().splitlines()]
            for label, lines in zip(parts[1::2], parts[2::2], strict=True)
        }

    def place_of(self, instruction: str) -> SourcePlace | None:
        found = re.search(r"!dbg (!\d+)", instruction)
        return self._place(found[1]) if found else None

    @cached_property
    def successors(self) -> dict[str, list[str]]:
        return {
            label: [
                name.strip('"') for name in dict.fromkeys(re.findall(rf"label %({_NAME})", "\n".join(lines)))
            ]
            for label, lines in self.blocks.items()
        }

    @cached_property
    def loops(self) -> list[NaturalLoop]:
        """Outer loops come before those in them."""
        predecessors = defaultdict(list)
        for label, targets in self.successors.items():
            for target in targets:
                predecessors[target].append(label)
        loops = []
        for header, latches in _back_edges(self.successors).items():
            inside, pending = {header}, list(latches)
            while pending:
                if (block := pending.pop()) not in inside:
                    inside.add(block)
                    pending += predecessors[block]
            place = self._loop_place(header, latches)
            loops.append(NaturalLoop(header, frozenset(inside), self._counter(header), place))
        return sorted(loops, key=lambda loop: -len(loop.blocks))

    def _counter(self, header: str) -> str:
        """The variable of the first PHI node that goes up or down by a constant."""
        for value, incoming in re.findall(
            rf"(?m)^(%{_NAME}) = phi i\d+ (.*)", "\n".join(self.blocks[header])
        ):
            if not any(self._stepped.get(each) == value for each in re.findall(rf"\[ (%{_NAME}),", incoming)):
                continue
            if name := self._field(self._variables.get(value, ""), "name"):
                return name
        return ""

    @cached_property
    def _stepped(self) -> dict[str, str]:
        """For each sum of a value and a constant, that value."""
        return dict(re.findall(rf"(%{_NAME}) = add [a-z ]*i\d+ (%{_NAME}), -?\d", self._body))

    @cached_property
    def _variables(self) -> dict[str, str]:
        """For each value, the first variable of the source that holds it."""
        return dict(
            reversed(re.findall(rf"#dbg_value\(i\d+ (%{_NAME}), (!\d+), !DIExpression\(\)", self._body))
        )

    def _loop_place(self, header: str, latches: list[str]) -> SourcePlace | None:
        for node in re.findall(r"!llvm\.loop (!\d+)", "\n".join(self.blocks[each][-1] for each in latches)):
            for place in filter(None, map(self._place, re.findall(r"!\d+", self._metadata.get(node, "")))):
                return place
        return next(filter(None, map(self.place_of, self.blocks[header])), None)

    def _place(self, node: str) -> SourcePlace | None:
        if "!DILocation(" not in self._metadata.get(node, "") or not (
            line := int(self._field(node, "line") or 0)
        ):
            return None
        file = self._field(self._field(node, "scope"), "file")
        path = os.path.join(self._field(file, "directory"), self._field(file, "filename"))
        return SourcePlace(path, line, int(self._field(node, "column") or 0))

    def _field(self, node: str, key: str) -> str:
        found = re.search(rf'\b{key}: (?:"([^"]*)"|([!\w]+))', self._metadata.get(node, ""))
        if found is None:
            return ""
        escaped = (found[1] or found[2] or "").encode()
        return os.fsdecode(re.sub(rb"\\([0-9A-F]{2}|\\)", _unescaped, escaped))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return escape[1] if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())


def _back_edges(successors: dict[str, list[str]]) -> dict[str, list[str]]:
    """For each loop header, the blocks that jump back to it, by a depth-first search from the entry."""
    latches, seen = defaultdict(list), set(list(successors)[:1])
    path = {block: iter(successors[block]) for block in seen}
    while path:
        block = next(reversed(path))
        if (target := next(path[block], None)) is None:
            del path[block]
        elif target in path:
            latches[target].append(block)
        elif target not in seen and target in successors:
            seen.add(target)
            path[target] = iter(successors[target])
    return latches
