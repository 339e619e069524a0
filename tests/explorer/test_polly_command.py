"""`schedtree polly` with real releases of clang."""

import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import schedtree
from schedtree.explorer.cli import cli
from schedtree.model.measure.polly_capture import record_run
from schedtree.model.measure.polly_clang import ClangCommand
from schedtree.model.session.export import offered_kinds
from schedtree.model.session.polly_runs import keep_run, result_steps
from schedtree.model.views.outline import frame_of
from support.polly import CLANGS, NEWEST_CLANG, needs_polly, run

KERNELS = """\
#include "real.h"
void use(int);
void sweep(int n, REAL A[restrict][n]) {
  for (int time = 0; time < n; time++) {
    use(time);
    for (int row = 1; row < n; row++)
      for (int column = 1; column < n; column++)
        A[row][column] = A[row - 1][column] / 2
          + A[row][column] / 3;
  }
}
void scale(int n, REAL A[restrict][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      A[j][i] = A[j][i] * 3 + i;
}
"""
MAIN = """\
#include <stdio.h>
void sweep(int, double[][70]), scale(int, double[][70]);
void use(int time) {}
double A[70][70];
int main(void) {
  for (int i = 0; i < 4900; i++) A[i / 70][i % 70] = i % 13;
  sweep(70, A), scale(70, A);
  for (int i = 0; i < 4900; i++) printf("%a\\n", A[i / 70][i % 70]);
}
"""
FLAGS = ("-Iheaders", "-fno-unroll-loops", "-fno-vectorize")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCHEDTREE_STATE", str(tmp_path / "state"))
    Path("headers").mkdir()
    Path("headers/real.h").write_text("#define REAL double\n")
    Path("my kernels.c").write_text(KERNELS)
    Path("main.c").write_text(MAIN)


def polly(*arguments):
    return CliRunner().invoke(cli, ["polly", *arguments], catch_exceptions=False)


def printed_by(file):
    run("gcc", "-Iheaders", "main.c", file, "-o", "program")
    return run("./program").stdout


@pytest.mark.parametrize("clang", CLANGS)
def test_it_shows_the_source_the_steps_and_the_rejected_loops(clang):
    result = polly("my kernels.c:sweep", "--clang", clang, "--", *FLAGS)
    assert result.exit_code == 0
    assert "my kernels.c:4: Polly rejected this loop of sweep\n  line 5: This function call" in result.stderr
    assert result.stderr.count("rejected") == 1 and "1: scale, lines 13-" in result.stderr
    assert "A[row][column] = A[row - 1][column] / 2 + A[row" in result.stdout
    assert (
        re.search("^tile (row column|column row) sizes=32$", result.stdout, re.M)
        and "\nlegal\n" in result.stdout
    )
    assert sorted(each.name for each in Path().iterdir()) == ["headers", "main.c", "my kernels.c", "state"]


@pytest.mark.parametrize("clang", CLANGS)
def test_an_edited_schedule_becomes_an_object_file(clang):
    """The illegal order shows that Polly really generates what it is given."""
    common = ("my kernels.c:8", "--clang", clang, "--from-input", "-o", "k.o")
    assert polly(*common, "-e", "tile row column sizes=5,7", "--", *FLAGS).exit_code == 0
    expected = printed_by("my kernels.c")
    assert printed_by("k.o") == expected
    assert polly(*common, "-e", "reverse row", "--force", "--", *FLAGS).exit_code == 0
    assert printed_by("k.o") != expected


@needs_polly
def test_the_history_has_input_and_result_and_only_our_own_record_compiles(tmp_path):
    command = ClangCommand.find("my kernels.c", FLAGS, "clang-19")
    path = keep_run(command, recorded := record_run(command))
    start, steps = result_steps(recorded, path, 0, from_input=False, with_others=True)
    opened = schedtree.load(path, scop=start).apply_all(steps)
    assert (opened.state.region, len(opened.loops()), len(opened.state.others)) == (0, 4, 1)
    assert opened.undo() and [each.loop.name for each in opened.loops()] == ["row", "column"]
    frame = frame_of(opened.state)
    (statement,) = frame.statements.values()
    assert [frame.source[line].split()[0] for line in statement.lines] == ["A[row][column]", "+"]
    assert "Polly rejected this loop" in opened.notes[0]
    with pytest.raises(schedtree.IllegalStep, match=r"my kernels\.c:8"):
        opened.apply("reverse row")
    assert "object" in [kind.name for kind in offered_kinds(opened.state)]
    with pytest.raises(schedtree.IllegalStep, match="not exported without force"):
        opened.apply("!reverse row").export("object")
    copy = schedtree.load(shutil.copy(path, tmp_path))
    with pytest.raises(schedtree.SchedtreeError, match="opened with `schedtree polly`"):
        copy.export("object")
    opened.jump(len(steps)).save("edit.sched")
    assert (
        polly("my kernels.c", "--clang", "clang-19", "-s", "edit.sched", "-o", "k.o", "--", *FLAGS).exit_code
        == 0
    )
    assert printed_by("k.o") == printed_by("my kernels.c")


@pytest.mark.skipif(not NEWEST_CLANG, reason="needs clang-22 with Polly")
def test_llvm_22_takes_an_order_that_needs_the_passes_after_its_import():
    """The sum is in a register, which DeLICM maps back to `s`. Simplify then removes the final store."""
    Path("sum.c").write_text(
        "void sweep(int n, double A[][70]) {}\n"
        "static inline void add(int n, double A[restrict][n], double s[restrict]) {\n"
        "  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) s[i] += A[j][i] / 3;\n}\n"
        "void scale(int n, double A[][n]) { double s[70] = {0}; add(n, A, s); A[0][0] = s[n / 2]; }\n"
    )
    edit = ("--clang", NEWEST_CLANG, "--from-input", "-o", "k.o", "-e", "interchange i j")
    assert polly("sum.c", *edit).exit_code == 0
    assert printed_by("k.o") == printed_by("sum.c")


@needs_polly
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["my kernels.c"], "'real.h' file not found"),
        (["absent.c"], "absent.c"),
        (["main.c"], "Polly found no region"),
        (["main.c", "-o", "main.c"], "would destroy"),
        (["main.c", "--clang", "gcc"], "'gcc' is not clang 19 or later"),
    ],
)
def test_faults_are_named(arguments, message):
    result = polly("--clang", "clang-19", *arguments)
    assert result.exit_code == 2 and message in result.stderr
