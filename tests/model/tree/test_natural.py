import random

import islpy as isl
import pytest

from schedtree import SchedtreeError
from schedtree.model.tree.cursor import Cursor
from schedtree.model.tree.natural import TreeBuilder, natural_tree
from support.brute_force import executions, order_key, points, table
from support.formats import trace

DOMAIN = isl.UnionSet("[n] -> { A[i, j] : 0 <= i < n and 0 <= j <= i; B[i] : -1 <= i < n; C[] }")


def shape(tree):
    return [" ".join([c.kind, *(loop.name for loop in c.loops)]) for c in Cursor(tree).walk() if c.children]


def test_constant_dimensions_become_sequences_and_the_others_named_bands():
    tree = natural_tree(DOMAIN, isl.UnionMap("{ C[] -> [0]; A[i, j] -> [1, i, 0, j, 0]; B[i] -> [1, i, 5] }"))
    kinds = ["domain", "sequence", "filter", "filter", "band i", "sequence", "filter", "band j", "filter"]
    assert shape(tree) == kinds


def test_pieces_that_agree_become_one_expression():
    domain = isl.UnionSet("[n] -> { S[i] : 0 <= i <= n; S[0] : n < 0 }")
    tree = natural_tree(domain, isl.UnionMap("[n] -> { S[i] -> [i] : i <= n; S[0] -> [0] : n < 0 }"))
    assert str(tree.child.members[0].schedule) == "[n] -> { S[i] -> [(i)] }"


def test_vectors_with_different_names_have_no_order():
    tree = natural_tree(DOMAIN, isl.UnionMap("{ A[i, j] -> X[i, j]; B[i] -> Y[i]; C[] -> X[0, -1] }"))
    assert tree.child.kind == "set"
    assert [child.statements for child in Cursor(tree).child().children] == [("A", "C"), ("B",)]


def random_schedule(rng):
    def vector(head, counters, condition=""):
        terms = ["0", "1", "2", "n", *counters * 2, *(f"-{c}" for c in counters), " + ".join(counters) or "0"]
        times = [rng.choice(terms) for _ in range(rng.randint(1, 4))]
        if counters and rng.random() < 0.3:
            times[rng.randrange(len(times))] = "t"
            condition += f" and 2t <= {counters[0]} <= 2t + 1"
        return f"{head} -> [{', '.join(times)}] : 0 = 0 {condition}"

    parts = [vector("C[]", []), vector("B[i]", ["i"])]
    tests = rng.choice([[""], ["and j < 2", "and j >= 2"], ["and i mod 2 = 0", "and i mod 2 = 1"]])
    parts += [vector("A[i, j]", ["i", "j"], test) for test in tests]
    return isl.UnionMap(f"[n] -> {{ {'; '.join(parts)} }}")


@pytest.mark.parametrize("seed", range(60))
def test_the_order_and_the_ties_are_exactly_those_of_the_map(seed):
    schedule, sizes = random_schedule(random.Random(seed)), {"n": 4}
    instances = set(points(DOMAIN, sizes))
    flat = {i: (*times[0][1], 0, 0, 0)[:4] for i, times in table(schedule, instances, sizes).items()}
    runs = executions(natural_tree(DOMAIN, schedule), sizes)
    ours = {instance: order_key(time) for instance, time in runs}
    assert len(runs) == len(ours) == len(instances)
    for a in instances:
        for b in instances:
            assert (ours[a] < ours[b]) == (flat[a] < flat[b])

    ranks = {"C": 0, "B": 1, "A": 2}
    completed = TreeBuilder(ranks=ranks).build(DOMAIN, schedule)
    assert trace(completed, n=4) == sorted(instances, key=lambda i: (flat[i], (*i[1], 0, 0)[:2], ranks[i[0]]))
    assert len({order_key(time) for _, time in executions(completed, sizes)}) == len(instances)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ("{ S[i] -> [i] : i < 3 }", r"no time to S\[3\]"),
        ("{ S[i, j] -> [i] }", "no time to S"),
        ("{ S[i] -> [i]; S[2] -> [9] }", r"runs S\[2\] more than once"),
        ("{ S[i] -> [i]; S[2] -> [2, 1] }", r"runs S\[2\] more than once"),
        ("{ S[i] -> [t] : t >= i }", "more than once"),
        ("{ S[i] -> [i" + ", 0" * 64 + "] }", "limit of 64"),
    ],
)
def test_a_map_that_no_tree_can_stand_for_is_refused(schedule, message):
    with pytest.raises(SchedtreeError, match=message):
        natural_tree(isl.UnionSet("{ S[i] : 0 <= i < 4 }"), isl.UnionMap(schedule))
