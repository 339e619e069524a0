import json

from click.testing import CliRunner

from schedtree.explorer.cli import cli
from support import CASES

CHAIN, REVERSED = str(CASES / "chain.jscop"), str(CASES / "chain_reversed.jscop")


def diff(*words):
    return CliRunner().invoke(cli, ["diff", *words])


def test_two_files():
    result = diff(CHAIN, REVERSED)
    assert result.exit_code == 1
    assert "+ for (int i0 = 49; i0 >= 0; i0--)" in result.stdout
    assert "the first runs Stmt_loop[0] before Stmt_loop[1]" in result.stdout


def test_steps_apply_to_the_second_file_or_to_the_only_one():
    assert diff(CHAIN, REVERSED, "-e", "reverse i0").exit_code == 0
    result = diff(CHAIN, "-e", "tile i0 sizes=8", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["same_order"]) == (0, True)
    assert any(line["sign"] == "+" and line["new_path"] == "/0:0" for line in report["tree"])


def test_two_scripts_are_two_points_of_a_history(tmp_path):
    for name, steps in ("a", "shift i0 by=3"), ("b", "shift i0 by=3\n!reverse i0"):
        (tmp_path / f"{name}.sched").write_text(f"load {CHAIN}\n{steps}\n")
    assert "the order differs" in diff(str(tmp_path / "a.sched"), str(tmp_path / "b.sched")).stdout


def test_bad_input():
    assert diff(CHAIN, "missing").exit_code == diff("-", "-").exit_code == 2
