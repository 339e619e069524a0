"""A witness that is called a flow passes a value, by enumeration."""

import random
from collections import Counter

import pytest

import schedtree
from schedtree.model.steps.selectors import all_loops, selector
from support import brute_force, external
from support.formats import session
from support.random_steps import kernel, random_region

# As in the first nest of PolyBench's deriche: every row sets `last` before it reads it.
FILTER = """\
for (i = 0; i < n; i++) {
  last = 0;
  for (j = 0; j < n; j++) {
    y[i][j] = x[i][j] + last;
    last = y[i][j];
  }
}
"""


def writes_between(program, witness, values):
    """The instances that write the witness's element after its source and before its sink."""
    times = {i: brute_force.order_key(time) for i, time in brute_force.executions(program.tree, values)}
    source, sink = ((each.statement, each.values) for each in (witness.source, witness.sink))
    (users,) = (
        users
        for (array, index), users in brute_force.touches(program, set(times), values).items()
        if array + "".join(f"[{i}]" for i in index) == witness.element
    )
    assert {(source, True), (sink, False)} <= users and times[source] < times[sink]
    return [i for i, writes in users if writes and times[source] < times[i] < times[sink]]


def test_a_value_that_is_overwritten_before_the_read_is_no_flow():
    opened = session(FILTER)
    assert opened.preview("parallel i").verdict.witness.kind == "anti"
    inner = opened.preview("parallel j").verdict.witness
    assert (inner.kind, inner.element, inner.distance) == ("flow", "last", (0, 1))


def test_a_write_and_a_read_with_a_write_between_them_are_called_indirect():
    reduced = session("for (i = 0; i < 3; i++) s += a[i];\nt = s;\n").apply("assume reassociate")
    verdict = reduced.apply('use-tree "{ S0[i] -> [-2i]; S1[] -> [-1] }"', force=True).verdict
    assert verdict.witness.kind == "indirect" and "another write to s lies between" in str(verdict)
    assert writes_between(reduced.program, verdict.witness, {})


def test_flow_witnesses_of_random_programs_are_real(tmp_path):
    kinds = Counter()
    for seed in range(60):
        (tmp_path / "p.c").write_text(kernel("kernel", random_region(random.Random(seed))))
        opened = schedtree.load(tmp_path / "p.c")
        for loop in all_loops(opened.state.root):
            for verb in ("parallel", "reverse"):
                for violation in opened.preview(f"{verb} {selector(loop)}").verdict.violations:
                    witness = violation.witness
                    kinds[witness.kind] += 1
                    if witness.kind in ("flow", "indirect"):
                        values = {"n": dict(witness.parameters).get("n", 2)}
                        between = writes_between(opened.program, witness, values)
                        assert bool(between) == (witness.kind == "indirect"), (seed, str(witness))
    assert kinds["flow"] > 30 and kinds["anti"] > 5


@pytest.mark.parametrize("file", external("SCHEDTREE_POLYBENCH", "**/deriche.c"))
def test_the_first_loop_of_deriche_carries_no_flow(file):
    opened = schedtree.load(file, [f"-I{file.parents[2] / 'utilities'}"])
    first = selector(next(all_loops(opened.state.root)))
    assert opened.preview(f"parallel {first}").verdict.witness.kind == "anti"
