"""Runs one of isl's own operations on our tree, without losing the loops' names and tags."""

import re
from collections.abc import Callable
from dataclasses import replace

import islpy as isl

from ..support.errors import SchedtreeError
from ..tree.cursor import Cursor
from ..tree.naming import name_loops, own_name
from ..tree.nodes import Band, Domain, Extension, Mark, Node
from ..tree.reader import from_isl
from ..tree.writer import to_isl


def through_isl(
    cursor: Cursor, operation: Callable[[isl.ScheduleNode], isl.ScheduleNode | isl.Schedule]
) -> Domain:
    """Apply an isl operation at the cursor. A numbered mark above each band identifies it afterwards."""
    bands: dict[str, Band] = {}
    labelled = _labelled(cursor.tree, bands)
    assert isinstance(labelled, Domain)
    place = Cursor(labelled)
    for above, position in zip(cursor.ancestors, cursor.child_positions, strict=True):
        place = (place.child() if isinstance(above.node, Band) else place).child(position)
    try:
        result = operation(place.within(to_isl(labelled)))
    except isl.Error as error:
        near = (*reversed(cursor.ancestors), *cursor.walk(), *cursor.root.walk())
        extension = next((each for each in near if isinstance(each.node, Extension)), None)
        if extension is None or not re.search("extension nodes|cannot insert node between", str(error)):
            raise
        raise SchedtreeError(
            f"the extension at {extension.path} is in the way; take this step before the one that put it there"
        ) from None
    restored = name_loops(
        _restored(from_isl(result if isinstance(result, isl.Schedule) else result.get_schedule()), bands)
    )
    assert isinstance(restored, Domain)
    return restored


def _labelled(node: Node, bands: dict[str, Band]) -> Node:
    copy = node.with_children([_labelled(child, bands) for child in node.children])
    if not isinstance(node, Band):
        return copy
    name = own_name(len(bands) + 1)
    bands[name] = node
    return Mark(copy, name)


def _restored(node: Node, bands: dict[str, Band], known: Band | None = None) -> Node:
    if isinstance(node, Mark) and node.name in bands:
        return _restored(node.child, bands, bands[node.name])
    if isinstance(node, Band):
        if known is None or len(known.members) != len(node.members):
            members = tuple(replace(member, name="") for member in node.members)
        else:
            members = tuple(
                replace(old, schedule=new.schedule)
                for old, new in zip(known.members, node.members, strict=True)
            )
        node = replace(node, members=members)
    return node.with_children([_restored(child, bands) for child in node.children])
