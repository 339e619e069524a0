"""Polly's own schedules, as clang prints and exports them with its whole pipeline."""

import json
import re

import pytest
from click.testing import CliRunner

import schedtree
from schedtree import IllegalStep, SchedtreeError
from schedtree.explorer.cli import cli
from support import CASES
from support.formats import CLEAN, session
from support.polly import Polly, needs_polly, run

ACCUMULATOR = (CASES / "scalar_accumulator.log").read_text()
DOTS = """
void dots(double A[restrict 40][40], double B[restrict 40][40], double C[restrict 40][40]) {
  for (int i = 0; i < 40; i++)
    for (int j = 0; j < 40; j++) {
      double dot = 0;
      for (int k = 0; k < 40; k++)
        dot += A[i][k] * B[k][j];
      C[i][j] = dot;
    }
}
"""
PASSES = ("-polly-simplify", "-polly-optree", "-polly-delicm", "-polly-simplify", "-polly-print-opt-isl")


def clang(source, folder, *options):
    """What Polly prints. Exported files go to `folder`."""
    options = ("-polly", "-polly-use-llvm-names", f"-polly-import-jscop-dir={folder}", *options)
    words = [word for option in (*options, "-polly-code-generation=none") for word in ("-mllvm", option)]
    flags = (
        "-O3",
        "-fno-discard-value-names",
        "-fno-unroll-loops",
        "-S",
        "-emit-llvm",
        "-o",
        folder / "out.ll",
    )
    return run("clang-19", *flags, *words, source).stderr


def saved(folder, text):
    (folder / "log").write_text(text)
    return folder / "log"


@pytest.fixture(scope="module")
def dots(tmp_path_factory):
    """The log of the first region with the tree, and the region as it was scheduled."""
    folder = tmp_path_factory.mktemp("dots")
    (folder / "dots.c").write_text(DOTS)
    polly = Polly(folder / "dots.c", folder, options=["-polly-pattern-matching-based-opts=0"])
    done = run(
        "opt-19",
        polly.ir,
        *polly.options,
        "-polly-print-scops",
        *PASSES,
        "-polly-optimized-scops",
        "-disable-output",
    )
    return done.stdout, done.stderr


@needs_polly
@pytest.mark.parametrize("order", [1, -1])
def test_a_tree_is_checked_against_the_accesses_that_it_was_made_for(dots, tmp_path, order):
    log = saved(tmp_path, "".join(dots[::order]))
    for opened in (schedtree.load(log), session(dots[0])):
        assert opened.apply(f"use-tree {log}").verdict.legal and opened.find(kind="mark")
        assert "DeLICM" in opened.notes[0]


@needs_polly
def test_without_those_accesses_the_verdict_is_unknown(dots, tmp_path):
    log = saved(tmp_path, dots[0])
    opened = schedtree.load(log).apply(f"use-tree {log}")
    assert opened.verdict.legal is None and "-polly-optimized-scops" in opened.verdict.summary
    assert "the tree is illegal" in opened.notes[-1]


@needs_polly
def test_a_wrong_result_is_still_illegal(dots, tmp_path):
    backwards = re.sub(r"\[\((i2) mod 32\)\]|\[\(\(i2\) mod 32\)\]", "[(-i2)]", dots[0])
    assert backwards != dots[0]
    log = saved(tmp_path, backwards + dots[1])
    with pytest.raises(IllegalStep, match="MemRef_C"):
        schedtree.load(log).apply(f"use-tree {log}")


@needs_polly
def test_diff_and_explain_compare_the_input_and_the_result_of_one_log(dots, tmp_path):
    log = str(saved(tmp_path, "".join(dots)))
    compared, explained = (CliRunner().invoke(cli, [command, log]) for command in ("diff", "explain"))
    assert compared.exit_code == 1 and "the order differs" in compared.stdout
    assert explained.exit_code == 0 and "sizes=32" in explained.stdout and "raw edit" not in explained.stdout


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """The file of Polly's input for a matrix product, and the text and the JSCoP of its result."""
    before, after = (tmp_path_factory.mktemp("gemm") for _ in range(2))
    clang(CASES / "fixed_gemm.c", before, "-polly-export", "-polly-optimizer=none")
    printed = clang(CASES / "fixed_gemm.c", after, "-polly-export", "-polly-optimized-scops")
    return next(before.glob("*.jscop")), {"log": printed, "jscop": next(after.glob("*.jscop")).read_text()}


