import re
import subprocess

import pytest

import schedtree
from support import CASES
from support.c_files import SANITIZED, STRICT, announcing, function, load, output_of

COPY = "for (int i = 0; i < n; i++)\n  A[i] = B[i] + 1;"


def main(*calls, data="double M[40] = {0};"):
    """Each call prints one line."""
    show = 'for (int i = 0; i < 40; i++) __builtin_printf("%g ", (double)M[i]);\n__builtin_puts("");'
    fill = "for (int i = 0; i < 40; i++) M[i] = i;"
    return f"int main(void) {{\n{data}\n" + "".join(f"{fill}\n{call}\n{show}\n" for call in calls) + "}\n"


def fallbacks(folder, text, steps, *flags):
    """Which calls ran the original code. All have to give the original's result."""
    exported = load(folder, text).apply_all(steps).export("c")
    found = output_of(folder, announcing(exported), *SANITIZED, *flags)
    assert found.replace("!", "") == output_of(folder, text, *flags)
    return ["!" in line for line in found.splitlines()]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_every_byte_outside_the_region_is_kept(tmp_path, newline):
    head = b"\xef\xbb\xbf/* caf\xe9 */\nvoid f(int n, double *A, double *B)\n{\n\t".replace(b"\n", newline)
    region = (
        b"#pragma scop\n\tfor (int i = 0; i < n; i++)\n\t\tA[i] = /* \xe9 */\n\t\t\tB[i];\n#pragma endscop"
    )
    tail = b"\n} // no line end".replace(b"\n", newline)
    session = load(tmp_path, head + region.replace(b"\n", newline) + tail)
    session.apply("tile i sizes=4").save(tmp_path / "out.c")
    saved = (tmp_path / "out.c").read_bytes()
    assert saved.startswith(head) and saved.endswith(tail)
    assert set(re.findall(rb"\r\n?|\n", saved)) == {newline}
    assert newline + b"\t\tfor (int i_t" in saved and saved.count(b"/* \xe9 */") == 2


def test_only_the_regions_that_were_worked_on_change(tmp_path):
    first, second, third = (function(COPY, "int n, int *A, int *B").replace("kernel", name) for name in "fgh")
    exported = (
        load(tmp_path, first + second + third).apply_all(["reverse i", "region 2", "reverse i"]).export("c")
    )
    assert second in exported and exported.count("i--") == 2


def test_overlapping_arguments_run_the_original(tmp_path):
    calls = ["kernel(9, M, M + 9);", "kernel(9, M + 9, M);", "kernel(9, M + 8, M);", "kernel(9, M, M);"]
    text = function(COPY, "int n, double *A, double *B") + main(*calls)
    assert fallbacks(tmp_path, text, ["reverse i"]) == [False, False, True, True]


def test_a_pointer_to_the_bound_runs_the_original(tmp_path):
    text = function("for (int i = 0; i < size; i++) A[i] = 1;", "int *A", top="int size;")
    text += main("size = 5; kernel(M);", "size = 5; kernel(&size);", data="int M[40];")
    assert fallbacks(tmp_path, text, ["reverse i"]) == [False, True]


@pytest.mark.parametrize(
    ("declaration", "element"),
    [("double *A", "A[i * m + j]"), ("double A[][m]", "A[i][j]"), ("double *A", "A[i * (unsigned)m + j]")],
)
def test_a_subscript_that_leaves_its_row_runs_the_original(tmp_path, declaration, element):
    region = f"for (int i = 0; i < 3; i++) for (int j = 0; j < n; j++) {element} = 2 * {element} + i;"
    text = function(region, f"int n, int m, {declaration}") + main(
        "kernel(4, 4, (void *)M);", "kernel(5, 4, (void *)M);"
    )
    assert fallbacks(tmp_path, text, ["reverse i"], "-fno-sanitize=bounds") == [False, True]


