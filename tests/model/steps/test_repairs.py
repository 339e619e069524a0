import pytest

import schedtree
from support import EXAMPLES
from support.kernels import load_region, refused


def repaired(session, step):
    """The best repair, after checking that each one offered really works."""
    repairs = refused(session, step).repairs
    for steps in repairs:
        assert session.apply_all(steps).verdict.legal
        session.jump(0)
    return repairs[0]


def nest(body, start=0):
    return f"for (int i = {start}; i < n; i++) for (int j = {start}; j < n; j++) {body}"


@pytest.mark.parametrize("reach", [1, 3, 40])
def test_the_skew_is_the_least(tmp_path, reach):
    session = load_region(tmp_path, nest(f"A[i][j] = A[i - 1][j + {reach}];", 1))
    assert repaired(session, "tile i j") == (f"skew S0.j S0.i factor={reach}", "tile i j")
    refused(session.skew("j", "i", factor=reach - 1), "tile i j")


def test_three_loops_are_skewed_in_turn(tmp_path):
    body = "A[i][j] = A[i - 1][j + 1] + A[i + 1][j + 1];"
    session = load_region(tmp_path, f"for (int t = 0; t < n; t++) {nest(body, 1)}")
    assert [step.split()[0] for step in repaired(session, "tile t i j")] == ["skew"] * 3 + ["tile"]


def test_sweeps_are_shifted_fused_and_skewed_for_time_tiling():
    steps = repaired(schedtree.load(EXAMPLES / "jacobi.c"), "tile t S0.i S0.j")
    assert [step.split()[0] for step in steps] == ["shift", "shift", "fuse", "skew", "skew", "tile"]


def test_fusion_shifts_only_the_levels_that_need_it(tmp_path):
    session = load_region(
        tmp_path, nest("A[i][j] = 1;") + nest("B[i][j] = A[i][j + 3] + A[i - 1][j + 9];", 1)
    )
    assert repaired(session, "fuse S0.j S1.j") == ("shift S1.j by=3", "fuse S0.j S1.j")


def test_distribution_frees_a_parallel_loop(tmp_path):
    session = load_region(
        tmp_path, "for (int i = 1; i < n; i++) { u[i] = u[i - 1]; v[i] = u[i]; w[i] = w[i - 1] + v[i]; }"
    )
    assert repaired(session, "parallel S1.i") == (
        "distribute S1.i first=S0",
        "distribute S1.i first=S1",
        "parallel S1.i",
    )


def test_a_wavefront_frees_the_inner_loop(tmp_path):
    session = load_region(tmp_path, nest("A[i][j] = A[i - 1][j + 1] + A[i][j - 1];", 1))
    assert repaired(session, "parallel j") == ("wavefront S0.i S0.j factor=2", "parallel j")


@pytest.mark.parametrize("step", ["parallel x", "interchange x y", "unroll-jam x", "distribute x"])
def test_reused_storage_is_privatized(step):
    assert repaired(schedtree.load(EXAMPLES / "filter.c"), step) == ("privatize S0.x state", step)


def test_an_assumption_is_mentioned_but_never_a_repair():
    refusal = refused(schedtree.load(EXAMPLES / "norms.c"), "parallel i")
    assert refusal.repairs == () and "assume reassociate" in str(refusal)


def test_a_true_recurrence_has_no_repair(tmp_path):
    refusal = refused(load_region(tmp_path, "for (int i = 1; i < n; i++) u[i] = 2 * u[i - 1];"), "parallel i")
    assert refusal.repairs == () and "try" not in str(refusal)
