import re
import threading

import pytest

import schedtree
from schedtree.model.measure.settings import Cancelled, Watch
from support import EXAMPLES
from support.c_files import function, load
from support.running import QUICK

GRID = "for (int i = 1; i < n; i++) for (int j = 0; j < m; j++)"
SHIFTED = "for (int i = 1; i < n; i++) A[i] = A[i - 1];"
SUM = function(
    "for (int i = 0; i < n; i++) s += A[i];", "int n, float *A, float *r", "float s = 0;", "*r = s;"
)


@pytest.mark.parametrize("name", ["blur", "filter", "heat", "norms", "trisolve"])
def test_the_examples_keep_their_results(name):
    session = schedtree.load(EXAMPLES / f"{name}.sched")
    result = session.verify(**QUICK)
    assert result.ok and int(result.details[0].split()[0]) > 1000
    assert session.history.current.verification is result


def test_the_first_differing_element_is_named(tmp_path):
    region = "for (int i = 0; i < n; i++) A[i] = 10 * i; for (int i = 3; i < n; i++) A[i] = A[i - 1] + 1;"
    result = (
        load(tmp_path, function(region, "int n, int *A"))
        .apply("!reverse S1.i")
        .verify(**QUICK, params={"n": 9})
    )
    assert not result.ok
    assert str(result) == "results differ at n=9: A[4] is 31, and 22 in the original\n  5 of 9 values differ"


MEMBERS = "struct g { int rows, columns; double *v; };\n#define n g->rows\n#define m g->columns"
GLOBALS = "#define n 50\n#define m 3\nstatic double A[n][m];\nconst int w[] = {2, 3};"


@pytest.mark.parametrize(
    ("top", "arguments", "before", "statement"),
    [
        ("", "int n, int m, double *A", "", "A[i * m + j] = A[(i - 1) * m + j];"),
        ("", "int n, int m, double **A", "", "A[i][j] = A[i - 1][j];"),
        ("", "int n, int m, int ld, float A[][ld]", "", "A[i][j] = A[i - 1][j];"),
        ("", "size_t n, size_t m, short A[n][m]", "", "A[i][j] = A[i - 1][j];"),
        ("", "int n, int m, double *restrict A, int *restrict at", "", "A[at[i]] = A[at[i - 1]] + j;"),
        ("", "int n, int m, long double *A", "", "A[-i] = A[1 - i];"),
        ("", "int n, int m, double _Complex *A", "", "A[i] = A[i - 1];"),
        ("struct p { double x; int k; };", "int n, int m, struct p *A", "", "A[i].x = A[i - 1].x + A[i].k;"),
        (MEMBERS, "struct g *g", "", "g->v[i] = g->v[i - 1];"),
        (GLOBALS, "void", "", "A[i][j] = w[1] * A[i - 1][j];"),
        ("enum { n = 20 };\nstatic double half(double);", "double *A", "const int m = 4;", "A[i] = half(A[i - 1]);"),
        ("#include <stdio.h>", "int n, int m", "", 'printf("%d\\n", i);'),
    ],
)  # fmt: skip
def test_data_is_set_up_and_compared_however_it_is_declared(tmp_path, top, arguments, before, statement):
    text = function(f"{GRID} {statement}", arguments, before, top=f"#include <stddef.h>\n{top}")
    text += "static double half(double x) { return x / 2; }\n"
    text += "int elsewhere(void);\nint main(void) { return elsewhere(); }"
    session = load(tmp_path, text)
    flags = {"compiler": "gcc", "flags": "-fsanitize=address"}
    sizes = {"n": 12, "m": 3} if " n, " in arguments else {}
    assert session.verify(**flags, params=sizes).ok
    assert not session.apply("!reverse i").verify(**QUICK).ok


def test_a_bare_nest_and_a_problem_with_text_run(tmp_path):
    bare = load(tmp_path, "for (i = 1; i < n; i++) for (j = 0; j < n; j++) A[i][j] = c * sqrt(A[i - 1][j]);")
    typed = schedtree.Session(
        '{ domain: "[n] -> { S[i] : 0 < i < n }", child: { schedule: "[{ S[i] -> [(i)] }]" } }',
        reads="{ S[i] -> A[i - 1] }",
        writes="{ S[i] -> A[i] }",
        texts={"S": "A[i] = alpha * A[i - 1];"},
    )
    for session in (bare, typed):
        assert "bit for bit" in session.apply("tile i sizes=4").verify(**QUICK).summary
        assert not session.apply("!reverse i").verify(**QUICK).ok


def test_rounding_may_differ_only_with_reassociation(tmp_path):
    assert re.search(r": s is [-.\d]+, and", load(tmp_path, SUM).apply("!reverse i").verify(**QUICK).summary)
    result = load(tmp_path, SUM).apply("assume reassociate").apply("reverse i").verify(**QUICK)
    assert result.ok and "up to rounding" in result.summary
    wrong = load(tmp_path, function(SHIFTED)).apply("assume reassociate").apply("!reverse i")
    assert not wrong.verify(**QUICK).ok


def test_some_data_is_negative(tmp_path):
    region = "for (int i = 1; i < n; i++) A[i] = A[i] < 0 ? A[i - 1] : A[i];"
    assert not load(tmp_path, function(region)).apply("!reverse i").verify(**QUICK).ok


