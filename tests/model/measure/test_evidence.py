"""`verify` sees all that a region leaves behind, and says "same" only on evidence."""

from pathlib import Path

import pytest

import schedtree
from schedtree.model.measure.results import CouldNotCheck
from support import forced_steps
from support.c_files import function, load
from support.running import QUICK

WRONG = Path(__file__).parents[2] / "cases" / "wrong"
LOOP = "for (int i = 1; i < n; i++)"
HEADERS = "#include <errno.h>\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
IM2COL = """
static float pixel(float *im, int height, int width, int row, int col, int channel, int pad) {
  row -= pad; col -= pad;
  if (row < 0 || col < 0 || row >= height || col >= width) return 0;
  return im[col + width * (row + height * channel)];
}
void unfold(float *im, int channels, int height, int width, int ksize, int stride, int pad, float *out) {
  int c, h, w;
  int rows = (height + 2 * pad - ksize) / stride + 1, columns = (width + 2 * pad - ksize) / stride + 1;
  int planes = channels * ksize * ksize;
  for (c = 0; c < planes; ++c) {
    int dx = c % ksize, dy = (c / ksize) % ksize, channel = c / ksize / ksize;
    for (h = 0; h < rows; ++h)
      for (w = 0; w < columns; ++w) {
        int row = dy + h * stride, col = dx + w * stride, at = (c * rows + h) * columns + w;
        out[at] = pixel(im, height, width, row, col, channel, pad);
      }
  }
}
"""


def test_what_a_library_call_writes_is_compared():
    result = schedtree.load(WRONG / "verify_memcpy.c").apply("!reverse i").verify(**QUICK)
    assert not result.ok and ": A[2][0] is" in result.summary


def test_standard_error_is_compared(tmp_path):
    assert not schedtree.load(WRONG / "verify_stderr.c").apply("!reverse i").verify(**QUICK).ok
    session = load(tmp_path, function(f'{LOOP} fprintf(stderr, "%d", i);', "int n", top=HEADERS))
    assert "on standard error" in session.apply("!reverse i").verify(**QUICK).summary


def test_a_private_array_stays_an_array():
    session = schedtree.load(WRONG / "verify_private_array.c").apply_all(["privatize i row", "parallel i"])
    assert session.verify(compiler="gcc", params={"n": 34}).details[0] == f"{34 * 64} values were compared"


def test_integers_outside_the_model_can_be_set():
    session = schedtree.load(WRONG / "verify_oob.c").apply_all(["assume no-alias", "parallel c"])
    sizes = {"C": 18, "oh": 5, "ow": 6, "H": 900, "W": 900, "k": 3, "step": 2, "pad": 1}
    summary = session.verify(**QUICK, params=sizes).summary
    assert summary.startswith("same") and all(f"{name}={value}" in summary for name, value in sizes.items())
    assert session.verify(**QUICK, params={"C": 12, "oh": 7}).ok


def test_an_image_is_unfolded_into_columns(tmp_path):
    session = load(tmp_path, IM2COL).apply_all(["assume no-alias", "parallel c"])
    assert session.verify(**QUICK, params={"planes": 27, "rows": 9, "columns": 11}).ok
    with pytest.raises(schedtree.SchedtreeError, match="the type of pad holds"):
        session.verify(**QUICK, params={"pad": 2**40})


def test_fast_math_is_explained_and_not_taken_for_a_difference():
    session = schedtree.load(WRONG / "fast_math.c").apply_all(["interchange k j"])
    result = session.verify(compiler="gcc", flags="-Ofast", params={"n": 50})
    assert result.ok and "up to rounding" in result.summary and "`assume reassociate`" in str(result)


@pytest.mark.parametrize(
    ("top", "arguments", "statement", "expected"),
    [
        ("void f(int i) { static int h; h = 3 * h + i; if (h == -5) puts(\"\"); }", "", "f(i);", "a static variable"),
        ("void f(int);", ", double *A", "f(i);", "last is"),
        ("struct s { char c; int *p; };\nvoid f(struct s *s, int i) { s->p[9000] = i; }",
         ", struct s *s", "f(s, i);", "s[0].p[9000] is"),
        ("int *kept;\nvoid f(int i) { static int *p; p = realloc(p, 4 * i + 400); *p = i; }", "", "f(i);", "not as in"),
        ("void f(int i) { exit(i); }", "", "f(i);", "exits with status 2"),
        ("", ", FILE *out", 'fprintf(out, "%d", i);', "to a stream"),
        ("void f(int i) { errno = i; }", "", "f(i);", "errno is 1, and 2"),
        ("", ", double *A", "if (A[i] == 4711.5) A[i] = A[i - 1];", "A["),
    ],
)  # fmt: skip
def test_every_effect_is_compared(tmp_path, top, arguments, statement, expected):
    text = function(f"{LOOP} {statement}", f"int n{arguments}", top=HEADERS + top)
    text += "int last;\nvoid f(int i) { last = i; }" if top == "void f(int);" else ""
    result = load(tmp_path, text).apply("!reverse i").verify(**QUICK)
    assert not result.ok and expected in result.summary


