"""The step that puts another tool's schedule on the loaded program."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from ..support.files import read_named_file
from .arguments import Range
from .declaration import Topic
from .reading import format_of, read_data
from .registry import step
from .state import State

TOPIC = Topic(90, "Another tool's schedule")


@step("square", 'use-tree "{ S0[i, j] -> [j, i] }"', effect="replace")
def use_tree(state: State, file: Path, *, scop: Annotated[int, Range(0)] | None = None) -> State:
    """Put the schedule of another file on this program, to check it or to go on from it.

    The file is an isl tree or map, such as PPCG saves, a JSCoP or OpenScop file, or Polly's log; a map can
    also be typed in its place. Statements are matched by name, or in order if the names differ. `scop`
    chooses among the file's regions. A schedule that drops, repeats or adds instances is illegal.
    """
    from ..formats.foreign import foreign_tree, matching_region

    name, program = str(file), state.program
    is_typed = "{" in name and not file.is_absolute()
    document = (
        read_data(name.encode(), "the schedule") if is_typed else read_data(read_named_file(name), name)
    )
    format = format_of(document)
    region = matching_region(program, format, document, state.region) if scop is None else scop
    program, tree = format.own_result(document, region, program) or program.origin.adopt_tree(
        program, foreign_tree(program, format, document, region)
    )
    return replace(state, program=program, tree=tree)
