"""What the reader does not model stays whole and in order, and what it relies on is tested."""

import pytest

import schedtree
from schedtree.model.c.parse.flags import parse_flags
from support.c_files import STRICT, announcing, function, load, output_of

ARGUMENTS = "int n, double *restrict A, double *restrict B"
MAIN = """
int main(void) {
  double A[40], B[40];
  for (int i = 0; i < 40; i++) A[i] = i, B[i] = i * i;
  kernel(9, A, B);
  for (int i = 0; i < 40; i++) __builtin_printf("%g %g ", A[i], B[i]);
}
"""


def loop(body, top="", before=""):
    return function(f"for (int i = 1; i < n; i++) {{\n{body}\n}}", ARGUMENTS, before, top=top) + MAIN


def is_legal(session, step):
    return session.apply(step, force=True).verdict.legal


GET = "double get(int i) { return i; }"
HIDDEN = [
    (f"{GET}\n#pragma weak get", "get(i)", "`weak`"),
    (f"{GET}\ndouble get(int) __attribute__((weak));", "get(i)", "`weak`"),
    (
        f"#ifdef HOOKS\n#define HOOK __attribute__((weak))\n#else\n#define HOOK\n#endif\nHOOK {GET}",
        "get(i)",
        "`weak`",
    ),
    (f"__attribute__((only_gcc_knows)) {GET}", "get(i)", "`only_gcc_knows`"),
    (f'__attribute__((optimize("O0"))) {GET}', "get(i)", "`optimize`"),
    ('double sqrt(double) __asm__("other");', "sqrt(i)", "`asm`"),
    ("double y1(double);", "y1(i)", "calls of y1"),
    (
        "void f(int *);\nint get(int i) { int x __attribute__((cleanup(f))) = i; return x; }",
        "get(i)",
        "`cleanup`",
    ),
    ("int get(int i) {\n#pragma omp barrier\nreturn i; }", "get(i)", "#pragma omp barrier"),
    ("int get(int i) { if (i < 0) for (;;); return i; }", "get(i)", "may not return"),
    ("int get(int i) { lost(i) = 1; return i; }", "get(i)", "it has an error"),
    ('#include "faulty.h"', "get(i)", "it has an error"),
    ('double a[9]; extern double b[9] __attribute__((alias("a")));', "b[i]", "`alias` of b"),
    ('extern double b[9] __asm__("a");', "b[i]", "`asm` of b"),
    ("_Atomic int ready;", "ready", "_Atomic"),
    ("int ready;", "__atomic_load_n(&ready, 2)", "__atomic_load_n"),
]


@pytest.mark.parametrize(("top", "value", "cause"), HIDDEN)
def test_what_is_not_understood_is_a_barrier_with_a_reason(tmp_path, top, value, cause):
    (tmp_path / "faulty.h").write_text("static int get(int i) { count = i; return i; }\n")
    text = loop(f"A[i] = {value};\nB[i] = 0;", top)
    assert any(cause in note for note in load(tmp_path, text).program.notes)
    assert not is_legal(load(tmp_path, text), "distribute i")


@pytest.mark.parametrize(
    ("top", "value"),
    [
        (f"static inline __attribute__((always_inline, hot)) {GET}", "get(i)"),
        ("double get(int) __attribute__((const));", "get(i)"),
        ("#include <math.h>\n#include <errno.h> /* errno */", "sqrt(i) + isnan(B[i])"),
        ("#include <tgmath.h>", "pow(B[i], 2)"),
        ("double b[9] __attribute__((aligned(64)));", "b[i]"),
        (
            "#include <stddef.h>\nstruct p { int x, y; };",
            "(struct p){.y = i}.y + offsetof(struct p, y) + (i ?: 2)",
        ),
    ],
)
def test_what_is_understood_stays_free(tmp_path, top, value):
    assert is_legal(load(tmp_path, loop(f"A[i] = {value};", top)), "parallel i")


def test_a_call_that_may_not_return_orders_everything_until_it_is_assumed_pure(tmp_path):
    text = loop("check(i);\nB[i] = 1 / A[i];", "void check(int);")
    assert not is_legal(load(tmp_path, text), "distribute i")
    assert is_legal(load(tmp_path, text).apply("assume pure check"), "distribute i")
    with pytest.raises(schedtree.SchedtreeError, match="assume pure check"):
        load(tmp_path, text).apply("pack /0 B")
    assert is_legal(load(tmp_path, loop('printf("%d", i);\nB[i] = 1;', "#include <stdio.h>")), "distribute i")


@pytest.mark.parametrize(
    ("top", "claim"),
    [
        ("#include <errno.h>\nint failed(void) { return errno; }", "sqrt"),
        ("#include <fenv.h>\nvoid up(void) { fesetround(FE_UPWARD); }", "fesetround"),
    ],
)
def test_state_of_a_thread_that_the_file_uses_stays_in_that_thread(tmp_path, top, claim):
    text = loop("A[i] = sqrt(B[i]);", f"#include <math.h>\n{top}")
    assert not is_legal(load(tmp_path, text), "parallel i")
    assert is_legal(load(tmp_path, text).apply(f"assume pure {claim}"), "parallel i")


