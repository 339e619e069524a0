"""The subtree that a step's tree argument stands for: a place in this tree, a file, or isl YAML."""

from dataclasses import replace

from ..support.files import decode, read_named_file
from ..tree.cursor import Cursor
from ..tree.naming import counter_names, fresh_name, name_loops
from ..tree.nodes import Band, Domain, Node
from ..tree.reader import read_subtree
from .arguments import TreeSource, is_file, kind_of
from .selectors import find_node
from .state import State


def subtree(state: State, source: str, schedule_depth: int, at: str | None = None) -> Node:
    """Read a tree argument, or the node in it that `at` selects. New loops have no names yet."""
    if is_file(kind_of(TreeSource), source):
        node = read_subtree(decode(read_named_file(source), source), source, schedule_depth)
    elif ": " in source or "{" in source:
        node = read_subtree(source.replace("\\n", "\n"), "the tree", schedule_depth)
    else:
        found = kind_of(Cursor).read(source, state)
        assert isinstance(found, Cursor)
        node = found.node
    if at is not None and isinstance(node, Domain):
        named = name_loops(node)
        assert isinstance(named, Domain)
        return find_node(named, at).node
    return node


def named_for(cursor: Cursor, node: Node) -> Node:
    """The subtree with every loop named, and no name that a loop around `cursor` has."""
    outer = tuple(loop.name for loop in cursor.outer_loops)
    members = tuple(loop.member for loop in cursor.outer_loops)
    return name_loops(_renamed(node, outer), members, counter_names(cursor.instances))


def _renamed(node: Node, outer: tuple[str, ...]) -> Node:
    if isinstance(node, Band):
        members = tuple(
            replace(m, name=fresh_name(m.name, outer)) if m.name in outer else m for m in node.members
        )
        node = replace(node, members=members)
    return node.with_children([_renamed(child, outer) for child in node.children])


def without_names(node: Node) -> Node:
    if isinstance(node, Band):
        node = replace(node, members=tuple(replace(member, name="", aliases=()) for member in node.members))
    return node.with_children([without_names(child) for child in node.children])
