"""Finds the source lines and loops of Polly's statements, in the LLVM function that they were made from."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..formats.polly_region import PollyStatement
from ..formats.polly_run import StatementSource
from .llvm_ir import IrFunction, NaturalLoop, SourcePlace, without_metadata

_WORK = re.compile(r"(?:\S+ = )?(?:tail )?(?:store|load|call|f(?:add|sub|mul|div|neg))\b")
_LONGEST_STATEMENT = 8  # lines


def shown_path(file: str) -> str:
    """Relative, if the file is below the working folder."""
    return os.path.relpath(file) if Path(file).is_relative_to(Path.cwd()) else file


def _goes_on(line: str) -> bool:
    """Whether a line starts an assignment that it does not end."""
    return "=" in line and not re.search(r"[;{}#]|//|/\*|^(?:if|while|else)\b", line)


class StatementFinder:
    def __init__(self, function: IrFunction) -> None:
        self._function = function
        self._blocks = {re.sub(r"\W", "_", label): label for label in function.blocks}
        self._texts: dict[str, list[str]] = {}

    def loops_around(self, statement: PollyStatement) -> list[NaturalLoop]:
        """Those inside the region, one for each coordinate."""
        block, depth = self._block(statement), statement.domain.n_dim()
        loops = [loop for loop in self._function.loops if block in loop.blocks]
        return loops[-depth:] if depth else []

    def source_of(self, statement: PollyStatement, instructions: Sequence[str] | None) -> StatementSource:
        """`instructions` are the statement's own, if they are known; a block can hold several statements."""
        counters = [loop.counter for loop in self.loops_around(statement)]
        lines = self._function.blocks.get(self._block(statement), [])
        if instructions is not None and "__TO__" not in statement.name:
            own = set(map(without_metadata, instructions))
            lines = [line for line in lines if without_metadata(line) in own]
        elif "__TO__" in statement.name:
            lines = [
                line for block in self._blocks_of_region(statement) for line in self._function.blocks[block]
            ]
        # A store that was moved out of its loop has lost its line, and then the last operation tells it.
        places = self._places(line for line in lines if line.startswith("store "))
        places = places or self._places(filter(_WORK.match, lines))[-1:]
        if not places:
            return StatementSource(counters)
        file = places[0].file
        numbers = sorted({n for place in places if place.file == file for n in self._extent(place)})
        text = "\n".join(self._lines(file)[n - 1] for n in numbers if n <= len(self._lines(file)))
        return StatementSource(counters, shown_path(file), numbers[0], numbers[-1], text)

    def _block(self, statement: PollyStatement) -> str:
        """Polly names a statement after its first block, with a suffix if it has divided the block."""
        name = statement.name.removeprefix("Stmt_").partition("__TO__")[0]
        whole = re.sub(r"_(?:last|[a-z]|\d+)$", "", name)
        names = (name, whole, whole.removesuffix("_split"))
        return next((self._blocks[each] for each in names if each in self._blocks), "")

    def _blocks_of_region(self, statement: PollyStatement) -> list[str]:
        end = self._blocks.get(statement.name.partition("__TO__")[2])
        found = [block] if (block := self._block(statement)) else []
        for block in found:
            found += [each for each in self._function.successors[block] if each != end and each not in found]
        return found if end else found[:1]

    def _places(self, instructions: Iterable[str]) -> list[SourcePlace]:
        return list(filter(None, map(self._function.place_of, instructions)))

    def _extent(self, place: SourcePlace) -> range:
        """The lines of the statement at a place, as far as their ends show."""
        lines, first = self._lines(place.file), place.line
        while (
            place.line - first < _LONGEST_STATEMENT and 1 < first <= len(lines) and _goes_on(lines[first - 2])
        ):
            first -= 1
        following = lines[place.line - 1 :][:_LONGEST_STATEMENT]
        return range(first, place.line + next((n for n, line in enumerate(following, 1) if ";" in line), 1))

    def _lines(self, file: str) -> list[str]:
        if file not in self._texts:
            self._texts[file] = []
            with suppress(OSError):  # `#line` can name any file
                if os.path.isfile(file):
                    self._texts[file] = [
                        each.strip() for each in Path(file).read_text(errors="replace").split("\n")
                    ]
        return self._texts[file]
