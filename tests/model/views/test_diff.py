import pickle
import random

import pytest

from schedtree import SchedtreeError
from schedtree.model.views.diff import diff_states
from support.formats import PROBLEM, TREE, session, trace


def after(text, *steps):
    opened = session(text).apply_all(steps, force=True)
    return diff_states(opened.history[0].state, opened.state)


def test_only_the_changed_member_and_its_code_are_shown():
    diff = pickle.loads(pickle.dumps(after(TREE, "reverse j")))
    assert [(line.sign, line.old_path, line.new_path) for line in diff.changed_nodes] == [
        ("-", "/0/0/0/0:0", None),
        ("+", None, "/0/0/0/0:0"),
    ]
    assert [line.text.strip() for line in diff.changed_code] == [
        "for (int j = 0; j < n; j++)",
        "for (int j = n - 1; j >= 0; j--)",
    ]
    assert diff.order.reason == "the first runs A[0, 0] before A[0, 1], the second after it (with n=2)"


def test_an_inserted_node_does_not_change_those_below():
    diff = after(TREE, "insert-mark /0 top")
    assert [str(line) for line in diff.changed_nodes] == ["+   mark top"]
    assert diff.order.same and diff.tree[-1].new_path == "/0" + diff.tree[-1].old_path


def test_spelling_is_no_change():
    respelled = TREE.replace("0 <= i, j < n", "n > j >= 0 and n > i > -1").replace(
        "[i] -> [(i)]", "[k] -> [(k)]"
    )
    diff = diff_states(session(TREE).state, session(respelled).state)
    assert not diff.changed_nodes and "the tree is the same" in str(diff)


def test_other_instances_are_named():
    diff = diff_states(session(TREE).state, session(TREE.replace("B[i] : 0", "B[i] : 1")).state)
    assert not diff.order.same and diff.order.reason.startswith("only the first runs B[0]")


def test_statements_of_another_tool_are_matched_in_order():
    opened = session(PROBLEM)
    diff = diff_states(opened.state, session(opened.export("openscop")).state)
    assert diff.order.same and not diff.changed_code


def test_an_open_order_is_said():
    assert (
        "unordered"
        in diff_states(session(TREE).state, session(TREE.replace("sequence", "set")).state).order.reason
    )


@pytest.mark.parametrize("seed", range(30))
def test_same_order_agrees_with_enumeration(seed):
    rng, opened = random.Random(seed), session(PROBLEM)
    steps = [
        "tile S.i sizes=2",
        "shift T.i by=2",
        "reverse T.i",
        "fuse S.i T.i",
        "distribute S.i",
        "split T.i at=3",
    ]
    for step in rng.choices([*steps, "shift S.i by=-9", "peel S.i first=1"], k=4):
        try:
            opened.apply(step, force=True)
        except SchedtreeError:
            continue
    for a, b in (rng.choices(opened.history.points, k=2) for _ in range(3)):
        same = all(trace(a.state.tree, n=n) == trace(b.state.tree, n=n) for n in (2, 5, 45))
        assert diff_states(a.state, b.state).order.same == same
