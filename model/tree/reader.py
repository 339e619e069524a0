"""Trees from isl YAML and from islpy schedules."""

import re
from collections.abc import Sequence as Lines
from dataclasses import replace
from typing import cast, get_args

import islpy as isl

from .. import limits
from ..support.errors import SchedtreeError
from ..support.isltools import SET, parse, sets_of, text_of, tuple_name
from .naming import name_loops
from .nodes import (
    LEAF,
    Band,
    Context,
    Domain,
    Expansion,
    Extension,
    Filter,
    Guard,
    LoopType,
    Mark,
    Member,
    Node,
    Sequence,
    Set,
)
from .tags import Tags
from .validation import check_mark, check_node
from .yamldoc import Item, read_document

_KEYS = {
    "domain": {"child"},
    "schedule": {"child", "permutable", "coincident", "options"},
    "filter": {"child"},
    "sequence": set(),
    "set": set(),
    "mark": {"child"},
    "context": {"child"},
    "guard": {"child"},
    "expansion": {"child", "contraction"},
    "extension": {"child"},
    "leaf": set[str](),
}


def read_yaml(text: str, file: str = "tree", first_line: int = 1) -> Domain:
    """A whole tree, from block or flow YAML."""
    item = read_document(text, file, first_line)
    return read_tree(item, text.split("\n"))


def read_tree(item: Item, lines: Lines[str] = ()) -> Domain:
    """A whole tree that is one value of a YAML document."""
    tree = name_loops(_node(item, lines, 0, 0))
    if not isinstance(tree, Domain):
        raise item.error(f"a tree starts with `domain:`, not with a {tree.kind}")
    return tree


def read_subtree(text: str, file: str, schedule_depth: int) -> Node:
    """A subtree that goes below `schedule_depth` loops. Loops that no comment names have empty names."""
    return _node(read_document(text, file), text.split("\n"), schedule_depth, 0)


def from_isl(schedule: isl.Schedule) -> Domain:
    """The tree of an islpy schedule, which may belong to any isl context."""
    return read_yaml(str(schedule), "schedule")


def members_of(schedule: isl.MultiUnionPwAff) -> tuple[Member, ...]:
    """A band's members, not yet named. isl's bands round fractions down."""
    return tuple(Member(schedule.get_at(i).floor(), "") for i in range(schedule.dim(SET)))


def with_options(band: Band, options: isl.UnionSet) -> Band:
    """The band with isl's AST build options in place of its own, loop types moved to the members."""
    types: dict[int, LoopType] = {}
    for option in sets_of(options):
        name = tuple_name(option)
        if name in get_args(LoopType) and option.n_dim() == 1:
            options = options.subtract(isl.UnionSet.from_set(option))
            for i in range(len(band.members)):
                if (
                    not option.fix_val(SET, 0, isl.Val(i)).is_empty()
                    and types.setdefault(i, cast(LoopType, name)) != name
                ):
                    raise SchedtreeError(f"member {i} is given two loop types, {types[i]} and {name}")
    members = tuple(replace(m, loop_type=types.get(i, "default")) for i, m in enumerate(band.members))
    return replace(band, members=members, options=None if options.is_empty() else options)


def _node(item: Item, lines: Lines[str], schedule_depth: int, depth: int) -> Node:
    if depth > limits.TREE_DEPTH:
        raise item.error(f"nested deeper than the limit of {limits.TREE_DEPTH} nodes")
    fields = item.fields()
    kinds = [key for key in fields if key in _KEYS]
    if len(kinds) != 1:
        found = " and ".join(kinds or fields) or "nothing"
        raise item.error(f"a node has exactly one of the keys {', '.join(_KEYS)}; this one has {found}")
    (kind,) = kinds
    for key in fields.keys() - _KEYS[kind] - {kind}:
        raise fields[key].error(f"{key!r} is not a key of a `{kind}:` node")
    if kind == "domain" and depth:
        raise item.error("a domain can only be the root")
    try:
        node = _without_child(kind, fields, lines, schedule_depth, depth)
        check_node(node, schedule_depth)
    except SchedtreeError as error:
        raise SchedtreeError(error.message, error.place or item.place) from None
    if "child" not in fields:
        return node
    schedule_depth += len(node.members) if isinstance(node, Band) else 0
    return node.with_children([_node(fields["child"], lines, schedule_depth, depth + 1)])


def _without_child(kind: str, fields: dict[str, Item], lines: Lines[str], loops: int, depth: int) -> Node:
    value = fields[kind]
    match kind:
        case "domain" | "filter":
            return (Domain if kind == "domain" else Filter)(LEAF, value.isl(isl.UnionSet))
        case "schedule":
            return _band(fields, lines)
        case "context" | "guard":
            return (Context if kind == "context" else Guard)(LEAF, value.isl(isl.Set))
        case "mark":
            return Mark(LEAF, check_mark(value.text()))
        case "extension":
            return Extension(LEAF, value.isl(isl.UnionMap))
        case "expansion":
            if "contraction" not in fields:
                raise value.error("an expansion needs its `contraction:`")
            return Expansion(LEAF, fields["contraction"].isl(isl.UnionPwMultiAff), value.isl(isl.UnionMap))
        case "sequence" | "set":
            filters = []
            for item in value.items():
                child = _node(item, lines, loops, depth + 1)
                if not isinstance(child, Filter):
                    raise item.error(f"a child of a {kind} has to be a filter, not a {child.kind}")
                filters.append(child)
            return (Sequence if kind == "sequence" else Set)(tuple(filters))
    return LEAF


def _band(fields: dict[str, Item], lines: Lines[str]) -> Band:
    value = fields["schedule"]
    schedule = value.isl(isl.MultiUnionPwAff)
    members = _spelled_members(schedule)
    if "coincident" in fields:
        flags = [item.flag() for item in fields["coincident"].items()]
        if len(flags) != len(members):
            raise fields["coincident"].error(f"{len(flags)} coincident flags for {len(members)} members")
        members = tuple(replace(m, coincident=flag) for m, flag in zip(members, flags, strict=True))
    comment = re.match(r"\s*# loops: (.*)", lines[value.line - 1]) if 0 < value.line < len(lines) else None
    if comment and len(notes := comment[1].split(",")) == len(members):
        members = tuple(map(_annotated, members, notes))
    permutable = "permutable" in fields and fields["permutable"].flag()
    band = Band(LEAF, members, permutable, space_name=tuple_name(schedule.get_space()))
    return with_options(band, fields["options"].isl(isl.UnionSet)) if "options" in fields else band


def _spelled_members(schedule: isl.MultiUnionPwAff) -> tuple[Member, ...]:
    """Members that keep the file's spelling, which isl's generated code can depend on."""
    text = text_of(schedule)
    bodies = re.findall(r"\{[^{}]*\}", text)
    if len(bodies) != schedule.dim(SET) or not text.endswith("]"):
        return members_of(schedule)
    parameters = re.match(r"(\[[^]{]*\] ?-> ?)?", text)
    assert parameters
    spelled = ((parse(isl.UnionPwAff, parameters[0] + body), "/" in body) for body in bodies)
    return tuple(Member(value.floor() if divides else value, "") for value, divides in spelled)


def _annotated(member: Member, note: str) -> Member:
    name, *words = note.split() or [""]
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        return member
    return replace(
        member,
        name=name,
        tags=Tags.of(words),
        descending="descending" in words,
        aliases=tuple(re.findall(r"(\w+)\.(\w+)", note, re.ASCII)),
        tile_loop=next((word[5:] for word in words if word.startswith("tile=")), None),
    )
