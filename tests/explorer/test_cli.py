import json
import os
import resource
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest
from click.testing import CliRunner

import schedtree
from schedtree.explorer.cli import cli
from support import CASES, EXAMPLES

GEMM = str(EXAMPLES / "gemm.c")
COMMAND = [sys.executable, "-c", "from schedtree.explorer.start import main; main()"]


def run(*args):
    return CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)


def test_show():
    result = run("show", GEMM, "-e", "tile i")
    assert result.exit_code == 0
    assert "band i_t = ⌊i/32⌋ · parallel" in result.stdout and "\nlegal\n" in result.stdout
    assert result.stdout.endswith(schedtree.load(GEMM).tile("i").code())


def test_show_an_illegal_state_as_json():
    result = run("show", GEMM, "-e", "!reverse k", "--json")
    verdict = json.loads(result.stdout)["verdict"]
    assert result.exit_code == 1 and verdict["legal"] is False
    assert (verdict["witness"]["element"], verdict["witness"]["distance"]) == ("C[0][0]", [0, 0, 1])


def test_replay_by_script_by_option_and_to_a_file(tmp_path):
    expected = schedtree.load(EXAMPLES / "gemm.sched").export("c")
    assert run("replay", EXAMPLES / "gemm.sched").stdout == expected
    assert run("replay", GEMM, "-s", EXAMPLES / "gemm.sched", "-o", tmp_path / "out.c").stdout == ""
    assert (tmp_path / "out.c").read_text() == expected


def test_an_illegal_result_is_written_only_by_force(tmp_path):
    out = tmp_path / "out.c"
    for step in ("reverse k", "!reverse k"):
        result = run("replay", GEMM, "-e", step, "-o", out)
        assert result.exit_code == 1 and "gemm.c:10" in result.stderr and not out.exists()
    assert run("replay", GEMM, "-e", "reverse k", "-o", out, "--force").exit_code == 0
    assert "k--" in out.read_text()


@pytest.mark.parametrize(
    "args",
    [
        ["show", "missing.c"],
        ["show", EXAMPLES],
        ["show", GEMM, "-e", "tile q"],
        ["show", GEMM, "--format", "pascal"],
        ["show", GEMM, "--scop", "4"],
        ["replay", GEMM, "--emit", "fortran"],
        ["replay", GEMM, "-o", "/no/such/folder/out.c"],
        ["replay", EXAMPLES / "tree.yaml", "--emit", "c"],
        ["moves"],
    ],
)
def test_bad_input_exits_with_2(args):
    result = run(*args)
    assert (result.exit_code, result.stdout) == (2, "") and result.stderr


def test_moves():
    moves = {move["step"]: move["legal"] for move in json.loads(run("moves", GEMM, "--json").stdout)}
    assert (moves["parallel S0.i"], moves["parallel S1.k"]) == (True, False)
    assert "reverse S1.k" in run("moves", GEMM, "--at", "k").stdout


def test_deps():
    text = run("deps", GEMM).stdout
    assert "flow S1 -> S1 on C, distance (0, 0, 1), gemm.c:10 -> gemm.c:10" in text
    assert "S1.k: not parallel, permutable with S0.j" in text and "stride of B[k][j] in S1: 1 row" in text
    assert [loop["parallel"] for loop in json.loads(run("deps", GEMM, "--json").stdout)["loops"]] == [
        True,
        True,
        False,
    ]


def test_version():
    assert run("--version").stdout == f"schedtree {version('schedtree')}\n"


def test_a_tree_from_standard_input_loads_neither_textual_nor_clang():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "replay", "-", "--emit", "code"]
    result = subprocess.run(
        command, input=(CASES / "tile_arity.yaml").read_bytes(), capture_output=True, check=True
    )
    assert b"Row(r);" in result.stdout
    assert b"textual" not in result.stderr and b"clang" not in result.stderr


@pytest.mark.parametrize(
    ("content", "step", "message"),
    [
        ("x" * (17 << 20), "", "larger than the limit"),
        ('{ domain: "{ S[] }", child: ' + '{ mark: "m", child: ' * 100_000, "", "deeper than the limit"),
        ('domain: "{ S[i] : i = ' + "(" * 1_000_000 + '}"', "", "deeper than the limit"),
        (
            'domain: "{ S[0:999999] }"\nchild: { schedule: "[{ S[i] -> [i] }]" }',
            "unroll /0",
            "the limit is 1024",
        ),
        (
            'domain: "{ S[0:999999] }"\nchild: { schedule: "[{ S[i] -> [i] }]", options: "{ unroll[0] }" }',
            "",
            "1024",
        ),
    ],
    ids=["size", "nodes", "brackets", "unroll", "unroll option"],
)
def test_input_past_a_limit_is_refused_under_a_cap(tmp_path, content, step, message):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    (tmp_path / "big.yaml").write_text(content)
    command = [*COMMAND, "show", tmp_path / "big.yaml", *(["-e", step] if step else [])]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert result.returncode == 2 and message in result.stderr


def test_ctrl_c_ends_a_command_inside_isl(tmp_path):
    hard = " and ".join(f"({p}a + {p + 2}b + c) mod {p + 6} < 4" for p in range(3, 60, 2))
    tree = (CASES / "operation_budget.yaml").read_text().replace("(3a + 5b + c) mod 7 < 4", hard)
    os.mkfifo(tmp_path / "slow.yaml")
    with subprocess.Popen(
        [*COMMAND, "replay", tmp_path / "slow.yaml", "--emit", "ast"], stderr=subprocess.PIPE
    ) as child:
        (tmp_path / "slow.yaml").write_text(tree)  # returns once the command is reading
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(1)
        child.send_signal(signal.SIGINT)
        assert child.wait(20) == -signal.SIGINT
        assert child.stderr.read() == b""


def test_a_full_disk_behind_standard_output_is_a_message():
    with open("/dev/full", "wb") as full:
        result = subprocess.run([*COMMAND, "replay", GEMM], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "[Errno 28] No space left on device\n")


def test_ctrl_c_during_the_first_imports_prints_nothing():
    interrupt = "lambda event, args: event == 'import' and args[0] == 'click' and os.kill(os.getpid(), 2)"
    code = f"import os, sys; sys.addaudithook({interrupt}); {COMMAND[-1]}"
    result = subprocess.run([sys.executable, "-c", code, "show", GEMM], capture_output=True)
    assert (result.returncode, result.stderr) == (-signal.SIGINT, b"")
