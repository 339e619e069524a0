"""The code of a whole tree, put together from that of its nests, which is kept while they are unchanged."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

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
        body = (line for index, nest in enumerate(self.nests) for line in _lines(nest, self.program, index))
        return (
            *(Line(0, text, ()) for text in before),
            *body,
            *(Line(0, text, ()) for text in after),
        )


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


@lru_cache(maxsize=2048)
def _lines(nest: Nest, program: Program, index: int) -> tuple[Line, ...]:
    own = Printer(program).lines(_nest_code(nest, program).block)
    return tuple(replace(line, positions=nest.outer_path(index, line.positions)) for line in own)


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
