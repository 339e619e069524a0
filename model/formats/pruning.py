"""Removes statements from a tree, such as pet's kills or the copies that Polly adds."""

from dataclasses import replace

import islpy as isl

from ..support.isltools import names_of, pieces_of, sets_of, tuple_name, union_of_sets
from ..tree.naming import name_loops
from ..tree.natural import joined_pieces
from ..tree.nodes import LEAF, Band, Branching, Domain, Filter, Node


def only(tree: Domain, instances: isl.UnionSet) -> Domain:
    """The tree of some instances, without the nodes that only the others needed."""
    child = _pruned(tree.child, names_of(instances))
    named = name_loops(Domain(child, instances))
    assert isinstance(named, Domain)
    return named


def _pruned(node: Node, names: frozenset[str]) -> Node:
    if not names:
        return LEAF
    if isinstance(node, Filter):
        parts = [part for part in sets_of(node.instances) if tuple_name(part) in names]
        return Filter(_pruned(node.child, frozenset(map(tuple_name, parts))), union_of_sets(parts))
    node = node.with_children([_pruned(child, names) for child in node.children])
    if isinstance(node, Branching):
        branches = [branch for branch in node.filters if not branch.instances.is_empty()]
        return node.with_children(branches) if len(branches) > 1 else branches[0].child if branches else LEAF
    if isinstance(node, Band):
        members = []
        for member in node.members:
            pieces = [p for p in pieces_of(member.schedule) if tuple_name(p.get_domain_space()) in names]
            members.append(replace(member, schedule=joined_pieces(pieces), name="", aliases=()))
        return replace(node, members=tuple(members))
    return node
