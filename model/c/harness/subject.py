"""A region that is to be run: what surrounds it, its code, and the sizes that it can take."""

from __future__ import annotations

from functools import cached_property

import islpy as isl

from ...analysis.dataflow import accesses_to
from ...ir.expressions import FunctionCall, Identifier, Lvalue, Reference
from ...ir.program import Program
from ...measure.bench import Driver
from ...steps.state import State
from ...support.errors import SchedtreeError
from ...support.files import encode
from ...support.isltools import PARAM, isl_errors
from ..emit.c_file import changing_constants, region_text
from ..emit.printer import Printer, loop_type
from ..origin import COrigin
from .driver import FALLBACK, HELPERS, driver_source
from .sizes import Sizes, SizeSpace
from .surroundings import Size, Surroundings, Variable, surroundings_of


def has_text(state: State) -> bool:
    """Whether the region can be compiled."""
    statements = state.document.region(state.region).statements
    return all(s.body is not None and s.accesses is not None for s in statements)


class Subject:
    """The region of a state. It serves for all states that further steps lead to."""

    def __init__(self, state: State) -> None:
        if not has_text(state):
            raise SchedtreeError("the statements have no C text, so there is nothing to run")
        self.state, self.original = state, State.of(state.document, state.region)
        program = self.original.program
        is_c = COrigin.of(program) is not None
        self.surroundings = surroundings_of(state.document, program) if is_c else _made_up(program)
        self.space = SizeSpace(self.surroundings.sizes, state.program.valid_parameters)

    def driver(self, state: State, constants: Sizes | None = None) -> Driver:
        """With `constants`, sizes that are macros stay constants, and the driver runs only at those."""
        title = "the original" if state is self.original else "the transformed code"
        program = self.original.program
        with isl_errors("cannot write a driver"):
            source = driver_source(program, self.surroundings, self._code(state), constants, self._dead)
        indirect = any(not a.exact and not a.callee for s in program.statements for a in s.accesses or ())
        return Driver(title, source, self.surroundings.cflags, indirect)

    @cached_property
    def _dead(self) -> set[str]:
        """If nothing that is written is read later, as in many a test file, arrays count all the same."""
        before, now = self.original.program, self.state.program
        dead = {name for name, array in now.arrays.items() if not array.live_out}
        if any(a.writes and a.array not in dead for s in before.statements for a in s.accesses or ()):
            return dead
        kept = {
            n for n in dead if len(accesses_to(before, n)) == len(accesses_to(now, n)) and now.arrays[n].rank
        }
        return dead - kept

    def _code(self, state: State) -> bytes:
        origin = COrigin.of(state.program)
        if origin is None:
            lines = Printer(state.program, HELPERS).lines(
                state.code.lowered(loop_type(state.program), optimize=False)
            )
            return encode("".join(f"{line.text}\n" for line in lines))
        if state is self.original:
            return encode(state.document.text)[origin.first : origin.last]
        if changing := changing_constants(state.program):
            raise SchedtreeError(
                f"the export keeps the original code, because {', '.join(changing)} may change"
            )
        return encode(region_text(state.document, state.program, state.tree, FALLBACK))


def _made_up(program: Program) -> Surroundings:
    """For a format that has statements but no declarations. Other names in the text are real numbers."""
    space = program.instances.get_space()
    parameters = [space.get_dim_name(PARAM, i) or "" for i in range(space.dim(PARAM))]
    texts = {
        name: program.parameters[name].text if name in program.parameters else name for name in parameters
    }
    variables = {text: Variable(text, "int") for text in texts.values()}
    ranks = {a.array: a.relation.dim(isl.dim_type.out) for s in program.statements for a in s.accesses or ()}
    for name, rank in ranks.items():
        array = program.arrays.get(name)
        if not (array and array.temporary):
            element = (array and array.element_type) or "double"
            variable = Variable(name, element + "[schedtree_reach]" * (rank - 1), rank > 0, rank > 0)
            variables.setdefault(name, variable)
    nodes = [node for statement in program.statements if statement.body for node in statement.body.walk()]
    users = (
        node for node in nodes if isinstance(node, FunctionCall | Lvalue) and not isinstance(node, Reference)
    )
    applied = {node.operands[0] for node in users}  # the names of functions and arrays
    for node in nodes:
        if isinstance(node, Identifier) and node not in applied and node.name not in ranks:
            variables.setdefault(node.name, Variable(node.name, "double"))
    headers = "#include <math.h>\n#include <stdlib.h>\n"
    headers += "#define floord schedtree_floord\n"
    headers += "#define min schedtree_min\n#define max schedtree_max\n"
    sizes = tuple(Size(text, name, text) for name, text in texts.items())
    return Surroundings(headers.encode(), b"", tuple(variables.values()), sizes)
