import pytest

import schedtree
from support.c_files import STRICT, function, load, output_of

LOOP = "for (int i = 0; i < n; i++) A[i] += B[i];"
ARGUMENTS = "int n, double *A, double *B"
MACROS = """\
#ifdef _OPENMP
#define PRAGMA(x) _Pragma(#x)
#define OMP(x) PRAGMA(omp x)
#else
#define OMP(x)
#endif
#define SHARED_LOOP(v) OMP(for schedule(static)) for (int v = 0; v < n; v++)
"""
MAIN = """
int main(void) {
  double A[9] = {1, 2, 3}, B[9] = {4, 5, 6};
  kernel(9, A, B);
  __builtin_printf("%g %g", A[0], A[2]);
}
"""


def unmarked(body):
    return f"{MACROS}void kernel({ARGUMENTS})\n{{\n{body}\n}}\n{MAIN}"


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize(
    "pragma",
    [
        "#pragma omp parallel for",
        "#ifdef _OPENMP\n#pragma omp parallel for\n#endif",
        '_Pragma("omp simd")',
        "OMP(parallel for schedule(static))",
        "#pragma GCC ivdep",
        "#pragma GCC unroll 4",
    ],
)
def test_a_loops_own_pragma_stays_with_the_original_loop(tmp_path, pragma, marked):
    body = f"{pragma}\n{LOOP}"
    text = unmarked(f"#pragma scop\n{body}\n#pragma endscop" if marked else body)
    exported = load(tmp_path, text).apply("reverse i").export("c")
    assert exported.rindex("} else {") < exported.rindex(pragma)
    assert output_of(tmp_path, exported, "-fopenmp", *STRICT) == "5 9"


@pytest.mark.parametrize(
    ("before", "region", "message"),
    [
        ("", f"OMP(for order(concurrent))\n{LOOP}", "clause order.concurrent. is not modelled"),
        ("", f'_Pragma("omp single") {LOOP}', "#pragma omp single cannot be kept"),
        ("", "SHARED_LOOP(i) A[i] = 0;", "cannot be kept"),
        ("", f"#ifdef _OPENMP\n#pragma omp for\n#endif\n{LOOP} A[0] = 1;", "every thread runs this"),
        ("#pragma omp parallel for", LOOP, "applies to the region's first statement"),
        ("OMP(single)", LOOP, "applies to the region's first statement"),
        ("#pragma omp simd\nfor (int t = 0; t < n; t++)", LOOP, "inside an `omp simd` loop"),
        ("#pragma omp for collapse(2)\nfor (int t = 0; t < n; t++)", LOOP, "collapses a loop of the region"),
    ],
)
def test_a_pragma_that_would_lose_its_meaning_is_refused(tmp_path, before, region, message):
    with pytest.raises(schedtree.SchedtreeError, match=rf"kernel.c:\d+:\d+: .*{message}"):
        load(tmp_path, function(region, ARGUMENTS, before, top=MACROS))


@pytest.mark.parametrize(
    "before", ["#pragma omp barrier", "#pragma omp for\nfor (int t = 0; t < 1; t++)", "SHARED_LOOP(t)"]
)
def test_a_region_among_threads(tmp_path, before):
    text = function(LOOP, ARGUMENTS, before, top=MACROS) + MAIN
    exported = load(tmp_path, text).apply("reverse i").export("c")
    assert output_of(tmp_path, exported, "-fopenmp") == output_of(tmp_path, text, "-fopenmp")


PRIVATE = "for (i = 0; i < n; i++) { t = B[i]; A[i] = t * t; }"


@pytest.mark.parametrize(
    ("pragma", "after", "name"),
    [
        ("#pragma omp parallel for private(t)", "A[0] = t;", "t"),
        ("OMP(parallel for firstprivate(t))", "if (n) t = 1; A[0] = t;", "t"),
        ("#pragma omp parallel for private(t)", "for (; n; t = 0) A[--n] = t;", "t"),
        ("#pragma omp parallel for private(t)", "A[0] = i;", "i"),
    ],
)
def test_a_private_variable_that_is_read_later_is_refused(tmp_path, pragma, after, name):
    text = function(f"{pragma}\n{PRIVATE}", ARGUMENTS, "int i = 7; double t = 3;", after, MACROS)
    with pytest.raises(schedtree.SchedtreeError, match=rf"kernel.c:\d+:\d+: {name} is private"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("clause", "after"),
    [
        ("private(t)", PRIVATE),
        ("private(t)", f"#pragma omp parallel for private(t)\n{PRIVATE}"),
        ("private(t)", "t = 4; A[0] = t;"),
        ("lastprivate(i, t)", "A[0] = t + i;"),
    ],
)
def test_a_private_variable_that_gets_a_new_value_is_no_obstacle(tmp_path, clause, after):
    region = f"#pragma omp parallel for {clause}\n{PRIVATE}"
    text = function(region, ARGUMENTS, "int i = 7; double t = 3;", after) + MAIN
    exported = load(tmp_path, text).apply("tile i sizes=2").export("c")
    assert output_of(tmp_path, exported, "-fopenmp") == output_of(tmp_path, text, "-fopenmp")


@pytest.mark.parametrize("pragma", ["#pragma omp parallel for shared(t)", "OMP(parallel for shared(t))"])
def test_a_pragma_inside_a_whole_statement_is_kept(tmp_path, pragma):
    region = (
        f"for (int t = 0; t < 3; t++) if (B[t] > 4) {{\n{pragma}\nfor (int j = 0; j < n; j++) A[j] += t;\n}}"
    )
    text = function(region, ARGUMENTS, top=MACROS) + MAIN
    exported = load(tmp_path, text).apply("unroll t").export("c")
    assert output_of(tmp_path, exported, "-fopenmp") == output_of(tmp_path, text, "-fopenmp") == "4 6"
