"""Updates and types that are spelled in a roundabout way are exported as well as plain ones."""

import shutil
import subprocess

import pytest

import schedtree
from support.c_files import function, load, output_of

CLANG = shutil.which("clang-19") or shutil.which("clang")
TOP = "#include <stdio.h>\n#define ADD(x) *p += x\ntypedef const int fixed;\n"
MAIN = """
int main(void) {
  int v[40], h[40] = {0};
  for (int i = 0; i < 40; i++) v[i] = i * 37 % 23;
  kernel(40, v, h);
  for (int i = 0; i < 40; i++) printf("%d ", h[i]);
}
"""
LOOP = "for (int i = 0; i < n; i++)"
POINTED = f"unsigned *p = &s;\n{LOOP}"
NEVER = "for (int i = 40; i < n; i++)"
IN_TEAM = "#pragma omp parallel\n{{\n{}\n#pragma scop\n#pragma omp for\n{}\n#pragma endscop\n}}"


def program(region, top=""):
    arguments = "int n, fixed *restrict v, int *restrict h"
    return function(region, arguments, "unsigned s = 1;", "h[39] = s;", TOP + top) + MAIN


@pytest.mark.parametrize(
    ("region", "step"),
    [
        (f"{POINTED} *p += v[i];", "parallel i"),
        (f"{POINTED} p[0] += v[i];", "parallel i reduction=+:s"),
        (f"{POINTED} s = *p + v[i];", "parallel i"),
        (f"{POINTED} ADD(v[i]);", "parallel i"),
        (f"{POINTED} if (v[i] > 5) *p = 7;", "parallel i"),
        (f"{LOOP} if (v[i] & 1) (h[v[i]]++);", "parallel i"),
        (f"{LOOP} s = v[i] > 99 || s;", "parallel i reduction=||:s"),
        ("s = 5;\nfor (int i = 40; i < n; i++) s = v[i] < 99 && s;", "parallel i reduction=&&:s"),
        (f"s = 5;\n#pragma omp parallel for\n{NEVER} s = v[i] > 99 || s;", "parallel i reduction=||:s"),
        (f"{LOOP} h[i] = v[i];", "pack /0 v"),
    ],
)
def test_the_export_prints_the_same(tmp_path, monkeypatch, region, step):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    text = program(region)
    exported = load(tmp_path, text).apply(step).export("c")
    assert output_of(tmp_path, exported, "-fopenmp") == output_of(tmp_path, text)


@pytest.mark.skipif(not CLANG, reason="clang is not installed")
@pytest.mark.parametrize(
    "struct",
    [
        "struct __attribute__((packed)) bin { char c; int n; };",
        "#pragma pack(push, 1)\nstruct bin { char c; int n; };\n#pragma pack(pop)",
    ],
)
def test_a_packed_member_needs_no_library(tmp_path, struct):
    text = program(f"{LOOP} bins[v[i]].n++;", f"{struct}\nstruct bin all[23], *restrict bins = all;")
    (tmp_path / "exported.c").write_text(load(tmp_path, text).apply("parallel i").export("c"))
    subprocess.run([CLANG, "-fopenmp", "exported.c"], cwd=tmp_path, check=True)


def test_a_struct_with_a_const_member_is_not_copied(tmp_path):
    top = "struct id { const int n; } ids[40]; static int of(struct id id) { return id.n; }"
    with pytest.raises(schedtree.SchedtreeError, match="const member"):
        load(tmp_path, program(f"{LOOP} h[i] = of(ids[i]);", top)).apply("pack /0 ids")


def unmarked(body):
    return f"{TOP}void kernel(int n, int *v, int *h) {{\nint s = 5;\n{body}\nh[39] = s;\n}}{MAIN}"


def test_a_reduction_that_is_added_to_an_omp_for_keeps_the_result(tmp_path):
    text = unmarked(IN_TEAM.format("", f"{NEVER} s = v[i] < 99 && s;"))
    exported = load(tmp_path, text).apply("parallel i reduction=&&:s").export("c")
    assert output_of(tmp_path, exported, "-fopenmp") == output_of(tmp_path, text)


@pytest.mark.parametrize(
    ("body", "clause", "cause"),
    [
        (f"#pragma omp for\n{LOOP} s += v[i];", "+:s", "s is private"),
        (IN_TEAM.format("int own = 0;", f"{LOOP} own += v[i];"), "+:own", "own is private"),
        (f"int t = 0;\n#pragma omp parallel for firstprivate(t)\n{LOOP} t += v[i];", "+:t", "t is private"),
        (IN_TEAM.format("", f"{LOOP} s = v[i] > 99 || s;"), "||:s", "make s a bool"),
    ],
)
def test_a_reduction_that_openmp_cannot_express_is_refused(tmp_path, body, clause, cause):
    with pytest.raises(schedtree.SchedtreeError, match=cause):
        load(tmp_path, unmarked(body)).apply(f"parallel S0.i reduction={clause}")