@needs_polly
@pytest.mark.parametrize("kind", ["log", "jscop"])
def test_a_packed_product_opens_and_its_copies_are_checked(packed, tmp_path, kind):
    before, results = packed
    alone = session(results[kind])
    assert {"CopyStmt_0", "CopyStmt_1"} < alone.program.by_name.keys() and "Packed_A" in alone.program.arrays
    opened = schedtree.load(before).apply(f"use-tree {saved(tmp_path, results[kind])}")
    assert opened.verdict.legal and "give every read its value" in opened.notes[-1]


@needs_polly
@pytest.mark.parametrize(
    ("part", "old", "new", "fault"),
    [
        ("read", "MemRef_B[i2, i1]", "MemRef_B[i1, i2]", "reads the copy of another element"),
        ("schedule", "-> [1, ", "-> [2, ", "no copy has filled"),
        ("writer", "MemRef_C[", "MemRef_B[", "from before Stmt_for_body10 changed MemRef_B"),
    ],
)
def test_a_wrong_copy_is_named(packed, tmp_path, part, old, new, fault):
    before, results = packed
    content = json.loads(results["jscop"])
    product, copy = content["statements"][1:3]
    holder = {"read": copy["accesses"][1], "schedule": copy, "writer": product["accesses"][-1]}[part]
    key = "schedule" if part == "schedule" else "relation"
    assert old in holder[key]
    holder[key] = holder[key].replace(old, new)
    with pytest.raises(SchedtreeError, match=f"packing of Packed_B is wrong: Stmt_for_body10.* {fault}"):
        schedtree.load(before).apply(f"use-tree {saved(tmp_path, json.dumps(content))}")


@needs_polly
def test_an_array_behind_a_hoisted_pointer_is_read(tmp_path):
    polly = Polly(CASES / "hoisted_pointer.c", tmp_path, options=["-polly-invariant-load-hoisting"])
    log = polly.printed("-polly-ignore-aliasing", "-polly-print-scops")
    (name,) = set(re.findall(r"double (\w+)\[\*\].*BasePtrOrigin", log))
    array = session(log).program.arrays[name]
    assert (array.rank, array.element_type) == (1, "double")


def test_a_region_that_polly_did_not_reschedule_says_so(tmp_path):
    with pytest.raises(SchedtreeError, match="Polly kept the order of the source"):
        session(ACCUMULATOR).apply(f"use-tree {saved(tmp_path, ACCUMULATOR)}")
    with pytest.raises(SchedtreeError, match="Polly kept the order of the source"):
        session("Calculated schedule:\nn/a\n")


@pytest.mark.parametrize(("text", "name"), [(ACCUMULATOR, "Stmt_for_inc"), (CLEAN["jscop"], "Stmt_loop")])
def test_names_of_unnamed_blocks_are_read(text, name):
    opened = session(text.replace(name, "Stmt_%8__TO__%16"))
    assert "Stmt__8__TO___16" in opened.program.by_name and opened.verdict.legal


def test_the_repair_for_a_scalar_names_what_its_export_needs():
    with pytest.raises(IllegalStep, match="`assume dead MemRef_dot_0`") as refused:
        session(ACCUMULATOR).apply("tile i0 i1")
    repair = next(steps for steps in refused.value.repairs if steps[0].startswith("privatize"))
    with pytest.raises(SchedtreeError, match="start with `assume dead MemRef_dot_0`"):
        session(ACCUMULATOR).apply_all(repair).export()
    opened = session(ACCUMULATOR).apply_all(["assume dead MemRef_dot_0", *repair])
    assert len(json.loads(opened.export())["arrays"]) == 5


@pytest.mark.parametrize(("step", "is_right"), [("tile i1 i2 sizes=32", True), ("!reverse i2", False)])
def test_large_fixed_sizes_are_verified_on_a_sample(step, is_right):
    problem = """
domain: "{ S[i0, i1, i2] : 0 <= i0, i1, i2 < 200 }"
reads: "{ S[i, j, k] -> C[i, j] }"
writes: "{ S[i, j, k] -> C[i, j] }"
"""
    result = session(problem).apply(step).verify()
    assert result.ok == is_right and ("in a sample" if is_right else "which it depends on") in result.summary