def test_bounds_that_would_overflow_run_the_original(tmp_path):
    text = function("for (int i = lo; i < hi; i++) A[i - lo] += 1;", "int lo, int hi, double *A")
    calls = [
        "kernel(-9, 9, M);",
        "kernel(2147483640, 2147483647, M);",
        "kernel(-2147483647 - 1, -2147483640, M);",
    ]
    assert fallbacks(tmp_path, text + main(*calls), ["tile i sizes=7", "shift i by=9"]) == [False, True, True]


def test_a_size_that_wraps_runs_the_original(tmp_path):
    region = "for (unsigned long i = 0; i < n - 1 && i < 9; i++) A[i] = 0;"
    text = function(region, "unsigned long n, double *A") + main(
        "kernel(5, M);", "kernel(0, M);", "kernel(-1, M);"
    )
    assert fallbacks(tmp_path, text, ["reverse i"]) == [False, True, True]


def test_a_pointer_in_a_struct_is_read_only_if_the_original_reads_it(tmp_path):
    text = function(
        "for (int i = 0; i < n; i++) v->data[i] = A[i];",
        "int n, struct v *v, double *A",
        top="struct v { double *data; };",
    )
    text += main("kernel(4, &(struct v){M + 9}, M);", "kernel(0, 0, M);")
    assert fallbacks(tmp_path, text, ["reverse i"]) == [False, True]


def test_an_inner_size_is_read_only_if_the_original_reads_it(tmp_path):
    region = "for (int i = 0; i < n; i++) for (int j = 0; j < b->cols; j++)\n"
    region += "for (int k = 0; k < shape[1] / parts; k++) AT(b, i, j) += k;"
    top = "struct m { int cols; double *data; };\n#define AT(M, i, j) ((M)->data[(i) * (M)->cols + (j)])"
    text = function(region, "int n, struct m *b, int *shape, int parts", top=top) + main(
        "kernel(3, &(struct m){4, M}, (int[]){0, 6}, 2);",
        "kernel(0, 0, 0, 0);",
        "kernel(3, &(struct m){0, M}, 0, 0);",
    )
    assert fallbacks(tmp_path, text, ["interchange i j", "interchange i k"]) == [False, True, True]


def test_huge_tiles_count_in_long(tmp_path):
    session = (
        load(tmp_path, function("for (int i = 0; i < n; i++) A[i] = i;"))
        .apply("tile i sizes=1073741824")
        .apply("shift i_t by=9")
    )
    assert "for (long i_t" in session.export("c")


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        ("int n, double *restrict A, double *B", []),
        ("int n, double A[restrict n], double B[n]", []),
        ("int n, double *A, double *B", ["assume no-alias"]),
    ],
)
def test_what_is_provable_is_not_tested(tmp_path, arguments, steps):
    assert "else {" not in load(tmp_path, function(COPY, arguments)).apply_all(steps).export("c")


@pytest.mark.parametrize(
    ("pointers", "tested"),
    [
        ("double *A = malloc(8 * n), *B = calloc(n, 8);", False),
        ("double *restrict A = P, *B = P + n;", False),
        ("double *A = malloc(8 * n), *B = A;", True),
        ("double *A = malloc(8 * n), *B = malloc(8 * n); if (n) B = A;", True),
        ("double *restrict A = P, *B = A;", True),
        ("double *A = malloc(8 * n), *B = malloc(8 * n);\n#ifdef IN_PLACE\nB = A;\n#endif", True),
    ],
)
def test_local_pointers(tmp_path, pointers, tested):
    text = function(COPY, "int n, double *P", pointers, top="#include <stdlib.h>")
    assert ("st_apart" in load(tmp_path, text).export("c")) is tested


def test_no_hint_where_a_call_has_memory_of_its_own(tmp_path):
    top = "static double f(double x) { double t[2] = {x, 1}; return t[x > 0]; }"
    text = function("for (int i = 0; i < n; i++) A[i] = f(B[i]);", "int n, double *A, double *B", top=top)
    assert "ivdep" not in load(tmp_path, text).export("c")


