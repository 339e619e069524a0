"""`#line` directives that let a compiler's output be traced back to the loops and statements of a tree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...ir.program import Program
from ...tree.cursor import Cursor
from ...tree.nests import Nest
from ..origin import c_origin
from .printer import Line

# The file names that the compiler reports.
SOURCE, GENERATED, ELSEWHERE = "schedtree-source", "schedtree-generated", "schedtree-elsewhere"


class LineOwner(NamedTuple):
    """A line belongs to a statement, or to the header of the loop with this name around that statement."""

    statement: str
    loop: str | None = None


class LineMarks:
    """Numbers the generated lines of one export. `owners` is by file name and line number."""

    def __init__(self, original: Program) -> None:
        self.owners: dict[tuple[str, int], LineOwner] = {}
        for statement in original.statements:
            lines = range(statement.span.line, statement.span.last_line + 1) if statement.span else ()
            self.owners |= {(SOURCE, line): LineOwner(statement.name) for line in lines}
        # Where loops share a line, it goes to the innermost, which is the one that compilers report on.
        for line, first, loop in c_origin(original).loop_lines:
            self.owners[SOURCE, line] = LineOwner(first, loop)
        self._count = 0

    def marked(self, lines: Sequence[Line], nests: Sequence[Nest]) -> Iterator[tuple[int, str]]:
        """Yield the level and the text of each line, after a directive that gives it a number of its own."""
        home = {name: nest for nest in nests for name in nest.statements}
        following, owners = "", []
        for line in reversed(lines):
            following = line.statement or following
            loop = None
            if line.member is not None and following in home and line.text != "}":
                loop = Cursor(home[following].tree).descend(line.positions).loops[line.member].name
            owners.append(LineOwner(following, loop))
        continues = False  # a directive must not land among the arguments of a macro
        for line, owner in zip(lines, reversed(owners), strict=True):
            self._count += 1
            if line.text != "}":
                self.owners[GENERATED, self._count] = owner
            if not continues:
                yield 0, directive(GENERATED, self._count)
            yield line.level, line.text
            continues = line.statement is not None and not line.text.endswith((";", "}", "{"))
        yield 0, directive(ELSEWHERE, 1)


def directive(file: str, line: int) -> str:
    return f'#line {line} "{file}"'
