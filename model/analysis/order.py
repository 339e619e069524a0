"""Whether two trees run the same instances in the same order."""

from collections.abc import Iterator
from dataclasses import dataclass

import islpy as isl

from ..support.isltools import IN, OUT, maps_of, natural_key, sets_of, union_of_sets
from ..tree.cursor import Cursor
from ..tree.natural import example_of
from ..tree.nests import Nest, nests_of
from ..tree.nodes import Domain, Filter, Sequence, Set
from ..tree.timeline import timeline
from ..tree.writer import to_yaml
from .witness import small_point


@dataclass(frozen=True)
class Order:
    same: bool
    reason: str = ""  # an example of the difference, or a limit of the comparison

    @property
    def summary(self) -> str:
        return "the same instances run in the same order" if self.same else "the order differs"

    @property
    def lines(self) -> list[str]:
        return [self.summary, f"  {self.reason}"] if self.reason else [self.summary]


def compare_order(first: Domain, second: Domain, context: isl.Set) -> Order:
    """For all parameter values in `context`."""
    caveat = ""
    for a, b in _differing_parts(first, second):
        old, new = (timeline(Cursor(tree)).intersect_params(context) for tree in (a, b))
        if reason := _other_instances(old, new) or _swapped_pair(old, new):
            return Order(False, reason)
        if any(map(_leaves_order_open, (a, b))):
            caveat = "if what a tree leaves unordered runs by position, then by name and coordinates"
    return Order(True, caveat)


def _differing_parts(first: Domain, second: Domain) -> Iterator[tuple[Domain, Domain]]:
    """Runs of nests that hold the same statements in both trees, less those that are alike."""
    old, new = list(reversed(nests_of(first))), list(reversed(nests_of(second)))
    while old or new:
        taken: tuple[list[Nest], list[Nest]] = [], []
        unmatched: set[str] = set()
        while (old or new) and (unmatched or not (taken[0] or taken[1])):
            side = 0 if old and (len(taken[0]) <= len(taken[1]) or not new) else 1
            taken[side].append((old, new)[side].pop())
            unmatched ^= taken[side][-1].statements
        if taken[0] != taken[1]:
            a, b = map(_joined, taken)
            if to_yaml(a) != to_yaml(b):
                yield a, b


def _joined(nests: list[Nest]) -> Domain:
    if len(nests) == 1:
        return nests[0].tree
    branches = tuple(Filter(nest.tree.child, nest.tree.instances.universe()) for nest in nests)
    return Domain(
        Sequence(branches), union_of_sets(s for nest in nests for s in sets_of(nest.tree.instances))
    )


def _other_instances(old: isl.UnionMap, new: isl.UnionMap) -> str:
    for which, mine, other in ("first", old, new), ("second", new, old):
        for instances in sets_of(mine.domain().subtract(other.domain())):
            if not instances.is_empty():
                return f"only the {which} runs {example_of(instances)}"
    return ""


def _swapped_pair(old: isl.UnionMap, new: isl.UnionMap) -> str:
    """An instance that runs twice swaps places with itself, unless both trees run it at the same times."""
    if old.is_equal(new):
        return ""
    parts = sorted(maps_of(old), key=lambda part: natural_key(part.get_tuple_name(IN) or ""))
    if not old.is_single_valued() or not new.is_single_valued():
        return "one of the trees runs an instance more than once, and the other not at the same times"
    times = [(part, maps_of(new.intersect_domain(isl.UnionSet.from_set(part.domain())))) for part in parts]
    both = [(before, after[0]) for before, after in times if after]
    for earlier, earlier_now in both:
        for later, later_now in both:
            if (pairs := earlier.lex_lt_map(later)).plain_is_empty():
                continue
            if not (swapped := pairs.intersect(earlier_now.lex_gt_map(later_now))).is_empty():
                return _example(swapped)
    return ""


def _example(swapped: isl.Map) -> str:
    sizes, values = small_point(swapped.wrap().flatten())
    earlier, later = (
        f"{swapped.get_tuple_name(side) or ''}{list(own)}"
        for side, own in ((IN, values[: swapped.dim(IN)]), (OUT, values[swapped.dim(IN) :]))
    )
    at = f" (with {', '.join(f'{name}={value}' for name, value in sizes)})" if sizes else ""
    return f"the first runs {earlier} before {later}, the second after it{at}"


def _leaves_order_open(tree: Domain) -> bool:
    return any(
        isinstance(cursor.node, Set) or (not cursor.children and not cursor.prefix_schedule.is_injective())
        for cursor in Cursor(tree).walk()
    )