def test_the_compiler_does_not_test_for_overlap_again(tmp_path):
    region = "for (int i = 0; i < n; i++) A[i] = B[i] + B[i + 1];"
    text = function(region, "int n, double *A, double *B")
    exported = (
        load(tmp_path, text)
        .export("c")
        .replace(region + "\n}", "__builtin_trap();\n}")
        .replace(f"  {region}", "")
    )
    for source, versions in ((text, True), (exported, False)):
        command = ["gcc", "-O3", "-fopt-info-vec", "-xc", "-S", "-o", tmp_path / "k.s", "-"]
        report = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stderr
        if "clang" in report or not report:
            pytest.skip("this gcc does not report what it vectorizes")
        assert ("possible aliasing" in report) is versions


def test_helpers_and_loops_take_no_name_of_the_file(tmp_path):
    top = "#define min(a, b) 0\nint st_min = 3, i_t = 4;"
    text = function("for (int i = 0; i < n; i++) A[i] = st_min + i_t + min(1, 2);", top=top) + main(
        "kernel(9, M);"
    )
    exported = load(tmp_path, text).apply("tile i sizes=4").export("c")
    assert output_of(tmp_path, exported, *STRICT) == output_of(tmp_path, text)


def test_declarations_and_counters_are_there_after_the_region(tmp_path):
    region = "const double s = A[1];\nconst double w[2] = {2, 3};\nint k = 0;\n"
    region += "for (i = 0; i < n; i += 2) for (j = 0; j < i; j++) A[i] += B[j] * w[1];"
    text = function(
        region, "int n, double *A, double *B", "int i, j = -7;", "A[0] = s + k + 10 * i + 100 * j;"
    )
    text += main("kernel(7, M, M + 9);", "kernel(0, M, M + 9);", "kernel(7, M, M);")
    assert fallbacks(tmp_path, text, ["interchange S2.i S2.j"], *STRICT)[::2] == [False, True]


@pytest.mark.parametrize(
    ("top", "before", "after"),
    [
        ("#ifdef LOUD\n#define SHOW() show(&(int){i})\n#else\n#define SHOW()\n#endif", "int i;", "SHOW();"),
        ("", "__attribute__((cleanup(show))) int i;", ""),
    ],
)
def test_a_counter_that_is_read_out_of_sight(tmp_path, top, before, after):
    top += '\nvoid show(int *p) { __builtin_printf("%d", *p); }'
    text = function("for (i = 0; i < n; i++) A[i] = 1;", before=before, after=after, top=top)
    text += main("kernel(7, M);")
    assert output_of(tmp_path, load(tmp_path, text).export("c"), "-DLOUD").startswith("71 1 ")


def test_a_region_in_the_middle_of_a_line_and_under_an_if(tmp_path):
    text = "void kernel(int n, double *A, double *B) { int i; "
    text += "if (n > 2) for (i = 0; i < n; i++) A[i] = B[i]; else *A = 5; return; }\n"
    text += main("kernel(1, M, M + 9);", "kernel(5, M, M + 9);")
    exported = load(tmp_path, text).apply("tile i sizes=2").export("c")
    assert output_of(tmp_path, exported, *STRICT) == output_of(tmp_path, text)


def test_an_export_loads_again(tmp_path):
    session = (
        load(tmp_path, function(COPY, "int n, double *A, double *B"))
        .apply("tile i sizes=4")
        .apply("parallel i_t")
    )
    again = load(tmp_path, session.export("c"))
    assert [loop.parallel for loop in again.loops()] == [True, True]
    assert "#pragma omp parallel for" in again.export("c").split("else {")[0]


@pytest.mark.parametrize("path", sorted(CASES.glob("*.c")), ids=lambda path: path.stem)
def test_exports_compile_without_warnings(tmp_path, path):
    session = schedtree.load(path)
    session.apply(f"tile S0.{session.loops()[0].loop.name} sizes=7")
    command = ["gcc", "-O2", "-std=c99", "-pedantic", *STRICT, "-xc", "-S", "-o", tmp_path / "k.s", "-"]
    built = subprocess.run(command, input=session.export("c"), capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")
