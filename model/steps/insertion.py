"""Steps that put a new node above a given one. At the root or a sequence's filter, it goes just below."""

from collections.abc import Callable

import islpy as isl

from ..support.errors import SchedtreeError
from ..support.isltools import CONTEXT, IN, SET, names_of, sets_of, union_of_maps
from ..tree.cursor import Cursor
from ..tree.naming import own_name
from ..tree.nodes import (
    Band,
    Branching,
    Context,
    Domain,
    Expansion,
    Extension,
    Filter,
    Guard,
    Mark,
    Node,
    Sequence,
    Set,
)
from ..tree.reader import members_of
from ..tree.validation import check_mark, check_node
from .arguments import Name, TreeSource
from .assumptions import relying_on
from .declaration import Topic
from .registry import step
from .sources import named_for, subtree
from .state import State
from .surgery import insertion_point, pruned, require_unanchored, without_claims
from .through_isl import through_isl

TOPIC = Topic(100, "Inserting nodes")
_PLACEHOLDER = own_name(0)


@step("tree", 'insert-band /0 "[{ S[i, j] -> [(i + j)] }]"')
def insert_band(state: State, node: Cursor, schedule: isl.MultiUnionPwAff) -> Cursor:
    """Insert a band. Its members need a value for every instance that gets there."""
    cursor = insertion_point(node)
    require_unanchored(cursor)
    return _insert(cursor, named_for(cursor, Band(without_claims(cursor.node), members_of(schedule))))


@step("tree", '!insert-filter /0 "{ S[i, j] : j <= i }"')
def insert_filter(state: State, node: Cursor, filter: isl.UnionSet) -> Cursor:
    """Insert a filter. One that holds instances back is illegal; `intersect-domain` drops them on purpose."""
    cursor = insertion_point(node)
    if isinstance(cursor.node, Filter):
        return _insert(cursor, Filter(cursor.node.child, cursor.node.instances.intersect(filter)))
    return _insert(cursor, Filter(cursor.node, filter))


@step("tree", 'insert-sequence /0 "{ S[i, j] : i < 2 }" "{ S[i, j] : i >= 2 }"')
def insert_sequence(state: State, node: Cursor, *filters: isl.UnionSet) -> Cursor:
    """Insert a sequence that runs a copy of the subtree for each filter in turn."""
    return _insert_branches(node, Sequence, filters)


@step("tree", 'insert-set /0 "{ S[i, j] : i < 2 }" "{ S[i, j] : i >= 2 }"')
def insert_set(state: State, node: Cursor, *filters: isl.UnionSet) -> Cursor:
    """Insert a set, which runs a copy of the subtree for each filter, in any order."""
    return _insert_branches(node, Set, filters)


@step("tree", "insert-mark j kernel")
def insert_mark(state: State, node: Cursor, name: str) -> Cursor:
    """Insert a mark. It shows as a comment in the code, and `@name` selects it."""
    cursor = insertion_point(node)
    return _insert(cursor, Mark(cursor.node, check_mark(name)))


@step("tree", 'insert-guard j "{ [i] : i mod 2 = 0 }"')
def insert_guard(state: State, node: Cursor, condition: isl.Set) -> Cursor:
    """Run a subtree only where a condition on the parameters and the outer loops holds.

    If that keeps instances from running, the verdict becomes unknown.
    """
    cursor = insertion_point(node)
    return _insert(cursor, Guard(cursor.node, condition))


@step("grid", 'insert-context /0 "[n] -> { : n >= 64 }"')
def insert_context(state: State, node: Cursor, condition: isl.Set) -> State:
    """Tell the code generator that a condition on the parameters and the outer loops holds.

    Exported C tests a condition on parameters alone at run time. Any other has to follow from the tree.
    """
    cursor = insertion_point(node)
    state = state.at(_insert(cursor, Context(cursor.node, condition)))
    on_parameters = condition.is_params() or not condition.involves_dims(SET, 0, condition.n_dim())
    return relying_on(state, condition.params()) if on_parameters else state


