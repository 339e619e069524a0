"""What the tree says about each loop."""

import re
from itertools import product

import islpy as isl
import pytest

import schedtree
from schedtree.model.steps.selectors import find_loop
from schedtree.model.views.formulas import formula_of
from schedtree.model.views.loop_notes import obstacle_of
from schedtree.model.views.outline import frame_of, outline_text
from schedtree.model.views.tree_lines import tree_lines
from support import EXAMPLES


@pytest.mark.parametrize(
    ("steps", "loop", "formula"),
    [
        ([], "x", ""),
        (["skew x t"], "x", "x + t"),
        (["skew x t factor=-2", "shift x by=n-1"], "x", "x - 2t + n - 1"),
        (["tile x sizes=32"], "x_t", "⌊x/32⌋"),
        (["skew x t", "tile t x sizes=4,8"], "x_t", "⌊(x + t)/8⌋"),
        (["mod x factor=4"], "x", "x - 4⌊x/4⌋"),
        (["reverse x"], "x", ""),
        (["diamond t x size=4"], "t_t", None),
        (["tile x sizes=3", "tile x_t sizes=5", "skew x_t t factor=3"], "x_t", None),
    ],
)
def test_a_formula_has_the_values_of_its_loop(steps, loop, formula):
    session = schedtree.load(EXAMPLES / "heat.c").apply_all(steps, force=True)
    found = find_loop(session.tree, loop)
    text = formula_of(session.program, found)
    assert formula in (None, text)
    python = (
        re.sub(r"(\d)([a-z⌊])", r"\1*\2", text or loop).replace("⌊", "(").replace("⌋", ")").replace("/", "//")
    )
    values = isl.UnionMap.from_union_pw_aff(found.member.schedule)
    for t, x in product((0, 3, 17), (1, 30, 47)):
        value = eval(python, {"t": t, "x": x, "n": 50}) * (-1 if found.member.descending else 1)
        assert isl.UnionMap(f"[n] -> {{ S0[{t}, {x}] -> [{value}] : n = 50 }}").is_subset(
            values.gist_domain(values.domain())
        )


def test_a_formula_names_the_statements_that_differ():
    session = schedtree.load(EXAMPLES / "blur.c").apply_all(["shift Down.y by=1", "fuse Across.y Down.y"])
    assert "band y = y + 1 in Down" in outline_text(session.state)


@pytest.mark.parametrize(
    ("body", "obstacle", "remedy"),
    [
        ("a[i] = b[i];", "", None),
        ("a[i + 1] = a[i];", "carries a", None),
        ("a[at[i]] = i;", "may carry a", None),
        ("t = a[i]; b[i] = t * t;", "reuses t: privatize", "privatize i t"),
        ("t += a[i];", "sums into t: assume reassociate", "assume reassociate"),
        ("b[i] = g(a[i]);", "calls g: assume pure g", "assume pure g"),
    ],
)
def test_the_remedy_that_the_tree_names_makes_the_loop_parallel(tmp_path, body, obstacle, remedy):
    (tmp_path / "a.c").write_text(
        "double g(double);\ndouble f(int n, double t, double *restrict a, double *restrict b, int *restrict at) {\n"
        f"#pragma scop\nfor (int i = 0; i < n; i++) {{ {body} }}\n#pragma endscop\nreturn t; }}\n"
    )
    session = schedtree.load(tmp_path / "a.c")
    assert obstacle_of(session.program, find_loop(session.tree, "/0")) == obstacle
    assert not remedy or session.apply(remedy).loop("i").parallel


@pytest.mark.parametrize("name", ["jacobi.sched", "norms.sched", "tree.sched"])
def test_the_compact_view_keeps_every_loop_and_leaf_under_its_ancestors(name):
    frame = frame_of(schedtree.load(EXAMPLES / name).state)
    lines = tree_lines(frame.rows, compact=True)
    drawn = [row for line in lines if not line.member for row in line.rows]
    assert all(row in drawn for row in frame.rows if row.loops or row.label.kind == "leaf")
    assert sum(line.member is not None for line in lines) == sum(len(row.loops) for row in frame.rows)
    for line in lines:
        own = line.rows[0].positions
        assert line.depth == sum(row.positions == own[: len(row.positions)] for row in drawn) - 1