PRAGMA = "#define PRAGMA(x) _Pragma(#x)\n#define ATOMIC_ADD(x, v) PRAGMA(omp atomic) x += v"


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("#pragma omp atomic\nA[0] += i;", "#pragma omp atomic"),
        (
            "#ifdef _OPENMP\n#pragma omp critical(sum)\n#endif\n{ A[0] += i; B[0] = A[0]; }",
            "omp critical(sum)",
        ),
        ("if (i > 2)\nPRAGMA(omp atomic) A[0] += i;", "PRAGMA(omp atomic)"),
        ("if (B[i] > 9) {\n#pragma omp atomic\nA[0] += i;\n}", "#pragma omp atomic"),
        ("ATOMIC_ADD(A[0], i);", "ATOMIC_ADD"),
        ("#pragma STDC FP_CONTRACT OFF\nA[i] = B[i] * 3 + 1;", "FP_CONTRACT OFF"),
        ("B[i] = 1; { PRAGMA(clang fp contract(off)) A[i] = B[i] * 3 + 1; }", "clang fp"),
    ],
)
def test_a_pragma_with_a_meaning_stays_on_its_code(tmp_path, body, kept):
    text = loop(body, PRAGMA)
    session = load(tmp_path, text).apply("unroll i factor=2")
    assert session.code().count(kept) >= 2
    assert output_of(tmp_path, session.export("c"), "-fopenmp") == output_of(tmp_path, text, "-fopenmp")
    if "fp" not in kept.lower():
        assert not is_legal(load(tmp_path, text).apply("assume reassociate"), "reverse i")


def test_a_refusal_names_the_barrier(tmp_path):
    session = load(tmp_path, loop("#pragma omp atomic\nA[i] += 1;\nB[i] = 0;"))
    with pytest.raises(
        schedtree.SchedtreeError, match=r"nothing may pass #pragma omp atomic at \S*kernel.c:\d+"
    ):
        session.apply("distribute i")


def test_a_hint_that_is_left_behind_is_named(tmp_path):
    session = load(tmp_path, loop("#pragma GCC unroll 4\nfor (int j = 0; j < n; j++) A[j] += i;"))
    assert len(session.loops()) == 2 and any("#pragma GCC unroll" in note for note in session.program.notes)


