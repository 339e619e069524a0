"""Exports stay right where flags, the target, a callee or the caller's threads differ from what was loaded."""

from itertools import pairwise

import islpy as isl
import pytest

from schedtree.model.analysis.dataflow import direct_dependences
from schedtree.model.c.emit.c_file import write_c
from schedtree.model.c.reader import read_c
from schedtree.model.steps.call import Call
from schedtree.model.steps.state import State
from schedtree.model.support.errors import SchedtreeError
from support.c_files import announcing, function, load, output_of


@pytest.mark.parametrize(
    "top",
    [
        "#ifdef WHOLE\n#define T int\n#else\n#define T double\n#endif",
        "#ifdef WHOLE\ntypedef int T;\n#else\ntypedef double T;\n#endif",
    ],
)
def test_a_real_maximum_that_other_flags_make_an_integer_runs_the_original(tmp_path, top):
    region = "for (int i = 0; i < n; i++) if (A[i] > m) m = A[i];"
    text = function(region, "int n, T *A", "T m = -9;", '__builtin_printf("%d", (int)m);', top)
    session = load(tmp_path, text + "int main(void) { T A[] = {-5, -3, -4}; kernel(3, A); }")
    exported = announcing(session.apply_all(["assume reassociate", "parallel i"]).export("c"))
    assert output_of(tmp_path, exported, "-fopenmp") == "-3"
    assert output_of(tmp_path, exported, "-fopenmp", "-DWHOLE") == "!-3"


@pytest.mark.parametrize("clause", ["if(wide)", "num_threads(wide)", "schedule(static, wide)"])
def test_a_clause_depends_on_the_call_that_changes_its_variable(tmp_path, clause):
    top = "int wide = 1; static void widen(void) { wide = 4; }"
    region = f"widen();\n#pragma omp parallel for {clause}\nfor (int i = 0; i < n; i++) A[i] = i;"
    program = load(tmp_path, function(region, top=top)).state.program
    assert "flow S0 -> S1 on wide" in map(str, direct_dependences(program))


@pytest.mark.parametrize("step", ["pack i last", 'remap last "{ last[] -> [0] }"', "pack i B"])
def test_what_is_written_only_under_a_condition_is_not_copied_back(tmp_path, step):
    region = "for (int i = 0; i < n; i++) if (A[i] > B[i]) last = B[i] = A[i];"
    session = load(
        tmp_path, function(region, "int n, double *restrict A, double *restrict B", top="double last;")
    )
    with pytest.raises(SchedtreeError, match="written only under a condition"):
        session.apply(step)


@pytest.mark.parametrize(("steps", "is_kept"), [(["reverse i"], True), (["reverse i", "parallel i"], False)])
def test_the_first_rules_do_not_take_a_loop_off_its_threads(steps, is_kept):
    loop = "#pragma omp parallel for\nfor (int i = 0; i < n; i++) A[i] = i;"
    document = read_c(function(f"{loop}\nfor (int j = 0; j < n; j++) A[j] += j;").encode(), "k.c", rules=1)
    state = State.of(document, 0)
    for step in steps:
        state = Call.parse(step).apply(state)
    exported = write_c(document, {0: (state.program, state.tree)})
    assert "#pragma omp parallel for" in exported
    assert ("Not rewritten" in exported) == is_kept == ("i--" not in exported)


@pytest.mark.parametrize("bound", [r"n + '\xff'", "n + LAST", "n + ENUMERATED", "n + lengths[t]"])
def test_a_bound_that_rests_on_the_sign_of_char_is_tested(tmp_path, bound):
    region = f"for (int t = 0; t < 2; t++) for (int i = 0; i < {bound}; i++) A[t] += 1;"
    top = "#define LAST '\\377'\nenum { ENUMERATED = '\\xff' };\nconst char lengths[] = {-1, -1};"
    main = 'int main(void) { double A[2] = {0}; kernel(3, A); __builtin_printf("%g", A[1]); }'
    exported = load(tmp_path, function(region, top=top) + main).apply("reverse t").export("c")
    assert output_of(tmp_path, exported, "-fsigned-char") == "2"
    assert output_of(tmp_path, exported, "-funsigned-char") == "258"


