"""Reductions are found by their meaning, and the exported code gives what the original gives."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import schedtree
from support.c_files import function, load

REACH = Path(__file__).parents[2] / "cases" / "reach"
CLANG = shutil.which("clang-19") or shutil.which("clang")
BUILDS = [
    ("gcc", "-O1", "-fopenmp", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
    ("gcc", "-O2", "-fopenmp-simd"),
    ("gcc", "-O0", "-fsanitize=undefined", "-fno-sanitize-recover=all"),
    *([(CLANG, "-O2", "-fopenmp"), (CLANG, "-O2", "-fopenmp-simd")] if CLANG else []),
]
TOP = """
#include <limits.h>
#include <math.h>
#include <stdio.h>
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define AT(m, i, j) m[(i) * 8 + (j)]
#define RAISE(m, v) if ((v) > m) m = (v)
static inline int least(int a, int b) { return a < b ? a : b; }
static int most(int a, int b) { if (a < b) return b; return a; }
static int first(int a, int b) { return a < b ? a : a; }
struct totals { int sum; float top; };
"""
ARGUMENTS = (
    "int n, const int *restrict v, const int *restrict big, const unsigned char *restrict c, "
    "const float *restrict x, int *restrict h, float *restrict y, struct totals *restrict t"
)
BEFORE = "int s = 5, k = 0; long w = 1; unsigned short u = 3; _Bool b = 0; float m = -INFINITY, r = 0;"
AFTER = 'printf("%d %d %ld %d %d %g %g\\n", s, k, w, u, b, m, r);'
MAIN = """
int main(void) {
  static int v[64], big[64], h[300]; static unsigned char c[64]; static float x[64], y[300];
  for (int i = 0; i < 64; i++) {
    v[i] = i * 37 % 23; c[i] = i * 91 % 251; x[i] = i * 11 % 17 - 8;
    big[i] = (i + 1) / 2 % 2 ? -2000000000 : 2000000000;
  }
  big[0] = 0, big[1] = 0, big[2] = 2000000000, big[3] = -2000000000;
  for (int i = 4; i < 64; i++) big[i] = i % 2 ? -big[i - 1] : i % 3 ? 2000000000 : -2000000000;
  for (int n = 0; n <= 32; n += 8) {
    struct totals t = {1, -20};
    CALLS
    unsigned long long sum = t.sum + 7 * (int)t.top;
    for (int i = 0; i < 300; i++) sum = sum * 31 + h[i] + 3 * (int)y[i];
    printf("%llu\\n", sum);
  }
}
"""
EXACT = [
    ("s += v[i];", "+"),
    ("s = s + v[i] - c[i];", "+"),
    ("s = v[i] - c[i] + s;", "+"),
    ("s = v[i] & 1 ? s + c[i] : s;", "+"),
    ("if (v[i] > 4) k++;", "+"),
    ("if (v[i] > 9) { s += v[i]; k--; } else w += c[i];", "+"),
    ("for (int j = v[i]; j; j /= 2) k += j & 1;", "+"),
    ("u *= c[i] | 1;", "*"),
    ("s ^= v[i];", "^"),
    ("s = s & ~(v[i] == 3);", "&"),
    ("b |= v[i] == 3;", "|"),
    ("s = v[i] < 30 && s;", "&&"),
    ("s = v[i] > 30 || s;", "||"),
    ("if (c[i] > 99) k = v[i] == 5 || k;", "||"),
    ("h[c[i] & 3] = v[i] > 20 || h[c[i] & 3];", "||"),
    ("if (v[i] == 5) k = 7;", "=7"),
    ("if (v[i] > s) s = v[i];", "max"),
    ("if (c[i] & 1 && s >= v[i]) { s = v[i]; }", "min"),
    ("s = s < c[i] ? c[i] : s;", "max"),
    ("s = MAX(s, v[i + 1] * 2);", "max"),
    ("RAISE(s, v[i]);", "max"),
    ("s = least(v[i], s);", "min"),
    ("s = most(s, v[i]);", "max"),
    ("t->sum += v[i];", "+"),
    ("h[3] -= v[i];", "+"),
    ("h[c[i]]++;", "+"),
    ("h[v[i] % 7] += c[i];", "+"),
    ("h[c[i] >> 4] = MAX(h[c[i] >> 4], v[i]);", "max"),
    ("h[c[i]] = 1;", "=1"),
    ("h[v[i]] = h[v[i]] + c[i];", "+"),
    ("for (int j = 0; j < 3; j++) h[v[i + j] + 40] -= c[i];", "+"),
    ("h[v[i] * 12] ^= c[i];", "^"),
    ("if (c[i] > 9) h[v[i]]++;", "+"),
    ("if (c[i] > h[v[i]]) h[v[i]] = c[i];", "max"),
    ("for (int j = 1; j < n; j++) h[j + 2] += v[i + j];", "+"),
    ("for (int j = 0; j < 8; j++) AT(h, 2, j) += v[i + j];", "+"),
    ("for (int j = 0; j < 4; j++) for (int l = 0; l < n; l++) h[j * n + l] += v[i + j] * l;", "+"),
]
ASSUMED = [
    ("r += x[i];", "+"),
    ("if (x[i] > m) m = x[i];", "max"),
    ("m = fmaxf(m, x[i] - INFINITY);", "fmax"),
    ("r = x[i] < r ? x[i] : r;", "min"),
    ("t->top = fmaxf(t->top, x[i]);", "fmax"),
    ("s = s && v[i] < 30;", "&&"),
    ("for (int j = 0; j < n; j++) y[j] += x[i + j];", "+"),
    ("for (int j = 0; j < n; j++) if (x[i + j] > y[j]) y[j] = x[i + j];", "max"),
]
NOT_REDUCTIONS = [
    "s = v[i] - s;",
    "s += x[i];",
    "s = s * 2 + v[i];",
    "s += s & v[i];",
    "b ^= v[i];",
    "if (i % 3) h[i] = k++;",
    "while (k++ < v[i]) h[i]++;",
    "if (v[i] > s) s = c[i];",
    "if (v[i] > s) { s = v[i]; k = i; }",
    "if (v[i] > u) u = v[i];",
    "if (v[i] + 1u > s) s = v[i] + 1u;",
    "if (x[i] > s) s = x[i];",
    "s = first(v[i], s);",
    "s = MAX(s, v[i]) + 1;",
    "if (v[i]) k = 1; else if (c[i]) k = 2;",
    "if (v[i]) { s += v[i]; h[i] = s; }",
    "if (v[i]) s += v[i]; else s *= 2;",
]


def outputs(folder, text, builds=BUILDS):
    """What a program prints on three threads, for each way to build it."""
    (folder / "program.c").write_text(text)
    for build in builds:
        command = [*build, "-I", REACH, "program.c", "-lm", "-o", "program"]
        built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr
        threads = {**os.environ, "OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
        ran = subprocess.run([folder / "program"], capture_output=True, text=True, env=threads, timeout=60)
        assert ran.returncode == 0, ran.stderr
        yield ran.stdout


def assert_same(folder, original, exported, builds=BUILDS):
    (expected,) = outputs(folder, original, [("gcc", "-fsanitize=undefined", "-fno-sanitize-recover=all")])
    assert expected
    for build, found in zip(builds, outputs(folder, exported, builds), strict=True):
        assert found == expected, build


def kernel(statement):
    return function(f"for (int i = 0; i < n; i++) {statement}", ARGUMENTS, BEFORE, AFTER, TOP)


def compare_all(folder, cases, builds=BUILDS):
    """Put the kernels into one program, which is much faster to build than one for each."""
    originals, exports = [], []
    for number, (statement, steps) in enumerate(cases):
        text = kernel(statement)
        exported = load(folder, text).apply_all(steps).export("c")
        for collected, each in ((originals, text), (exports, exported)):
            collected.append(each.removeprefix(TOP).replace("void kernel(", f"void kernel{number}("))
    calls = "".join(f"kernel{number}(n, v, big, c, x, h, y, &t);" for number in range(len(cases)))
    main = MAIN.replace("CALLS", calls)
    assert_same(folder, TOP + "".join(originals) + main, TOP + "".join(exports) + main, builds)


@pytest.mark.parametrize(("statement", "operator"), EXACT + ASSUMED)
def test_the_operator_is_found_and_only_exact_ones_need_no_assumption(tmp_path, statement, operator):
    session = load(tmp_path, kernel(statement))
    assert {a.reduction for s in session.program.statements for a in s.accesses if a.reduction} == {operator}
    assert session.apply("!parallel i").verdict.legal == ((statement, operator) in EXACT)


@pytest.mark.parametrize("statement", NOT_REDUCTIONS)
def test_what_only_looks_like_a_reduction_keeps_its_order(tmp_path, statement):
    assert (
        load(tmp_path, kernel(statement)).apply_all(["assume reassociate", "!reverse i"]).verdict.legal
        is False
    )


@pytest.mark.parametrize("steps", [["vectorize i", "parallel i"], ["vectorize i"]], ids=" ".join)
def test_shared_reductions_give_the_same_results(tmp_path, steps):
    cases = [(statement, steps) for statement, _ in EXACT]
    cases += [(statement, ["assume reassociate", *steps]) for statement, _ in ASSUMED]
    compare_all(tmp_path, cases, BUILDS[1::3] if steps == ["vectorize i"] else BUILDS[::3])


def test_another_order_brings_no_overflow(tmp_path):
    rows = "for (int j = 0; j < 2; j++) "
    cases = [
        (rows + "k += big[2 * i + j];", ["interchange i j"]),
        (rows + "k = k + big[2 * i + j];", ["tile i j sizes=4,1"]),
        (rows + "k += big[2 * i + j];", ["interchange i j", "pack i big"]),
        (rows + "h[0] -= big[2 * i + j];", ["interchange i j", "parallel j"]),
        (rows + "k += big[2 * i + j];", ["parallel i", "vectorize j"]),
        (rows + "h[j] += v[i];", ["parallel i", "parallel j", "vectorize j"]),
        (rows + "h[i] += big[2 * i + j];", ["parallel i", "vectorize j"]),
        ("{ k += big[2 * i]; k += big[2 * i + 1]; }", ["distribute i"]),
        ("{ int z = 0; " + rows + "z += big[2 * i + j]; h[i] = z; }", ["parallel j"]),
    ]
    compare_all(tmp_path, cases, BUILDS[::2])


@pytest.mark.parametrize("steps", [[], ["tile i sizes=4"], ["unroll i factor=2"]])
def test_a_sum_in_its_old_order_stays_as_written(tmp_path, steps):
    assert "(unsigned)" not in load(tmp_path, kernel("s += v[i];")).apply_all(steps).export("c")


@pytest.mark.parametrize(
    ("statement", "is_copied", "is_atomic"),
    [("h[c[i]]++;", True, False), ("h[v[i]]++;", True, True), ("if (c[i]) h[v[i]]++;", False, True)],
)
def test_only_an_array_without_bounds_is_updated_atomically(tmp_path, statement, is_copied, is_atomic):
    code = load(tmp_path, kernel(statement)).apply("parallel i").code()
    assert ("h_part" in code, "omp atomic" in code) == (is_copied, is_atomic)


def test_a_histogram_with_a_declared_size_is_copied(tmp_path):
    top = "#include <stdio.h>\nint hist[16], table[4][9];"
    region = "for (int i = 0; i < n; i++) { hist[key[i]]++; table[i % 4][key[i] / 2] += i; }"
    main = """int main(void) {
      int key[99];
      for (int i = 0; i < 99; i++) key[i] = i * i % 16;
      kernel(99, key);
      for (int i = 0; i < 16; i++) printf("%d %d\\n", hist[i], table[i % 4][i / 2]);
    }"""
    text = function(region, "int n, const int *restrict key", top=top) + main
    exported = load(tmp_path, text).apply("parallel i").export("c")
    assert "omp atomic" not in exported
    assert_same(tmp_path, text, exported, BUILDS[::3])


COLUMN_SUMS = """#include "check.h"
int main(void) { static float s[37], a[50 * 37]; for (int i = 0; i < 50 * 37; i++) a[i] = rnd(9);
  colsum(50, 37, s, a); colsum(0, 2000000000, s, a); dump(s, sizeof s); }"""
MAXIMA = """#include "check.h"
int main(void) { float v[70]; for (int i = 0; i < 70; i++) v[i] = i % 9 == 4 ? NAN : rnd(99);
  printf("%g %g %g\\n", top(70, v), top2(70, v), top3(70, v)); }"""
ROWS = """#include "check.h"
int main(void) { static double a[9][64]; filld(a, 9 * 64); f(9, a); dump(a, sizeof a); }"""
EACH_MAXIMUM = [
    step for at in range(3) for step in (f"region {at}", "assume reassociate", "vectorize i", "parallel i")
]


@pytest.mark.parametrize(
    ("name", "steps", "main"),
    [
        ("array_reduction.c", ["assume reassociate", "parallel i"], COLUMN_SUMS),
        ("guarded_sum.c", ["assume reassociate", "parallel c"], ""),
        ("grey_counts.c", ["parallel y"], ""),
        ("if_max.c", EACH_MAXIMUM, MAXIMA),
        ("flag_firstprivate.c", ["privatize k damp", "parallel k"], ""),
        ("privatize_order.c", ["privatize i t", "privatize i k", "parallel i"], ROWS),
        ("permuted_scatter.c", ["assume independent k", "parallel k"], ""),
    ],
    ids=lambda value: value if str(value).endswith(".c") else "",
)
def test_ordinary_code_runs_on_several_threads(tmp_path, name, steps, main):
    exported = schedtree.load(REACH / name).apply_all(steps).export("c")
    assert "#pragma omp parallel" in exported and "#pragma omp atomic" not in exported
    assert_same(tmp_path, (REACH / name).read_text() + main, exported + main, BUILDS[::3])
