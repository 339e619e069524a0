"""C++ regions: what is modelled, what stays in order, and that exports compute what the original does."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

import schedtree
from schedtree.model.c.survey.run import survey_data

KERNELS = Path(__file__).parents[2] / "cases" / "cpp" / "kernels.cpp"
STEPS = {
    "scale": "interchange i j",
    "heat::smooth": "reverse i",
    "gather": "reverse i",
    "multiply": "reverse i",
    "twice": "reverse x_at",
    "ramp": "reverse i",
    "number": "reverse i",
    "fill": "interchange i j",
}
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")


def printed(source, compiler, folder, *flags):
    subprocess.run(
        [compiler, "-std=c++17", "-D_GLIBCXX_ASSERTIONS", *flags, source, "-o", folder / "run"], check=True
    )
    return subprocess.check_output([folder / "run"], text=True)


def first_loop(code, name="k.cpp", cflags=()):
    return survey_data(code.encode(), name, [*cflags], 60)[-1]


@needs_compiler
def test_exports_print_the_same_with_equal_arguments_and_other_instances(tmp_path):
    path = Path(shutil.copy(KERNELS, tmp_path))
    for function, step in STEPS.items():
        session = schedtree.load(f"{path}:{function}")
        session.apply(step)
        before = path.read_text()
        path.write_text(session.export("c"))
        assert path.read_text().count("for (") > before.count("for (") or function == "fill"
    assert "if constexpr (__is_same(T, double) && N == 4)" in path.read_text()
    assert "if constexpr (__is_same(U, float))" in path.read_text()
    expected = printed(KERNELS, "g++", tmp_path)
    for compiler in filter(shutil.which, ("g++", "clang++", "clang++-19")):
        assert printed(path, compiler, tmp_path) == expected


@needs_compiler
def test_exports_find_the_same_names_types_and_ranges(tmp_path):
    original = KERNELS.with_name("lookup.cpp")
    path = Path(shutil.copy(original, tmp_path))
    loops = "own statics hidden_method hidden_member overloaded compared moved_range inner_type outer_type"
    for function in (*loops.split(), "part_of_result", "bit_field", "unassignable"):
        session = schedtree.load(f"{path}:{function}")
        for step in ("privatize i t", "distribute i", "reverse i", "tile i sizes=2"):
            with contextlib.suppress(schedtree.SchedtreeError):  # to refuse a step is right too
                session.apply(step)
        before = path.read_text()
        path.write_text(session.export("c"))
        assert path.read_text() != before
    expected = printed(original, "g++", tmp_path, "-DMODE=1")
    for compiler in filter(shutil.which, ("g++", "clang++", "clang++-19")):
        assert printed(path, compiler, tmp_path, "-DMODE=1") == expected


@needs_compiler
def test_verify_makes_up_objects_and_sees_a_forced_step(tmp_path):
    path = tmp_path / "sums.cpp"
    path.write_text(
        "#include <vector>\nnamespace n { class Sums { std::vector<double> v; double w; public:\n"
        "void scan() { for (unsigned long i = 1; i < v.size(); i++) v[i] += w * v[i - 1]; } }; }\n"
    )
    session = schedtree.load(path)
    session.apply("tile i")
    assert "same results" in str(session.verify(params={"v_size": 100}))
    session.undo()
    session.apply("reverse i", force=True)
    assert "(*this).v.data()[" in str(session.verify(params={"v_size": 100}))


@needs_compiler
def test_verify_compares_a_static_member_of_a_template_that_only_a_callee_names(tmp_path):
    path = tmp_path / "last.cpp"
    path.write_text("""template <class T, int N> struct Log { static inline T last; };
