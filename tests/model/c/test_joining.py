"""A function is one region wherever it can be, unless a loop would be worse off for that."""

import subprocess

import pytest

import schedtree
from schedtree.model.c.reader import read_c
from support import ROOT

HEAD = """#include <stdio.h>
#include <stdlib.h>
int size = 9;
void work(void);
void f(int n, double *a, double *b, int *index) {
"""
FIRST = "for (int i = 0; i < n; i++) a[i] = i;"
SECOND = "for (int j = 0; j < n; j++) b[j] = a[j];"


def regions(*lines, rules=None):
    """The first and last of `lines` in each region, from 0."""
    document = read_c((HEAD + "\n".join(lines) + "\n}\n").encode(), "k.c", rules=rules)
    return [(each.lines[0] - 6, each.lines[-1] - 6) for each in document.outlines]


@pytest.mark.parametrize(
    "between",
    [
        "double scale = 2, unused[4];",
        "work();",
        'printf("%f\\n", a[0]);',
        "if (a[0] > 1) b[0] = 1;",
        "do a[0] /= 2; while (a[0] > 1);",
        "switch (n) { case 1: b[0] = 0; }",
        "second:",
    ],
)
def test_what_stands_between_loops_does_not_split_them(between):
    assert regions(FIRST, between, SECOND) == [(0, 2)]
    assert len(regions(FIRST, between, SECOND, rules=1)) == 2


@pytest.mark.parametrize(
    ("between", "last"),
    [
        ("if (a[0] > 1) return;", SECOND),
        ("if (a[0] > 1) goto end;", SECOND + " end:;"),
        ("work();", "for (int j = 0; j < size; j++) b[j] = 0;"),  # the export would keep the original code
        ("n = rand();", SECOND),
        ("b = malloc(80);", SECOND),
        ("int m = rand(); double scratch[m];", SECOND),  # it could not be moved to the front
        ("#define TWO 2", SECOND),
    ],
)
def test_a_split_is_only_where_it_has_to_be(between, last):
    assert regions(FIRST, "work();", FIRST, between, last) == [(0, 2), (4, 4)]


def test_a_loop_that_calls_is_not_passed_over():
    text = b"void g(int); void f(int *a) { for (int i = 0; i < 4; i++) a[i] = 0; }\n"
    text += b"void h(void) { for (int i = 0; i < 4; i++) g(i); }"
    assert [each.function for each in read_c(text, "k.c").outlines] == ["f", "h"]
    assert [each.function for each in read_c(text, "k.c", rules=1).outlines] == ["f"]


def test_an_outer_loop_is_left_out_only_if_it_harms_the_loops_inside():
    assert regions("for (int t = 0; t < 4; t++) {", FIRST, "work();", SECOND, "}") == [(0, 4)]
    harmed = "for (int j = 0; j < size; j++) b[j] = 0;"
    assert regions("for (int t = 0; t < 4; t++) {", FIRST, harmed, "work();", "}") == [(1, 2)]
    assert regions("for (int t = 0; t < 4; t++) {", FIRST, SECOND, "if (a[0] > 1) return;", "}") == [(1, 2)]


def test_a_while_loop_takes_its_start_along():
    assert regions("int i;", "i = 2;", "while (i < n) { a[i] = 0; i++; }") == [(1, 2)]


def test_a_joined_function_prints_the_same_after_steps(tmp_path):
    body = [FIRST, "const double top = a[n - 1];", "int half = n / 2;", 'printf("%g\\n", a[1]); work();']
    body += ["for (int j = 0; j < half; j++) b[j] = a[j] + top;", 'printf("%g %d\\n", top, half);']
    main = """double x[9], y[9];
void work(void) { static int calls; x[2] += ++calls; }
int main(void) { f(9, x, y, 0); f(5, x, x + 1, 0); for (int i = 0; i < 9; i++) printf("%g %g\\n", x[i], y[i]); }
"""
    (tmp_path / "main.c").write_text("#include <stdio.h>\nvoid f(int, double *, double *, int *);\n" + main)
    (tmp_path / "old.c").write_text(HEAD + "\n".join(body) + "\n}\n")
    session = schedtree.load(f"{tmp_path}/old.c:f").reverse("i").reverse("j")
    (tmp_path / "new.c").write_text(session.export("c"))
    assert "j--" in session.export("c")
    outputs = []
    for name in ("old", "new"):
        subprocess.run(["gcc", f"{name}.c", "main.c", "-o", name], cwd=tmp_path, check=True)
        outputs.append(subprocess.check_output(tmp_path / name))
    assert outputs[0] == outputs[1]


def test_a_script_of_the_first_release_finds_its_region():
    folder = ROOT / "tests/model/session/format1"
    assert schedtree.load(folder / "joined.sched").export("isl") == (folder / "joined.txt").read_text()
    assert len(schedtree.load(folder / "joined.c", scop=1).program.statements) == 3
