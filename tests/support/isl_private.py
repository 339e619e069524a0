"""isl's private functions, called directly in the library that islpy ships, on a context of their own."""

import ctypes

import islpy as isl
import pytest

from schedtree.model.tree.reader import read_yaml

_LIBRARY = ctypes.CDLL(isl._isl.__file__)
needs_private_symbols = pytest.mark.skipif(
    not hasattr(_LIBRARY, "isl_schedule_node_gist"), reason="this islpy build hides isl's private symbols"
)


def call(name, *args, result=ctypes.c_void_p):
    function = getattr(_LIBRARY, f"isl_{name}")
    function.restype = result
    function.argtypes = [ctypes.c_char_p if isinstance(arg, str) else ctypes.c_void_p for arg in args]
    return function(*(arg.encode() if isinstance(arg, str) else arg for arg in args))


class Oracle:
    def __init__(self):
        self.context = call("ctx_alloc")
        call("options_set_on_error", self.context, 1)

    def read(self, kind, value):
        return call(f"{kind}_read_from_str", self.context, str(value))

    def node(self, cursor):
        node = call("schedule_get_root", self.read("schedule", cursor.root.isl.get_schedule()))
        for position in cursor.child_positions:
            node = call("schedule_node_child", node, position)
        return node

    def subtree(self, cursor):
        return call("schedule_node_get_tree", self.node(cursor))

    def apply(self, name, cursor, *args):
        """The tree that a function of a node gives, or None if isl refuses."""
        node = call(f"schedule_node_{name}", self.node(cursor), *args)
        return self.tree(node) if node else None

    def tree(self, node):
        text = call("schedule_to_str", call("schedule_node_get_schedule", node), result=ctypes.c_char_p)
        return read_yaml(text.decode())


def assert_same_tree(ours, theirs):
    """The same nodes in the same places, with equal sets and functions."""
    assert (ours.kind, len(ours.children)) == (theirs.kind, len(theirs.children))
    for field in ("instances", "expansion", "extension", "condition"):
        if hasattr(ours, field):
            assert getattr(ours, field).is_equal(getattr(theirs, field)), field
    assert getattr(ours, "name", None) == getattr(theirs, "name", None)
    if ours.kind == "band":
        for mine, other in zip(ours.members, theirs.members, strict=True):
            assert mine.loop_type == other.loop_type
            mine, other = (isl.UnionMap.from_union_pw_aff(member.schedule) for member in (mine, other))
            assert mine.is_equal(other)
    for mine, other in zip(ours.children, theirs.children, strict=True):
        assert_same_tree(mine, other)