inline void note(double x) { Log<double, 2>::last = x; }
void k(int n, double *a) { for (int i = 0; i < n; i++) note(++a[i]); }
""")
    session = schedtree.load(path).apply("reverse i", force=True)
    assert "Log<double, 2>::last" in session.verify(params={"n": 9}, flags="-O0").summary


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("struct T { T(); };", "{ T t; a[i] = 0; }"),
        ("struct T { ~T(); };", "{ T t; a[i] = 0; }"),
        ("struct T { virtual double f() { return 0; } } *t;", "a[i] = t->f();"),
        ("inline double f(double x) { if (x < 0) throw 1; return x; }", "a[i] = f(a[i]);"),
        ("namespace own { double sqrt(double); }", "a[i] = own::sqrt(a[i]);"),
        ("double sqrt(double);", "a[i] = sqrt(a[i]);"),
        ("double s; inline void add(double &to, double x) { to += x; }", "{ add(s, a[i]); a[i] = s; }"),
        ("double s, t;", "(i % 2 ? s : t) = a[i];"),
        ("", "if (a[i] = 1; i > 2) a[0] = i;"),
        ("inline double f(double x) { static const double first = x; return first; }", "a[i] = f(i);"),
        ("struct B { double x; }; struct D : B { double x; } d[9];", "d[i].B::x = d[i + 1].B::x;"),
        ("struct T { double x; void operator=(const T &); } t[9];", "t[i] = t[i];"),
    ],
)
def test_what_runs_unknown_code_or_shares_memory_is_not_parallel(before, body):
    function = "void k(int n, double *__restrict a) { for (int i = 0; i < n; i++) %s }"
    assert first_loop(f"{before}\n{function % 'a[i] = 0;'}").parallel
    loop = first_loop(f"{before}\n{function % body}")
    assert loop.in_tree
    assert not loop.parallel


def test_a_flag_an_extension_or_a_headers_content_chooses_the_language():
    code = "void k(int n, double (&a)[9], double &s) { for (int i = 0; i < n; i++) a[i] = s; }"
    assert first_loop(code, "k.h").parallel
    assert first_loop(code, "k.c", ["-std=c++11"]).parallel
    assert "-std=c++17" in first_loop(code, "k.c").reason
    c_only = '#ifdef __cplusplus\nextern "C" {\n#endif\n'
    c_only += "void k(int new, int *a) { for (int i = 0; i < new; i++) a[i] = 0; }"
    assert first_loop(c_only, "k.h").parallel


def test_a_template_without_an_instance_says_so():
    loop = first_loop("template <class T> void k(T *a) { for (int i = 0; i < 9; i++) a[i] = 0; }")
    assert "instantiates" in loop.reason


def test_the_test_for_an_instance_has_its_values_and_tells_it_from_the_others(tmp_path):
    path = tmp_path / "values.cpp"
    body = "void k(int *a) { for (int i = 0; i < 9; i++) a[i] = 0; }\nvoid use(int *a) { k<%s>(a); }"
    path.write_text("template <bool F, unsigned char C> " + body % "true, 200")
    assert "(F == true && C == 200u)" in schedtree.load(path).apply("reverse i").export("c")
    assert not first_loop("template <auto N> " + body % "4").in_tree  # `N == 4` holds for 4u too


def test_explicit_instantiations_count_without_leaving_errors(tmp_path):
    path = tmp_path / "instances.cpp"
    path.write_text("""namespace outer { namespace inner {
template <class T> void clear(T *a, int n) { for (int i = 0; i < n; i++) a[i] = 0; }
template void clear<double>(double *, int);
template <class T> T *raise(T *a) { for (int i = 0; i < 9; i++) a[i] += 1; return a; }
} }
template float *outer::inner::raise(float *a);
template <class T, int N> class Row {
  T cells[N];
  void hidden() { for (int i = 0; i < N; i++) cells[i] = 1; }
  void twin(int); void twin(long);
  void later();
};
template <class T, int N> void Row<T, N>::later() { for (int i = 0; i < N; i++) cells[i] = 2; }
template class Row<long, 7>;
""")
    row = "__is_same(T, long) && N == 7"
    tests = {"clear": "__is_same(T, double)", "raise": "__is_same(T, float)", "hidden": row, "later": row}
    for function, test in tests.items():
        session = schedtree.load(f"{path}:{function}").apply("reverse i")
        assert f"if constexpr ({test})" in session.export("c")
        assert not session.program.notes


@pytest.mark.parametrize(
    ("clause", "body", "cause"),
    [
        ("private(t)", "t[i] = a[i];", "the member t"),
        ("firstprivate(r)", "r[i] = a[i];", "copies the object r"),
        ("firstprivate(o)", "a[i] = o.x;", "copies the object o"),
        ("firstprivate(s)", "s.v[i] = a[i];", "s is private"),
        ("firstprivate(c)", "a[i] = c;", None),
    ],
)
def test_a_threads_copy_is_not_taken_for_the_original(clause, body, cause):
    loop = first_loop(f"""struct O {{ int x; O(const O &); }}; struct S {{ int v[9]; }};
struct G {{ int t[9]; int k(int *a, int (&r)[9], const int &c, O o, S s) {{
#pragma omp parallel for {clause}
for (int i = 0; i < 9; i++) {body}
return s.v[0]; }} }};""")
    assert loop.in_tree == (cause is None)
    assert cause is None or cause in loop.reason


def test_a_region_does_not_use_a_member_that_is_private_around_it():
    loop = first_loop("""struct G { int t[3]; void k(int *a) {
#pragma omp parallel private(t)
{ t[0] = t[1] = t[2] = 1;
#pragma omp for
for (int i = 0; i < 3; i++) a[i] = t[i]; } } };""")
    assert "the member t" in loop.reason


def test_a_lambda_does_not_see_a_threads_copy():
    code = """void k(double *a, double *b, int c) { auto f = [&](int i) { return a[i]; };
#pragma omp parallel firstprivate(%s) num_threads(1)
{ for (int i = 0; i < 4; i++) b[i + 1] = f(i); } }"""
    assert first_loop(code % "c").in_tree
    assert "a lambda uses the original" in first_loop(code % "a").reason


def test_a_private_complex_number_is_assigned_before_it_is_read():
    code = """#include <complex>
void k(std::complex<double> *a, std::complex<double> z) {
#pragma omp parallel for private(z)
for (int i = 0; i < 4; i++) { %s a[i] += z; } }"""
    assert first_loop(code % "z = a[i];").in_tree
    assert "copies the object z" in first_loop(code % "").reason


@pytest.mark.parametrize("space", [" ", "\n\t"])
def test_a_pointer_that_is_captured_by_value_may_not_change(space):
    code = """void k(double *a, double *p, double *q) { auto f = [&,%sp](int i) { return p[i]; }; %s
for (int i = 0; i < 3; i++) a[i + 1] = f(i); }"""
    assert first_loop(code % (space, "")).parallel
    assert not first_loop(code % (space, "p = q;")).parallel
