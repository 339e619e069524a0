import islpy as isl
import pytest

import schedtree
from support.c_files import function, has_access, load, output_of

TOP = "#define MIN(a, b) ((a) < (b) ? (a) : (b))\nstatic int most(int a, int b) { return a > b ? a : b; }"
LOOPS = [
    "for (int i = n; i > -4; i -= 3)",
    "for (int i = -n; i <= n; i = 2 + i)",
    "for (int i = most(0, n - 3); i < MIN(n, 7); ++i)",
    "for (int i = -7; i < n; i++) if (i % 3 == -1 || i / 2 == -1)",
    "for (int i = 0; i < n && i % 5 != 4; i++)",
    "for (int i = 0; i < (n > 4 ? 3 : n); i++)",
    "for (int i = 0;; i++) if (i >= n) break; else",
    "for (int i = 0; i < 9; i++) if (i == n) continue; else if (i > n + 2) break; else",
    "for (int i = 0; i < 9; i++) if ((unsigned)(i - 2) < 3 || (i & 3) == 3)",
    "for (unsigned char i = 250; i != 5; i++)",
    "for (unsigned char i = 0; i != 16; i += 65)",
    "for (unsigned char i = 3; i < 200; i--) if (i > 0)",
    "for (signed char i = 120; i > 0; i += 3)",
    "for (unsigned i = 5; i < 6; i--)",
    "for (unsigned long i = 5; i < 6; i--)",
    "for (unsigned long i = 5; i-- > 0;)",
]


@pytest.fixture(scope="module")
def visited(tmp_path_factory):
    """For each loop and each n, the values of i that compiled C runs through."""
    lines = [f'for (int n = -1; n < 9; n++) {{ {loop} printf("%d ", (int)i); puts(""); }}' for loop in LOOPS]
    text = f"#include <stdio.h>\n{TOP}\nint main(void) {{\n{chr(10).join(lines)}\n}}"
    rows = output_of(tmp_path_factory.mktemp("loops"), text).split("\n")
    return {
        loop: [[*map(int, row.split())] for row in rows[10 * at : 10 * at + 10]]
        for at, loop in enumerate(LOOPS)
    }


@pytest.mark.parametrize("loop", LOOPS)
def test_iterations_are_those_of_compiled_c(tmp_path, visited, loop):
    session = load(tmp_path, function(f"{loop} A[i] = 0;", top=TOP))
    (statement,) = session.program.statements
    assert session.program.tested.plain_is_universe()
    order = session.schedule.get_map().intersect_domain(statement.domain)
    elements = order.reverse().apply_range(statement.accesses[0].relation)
    for n, expected in enumerate(visited[loop], -1):
        points = []
        elements.intersect_params(isl.Set(f"[n] -> {{ : n = {n} }}")).wrap().foreach_point(points.append)
        pairs = sorted([int(str(point.get_multi_val().get_at(at))) for at in (0, 1)] for point in points)
        assert [element for _, element in pairs] == expected


def test_a_while_loop_with_a_counter_is_a_band(tmp_path):
    session = load(tmp_path, function("int i = 2;\nwhile (i < n) { A[i] = 1; i += 2; }"))
    (statement,) = session.program.statements
    assert statement.domain == isl.Set("[n] -> { S0[i] : 2 <= i < n and i mod 2 = 0 }")
    assert session.loop("i").parallel


def test_a_loop_that_ends_only_for_some_sizes_relies_on_those(tmp_path):
    program = load(tmp_path, function("for (int i = 0; i != n; i++) A[i] = 0;")).program
    assert program.tested == isl.Set("[n] -> { : n >= 0 }")


def test_an_endless_loop_keeps_its_iterations_in_order(tmp_path):
    region = "for (;;) { for (int j = 0; j < n; j++) A[j] = 0; B[0] = 1; }\nB[1] = 2;"
    session = load(tmp_path, function(region, "int n, double *restrict A, double *restrict B"))
    assert session.program.by_name["S2"].domain.is_empty()
    assert session.loop("j").parallel
    with pytest.raises(schedtree.IllegalStep):
        session.apply("distribute S0.t")
    assert "for (long t = 0;; t++)" in session.export("c")


@pytest.mark.parametrize(
    "body",
    [
        "if (A[i] > 0) A[i] = 1;",
        "while (A[i] > 1) A[i] /= 2;",
        "do A[i] /= 2; while (A[i] > 1);",
        "for (j = 0; j < A[i]; j++) A[i] -= j;",
        "for (j = 0; j < n; j++) { if (A[i] > j) break; A[i] += 1; }",
        "{ if (A[i] > 0) continue; A[i] = 2; }",
        "switch (i % 3) { case 0: A[i] = 1; break; default: ; }",
    ],
)
def test_what_depends_on_data_is_one_statement_in_a_free_loop(tmp_path, body):
    session = load(tmp_path, function(f"for (i = 0; i < n; i++) {body}", before="int i, j;"))
    (statement,) = session.program.statements
    assert has_access(statement, "may-write", "{ S0[i] -> A[i] }")
    assert session.loop("i").parallel
    assert "S0 is one statement" in session.program.notes[0]


def test_statements_before_a_data_dependent_continue_stay_apart(tmp_path):
    region = "for (int i = 0; i < n; i++) { A[i] = 1; if (A[i + n] > 0) continue; A[i] = 2; A[i] *= 3; }"
    first, rest = load(tmp_path, function(region)).program.statements
    assert first.source_text == "A[i] = 1;"
    assert rest.source_text.startswith("do {") and "A[i] *= 3;" in rest.source_text


def test_a_counter_gets_its_last_value_only_if_that_is_read(tmp_path):
    nest = "for (i = 0; i < n; i++) for (j = 0; j < i; j += 2) A[i] += j;"
    for after, implicit in [("", 0), ("for (j = 0; j < 3; j++) A[j] = 0;", 0), ("A[0] = j;", 1)]:
        session = load(tmp_path, function(nest, before="int i, j;", after=after))
        assert sum(statement.implicit for statement in session.program.statements) == implicit
        session.apply("interchange i S0.j")


def test_a_read_that_another_define_would_bring_back_counts(tmp_path):
    after = "#ifdef DEBUG\nA[0] = i;\n#endif"
    program = load(
        tmp_path, function("for (i = 0; i < n; i++) A[i] = 0;", before="int i;", after=after)
    ).program
    assert program.statements[-1].implicit


def test_a_counter_that_a_call_can_see_stays_in_its_loop(tmp_path):
    program = load(
        tmp_path, function("for (i = 0; i < n; i++) show();", top="int i; void show(void);")
    ).program
    assert program.statements[0].source_text == "for (i = 0; i < n; i++) show();"


def test_labels_name_statements_and_keywords_of_isl_are_renamed(tmp_path):
    region = "for (int min = 0; min < mod; min++) { init: größe[min] = 0; größe[min] += 1; }"
    session = load(tmp_path, function(region, "int mod, double *größe"))
    assert [statement.name for statement in session.program.statements] == ["init", "S1"]
    assert "größe[min_] = 0;" in session.code() and "min_ < mod;" in session.code()
