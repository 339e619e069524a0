import shutil

import pytest

import schedtree
from schedtree.model.measure.assembly import compiler_report
from schedtree.model.measure.settings import Settings
from support.c_files import function, load

pytestmark = pytest.mark.keeps_text

REGION = """for (int i = 1; i < n; i++)
  B[i] = B[i - 1] / 3;
for (int j = 0; j < n; j++)
  for (int k = 0; k < n; k++)
    A[k][j] *= 3;"""


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_each_loop_gets_its_own_code_and_remarks(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    session = load(tmp_path, function(REGION, "int n, double A[restrict n][n], double *restrict B"))
    before = compiler_report(session.state, Settings(compiler=compiler, flags="-O3")).loops
    after = compiler_report(
        session.apply("interchange j k").state, Settings(compiler=compiler, flags="-O3")
    ).loops
    for loops in (before, after):
        first, second = ("\n".join(loops[name].assembly) for name in ("S0.i", "S1.j"))
        assert "div" in first and "mul" not in first and "mul" in second and "div" not in second
        assert loops["S0.i"].remarks and not loops["S0.i"].is_vectorized
    assert after["S1.j"].is_vectorized and set(after["S1.j"].assembly) - {""} < set(after["S1.k"].assembly)


def test_assembly_is_a_kind_of_export(tmp_path):
    session = load(tmp_path, function("for (int i = 1; i < n; i++) A[i] = A[i - 1] / 3;"))
    assert "div" in session.export("asm")
    with pytest.raises(schedtree.IllegalStep):
        session.apply("!reverse i").export("asm")
