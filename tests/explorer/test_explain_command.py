"""`schedtree explain`."""

import json

from click.testing import CliRunner

import schedtree
from schedtree.explorer.cli import cli
from support import EXAMPLES

GEMM, HEAT = str(EXAMPLES / "gemm.c"), str(EXAMPLES / "heat.c")


def run(*words):
    return CliRunner().invoke(cli, list(map(str, words)))


def test_the_script_loads_the_first_file_and_has_the_order_of_the_second(tmp_path):
    tree, script = tmp_path / "isl.yaml", tmp_path / "steps.sched"
    schedtree.load(GEMM).reschedule().save(tree)
    result = run("explain", GEMM, tree, "-o", script)
    assert result.exit_code == 0 and "the same order" in result.output
    assert "graft" not in script.read_text() and len(schedtree.load(script).history) > 1
    assert run("diff", script, tree).exit_code == 0


def test_the_steps_of_a_first_script_are_kept(tmp_path):
    first, script = tmp_path / "first.sched", tmp_path / "steps.sched"
    schedtree.load(HEAT).apply("skew x t").save(first)
    result = run("explain", first, HEAT, "-e", "skew x t", "-e", "tile t x sizes=4", "-o", script)
    assert result.output.splitlines()[0] == "tile t x sizes=4"
    assert list(map(str, schedtree.load(script).history.current.calls)) == ["skew x t", "tile t x sizes=4"]


def test_an_illegal_schedule_as_json():
    result = run("explain", HEAT, "-e", "interchange t x", "--json")
    step = {"step": "!interchange t x", "verdict": "illegal", "raw_edit": None}
    assert result.exit_code == 1
    assert json.loads(result.output) == {"steps": [step], "illegal_from": 1, "notes": []}


def test_no_input_is_overwritten(tmp_path):
    script = tmp_path / "mine.sched"
    schedtree.load(GEMM).reschedule().save(script)
    text = script.read_text()
    result = run("explain", script, "-o", script)
    assert result.exit_code == 2 and "would destroy" in result.output and script.read_text() == text


def test_different_programs_are_refused():
    result = run("explain", GEMM, HEAT)
    assert result.exit_code == 2 and "statements" in result.output
