import pickle

import pytest

import schedtree
from schedtree.model.c.reader import read_c
from support.c_files import function, load

LOOP = "for (int i = 0; i < n; i++) A[i] = 0;"


def refusal(text, *cflags):
    with pytest.raises(schedtree.SchedtreeError) as caught:
        read_c(text if isinstance(text, bytes) else text.encode(), "k.c", cflags).region(0)
    return str(caught.value)


def test_every_reason_comes_with_line_and_column():
    region = 'for (int i = 0; i < n; i++) {\n  if (A[i]) return;\n#define X\n#undef X\n  __asm__("");\n  goto out;\n}'
    lines = refusal(function(region, after="out:;")).splitlines()
    assert [line.split(": ")[0] for line in lines] == [
        "k.c:7:13",
        "k.c:8:1",
        "k.c:9:1",
        "k.c:10:3",
        "k.c:11:3",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (function("A[0] = ;"), "k.c:6:8: expected expression"),
        (function("A[0] = x;", top='#include "lost.h"'), "name its folder with -I"),
        (function("B[0] = 1;", top="real B[4];"), "the declaration of B has an error"),
        (function("break;", before="while (n) {", after="}"), "belongs to a statement outside"),
        (function("#pragma omp single\n" + LOOP), "#pragma omp single cannot be kept"),
        (function(LOOP, before="#ifdef X\nif (n > 2)\n#endif"), "controls the region's first statement"),
        (function("{ static int calls; calls++; }"), "declare the static variable calls"),
        (function("fesetround(0);", top="int fesetround(int);"), "floating-point state"),
        (
            function("{ __attribute__((cleanup(f))) int a = 0; }", top="void f(int *);"),
            "cleanup function of a",
        ),
        (function("n++; double B[n];"), "declare B before the region"),
        (function("if (n) {", after="}"), "whole statements of one block"),
        (function("A[0] = 1; }", before="{"), "whole statements of one block"),
        (function(LOOP).replace("#pragma endscop", ""), "k.c:5:1: #pragma scop has no #pragma endscop"),
        ("int w;\n#pragma scop\nint x;\n#pragma endscop\n", "not inside a function"),
        ("void f(int *p) {\n  while (*p) p++;\n}", "k.c:2:3: this loop is not static"),
        ("", "no #pragma scop"),
        (function(LOOP).encode("utf-16"), "save it as UTF-8"),
        (function("A[0] = " + "1 + " * 100_000 + "1;"), "deeper than the limit"),
        (function("A[0] = " + "- " * 100_000 + "1;"), "deeper than the limit"),
        (function("if (n) " * 100_000 + ";"), "deeper than the limit"),
        (function(LOOP, top='#include "/dev/zero"'), "not a regular file"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(text, message):
    assert message in refusal(text)


@pytest.mark.parametrize(
    "flags", [["-fplugin=x.so"], ["-o", "x"], ["-I"], ["-D", "1x"], ["-DA=1\n#include <x>"], ["-std=cuda"]]
)
def test_only_harmless_flags_are_accepted(flags):
    assert flags[0][:2] in refusal(function(LOOP), *flags)


def test_headers_are_found_beside_the_file_and_through_flags(tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "beside.h").write_text("#include <far.h>\n")
    (tmp_path / "include" / "far.h").write_text("#ifndef OFF\n#define SIZE 9\n#endif\n")
    text = function("for (int i = 0; i < SIZE; i++) A[i] = 0;", top='#include "beside.h"')
    assert [*load(tmp_path, text, "-I", str(tmp_path / "include"), "-DOFF", "-UOFF").program.parameters] == [
        "SIZE"
    ]


def test_a_missing_header_is_not_buried_under_what_follows_from_it():
    lines = refusal(function("A[0] = x;\n" * 30, top='#include "lost.h"')).splitlines()
    assert len(lines) == 2 and "'lost.h' file not found" in lines[0]


def test_a_bad_region_does_not_block_the_others():
    text = function("return;") + function(LOOP).replace("kernel", "second") + "#if 0\n#pragma scop\n#endif\n"
    document = read_c(text.encode(), "k.c")
    assert document.titles == ("kernel, lines 5-7", "second, lines 14-16")
    assert len(document.region(1).statements) == 1


def test_documents_and_programs_pickle():
    document = read_c(function(LOOP).encode(), "k.c")
    program = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(document)).region(0)))
    assert program.statements[0].domain == document.region(0).statements[0].domain


def test_without_pragmas_the_largest_static_regions_are_listed():
    text = """\
int puts(const char *);
void f(int n, double *A, int more) {
  for (int i = 0; i < n; i++) A[i] = 0;
  A[0] = 1;
  for (int i = 1; i < n; i++) A[i] += A[i - 1];
  puts("");
  while (A[0] < more) {
    for (int i = 0; i < n; i++)
      A[i] *= 2;
    if (A[1]) return;
  }
}
"""
    document = read_c(text.encode(), "k.c")
    assert document.titles == ("f, lines 3-5", "f, lines 8-9")
    assert len(document.region(0).statements) == 3


@pytest.mark.parametrize("marked", [False, True])
def test_a_bare_nest(tmp_path, marked):
    nest = "for (i = 1; i < N; i++)\n  for (j = 0; j < min(i, M); j++)\n    S: a[i][j] = c * sqrt(a[i - 1][j]);\n"
    session = load(tmp_path, f"#pragma scop\n{nest}#pragma endscop\n" if marked else nest)
    assert sorted(session.program.parameters) == ["M", "N"]
    assert [loop.parallel for loop in session.loops()] == [False, True]
    assert "a[i][j] = c * sqrt(a[i - 1][j]);" in session.apply("interchange S.i S.j").export("c")


def test_a_thousand_statements_keep_their_order():
    region = "\n".join(f"for (int i = 0; i < n; i++) A[i] += {at};" for at in range(1000))
    statements = read_c(function(region).encode(), "k.c").region(0).statements
    assert [statement.source_text for statement in statements] == [f"A[i] += {at};" for at in range(1000)]
