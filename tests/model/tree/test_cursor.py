"""Cursor queries against isl's own node functions."""

import islpy as isl
import pytest

from schedtree import SchedtreeError
from schedtree.model.tree.cursor import Cursor
from schedtree.model.tree.reader import read_yaml
from schedtree.model.tree.writer import to_isl
from support import external
from support.formats import TREE

SET = TREE.replace("sequence", "set")
EXTENDED = """\
domain: "{ S[i, j] : 0 <= i, j < 4 }"
child:
  schedule: "[{ S[i, j] -> [(i)] }]"
  child:
    extension: "{ [i] -> T[i] : 0 <= i < 4 }"
    child:
      sequence:
      - filter: "{ T[i] }"
      - filter: "{ S[i, j] }"
        child: { schedule: "[{ S[i, j] -> [(-j)] }]" }
"""
GROUPED = str(
    isl.Schedule(TREE)
    .get_root()
    .child(0)
    .child(0)
    .group(isl.Id.read_from_str(isl.DEFAULT_CONTEXT, "G"))
    .get_schedule()
)


def order(times):
    return times.lex_lt_union_map(times)


def check(tree):
    root = Cursor(tree)
    cursors = list(root.walk())[:60]
    schedule = to_isl(tree)
    nodes = []
    for cursor in cursors:
        node = schedule.get_root()
        for position in cursor.child_positions:
            node = node.child(position)
        nodes.append(node)
    kinds = {c.kind for c in root.walk()}
    for cursor, node in zip(cursors, nodes, strict=True):
        assert node.get_type().name == cursor.kind
        assert (node.get_tree_depth(), node.get_schedule_depth()) == (cursor.depth, cursor.schedule_depth)
        assert node.n_children() == len(cursor.children)
        assert node.has_next_sibling() == (cursor.next_sibling is not None)
        assert node.has_previous_sibling() == (cursor.previous_sibling is not None)
        assert cursor.child_positions == tuple(
            node.get_ancestor_child_position(node.ancestor(cursor.depth - a.depth)) for a in cursor.ancestors
        )
        for other, other_node in list(zip(cursors, nodes, strict=True))[::7]:
            assert (
                node.get_shared_ancestor(other_node).get_tree_depth() == cursor.shared_ancestor(other).depth
            )
        if cursor.parent is None or "extension" in (above.kind for above in cursor.ancestors):
            continue
        theirs = node.get_prefix_schedule_relation().intersect_domain(node.get_domain())
        if kinds & {"context", "guard", "extension"}:  # isl counts instances that these keep from running
            assert cursor.prefix_schedule.is_subset(theirs)
            continue
        assert cursor.instances.is_equal(node.get_domain())
        assert cursor.prefix_schedule.is_equal(theirs)
        reached = cursor.instances
        expansion = node.get_subtree_expansion().intersect_domain(reached)
        assert cursor.subtree_expansion.intersect_domain(reached).is_equal(expansion)
        contraction = isl.UnionMap.from_union_pw_multi_aff(cursor.subtree_contraction)
        assert contraction.intersect_domain(expansion.range()).is_equal(expansion.reverse())
        if "expansion" not in kinds and len(cursor.statements) <= 4:
            flat = node.get_subtree_schedule_union_map().intersect_domain(reached)
            assert order(flat).is_subset(order(cursor.subtree_schedule))


@pytest.mark.parametrize(
    "text", [TREE, SET, EXTENDED, GROUPED], ids=["sequence", "set", "extension", "group"]
)
def test_queries_agree_with_isl(text):
    check(read_yaml(text))


@pytest.mark.parametrize("file", external("SCHEDTREE_ISL", "**/*.st"))
def test_queries_agree_with_isl_on_its_suite(file):
    check(read_yaml(file.read_text()))


def test_added_instances_reach_the_nodes_below_an_extension():
    leaf = Cursor(read_yaml(EXTENDED)).leaves[0]
    assert leaf.prefix_schedule.is_equal(isl.UnionMap("{ T[i] -> [i] : 0 <= i < 4 }"))


def test_replacing_a_subtree_shares_the_rest():
    old = Cursor(read_yaml(TREE)).descend([0, 0, 1, 0])
    new = old.replace(old.child().node)
    assert (old.kind, new.kind, new.path) == ("mark", "leaf", "/0/0/1/0")
    assert new.parent.previous_sibling.node is old.parent.previous_sibling.node


def test_a_child_that_is_not_there_names_those_that_are():
    with pytest.raises(SchedtreeError, match="its children are 0 to 1"):
        Cursor(read_yaml(TREE)).descend([0, 0, 2])
