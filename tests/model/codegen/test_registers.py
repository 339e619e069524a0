import pytest

from support.c_files import function, load
from support.running import QUICK

NEST = "for (int i = 0; i < n; i++) for (int k = 0; k < {}; k++) for (int j = {}; j < n; j++) {}"
JAMS = ["unroll-jam i factor=2", "unroll-jam k factor=2"]


def jammed(folder, region, steps):
    session = load(folder, function(region, "int n, double A[n][n], double B[n][n]")).apply_all(steps)
    assert session.verify(**QUICK, params={"n": 13}).ok
    return session.export("c")


def test_copies_share_their_loads_and_stores(tmp_path):
    code = jammed(tmp_path, NEST.format("n", "0", "A[i][j] += B[i][k] * B[k][j];"), JAMS)
    assert code.count("A[i + 1][j] = A_i1_j;") == 1 and "A[i + 1][j] +=" not in code
    assert code.index("= B[i + 1][k + 1];") < code.index("for (int j") < code.index("= B[k + 1][j];")


def test_bounds_can_tell_elements_of_one_array_apart(tmp_path):
    code = jammed(tmp_path, NEST.format("i", "i", "A[i][j] -= A[k][i] * A[k][j];"), JAMS[1:])
    assert "A[i][j] = A_i_j;" in code


@pytest.mark.parametrize(
    "statement",
    [
        "A[i][j] = (A[i][j] + A[i][k] + A[k][j]) / 3;",
        "A[i][k] = A[i][k] / 2 + A[i][j];",
        "A[i][j] = k < 3 ? A[i][j] : A[i][j] + B[i][k - 3];",
    ],
)
def test_elements_that_can_coincide_or_are_guarded_stay_in_memory(tmp_path, statement):
    code = jammed(tmp_path, NEST.format("n", "0", statement), ["unroll j factor=3"])
    assert not any(
        line.strip().startswith(("double A_", "double B_")) and "k" in line for line in code.splitlines()
    )


def test_a_shared_sum_goes_to_the_threads_copy(tmp_path):
    region = NEST.format("n", "0", "A[0][k] += B[i][j];")
    code = jammed(tmp_path, region, ["assume reassociate", "parallel i", "unroll j factor=2"])
    assert "A_part[k] +=" in code and "double B_" not in code
