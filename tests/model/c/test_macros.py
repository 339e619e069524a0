import pytest

from support.c_files import function, load, output_of

MAIN = """
int main(void) {
  static double A[400];
  kernel(5, A);
  for (int i = 0; i < 400; i++) __builtin_printf("%g ", A[i]);
}
"""


@pytest.mark.parametrize(
    ("top", "region", "loops"),
    [
        ("", "for (int i = 0; i < N; i++) A[N - 1 - i] = i;", 1),
        ("#define LAST (N - 1)", "for (int i = LAST; i >= 0; i--) A[i] = i;", 1),
        ("#define LOOSE N + 1", "for (int i = 0; i < 2 * LOOSE; i++) A[i] = i;", 1),
        ("#define MIN(a, b) (a < b ? a : b)", "for (int i = 0; i < MIN(N, n + 3); i++) A[i] = i;", 1),
        ("#define SQ(a) a * a", "for (int i = 0; i < SQ(N); i++) A[i] = i;", 1),
        (
            "#define W N\n#define AT(i, j) A[(i) * W + (j)]",
            "for (int i = 0; i < n; i++) for (int j = 0; j < N; j++) AT(i, j) = i - j;",
            2,
        ),
        ("#define EACH(v) for (int v = 0; v < N; v++)", "EACH(i) EACH(j) A[i + 10 * j] = i;", 2),
        ("#define HERE A[i]", "for (int i = 0; i < N; i++) HERE = i + 1;", 1),
        ("#define BOTH(i) A[i] = 1; A[i + 20] = i", "for (int i = 0; i < N; i++) { BOTH(i); }", 1),
        ("#define BOTH A[1] += 1; A[20] += 2", "for (int i = 0; i < N; i++) BOTH;", 0),
        ("#define FILL for (int i = 0; i < N; i++) A[i] = i", "FILL;", 0),
        ("#define SIZE(x) (sizeof #x + x)", "for (int i = N; i > 0; i--) A[i] = SIZE(i);", 1),
        (
            "char T[N];\n#define COUNT(a) (sizeof(a) / sizeof *(a))",
            "for (int i = 0; i < COUNT(T); i++) A[i] = i;",
            1,
        ),
        ("#define NEG(a) (-(a))", "for (int i = 0; i < NEG(NEG(30 / n)); i++) A[i] = i;", 1),
        ("enum { E = N };", "for (int i = 0; i < E; i++) A[i] = i;", 1),
        ("", "for (int i = 0; i < 30; i += N) A[i] = i;", 1),
        ("", "for (int i = 0; i < 30; i++) if (i % N == 1) A[i] = i;", 1),
    ],
)
def test_the_export_is_right_for_another_define(tmp_path, top, region, loops):
    text = function(region, top=top) + MAIN
    session = load(tmp_path, text, "-D", "N=4")
    assert len(session.loops()) == loops
    if loops:
        session.apply("tile S0.i sizes=3").apply("reverse S0.i")
    assert output_of(tmp_path, session.export("c"), "-DN=7") == output_of(tmp_path, text, "-DN=7")


def test_macros_stay_unexpanded(tmp_path):
    top = "#define N 10\n#define TWICE(x) ((x) + (x))"
    code = load(tmp_path, function("for (int i = 0; i < N; i++) A[i] = TWICE(A[i + 1]);", top=top)).code()
    assert "i < (N)" in code and "TWICE(A[i + 1])" in code


def test_a_macro_of_the_system_is_a_number(tmp_path):
    program = load(
        tmp_path, function("for (int i = 0; i < CHAR_BIT; i++) A[i] = 0;", top="#include <limits.h>")
    ).program
    assert not program.parameters


def test_names_of_macros_are_reserved_and_counters_are_not(tmp_path):
    top = "#include <limits.h>\n#if 0\n#define i_t 1\n#endif"
    reserved = load(
        tmp_path, function("for (int i = 0; i < n; i++) A[i] = 0;", top=top), "-Dj"
    ).program.reserved
    assert {"i_t", "j", "INT_MAX", "kernel", "n"} <= reserved and "i" not in reserved
