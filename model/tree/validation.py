"""Checks for malformed nodes, which isl accepts and then crashes on or generates no code for."""

import re

from ..support.errors import SchedtreeError
from ..support.isltools import IN, OUT, maps_of, pieces_of, sets_of, tuple_name
from .nodes import Band, Branching, Condition, Domain, Extension, Filter, Node


def check_mark(name: str) -> str:
    if not name or not name.isprintable() or re.search(r'["\\]', name):
        raise SchedtreeError(f"a mark is printable text without quotes or backslashes, not {name!r}")
    return name


def check_node(node: Node, schedule_depth: int) -> None:
    """Refuse a node that does not fit below `schedule_depth` loops."""
    around = f"{schedule_depth} loop{'s are' if schedule_depth != 1 else ' is'} around it"
    if isinstance(node, Condition) and not node.condition.is_params():
        if node.condition.n_dim() != schedule_depth or node.condition.has_tuple_id():
            shape = ", ".join(f"c{i}" for i in range(schedule_depth))
            raise SchedtreeError(f"the {node.kind} has to be a set of the form {{ [{shape}] : … }}: {around}")
    elif isinstance(node, Extension):
        for part in maps_of(node.extension):
            if part.dim(IN) != schedule_depth or part.has_tuple_id(IN):
                raise SchedtreeError(f"the extension maps from {part.dim(IN)} loop values, but {around}")
    elif isinstance(node, Domain | Filter):
        if any(part.is_params() for part in sets_of(node.instances)):
            raise SchedtreeError(f'a {node.kind} names statements, as in "{{ S0[i] : i < 4 }}"')
    elif isinstance(node, Branching) and not node.filters:
        raise SchedtreeError(f"a {node.kind} needs at least one filter")
    elif isinstance(node, Band):
        _check_band(node, schedule_depth, around)


def _check_band(band: Band, schedule_depth: int, around: str) -> None:
    for member in band.members:
        for piece in pieces_of(member.schedule):
            if piece.involves_nan() or piece.get_domain_space().is_params():
                raise SchedtreeError(f"a member needs an integer for each statement instance, not {piece}")
    for option in sets_of(band.options) if band.options is not None else ():
        if tuple_name(option) == "isolate":
            shape = option.unwrap() if option.is_wrapping() else None
            if shape is None or (shape.dim(IN), shape.dim(OUT)) != (schedule_depth, len(band.members)):
                raise SchedtreeError(
                    "the option has to be isolate[[outer loops] -> [members]]: "
                    f"{around} and the band has {len(band.members)} members"
                )
