"""The code of a whole tree, put together from that of its nests, which is kept while they are unchanged."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ..program import Program
from ..tree.caching import kept_on_first
from ..tree.nests import Nest, nests_of
from ..tree.nodes import Domain
from .generate import generate
from .printer import Line, Printer
from .storage import shared_layout, users_of_temporaries
from .syntax import Block, Buffer, Declare


@dataclass(frozen=True, eq=False)
class Code:
    """The preview. `syntax` is the same code as data, which exports are printed from."""

    program: Program
    nests: tuple[Nest, ...]
    buffers: tuple[Buffer, ...]  # temporaries that several nests use
    text: str

    @property
    def syntax(self) -> Block:
        block = tuple(item for nest in self.nests for item in _nest_code(nest, self.program).block)
        return (Declare(self.buffers, block),) if self.buffers else block

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        """One for each line of `text`, with positions in the whole tree."""
        before, after = _declarations(self.program, self.buffers)
        return (
            *(Line(0, text, ()) for text in before),
            *self._body(),
            *(Line(0, text, ()) for text in after),
        )

    def _body(self) -> Iterator[Line]:
        for index, nest in enumerate(self.nests):
            for line in Printer(self.program).lines(_nest_code(nest, self.program).block):
                yield replace(line, positions=nest.outer_path(index, line.positions))


@dataclass(frozen=True)
class _NestCode:
    block: Block
    text: str


def code_of(program: Program, tree: Domain) -> Code:
    nests = nests_of(tree)
    buffers = _shared_buffers(program, nests)
    before, after = ("".join(f"{text}\n" for text in some) for some in _declarations(program, buffers))
    body = "".join([_nest_code(nest, program).text for nest in nests])
    return Code(program, nests, buffers, before + body + after)


@kept_on_first
def _nest_code(nest: Nest, program: Program) -> _NestCode:
    block = generate(program, nest)
    return _NestCode(
        block, "".join(f"{'  ' * line.level}{line.text}\n" for line in Printer(program).lines(block))
    )


def _shared_buffers(program: Program, nests: tuple[Nest, ...]) -> tuple[Buffer, ...]:
    users = users_of_temporaries(program)
    home = {name: nest for nest in nests for name in nest.statements} if users else {}
    shared = (array for array, names in users.items() if len({home.get(name) for name in names}) > 1)
    return tuple(shared_layout(program, array).buffer for array in shared)


def _declarations(program: Program, buffers: tuple[Buffer, ...]) -> tuple[list[str], list[str]]:
    printer = Printer(program)
    return (
        [text for buffer in buffers for text in printer.allocation(buffer)],
        [text for buffer in buffers for text in printer.release(buffer)],
    )
