"""Explanations, replayed from their text and held against enumeration."""

import itertools
import random

import islpy as isl
import pytest

import schedtree
from schedtree.model.steps.explanation.explain import explain
from schedtree.model.steps.explanation.rows import ONE, Quotient, floor_of, row_of
from support import EXAMPLES
from support.explanations import order_of, random_session, replayed

LU = """
for (int i = 0; i < n; i++) {
  for (int j = 0; j < i; j++) {
    for (int k = 0; k < j; k++)
      A[i][j] -= A[i][k] * A[k][j];
    A[i][j] /= A[j][j];
  }
  for (int j = i; j < n; j++)
    for (int k = 0; k < i; k++)
      A[i][j] -= A[i][k] * A[k][j];
}
"""
GRID = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[i][j] = B[j][i];"
STENCIL = "for (int t = 0; t < n; t++) for (int x = 1; x < n - 1; x++) u[x] = u[x - 1] + u[x + 1];"
PRODUCT = """for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {
  C[i][j] = 0; for (int k = 0; k < n; k++) C[i][j] += A[i][k] * B[k][j]; }"""


@pytest.fixture
def load(tmp_path):
    def loaded(code, *steps):
        path = tmp_path / "kernel.c"
        arrays = "double A[99][99], B[99][99], C[99][99], u[99];"
        path.write_text(f"{arrays}\nvoid f(int n)\n{{\n#pragma scop\n{code}\n#pragma endscop\n}}\n")
        return schedtree.load(path).apply_all(steps, force=True)

    return loaded


def checked(found, goal, size=5):
    """The steps as text, once they are seen to give the goal's order."""
    values = dict.fromkeys(goal.program.parameters or "n", size)
    order = order_of(goal.tree, values)
    assert order_of(replayed(found).tree, values) == order
    assert [call.force for call in found.calls] == [s.state.verdict.legal is False for s in found.steps]
    return [str(call) for call in found.calls]


def steps_of(session, size=5):
    return checked(session.explain(), session.state, size)


@pytest.mark.parametrize(
    ("code", "step"),
    [
        (GRID, "interchange i j"),
        (GRID, "reverse j"),
        (GRID, "scale j factor=3"),
        (GRID, "shift j by=n-1"),
        (GRID, "wavefront i j factor=2"),
        (GRID, "tile j i sizes=2,3"),
        (GRID, "unroll j factor=2"),
        (GRID, "unroll-jam i factor=2"),
        (GRID, "split j at=i"),
        (GRID, "parallel i"),
        (GRID, "vectorize j"),
        (GRID, "diamond i j size=3"),
        (STENCIL, "skew x t factor=2"),
        (PRODUCT, "distribute i"),
        (PRODUCT, "embed S0 into=k at=-1"),
        (PRODUCT, "!arrange k S0"),
    ],
)
def test_one_step_comes_back_as_itself(load, code, step):
    assert steps_of(load(code, step)) == [step]


@pytest.mark.parametrize("values", ["3*i + 2*j, i + j", "2*i + 2*j, i", "2*i - 5*j, 3*j - i", "i + j, i - j"])
def test_any_invertible_combination_of_loops_is_loop_steps(load, values):
    session = load(GRID, f'set-members i j to="{values}"')
    assert steps_of(session) and not session.explain().raw_edits
    start = session.history[0].state
    back = explain(session.state, start)
    assert checked(back, start) and not back.raw_edits


def test_the_same_order_needs_no_step(load):
    assert steps_of(load(GRID, "reverse j", "reverse j", "insert-mark j m")) == []


def test_a_tiled_stencil_is_skewed_first(load):
    tiled = 'use-tree "{ S0[t, x] -> [floor(t/2), floor((t + x)/2), t mod 2, (t + x) mod 2] }"'
    assert steps_of(load(STENCIL, tiled)) == ["skew x t factor=1", "tile t x sizes=2"]


def test_isl_s_tiles_step_by_their_size(load):
    tiled = 'use-tree "{ S0[i, j] -> [i - i mod 3, j - j mod 3, i mod 3, j mod 3] }"'
    assert steps_of(load(GRID, tiled)) == ["tile i j sizes=3"]


def test_tiles_within_tiles_as_polly_prints_them(load):
    inner = "[{ S0[i, j] -> [(0)] : i mod 8 < 2; S0[i, j] -> [(floor(i/2) - 4*floor(i/8))] : i mod 8 >= 2 }]"
    session = load(GRID, 'set-members i to="i mod 2"', f'insert-band i "{inner}"')
    session.apply('insert-band /0 "[{ S0[i, j] -> [(floor(i/8))] }]"')
    assert steps_of(session, size=11) == ["tile i sizes=8", "tile i sizes=2"]


@pytest.mark.parametrize("name", ["gemm", "jacobi", "trisolve", "blur", "heat", "norms"])
@pytest.mark.parametrize("algorithm", ["isl", "feautrier"])
def test_isl_s_schedules_are_loop_steps(name, algorithm):
    session = schedtree.load(EXAMPLES / f"{name}.c").reschedule(algorithm=algorithm)
    steps_of(session)
    assert not session.explain().raw_edits and len(session.history) == 2