def test_the_fallback_does_not_pass_for_the_rewritten_code(tmp_path):
    session = load(tmp_path, function(f"{GRID} A[i * ld + j] += 1;", "int n, int m, int ld, double *A"))
    session.apply("interchange i j")
    assert session.verify(**QUICK).ok
    with pytest.raises(schedtree.SchedtreeError, match="ruled out"):
        session.verify(**QUICK, params={"n": 5, "m": 9, "ld": 4})
    session = load(tmp_path, function(f"{GRID} A[i][j] += 1;", "int n, int m, double A[][8]"))
    session.apply("interchange i j")
    with pytest.raises(schedtree.SchedtreeError, match=r"past the end|ruled out"):
        session.verify(**QUICK, params={"n": 5, "m": 9})


def test_a_failed_run_time_test_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr("schedtree.model.measure.subject.region_text", lambda *given: given[-1])
    with pytest.raises(schedtree.SchedtreeError, match="failed its run-time test"):
        load(tmp_path, function(SHIFTED)).apply("tile i").verify(**QUICK, params={"n": 4})


def test_every_changed_region_is_verified():
    session = schedtree.load(EXAMPLES / "norms.c").apply("!reverse i").apply("region 1")
    assert session.verify(**QUICK).summary.startswith("in region 0, results differ")


def test_results_that_hide_differences_are_pointed_out(tmp_path):
    session = load(tmp_path, function("for (int i = 0; i < n; i++) A[i] = i < 7 ? A[i] * 0 / 0 : i;"))
    assert "7 of them are infinite or NaN" in str(session.verify(**QUICK, params={"n": 9}))
    with pytest.raises(schedtree.SchedtreeError, match=r"could not check: .* are infinite or NaN"):
        session.verify(**QUICK, params={"n": 7})


@pytest.mark.parametrize(
    ("region", "settings", "message"),
    [
        (SHIFTED, {"compiler": "no-such-cc"}, "the compiler 'no-such-cc' is not installed"),
        (SHIFTED, {"flags": "-fno-such-flag"}, r"gcc cannot compile the original\n.*no-such-flag"),
        (SHIFTED, {"params": {"k": 3}}, "there is no size k; the sizes are n"),
        (SHIFTED, {"params": {"n": 10**9}, "memory": 500}, "more memory than the limit of 500 MB"),
        (SHIFTED, {"threads": 0}, "threads has to be"),
        ("for (int i = 0; i < n; i++) A[i] = f(i);", {}, "uses f, which the file does not define"),
        ("for (int i = 0; i < n; i++) A[i] = raise(11);", {"params": {"n": 1}}, r"crashed \(Segmentation fault\)"),
        ("for (int i = 0; i < n; i++) A[i] = pause();", {"params": {"n": 1}, "timeout": 2}, "the limit of 2 s"),
    ],
)  # fmt: skip
def test_failures_are_clear(tmp_path, region, settings, message):
    session = load(tmp_path, function(region, top="int f(int), raise(int), pause(void);"))
    with pytest.raises(schedtree.SchedtreeError, match=message):
        session.verify(**QUICK | settings)


def test_it_can_be_stopped(tmp_path):
    stop = threading.Event()
    watch = Watch(lambda text, _: text.startswith("comparing") and stop.set(), stop)
    with pytest.raises(Cancelled):
        load(tmp_path, function(SHIFTED)).verify(**QUICK, watch=watch)


def test_buffers_that_are_swapped_get_data(tmp_path):
    sweep = "for (int i = 1; i < n - 1; i++) b[i] = a[i - 1] + a[i + 1];"
    region = f"for (int t = 0; t < m; t++) {{ {sweep} double *c = a; a = b; b = c; }}"
    session = load(tmp_path, function(region, "int n, int m, double *a, double *b"))
    assert session.apply("tile S0.i sizes=4").verify(**QUICK, params={"n": 30, "m": 5}).ok
    assert not session.apply("!distribute S0.t").verify(**QUICK, params={"n": 30, "m": 5}).ok


def test_types_of_the_function_itself(tmp_path):
    before = "enum { N = 50 }; typedef struct { double x, v; } P; static P p[N];"
    text = function("for (int i = 1; i < N; i++) p[i].x += p[i - 1].x;", "void", before)
    session = load(tmp_path, text)
    assert session.verify(**QUICK).ok and not session.apply("!reverse i").verify(**QUICK).ok


def test_a_size_that_only_a_quotient_has_gets_large_enough(tmp_path):
    region = "for (int b = 0; b < n / (2 * m); b++) for (int j = 0; j < m; j++) A[b][j] += 1;"
    assert load(tmp_path, function(region, "int n, int m, double A[][m]")).verify(**QUICK).ok


def test_data_that_cannot_be_made_up_is_refused(tmp_path):
    text = function(
        "for (int i = 0; i < n; i++) g->d[i] = 0;", "int n, struct g *g", top="struct g { int k, d[]; };"
    )
    with pytest.raises(schedtree.SchedtreeError, match="d, which is a flexible array member"):
        load(tmp_path, text).verify(**QUICK)