def test_a_temporary_has_to_fit_the_addresses_of_the_target(tmp_path):
    session = load(tmp_path, function("for (int i = 0; i < n; i++) A[i] += i;"))
    exported = " ".join(session.apply('remap A "{ A[i] -> [i] }"').export("c").split())
    assert "<= (sizeof(void *) < 8 ? 1073741824.0 : 4294967296.0)" in exported


def test_going_to_a_region_with_a_race_is_not_refused(tmp_path):
    racing = function("#pragma omp parallel for\nfor (int i = 0; i < n; i++) A[i + 1] = A[i];")
    session = load(
        tmp_path, function("for (int i = 0; i < n; i++) A[i] = 0;") + racing.replace("kernel", "other")
    )
    session.apply("region 1")
    assert session.state.region == 1 and session.verdict.legal is False
    assert "!region" not in session.script()


@pytest.mark.parametrize("count", [1, 4])
def test_a_range_that_is_not_used_does_not_fail_the_test(tmp_path, count):
    names = [f"U{each}" for each in range(count)]
    stores = "".join(f"{name}[i] = " for name in names)
    region = f"for (int i = 0; i < n; i++) {{ A[i] += 1; if (wide > 1) {stores}V[i] = A[i]; }}"
    text = function(
        region, f"int n, int wide, double *A, double *V, {', '.join(f'double *{x}' for x in names)}"
    )
    main = f"""int main(void) {{
      double A[3] = {{0}};
      kernel(3, 1, A, 0{", 0" * count}), __builtin_printf("a");
      kernel(3, 1, A, A + 1{", A + 1" * count}), __builtin_printf("b");
      kernel(3, 2, A, A{", A" * count}), __builtin_printf("c");
    }}"""
    exported = load(tmp_path, text + main).apply("reverse i").export("c")
    assert output_of(tmp_path, announcing(exported), "-Wall", "-Wno-unknown-pragmas", "-Werror") == "ab!c"


def test_a_variable_tile_size_is_refused_for_a_huge_stride(tmp_path):
    region = "for (long i = 0; i < n; i += 1L << 34) A[i >> 34] = 1;"
    session = load(tmp_path, function(region, "long n, int m, double *A"))
    with pytest.raises(SchedtreeError, match="empty tiles"):
        session.apply("tile i sizes=m")


def test_dependences_of_strided_loops_that_isl_fails_on(tmp_path):
    region = """for (int i = -1; i <= n + 1; i += 2) {
      for (int j = 0; j <= i + 1; j += 2) s += j;
      for (int j = 1; j <= n; j++) s = j;
    }"""
    program = load(tmp_path, function(region, before="int s = 0;", after="*A = s;")).state.program
    runs = [
        f"{name}[{i}, {j}]"
        for i in range(-1, 6, 2)
        for name, values in (("S0", range(0, i + 2, 2)), ("S1", range(1, 5)))
        for j in values
    ]
    pairs = list(pairwise(runs))
    expected = {
        "output": pairs,
        "flow": [(a, b) for a, b in pairs if b.startswith("S0")],
        "anti": [(a, b) for a, b in pairs if a.startswith("S0")],
    }
    for kind, some in expected.items():
        found = isl.UnionMap("{ }")
        for each in direct_dependences(program):
            found = found.union(each.relation) if each.kind == kind else found
        found = found.intersect_params(isl.Set("[n] -> { : n = 4 }")).project_out_all_params()
        assert found.is_equal(isl.UnionMap(f"{{ {'; '.join(f'{a} -> {b}' for a, b in some)} }}")), kind


def test_a_size_under_conditions_on_several_remainders_loads(tmp_path):
    region = """for (int j = 1; j <= 1024; j++) {
      int q = j % 128 + 1, r = 3 * j % 128 + 1, s = 5 * j % 32 + 1;
      if (q >= a && q <= b) if (r >= c && r <= d) if (s >= e && s <= f) A[0] += A[s - start[0]];
    }"""
    text = function(region, "int a, int b, int c, int d, int e, int f, int *start, double *A")
    assert set(load(tmp_path, text).state.program.parameters) == set("abcdef")