FILL = "for (int i = 0; i < n; i++) A[i] = 0;"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (loop("#pragma HLS pipeline\nA[i] = 0;"), "#pragma HLS pipeline cannot be kept"),
        (loop("PRAGMA(pack(1)) A[i] = 0;", PRAGMA), "#pragma pack cannot be kept"),
        (function(f"#pragma clang fp contract(off)\n{FILL}"), "#pragma clang fp applies to more"),
        (function(f"#pragma omp for allocate(n)\n{FILL}"), "clause allocate"),
        (function(f"#pragma omp simd linear(n)\n{FILL}"), "n is linear"),
        (
            function(
                "#pragma omp parallel for private(t)\nfor (int i = 0; i < n; i++) A[i] = t = i;",
                before="double t = 1, *p = &t;",
                after="A[0] = *p;",
            ),
            "t is private",
        ),
        (loop("_Generic(0, int: A[i]) = 1;"), "what this changes is not modelled"),
        (loop("A[i] = !__builtin_alloca(i);"), "depends on the blocks"),
        (loop("A[i] = __COUNTER__;"), "__COUNTER__"),
        (function(f"p = (double[]){{1, 2}};\n{FILL}", before="double *p;"), "compound literal outlives"),
        (function("grow(); double B[size];", top="int size; void grow(void);"), "declare B before"),
        (loop("A[i] = LAST;", "enum { FIRST = LOST, LAST };"), "declaration of LAST has an error"),
        (loop("A[i] = (real)i / 2;", "typedef lost real;"), "declaration of real has an error"),
        (loop("STEP(n); A[i] = 0;", '#include "lost.h"'), "declaration of STEP is missing"),
        (loop("A[i] = std::sqrt(2);", "#include <cmath>"), r"this is C\+\+"),
        (loop("twice(A[i]);", "void twice(double &x) { x *= 2; }"), r"this is C\+\+"),
        ("def f(a):\n    for i in range(9):\n        a[i] = 0\n", "this is Python"),
        ("subroutine f(a)\n  do i = 1, 9\n    a(i) = 0\n  end do\nend\n", "this is Fortran"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_refusals_name_their_cause(tmp_path, text, message):
    with pytest.raises(schedtree.SchedtreeError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize(("name", "language"), [("k.cu", "CUDA"), ("k.F90", "Fortran"), ("k.py", "Python")])
def test_another_language_is_known_by_its_extension(tmp_path, name, language):
    (tmp_path / name).write_text(function(FILL))
    with pytest.raises(schedtree.SchedtreeError, match=f"this is {language}"):
        schedtree.load(tmp_path / name)


def test_a_type_that_may_alias_does(tmp_path):
    def text(attribute):
        body = "for (int i = 0; i < n; i++) A[i] = p[k[i]];"
        top = f"typedef long word {attribute}; typedef word *words;"
        return function(body, "int n, double *A, words p, int *restrict k", top=top)

    assert is_legal(load(tmp_path, text("")), "reverse i")
    assert not is_legal(load(tmp_path, text("__attribute__((may_alias))")), "reverse i")


@pytest.mark.parametrize(
    ("top", "region"),
    [
        ("int k; int first(int a, int b) { return a; }", "for (int i = 0; i < first(n, k++); i++) A[i] = k;"),
        ("", "for (int i = 0; i < n; i++) { double x = ({ if (B[i] > 9) continue; 1; }); A[i] = x; }"),
        (
            "",
            "for (int i = 0; i < n; i++) { double *p; p = (double[]){i, 2}; if (B[i] > 9) continue; A[i] = *p; }",
        ),
        ("typedef char T;", "for (int i = 0; i < n; i++) { A[i] = sizeof(T); { double T = i; B[i] = T; } }"),
    ],
)
def test_the_export_does_what_the_source_does(tmp_path, top, region):
    text = function(region, ARGUMENTS, top=top) + MAIN
    flags = ["-O1", "-fsanitize=address"]
    assert output_of(tmp_path, load(tmp_path, text).export("c"), *flags) == output_of(tmp_path, text, *flags)


def default(name, body):
    return f"#ifndef {name.partition('(')[0]}\n#define {name} {body}\n#endif"


def either(other, usual):
    return f"#ifdef OTHER\n{other}\n#else\n{usual}\n#endif"


# The source, the flags that it is loaded with, flags that keep the rewritten loops, and flags that do not.
OTHER_FLAGS = [
    (loop("A[i + 2 * N] += B[i];"), "-DN=13", "-DN=14", "-DN=8+2"),
    (loop("if (i - 5 < N) A[i] = 1;", default("N", "2")), "", "-DN=3", "-DN=2u"),
    (loop("A[i] += K;", default("K", "1.5")), "", "-DK=2", "-DK=A[4]"),
    (loop("A[i] += FROM[i - 1];"), "-DFROM=B", "-DFROM=B", "-DFROM=A"),
    (loop("A[i] += AT(i, 1);", default("AT(i, d)", "B[i - /* left */ d]")), "", "", "-DAT(i,d)=A[i-d]"),
    (loop("A[(T)(i * 64) / 64] += i;", default("T", "long")), "", "", "-DT=_Bool"),
]


@pytest.mark.parametrize(
    ("text", "loaded", "fitting", "other"), OTHER_FLAGS, ids=[row[3] for row in OTHER_FLAGS]
)
def test_a_macro_that_flags_can_define_is_tested(tmp_path, text, loaded, fitting, other):
    exported = announcing(load(tmp_path, text, *loaded.split()).apply("reverse i").export("c"))
    assert output_of(tmp_path, exported, *fitting.split(), *STRICT, "-Wno-unused") == output_of(
        tmp_path, text, *fitting.split()
    )
    assert output_of(tmp_path, exported, other) == "!" + output_of(tmp_path, text, other)


HINT = '_Pragma("GCC ivdep") for (int q = 0; q < 1; q++)'


@pytest.mark.parametrize(
    "text",
    [
        loop(
            "STEP(i);",
            either(f"#define STEP(i) {HINT} A[i] += A[i - 1]", f"#define STEP(i) {HINT} A[i] += B[i]"),
        ),
        loop("A[i] += AT(i);", either("#define AT(i) A[i - 1]", "#define AT(i) A[i - 0]")),
        loop("if (i CMP 4) A[i] = 0;", either("#define CMP <", "#define CMP >")),
        loop("T k = i * 64; A[k / 64] = i;", either("#define T unsigned char", "#define T long")),
        loop(
            "A[(U)(i * 64) / 64] = i;",
            either("typedef unsigned char T;", "typedef long T;") + "\ntypedef T U;",
        ),
        loop("A[i] += B[i - 1];", either("#define R", "#define R restrict"))
        .replace("*restrict", "*R")
        .replace("kernel(9, A, B)", "kernel(9, A, A)"),
    ],
    ids=["pragma", "offset", "operator", "type", "typedef", "restrict"],
)
def test_definitions_that_make_other_accesses_get_the_original(tmp_path, text):
    exported = load(tmp_path, text).apply("reverse i").export("c")
    assert output_of(tmp_path, exported, "-DOTHER") == output_of(tmp_path, text, "-DOTHER")


@pytest.mark.parametrize("flags", [["-I@more"], ["-I", "@more"]])
def test_a_folder_is_never_a_file_of_arguments(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "more").write_text(". -DREAD\n")
    (tmp_path / "@more").mkdir()
    (tmp_path / "@more" / "inside.h").write_text("#ifdef READ\n#error\n#endif\n")
    text = loop("A[i] = 0;", "#include <inside.h>")
    assert output_of(tmp_path, text, *parse_flags(flags).arguments)
    assert load(tmp_path, text, *flags).apply("reverse i").verify().ok
