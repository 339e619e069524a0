import pytest

from schedtree.model.c.emit import code
from support.c_files import function, load
from support.running import QUICK

SWEEPS = """
  for (int i = 1; i < n; i++) A[i] = (A[i - 1] + B[i]) / 2;
  if (t % 3 == 1) B[0] += t;
  for (int i = t; i < n; i++) for (int j = 0; j < i; j++) B[i] += A[j] / 9;
  if (t > 2) for (int i = n - 1; i >= 0; i--) A[i] -= B[n - 1 - i];
  for (int i = 0; i < n; i++) B[i] = B[i] / 3 + t;
"""


def repeated(folder, header):
    return load(
        folder, function(f"{header} {{ {SWEEPS * 2} }}", "int n, double *restrict A, double *restrict B")
    )


@pytest.mark.parametrize("header", ["for (int t = 0; t < n; t++)", "for (int t = n; t > 0; t -= 2)"])
@pytest.mark.parametrize(
    "steps", [[], ["tile t sizes=3", "tile S2.j sizes=2", "isolate S2.j"], ["parallel S4.i"]]
)
def test_nests_in_a_time_loop_compute_the_same(tmp_path, header, steps):
    session = repeated(tmp_path, header).apply_all(steps)
    assert session.verify(**QUICK, params={"n": 9}).ok
    for line in session.state.code.lines:
        node = session.node().descend(line.positions)
        assert line.statement in (None, *node.statements)
        assert line.member is None or line.member < len(node.loops)


def test_a_step_generates_only_the_inner_nest_that_it_changed(tmp_path, monkeypatch):
    session, generated, real = repeated(tmp_path, "for (int t = 0; t < n; t++)"), [], code.inner_nest
    session.code()
    monkeypatch.setattr(
        code, "inner_nest", lambda branch, frame: generated.append(branch) or real(branch, frame)
    )
    assert "i_t" in session.tile("S4.i").code()
    assert generated == [session.node("/0/0/4").node]