def test_legal_states_are_preferred(load):
    steps = steps_of(load(LU, "reschedule"))
    assert len(steps) <= 4 and not any(step.startswith("!") for step in steps)


def test_tiles_are_taken_out_again(load):
    session = load(GRID, "tile i j sizes=2")
    start = session.history[0].state
    assert checked(explain(session.state, start), start) == ["remove-loop i_t", "remove-loop j_t"]


def test_tags_that_would_block_steps_go_first(load):
    start, goal = load(GRID, "unroll j factor=2", "parallel i").state, load(GRID).state
    steps = ["parallel i off=true", "set-loop-type j_u default", "remove-loop j"]
    assert checked(explain(start, goal), goal) == steps


def test_a_raw_edit_keeps_tags(load):
    session = load(STENCIL, "group /0 G", "parallel x")
    assert len(steps_of(session)) == 1 and session.explain().illegal_from == 1


def test_an_illegal_schedule_is_blamed_on_a_step(load):
    session = load(STENCIL, "shift t by=1", "tile t x sizes=2", "parallel x_t")
    found = session.explain()
    assert steps_of(session)[found.illegal_from - 1] == "!tile t x sizes=2"
    assert "# illegal from step 2 on: tile t, x" in str(found) and "distance (1, -1)" in str(found)
    assert session.explain(point=2).illegal_from == 0
    assert load(STENCIL, "skew x t").explain().illegal_from is None


def test_the_witness_is_shown_where_isl_s_dataflow_fails(load):
    code = """for (int i = -1; i <= n + 1; i += 2) {
      for (int j = 0; j <= i + 1; j += 2) u[0] += j;
      for (int j = 1; j <= n; j++) u[0] = j; }"""
    assert "writes u[0]" in str(load(code, "parallel i").explain())


def test_only_the_part_without_loop_steps_is_a_raw_edit(load):
    session = load(GRID + STENCIL, "interchange i j", 'insert-guard x "[n] -> { : n > 2 }"')
    found = session.explain()
    steps = steps_of(session)
    assert steps[0] == "interchange i j" and steps[1].startswith("graft /0/1/0/0 ") and len(steps) == 2
    assert "# raw edit: no loop step makes or removes the guard" in str(found)


def test_a_schedule_that_is_illegal_by_leaving_instances_unordered_stays_so(load):
    session = load(PRODUCT, "interchange i j", "cut k")
    found = session.explain()
    assert steps_of(session) == ["interchange i j", "!remove-loop k"]
    assert found.state.verdict.legal is False and found.illegal_from == 2


def test_other_instances_are_a_raw_edit(load):
    session = load(GRID, 'intersect-domain "{ S0[i, j] : j < i }"')
    assert len(steps_of(session)) == 1 and "different instances" in str(session.explain())


def test_changed_storage_is_named(load):
    assert "storage or assumptions" in str(load(GRID, "assume no-alias", "reverse i").explain())


def test_random_sequences_in_both_directions(tmp_path):
    raw = 0
    for seed in range(30):
        session = random_session(seed, tmp_path, most_steps=3)
        start = session.history[0].state
        for before, after in (start, session.state), (session.state, start):
            found = explain(before, after)
            checked(found, after, size=4)
            assert found.state.verdict.legal == after.verdict.legal
            raw += bool(found.raw_edits)
    assert raw <= 3


def value(row, point):
    def term(key):
        if isinstance(key, Quotient):
            return value(key.numerator, point) // key.divisor
        return 1 if key == ONE else point[key]

    return sum(factor * term(key) for key, factor in row.items())


def test_the_normal_form_of_a_quotient_keeps_its_value_and_is_isl_s_too():
    rng = random.Random(0)
    for _ in range(100):
        a, b, c, d = rng.randint(-7, 7), rng.randint(-7, 7), rng.randint(-7, 7), rng.randint(1, 6)
        row = floor_of({key: n for key, n in ((0, a), (1, b), (ONE, c)) if n}, d)
        assert row == row_of(isl.Aff(f"{{ [i, j] -> [(floor(({a}*i + {b}*j + {c})/{d}))] }}"))
        for i, j in itertools.product(range(-3, 4), repeat=2):
            assert value(floor_of(row, 3), (i, j)) == (a * i + b * j + c) // d // 3


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("arrange S0 S1", "does not stand beside"),
        ("arrange S0 S0", "named twice"),
        ("arrange S0", "at least two"),
        ("embed S0 into=i at=0", "does not stand beside"),
        ("embed S0 into=k at=k", "k is not a loop or parameter that can be used here"),
        ("embed S0 into=k at=1", "would"),
        ("remove-loop k", "order"),
    ],
)
def test_refusals_of_the_steps_on_bodies(load, step, cause):
    with pytest.raises(schedtree.SchedtreeError, match=cause):
        load(PRODUCT).apply(step)
