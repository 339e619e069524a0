"""Steps that replace, remove, join and move nodes."""

from dataclasses import replace
from typing import Annotated

import islpy as isl

from ..support.errors import SchedtreeError
from ..tree.cursor import Cursor, Loop
from ..tree.nodes import LEAF, Band, Branching, Domain, Expansion, Filter, Leaf, Node, Parent
from .arguments import BandAt, Range, TreeSource
from .declaration import Topic
from .registry import step
from .sources import named_for, subtree
from .state import State
from .surgery import insertion_point, require_unanchored, starting_at, without_claims
from .through_isl import through_isl

TOPIC = Topic(110, "Editing the tree")


@step("tree", "graft j 'schedule: \"[{ S[i, j] -> [(-j)] }]\"'", effect="replace")
def graft(state: State, node: Cursor, tree: TreeSource, *, at: str | None = None) -> Cursor:
    """Replace a subtree by a copy of another.

    `tree` is a selector, a file (`.st`, `.yaml` or `.txt`) or isl YAML, in which `\\n` starts a new line.
    Of a whole tree, the part below the domain is taken, or the node that `at` selects.
    """
    new = subtree(state, tree, node.schedule_depth, at)
    if isinstance(new, Domain) and node.parent:
        new = new.child
    if not isinstance(new, Domain if node.parent is None else Filter):
        node = insertion_point(node)
    return node.replace(named_for(node, new))


@step(
    "tree",
    "insert-mark j kernel",
    "delete @kernel",
    nodes=("band", "filter", "mark", "context", "guard", "extension", "expansion"),
)
def delete(state: State, node: Cursor) -> Cursor:
    """Remove one node and keep what is below it."""
    old = node.node
    if node.parent is None or node.is_branch or not isinstance(old, Parent):
        what = f"a filter of a {node.parent.kind}" if node.parent and node.is_branch else f"a {node.kind}"
        raise SchedtreeError(f"{what} cannot be removed alone; `cut` removes a whole subtree")
    if node.loops:
        require_unanchored(node.child())
    return node.replace(without_claims(old.child) if node.loops else old.child)


@step("tree", "cut j")
def cut(state: State, node: Cursor) -> Cursor:
    """Replace a subtree by a leaf. Its instances still run, but in no stated order."""
    return insertion_point(node).replace(LEAF)


@step("tree", "split-band j", candidates=None)
def split_band(state: State, loop: Loop) -> Cursor:
    """Split a band in two, so that the second starts with this loop."""
    if loop.index == 0:
        raise SchedtreeError(f"{loop.name} starts its band already; name a later member")
    return starting_at(loop)


@step("tree", "split-band j", "merge-bands i")
def merge_bands(state: State, band: BandAt) -> Cursor:
    """Join a band with the band just below it."""
    below = band.child()
    if not isinstance(band.node, Band) or not isinstance(below.node, Band):
        raise SchedtreeError(f"below the band is a {below.kind}, not another band")
    if band.node.is_anchored or below.node.is_anchored:
        require_unanchored(band)
    # A flag of the lower band spoke only of dependences that the upper one leaves tied.
    lower = tuple(replace(member, coincident=False) for member in below.node.members)
    return band.replace(Band(below.node.child, band.node.members + lower))


@step("product", "sink i", candidates=None, effect="sink")
def sink(state: State, loop: Loop) -> Cursor:
    """Move a loop, and the later members of its band, down to every leaf below it."""
    top = starting_at(loop)
    require_unanchored(top)
    assert isinstance(top.node, Band)
    return top.replace(without_claims(_sunk(top.child(), top.node)))


@step(
    "pipeline",
    'insert-sequence S0.i "{ S0[i] : i < 4 }" "{ S0[i] : i >= 4 }"',
    "splice /0/0",
    nodes=("filter",),
)
def splice(state: State, node: Cursor) -> Cursor:
    """Dissolve the sequence below one filter of a sequence into that outer sequence."""
    inner = node.node.children[0] if node.is_branch else None
    if not node.parent or not isinstance(node.node, Filter) or not isinstance(inner, Branching):
        raise SchedtreeError("name a filter of a sequence that has another sequence just below it")
    if inner.kind != node.parent.kind:
        raise SchedtreeError(f"a {inner.kind} does not dissolve into a {node.parent.kind}")
    own = (Filter(each.child, each.instances.intersect(node.node.instances)) for each in inner.filters)
    old = node.parent.node.children
    return node.parent.replace(
        node.parent.node.with_children([*old[: node.position], *own, *old[node.position + 1 :]])
    )


@step("tree", 'order-before j "{ S[i, j] : j >= 4 }"')
def order_before(state: State, node: Cursor, instances: isl.UnionSet) -> Domain:
    """Run some of a node's instances before the others, in a copy of the subtree."""
    return through_isl(insertion_point(node), lambda at: at.order_before(instances))


@step("tree", 'order-after j "{ S[i, j] : j < 4 }"')
def order_after(state: State, node: Cursor, instances: isl.UnionSet) -> Domain:
    """Run some of a node's instances after the others, in a copy of the subtree."""
    return through_isl(insertion_point(node), lambda at: at.order_after(instances))


@step("pair", "move S1 to=0", nodes=("filter",))
def move(state: State, node: Cursor, *, to: Annotated[int, Range(0)]) -> Cursor:
    """Move a child of a sequence to the position `to`, counted from 0.

    A node further down stands for the child that it is in.
    """
    branch = next((c for c in (node, *reversed(node.ancestors)) if c.is_branch), None)
    if branch is None or branch.parent is None:
        raise SchedtreeError("it is not in a sequence")
    children = list(branch.parent.node.children)
    if to >= len(children):
        raise SchedtreeError(f"the positions in the {branch.parent.kind} are 0 to {len(children) - 1}")
    children.insert(to, children.pop(branch.position))
    return branch.parent.replace(branch.parent.node.with_children(children))


def _sunk(cursor: Cursor, band: Band) -> Node:
    node = cursor.node
    if isinstance(node, Leaf):
        return replace(band, child=node)
    if isinstance(node, Expansion):
        pulled = (
            replace(m, schedule=m.schedule.pullback_union_pw_multi_aff(node.contraction))
            for m in band.members
        )
        band = replace(band, members=tuple(pulled))
    return node.with_children([_sunk(child, band) for child in cursor.children])