def test_a_false_assumption_about_another_file_shows(tmp_path):
    (tmp_path / "other.c").write_text(
        "static int last;\ndouble f(int i) { int old = last; last = i; return old < 0; }"
    )
    session = load(tmp_path, function(f"{LOOP} A[i] = f(i);", top="double f(int);"))
    session.apply_all(["assume pure f", "reverse i"])
    result = session.verify(compiler="gcc", flags=f"-O1 {tmp_path / 'other.c'}")
    assert not result.ok and "a static variable" in result.summary


def test_sizes_grow_past_the_largest_tile(tmp_path):
    region = f"{LOOP} for (int j = 0; j < m; j++) A[i][j] = A[i - 1][j + 1] / 2;"
    session = load(tmp_path, function(region, "int n, int m, double A[n][m + 1]"))
    result = session.apply("!tile i j sizes=4,50000").verify(**QUICK)
    assert not result.ok and "m=50001" in result.summary


def test_sizes_grow_until_each_statement_iterates(tmp_path):
    region = f"{LOOP} for (int j = 0; j < m; j++) {{ x[j] = i; if (j > 290) A[i][j] = A[i - 1][j + 1]; }}"
    session = load(tmp_path, function(region, "int n, int m, double A[][400], int *x"))
    assert not session.apply("!interchange i j").verify(**QUICK).ok


def test_a_race_shows_without_luck(tmp_path):
    session = load(tmp_path, function(f"{LOOP} A[i] = A[i + 1];")).apply("!vectorize i")
    assert "last to first" in str(session.verify(**QUICK))


@pytest.mark.parametrize(
    ("statement", "steps", "params", "cause"),
    [
        ("A[i] = i;", ["reverse i"], {"n": 2}, "the loop i never ran more than once"),
        ("A[i] = A[i - 40];", ["!reverse i"], {"n": 30}, "make the state illegal never ran"),
        ("A[i] = i + (A[i - 1] * A[i] == 1e9 + i);", ["!reverse i"], {}, "the state is illegal"),
        ("A[i] = A[i] * A[i] == 7e9 + i ? rand() : 1;", ["assume pure rand", "reverse i"], {}, "was never true"),
        ("A[i] = getpid() + i;", ["assume pure getpid", "reverse i"], {}, "two runs of the original itself differ"),
    ],
)  # fmt: skip
def test_it_says_why_it_could_not_check(tmp_path, statement, steps, params, cause):
    top = "int getpid(void), rand(void);"
    session = load(tmp_path, function(f"{LOOP} {statement}", top=top)).apply_all(steps)
    with pytest.raises(CouldNotCheck, match=f"(?s)^could not check: .*{cause}"):
        session.verify(**QUICK, params=params)


def test_an_access_outside_the_data_is_blamed_on_its_own_side(tmp_path, monkeypatch):
    session = load(tmp_path, function(f"{LOOP} A[i] = i;")).apply("reverse i")
    monkeypatch.setattr("schedtree.model.measure.subject.region_text", lambda *_: "A[-1] = 0;")
    assert "the transformed code touches A[-1], which is outside" in session.verify(**QUICK).summary
    far = load(
        tmp_path,
        function(f"{LOOP} A[i] = f(A);", top="double f(double *A) { return A[(int)A[0] | 1 << 29]; }"),
    )
    with pytest.raises(CouldNotCheck, match=r"the original touches A\[536870912\], which is outside"):
        far.verify(**QUICK, params={"n": 3})


def test_a_region_that_is_the_body_of_a_loop(tmp_path):
    loop = "for (int i = 0; i < n; i += (int)A[i])\n#pragma scop\n"
    loop += "  for (int j = 1; j < i; j++) A[j] += A[j - 1];\n#pragma endscop\n"
    session = load(tmp_path, f"void f(int n, double *A) {{ {loop} }}")
    assert "i=5" in session.verify(**QUICK, params={"i": 5}).summary


def test_an_include_folder_is_no_file_of_arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arguments").write_text(". -no-such-flag")
    assert load(tmp_path, function(f"{LOOP} A[i] = i;"), "-I@arguments").verify(**QUICK, params={"n": 4}).ok


def test_forced_steps_that_change_the_output_are_never_the_same(tmp_path):
    assert [case.answer for case in forced_steps.cases(tmp_path, 3, seed=1)] == ["differ"] * 3
