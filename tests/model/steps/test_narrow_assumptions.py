"""Assumptions justify just what they say, and private variables take one repair."""

from pathlib import Path

import pytest

import schedtree
from support.c_files import function, load

REACH = Path(__file__).parents[2] / "cases" / "reach"
SCATTER = "int n, const int *restrict p, double *restrict A, double *restrict B"


def refused(session, step):
    with pytest.raises(schedtree.IllegalStep) as caught:
        session.apply(step)
    return caught.value


def test_independence_is_offered_follows_the_loop_and_shows_in_the_verdict():
    session = schedtree.load(REACH / "permuted_scatter.c")
    assert "assume independent k" in str(refused(session, "parallel k"))
    session.apply_all(["assume independent k", "reverse k", "tile k sizes=4", "parallel k"])
    assert session.verdict.summary == "legal, assuming that the iterations of k are independent"


def test_independence_says_nothing_of_other_loops(tmp_path):
    region = "for (int t = 0; t < n; t++) for (int k = 0; k < n; k++) A[p[k + t]] = B[k];"
    session = load(tmp_path, function(region, SCATTER)).apply_all(["assume independent k", "parallel k"])
    for step in ("parallel t", "reverse t", "interchange t k"):
        refused(session, step)


def test_independence_keeps_the_order_within_an_iteration_and_certain_dependences(tmp_path):
    region = "for (int k = 1; k < n; k++) { A[p[k]] = 1; B[k] = A[p[k]] + B[k - 1]; }"
    session = load(tmp_path, function(region, SCATTER))
    session.apply("assume independent k")
    assert refused(session, "parallel k").verdict.witness.array == "B"
    refused(session, "distribute k first=S1")


def test_two_arrays_are_assumed_apart_and_a_third_may_still_overlap(tmp_path):
    region = "for (int i = 0; i < n; i++) A[i] = R[i][0] + Q[i][1];"
    session = load(tmp_path, function(region, "int n, double *A, double **R, double **Q"))
    assert "assume no-alias A Q; assume no-alias A R" in str(refused(session, "parallel i"))
    assert str(refused(session.apply("assume no-alias A R"), "parallel i")).endswith(": assume no-alias A Q")
    assert session.apply_all(["assume no-alias Q A", "parallel i"]).verdict.legal


def test_only_the_named_pair_loses_its_run_time_test(tmp_path):
    text = function(
        "for (int i = 0; i < n; i++) A[i] = B[i] + C[i];", "int n, double *A, double *B, double *C"
    )
    tests = load(tmp_path, text).apply("assume no-alias A B").export("c")
    assert "C, 0, n)" in tests and "B, 0, n" not in tests


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("no-alias dst", "name two arrays"),
        ("no-alias dst z", "there is no array z"),
        ("independent z", "no loop"),
    ],
)
def test_a_bad_claim_names_its_cause(claim, message):
    with pytest.raises(schedtree.SchedtreeError, match=message):
        schedtree.load(REACH / "permuted_scatter.c").apply(f"assume {claim}")


@pytest.mark.parametrize(
    ("name", "loop", "arrays"),
    [("privatize_order.c", "i", ("k", "t")), ("flag_firstprivate.c", "k", ("damp",))],
)
def test_one_repair_privatizes_everything(name, loop, arrays):
    session = schedtree.load(REACH / name)
    repair = refused(session, f"parallel {loop}").repairs[0]
    assert repair == (f"privatize S0.{loop} {' '.join(arrays)}", f"parallel {loop}")
    assert session.apply_all(repair).verdict.legal


def test_a_value_that_passes_between_iterations_is_not_private(tmp_path):
    region = "for (int k = 0; k < n; k++) { if (B[k] > 0) t = B[k]; A[k] = t; }"
    session = load(tmp_path, function(region, SCATTER, before="double t = 0;"))
    assert not any(
        "privatize" in step for repair in refused(session, "parallel k").repairs for step in repair
    )


def test_a_reduction_beside_a_private_scalar_is_named(tmp_path):
    region = "for (int k = 0; k < n; k++) { t = B[k] * 2; s += t * t; }"
    session = load(tmp_path, function(region, SCATTER, before="double t, s = 0;", after="A[0] = s;"))
    assert "assume reassociate" in str(refused(session, "parallel k"))
    assert refused(session.apply("assume reassociate"), "parallel k").repairs[0][0] == "privatize S0.k t"


def test_verify_makes_up_data_for_which_the_iterations_are_independent():
    session = schedtree.load(REACH / "permuted_scatter.c").apply_all(["assume independent k", "parallel k"])
    assert session.verify(params={"n": 300}).ok