@step("tree", 'insert-expansion /0/0 "{ T[i, j, k] -> S[i, j] }" "{ S[i, j] -> T[i, j, k] : 0 <= k < 2 }"')
def insert_expansion(
    state: State, node: Cursor, contraction: isl.UnionPwMultiAff, expansion: isl.UnionMap
) -> Cursor:
    """Insert a node that replaces each instance by those that `expansion` maps it to.

    `contraction` maps them back. The subtree has to be in terms of the new instances.
    """
    cursor = insertion_point(node)
    return _insert(cursor, Expansion(cursor.node, contraction, expansion))


@step("tree", 'insert-extension /0/0 "{ [i, j] -> Log[i] : j = 0 }"')
def insert_extension(state: State, node: Cursor, extension: isl.UnionMap) -> Cursor:
    """Insert a node that adds instances, by a map from the values of the outer loops.

    The subtree has to schedule them; `graft-before` and `graft-after` see to that too.
    """
    cursor = insertion_point(node)
    return _insert(cursor, Extension(cursor.node, extension))


@step("tree", "graft-before j 'extension: \"{ [i] -> Fetch[i] }\"'")
def graft_before(state: State, node: Cursor, tree: TreeSource) -> Domain:
    """Run new instances just before a node. `tree` starts with an extension or a domain."""
    return _graft_beside(state, node, tree, isl.ScheduleNode.graft_before)


@step("tree", "graft-after j 'extension: \"{ [i] -> Flush[i] }\"'")
def graft_after(state: State, node: Cursor, tree: TreeSource) -> Domain:
    """Run new instances just after a node. `tree` starts with an extension or a domain."""
    return _graft_beside(state, node, tree, isl.ScheduleNode.graft_after)


@step("tree", "group j Row")
def group(state: State, node: Cursor, name: Name) -> Domain:
    """Make all that runs in one iteration of the outer loops a single statement to the nodes above."""
    if any(name in cursor.names_below for cursor in state.root.walk()):
        raise SchedtreeError(f"there is a statement {name} already")
    return through_isl(insertion_point(node), lambda at: at.group(isl.Id.read_from_str(at.get_ctx(), name)))


def _insert(cursor: Cursor, node: Node) -> Cursor:
    check_node(node, cursor.schedule_depth)
    return cursor.replace(node)


def _insert_branches(node: Cursor, kind: type[Branching], filters: tuple[isl.UnionSet, ...]) -> Cursor:
    cursor = insertion_point(node)
    branches = tuple(Filter(pruned(cursor.node, cursor.instances.intersect(each)), each) for each in filters)
    for branch in branches:
        check_node(branch, cursor.schedule_depth)
    return _insert(cursor, kind(branches))


def _graft_beside(
    state: State,
    node: Cursor,
    source: str,
    graft: Callable[[isl.ScheduleNode, isl.ScheduleNode], isl.ScheduleNode],
) -> Domain:
    """Graft a tree before or after a node. isl places the extension, and we add the subtree below it."""
    cursor = insertion_point(node)
    new = subtree(state, source, cursor.schedule_depth)
    if isinstance(new, Domain):
        outer = (
            isl.Map.from_range(part).add_dims(IN, cursor.schedule_depth) for part in sets_of(new.instances)
        )
        new = Extension(new.child, union_of_maps(outer))
    if not isinstance(new, Extension):
        raise SchedtreeError(f"the tree has to start with an extension or a domain, not a {new.kind}")
    check_node(new, cursor.schedule_depth)
    if taken := names_of(new.extension.range()) & cursor.names_below:
        raise SchedtreeError(f"{min(taken)} runs here already")
    placeholder = isl.Id.read_from_str(CONTEXT, _PLACEHOLDER)
    stub = isl.ScheduleNode.from_extension(new.extension).child(0).insert_mark(placeholder).parent()
    tree = through_isl(cursor, lambda at: graft(at, stub))
    place = next(c for c in Cursor(tree).walk() if isinstance(c.node, Mark) and c.node.name == _PLACEHOLDER)
    return place.replace(named_for(place, new.child)).tree
