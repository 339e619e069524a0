"""What a pragma's clauses use, which the parser does not see, and what the export makes of them."""

import pytest

import schedtree
from support.c_files import function, load, output_of

FOR = "#pragma omp parallel for"
INNER = "for (int i = 0; i < n; i++) A[i] += 1;"
MAIN = """
int main(void) {
  double A[40] = {0};
  kernel(30, A);
  for (int i = 0; i < 40; i++) __builtin_printf("%g ", A[i]);
}
"""


def is_kept(folder, text, step):
    exported = load(folder, text).apply(step).export("c")
    return output_of(folder, exported + MAIN, "-fopenmp") == output_of(folder, text + MAIN)


@pytest.mark.parametrize("clauses", ["if(n - k > 10)", "firstprivate(k) order(concurrent)", "if(LEFT > 10)"])
def test_a_clause_sees_the_counter_of_an_unrolled_loop(tmp_path, clauses):
    region = f"for (int k = 0; k < 3; k++) {{\n{FOR} {clauses}\n{INNER}\n}}"
    assert is_kept(tmp_path, function(region, top="#define LEFT (n - k)"), "unroll k")


def test_a_counter_keeps_its_last_value_for_a_later_clause(tmp_path):
    later = f"{FOR} schedule(static, k)\n{INNER}"
    text = function("for (k = 0; k < 4; k++) A[k] += k;", before="int k = 0;", after=later)
    assert "k = 4;" in load(tmp_path, text).apply("tile k sizes=2").export("c")
    assert is_kept(tmp_path, text, "tile k sizes=2")


@pytest.mark.parametrize(
    ("statement", "size"),
    [("int own = k + 1;", "own"), ("c++;", "c"), ("s.size = k + 1;", "s.size")],
)
def test_a_clause_cannot_use_what_other_statements_assign(tmp_path, statement, size):
    region = f"for (int k = 0; k < 3; k++) {{\n{statement}\n{FOR} schedule(static, {size})\n{INNER}\n}}"
    text = function(region, before="int c = 0; struct { int size; } s;")
    with pytest.raises(schedtree.SchedtreeError, match=f"this pragma (names|uses) {size.partition('.')[0]};"):
        load(tmp_path, text)
    unmarked = text.replace("#pragma scop", "").replace("#pragma endscop", "")
    assert is_kept(tmp_path, unmarked, "tile i sizes=4")


def test_a_chunk_size_may_have_a_colon(tmp_path):
    loop = "for (int i = 0; i < n; i++) { double own[2]; own[0] = own[1] = i; A[i] = own[i % 2]; }"
    text = function(f"{FOR} schedule(dynamic, n < 9 ? 1 : (n / 8))\n{loop}")
    exported = load(tmp_path, text).apply("reverse i").export("c")
    assert "schedule(monotonic: dynamic, n < 9 ?" in exported
    assert is_kept(tmp_path, text, "reverse i")


def test_the_word_of_a_safelen_does_not_cover_longer_iterations(tmp_path):
    region = "if (n >= 4) {\n#pragma omp simd safelen(4)\nfor (int i = 0; i < 160; i++) A[i + n] = A[i];\n}"
    session = load(tmp_path, function(region))
    assert session.state.verdict.legal
    with pytest.raises(schedtree.IllegalStep):
        session.apply("unroll i factor=2")


@pytest.mark.parametrize(
    ("before", "pragma", "after"),
    [("", FOR, ""), ("#pragma omp parallel\n{", "#pragma omp for", "}")],
)
def test_the_fallback_does_not_keep_a_race_that_was_repaired(tmp_path, before, pragma, after):
    region = f"{pragma}\nfor (int i = 0; i < n; i++) {{ t = B[i]; A[i] += t + i; }}"
    text = function(region, "int n, double *A, double *B", f"double t;\n{before}", after)
    main = MAIN.replace("30, A", "30, A, A")
    exported = load(tmp_path, text).apply("parallel i private=t").export("c")
    assert pragma not in exported.rpartition("} else {")[2]
    assert output_of(tmp_path, exported + main, "-fopenmp") == output_of(tmp_path, text + main)
