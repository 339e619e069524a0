"""Faults of other tools that only show in the exported file."""

import pytest

import schedtree
from support import CASES
from support.c_files import function, load, output_of

GRID = "for (int i = 0; i < n; i++)\n  for (int j = 0; j < n; j++)"
MAIN = """
int main(void) {
  static double A[60][60];
  for (int at = 0; at < 3600; at++) A[at / 60][at % 60] = at * 37 % 11 - 5;
  kernel(60, A);
  for (int at = 0; at < 3600; at++) __builtin_printf("%g ", A[at / 60][at % 60]);
}
"""


def grid(body, top=""):
    return function(f"{GRID} {body}", "int n, double A[n][n]", top=top) + MAIN


def test_an_array_declared_in_a_parallel_loop_is_not_shared(tmp_path):
    text = grid("{ double t[2]; t[0] = A[i][j]; t[1] = t[0] + i; A[i][j] = t[0] * t[1]; }")
    exported = load(tmp_path, text).apply("parallel i").export("c")
    assert exported.index("#pragma omp parallel for") < exported.index("double t[2];")
    assert output_of(tmp_path, exported, "-fopenmp") == output_of(tmp_path, text)


@pytest.mark.parametrize("top", ["double next(void);", "int count; double next(void) { return count++; }"])
def test_no_interchange_around_a_call_that_writes_a_global(tmp_path, top):
    with pytest.raises(schedtree.IllegalStep, match="count" if "count" in top else "next"):
        load(tmp_path, grid("A[i][j] = next();", top)).apply("interchange i j")


def test_interchange_around_a_data_dependent_if_writes_the_whole_file(tmp_path):
    text = grid("if (A[i][j] > 0) A[i][j] -= i; else A[i][j] += j;")
    exported = load(tmp_path, text).apply("interchange i j").export("c")
    assert exported.endswith(MAIN) and output_of(tmp_path, exported) == output_of(tmp_path, text)


def test_a_parallel_loop_of_mvt_stays_the_parallel_one(tmp_path):
    text = function(f"{GRID} x[i] = x[i] + A[i][j] * y[j];", "int n, double A[n][n], double *x, double *y")
    session = load(tmp_path, text).apply("parallel i").apply("interchange i j")
    lines = [line.strip() for line in session.export("c").splitlines()]
    assert lines[lines.index("#pragma omp parallel for") + 1].startswith("for (int i ")
    with pytest.raises(schedtree.IllegalStep):
        session.apply("parallel j")


def test_a_data_dependent_if_is_a_may_write_that_keeps_its_condition():
    session = schedtree.load(CASES / "data_dependent_if.c")
    (statement,) = session.program.statements
    assert [access.mode.value for access in statement.accesses if access.writes] == ["may-write"]
    assert session.apply("reverse k").export("c").count("if (cells[k].frozen != 1)") == 2


def test_tiles_with_negative_bounds_hit_each_cell_once_under_fast_math(tmp_path):
    exported = schedtree.load(CASES / "negative_tile_bounds.c").apply("tile k sizes=7").export("c")
    main = "int main(void) { int h[38] = {0}; kernel(-15, 20, h + 1);\n"
    main += 'for (int at = 0; at < 38; at++) __builtin_printf("%d", h[at]); }'
    trapping = exported.replace("} else {", "} else { __builtin_trap();")
    assert output_of(tmp_path, trapping + main, "-O2", "-ffast-math") == "0" + "1" * 36 + "0"


def test_a_packed_counter_is_replaced_inside_its_own_loop(tmp_path):
    region = (
        "for (k = 0; k < n && !found; k++) found = A[0][k] > 4;\nfor (int i = 0; i < n; i++) A[1][i] = k;"
    )
    text = function(region, "int n, double A[n][n]", "int k = 0, found = 0;") + MAIN
    exported = load(tmp_path, text).apply("pack /0 k").export("c")
    assert output_of(tmp_path, exported) == output_of(tmp_path, text)


def test_a_remapped_reference_under_a_condition_that_never_holds(tmp_path):
    text = grid("A[i][j] += i == n ? A[j][i] : 1;")
    exported = load(tmp_path, text).apply('remap A "{ A[a, b] -> [b, a] }"').export("c")
    assert output_of(tmp_path, exported) == output_of(tmp_path, text)


def test_a_variable_of_a_macro_does_not_capture_a_parameter(tmp_path):
    top = "#define BUMP(x) do { int n = 3; x += n; } while (0)"
    text = grid("BUMP(A[i][j]);", top)
    exported = load(tmp_path, text).apply("peel j last=1").export("c")
    assert output_of(tmp_path, exported) == output_of(tmp_path, text)


@pytest.mark.parametrize(
    ("top", "body"),
    [
        (
            "struct { const int id; double x; } typedef Item; Item in[9] = {{2, 3}};",
            "Item it = in[i]; A[i] = it.x;",
        ),
        ("typedef int len;", "for (int len = 0; len < 2; len++) A[i] += len; len q = 3; A[i] *= (len)q;"),
    ],
)
def test_declarations_in_a_loop_still_compile(tmp_path, top, body):
    main = 'int main(void) { double A[9] = {1}; kernel(9, A); __builtin_printf("%g %g", A[0], A[8]); }'
    text = function(f"for (int i = 0; i < n; i++) {{ {body} }}", top=top) + main
    session = load(tmp_path, text)
    if len(session.loops()) > 1:
        session.apply("interchange i len")
    assert output_of(tmp_path, session.apply("tile S0.i sizes=2").export("c")) == output_of(tmp_path, text)
