"""Restates loop values that a tool printed in several pieces as the one expression that they came from."""

from dataclasses import replace
from itertools import combinations

import islpy as isl

from ...support.isltools import SET, pieces_of, value_of
from ...tree.natural import joined_pieces
from ...tree.nodes import Band, Domain, Member, Node
from .rows import quotients, row_of


def with_whole_expressions(tree: Domain) -> Domain:
    """The tree in which each loop has the same values, as one expression where one is found."""

    def restated(node: Node) -> Node:
        if isinstance(node, Band):
            members = tuple(_restated_member(member, tree.instances) for member in node.members)
            node = node if members == node.members else replace(node, members=members)
        children = tuple(map(restated, node.children))
        return node if children == node.children else node.with_children(children)

    return tree.with_children([restated(tree.child)]) if tree.is_plain else tree


def _restated_member(member: Member, instances: isl.UnionSet) -> Member:
    values = pieces_of(member.schedule)
    found = [_tile_within_tile(value, instances) if value.n_piece() > 1 else None for value in values]
    if all(new is None for new in found):
        return member
    pieces = [old if new is None else new for old, new in zip(values, found, strict=True)]
    return replace(member, schedule=joined_pieces(pieces))


def _tile_within_tile(value: isl.PwAff, instances: isl.UnionSet) -> isl.PwAff | None:
    """The value as `floor((i mod size) / step)`, if isl proves that. Polly's matrix products have these."""
    used = [quotient for _, piece in value.get_pieces() for quotient in quotients(row_of(piece))]
    domain = instances.extract_set(value.get_domain_space())
    space = isl.LocalSpace.from_space(value.get_domain_space())
    for position in sorted({key for each in used for key in each.numerator if isinstance(key, int)}):
        counter = isl.Aff.var_on_domain(space, SET, position)
        for step, size in combinations(sorted({1, *(each.divisor for each in used)}), 2):
            guess = isl.PwAff.from_aff(counter.mod_val(value_of(size)).scale_down_val(value_of(step)).floor())
            if value.ne_set(guess).is_disjoint(domain):
                return guess
    return None
