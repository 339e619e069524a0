"""isl's own files: schedule trees (.st), schedule maps (.in) and scheduling constraints (.sc)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import islpy as isl

from ..ir.document import Document
from ..ir.origin import ProgramOrigin, ScheduleMap, SchedulerInput
from ..ir.program import Program
from ..support.errors import SchedtreeError
from ..support.isltools import (
    ANY_PARAMETERS,
    CONTEXT,
    IN,
    NO_PAIRS,
    OUT,
    SET,
    maps_of,
    parse,
    text_of,
    union_of_maps,
    value_of,
)
from ..tree.natural import natural_tree
from ..tree.nodes import LEAF, Domain, LoopType
from ..tree.reader import read_yaml
from ..tree.timeline import padded
from ..tree.validation import check_node
from ..tree.yamldoc import read_document
from .problem import located, parameter_set
from .tree_log import Excerpt, trees_in

_CONSTRAINT_KINDS = ("validity", "coincidence", "condition", "conditional_validity", "proximity")
_ALGORITHMS = {"isl": 0, "feautrier": 1}
_LOOP_TYPES: tuple[LoopType, ...] = ("atomic", "separate", "unroll")


@dataclass(frozen=True, eq=False)
class MapOrigin(ScheduleMap, ProgramOrigin):
    def schedule_map(self) -> ScheduleMap:
        return self


@dataclass(frozen=True, eq=False)
class ConstraintsOrigin(SchedulerInput, ProgramOrigin):
    def scheduler_input(self) -> SchedulerInput:
        return self


def read_trees(text: str, name: str) -> Document:
    """A file that is one tree, or a log with trees in it."""
    excerpts = trees_in(text, name) or [Excerpt(text, 1)]
    if len(excerpts) == 1:
        return Document.of(name, "isl", text, _bare(name, excerpts, 0))
    titles = tuple(f"the tree on line {excerpt.line}" for excerpt in excerpts)
    return Document(name, "isl", text, titles, partial(_bare, name, excerpts))


def _bare(name: str, excerpts: list[Excerpt], index: int) -> Program:
    return Program.bare(read_yaml(excerpts[index].text, name, excerpts[index].line), name)


def read_map(text: str, name: str) -> Document:
    given = map_input(text, name)
    with located(name):
        schedule, notes = _once_each(given.schedule)
        types = _loop_types(given)
        tree = natural_tree(schedule.domain(), schedule, types)
    if _has_other_options(given, types):
        notes.append("The tree has only those AST options of the file that hold for a whole loop.")
    program = Program.bare(tree, name)
    program = replace(program, context=given.context.params(), notes=tuple(notes), origin=given)
    return Document.of(name, "isl-map", text, program)


def map_input(text: str, name: str) -> MapOrigin:
    """A schedule map, then optionally a context and AST options."""
    text = re.sub(r"#.*|```.*", "", text)
    objects, line = [], 1
    for piece in re.findall(r"[^}]*\};?|[^}]+", text.rstrip()):
        skipped = len(piece) - len(piece.lstrip())
        objects.append((piece.removesuffix(";"), f"{name}:{line + piece.count(chr(10), 0, skipped)}"))
        line += piece.count("\n")
        if len(objects) > 3:
            raise SchedtreeError("unexpected text after the schedule, context and options", objects[3][1])
    if not objects:
        raise SchedtreeError("there is nothing in it", name)
    schedule = parse(isl.UnionMap, *objects[0])
    context = parse(isl.Set, *objects[1]) if len(objects) > 1 else ANY_PARAMETERS
    options = parse(isl.UnionMap, *objects[2]) if len(objects) > 2 else NO_PAIRS
    if len(objects) > 1:
        with located(objects[1][1]):
            parameter_set(context)
    parts = maps_of(schedule)
    lengths = {part.dim(OUT) for part in parts}
    if len(lengths) > 1 and not any(part.has_tuple_id(OUT) for part in parts):
        # isl would run vectors of different lengths one length after the other, in no stated order.
        schedule = union_of_maps(padded(part.flatten_range(), max(lengths)) for part in parts)
    return MapOrigin(schedule, context, options)


def _once_each(schedule: isl.UnionMap) -> tuple[isl.UnionMap, list[str]]:
    """An instance that runs several times becomes several instances, told apart by their times."""
    parts, notes = [], []
    for part in maps_of(schedule):
        if not part.is_single_valued():
            name, length = part.get_tuple_name(IN), part.dim(OUT)
            part = part.flatten()
            for position in range(length):
                if not part.project_out(OUT, position + 1, length - position - 1).is_single_valued():
                    copy = part.insert_dims(IN, part.dim(IN), 1)
                    part = copy.equate(IN, copy.dim(IN) - 1, OUT, position)
            part = part.set_tuple_name(IN, name) if name else part
            notes.append(
                f"The map runs instances of {name} more than once. "
                "Each run is an instance of its own here, with its time as further coordinates."
            )
        parts.append(part)
    return (union_of_maps(parts) if notes else schedule), notes


def _loop_types(given: MapOrigin) -> dict[int, LoopType]:
    types: dict[int, LoopType] = {}
    times = given.schedule.range().intersect_params(given.context.params())
    for kind in _LOOP_TYPES:
        for option in maps_of(given.options):
            if option.get_tuple_name(OUT) == kind and option.dim(OUT) == 1:
                for position in range(option.dim(IN)):
                    where = option.fix_val(OUT, 0, value_of(position)).domain()
                    if times.is_subset(isl.UnionSet.from_set(where)):
                        types[position] = kind
    return types


def _has_other_options(given: MapOrigin, types: Mapping[int, LoopType]) -> bool:
    """Whether an option applies to some loop that did not get it as its type."""
    for option in maps_of(given.options.intersect_domain(given.schedule.range())):
        kind = option.get_tuple_name(OUT)
        if kind not in _LOOP_TYPES or option.dim(OUT) != 1:
            return True
        others = (position for position in range(option.dim(IN)) if types.get(position) != kind)
        if any(not option.fix_val(OUT, 0, value_of(position)).is_empty() for position in others):
            return True
    return False


def read_constraints(text: str, name: str) -> Document:
    document = read_document(text, name)
    fields = document.fields()
    kinds: dict[str, type[object]] = {"domain": isl.UnionSet, "context": isl.Set}
    kinds.update(dict.fromkeys(_CONSTRAINT_KINDS, isl.UnionMap))
    for key, item in fields.items():
        if key not in kinds:
            raise item.error(f"unknown key {key!r}; the keys are {', '.join(kinds)}")
    if "domain" not in fields:
        raise document.error("scheduling constraints need a `domain:`")
    spelled = {key: text_of(fields[key].isl(kind)) for key, kind in kinds.items() if key in fields}
    tree = Domain(LEAF, fields["domain"].isl(isl.UnionSet))
    with located(fields["domain"].place):
        check_node(tree, 0)
    program = Program.bare(tree, name)
    validity = fields["validity"].isl(isl.UnionMap) if "validity" in fields else NO_PAIRS
    for part in maps_of(validity):
        for end in (part.domain(), part.range()):
            known = program.by_name.get(end.get_tuple_name() or "")
            if known and known.domain.dim(SET) != end.dim(SET):
                raise fields["validity"].error(f"{known.name} has {known.domain.dim(SET)} coordinates")
    if "context" in fields:
        with located(fields["context"].place):
            program = replace(program, context=parameter_set(fields["context"].isl(isl.Set)))
    notes = ["The file has constraints and no schedule; the step `reschedule` computes one."]
    if "conditional_validity" in fields:
        notes.append("The scheduler keeps the conditional validity constraints; verdicts do not check them.")
    constraints = "".join(f'{key}: "{value}"\n' for key, value in spelled.items())
    origin = ConstraintsOrigin(constraints, _scheduler_options(text, name))
    program = replace(program, validity=validity, notes=tuple(notes), origin=origin)
    return Document.of(name, "isl-constraints", text, program)


def _scheduler_options(text: str, name: str) -> dict[str, int]:
    options = {}
    for comment in re.finditer(r"^[ \t]*#[ \t]*OPTIONS:(.*)", text, re.MULTILINE):
        for word in comment[1].split():
            found = re.fullmatch(r"--(no-)?(schedule-[a-z-]+)(?:=(-?[0-9]{1,9}|isl|feautrier))?", word)
            option = found[2].replace("-", "_") if found else ""
            if not found or not hasattr(CONTEXT, f"set_{option}"):
                line = text.count("\n", 0, comment.start()) + 1
                raise SchedtreeError(f"{word} is not an option of isl's scheduler", f"{name}:{line}")
            value = found[3] or ("0" if found[1] else "1")
            options[option] = _ALGORITHMS[value] if value in _ALGORITHMS else int(value)
            if option == "schedule_algorithm" and options[option] not in _ALGORITHMS.values():
                raise SchedtreeError(f"{word}: the algorithms are isl and feautrier", name)
    return options
