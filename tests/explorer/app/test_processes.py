"""Whatever happens to isl, the app answers and the session stays."""

import os
import pty
import random
import re
import select
import signal
import subprocess
import sys

import pytest

import schedtree
from schedtree.explorer.app import keys
from schedtree.explorer.app.prompt import Field
from schedtree.model import limits
from schedtree.model.session.journal import unfinished
from support import EXAMPLES, ROOT
from support.terminal import LARGE, SMALL, is_running, running

BRANCHED = [(0, "reverse i"), (0, "reverse j")]


async def stuck_in_a_step(user):
    """A stopped process is one that is inside isl for good."""
    await user.step("reverse i")
    await user.press("u")
    await user.step("reverse j")
    await user.press("t")  # or it might be the preview that gets stuck
    pid = user.bench.host.working.pid
    os.kill(pid, signal.SIGSTOP)
    user.send("enter")
    await user.until(lambda: "tile" in user.bars.hint_bar.text and "Esc cancels" in user.screen)
    return pid


async def goes_on(user):
    assert user.main.bench.steps == BRANCHED
    await user.type("3gj", "enter")
    await user.step("parallel i")
    assert user.main.bench.steps == [*BRANCHED, (1, "parallel i")]
    assert "i--" in user.board.code.text and "j--" not in user.board.code.text


async def test_escape_cancels_a_slow_step_and_the_cursor_moves_meanwhile(start, gemm):
    async with start(gemm) as user:
        pid = await stuck_in_a_step(user)
        user.send("j")
        await user.until(lambda: user.loop == "j")
        await user.press("escape")
        assert "cancelled tile" in user.screen
        await user.until(lambda: not is_running(pid))
        await goes_on(user)


@pytest.mark.parametrize("victims", [["working"], ["spare", "working"], ["root", "spare", "working"]])
async def test_a_crash_in_the_middle_of_a_step_is_one_message(own_root, gemm, victims):
    async with running(own_root, gemm) as user:
        await stuck_in_a_step(user)
        for victim in victims:
            os.kill(getattr(user.bench.host, victim).pid, signal.SIGKILL)
        await user.settle()
        assert user.message == " ✗ isl's process crashed or was killed; your steps are intact"
        await goes_on(user)


async def test_a_time_out_is_one_message(start, gemm, monkeypatch):
    async with start(gemm) as user:
        await user.step("reverse i")
        await user.type(":reverse j")
        os.kill(user.bench.host.working.pid, signal.SIGSTOP)
        with monkeypatch.context() as patch:
            patch.setattr(limits, "STEP_SECONDS", 0.05)
            await user.press("enter")
        assert "longer than 0.05 s" in user.message
        await user.step("reverse j")
        assert user.steps == ["reverse i", "reverse j"]


_SEEDS = range(int(os.environ.get("SCHEDTREE_KEY_SEEDS", 3)))
_LEFT_OUT = {"q", "V", "T", "F", "o"}  # these end the app, compile, or leave the test's folder


@pytest.mark.parametrize("seed", _SEEDS)
async def test_random_keys_break_nothing(start, seed):
    chance = random.Random(seed)
    file = EXAMPLES / ("blur.c", "tree.sched", "norms.c", "jacobi.c")[seed % 4]
    every = [*keys.ANYWHERE, *keys.LIST, *(key for own in keys.OWN.values() for key in own)]
    names = sorted({name for key in every for name in key.keys.split(",")} - _LEFT_OUT)
    async with start(file) as user:
        for _ in range(40):
            for key in chance.choices([*names, *["enter", "escape", "j", "t"] * 8], k=chance.randrange(1, 7)):
                user.send(key)
                if chance.random() < 0.3:
                    await user.drain()
            if chance.random() < 0.1:
                await user.pilot.resize_terminal(*chance.choice([SMALL, LARGE, (30, 8), (5, 3)]))
            if chance.random() < 0.2:
                await user.pilot.click(offset=tuple(map(chance.randrange, user.app.size)))
            await (user.settle() if chance.random() < 0.4 else user.drain())
            assert "a fault in schedtree" not in user.screen
            if isinstance(user.app.focused, Field) and chance.random() < 0.5:
                user.send("enter")
        await user.settle()
        session = schedtree.load(file).jump(0)
        bench, points = user.main.bench, [0]
        for parent, step in bench.steps:
            points.append(session.jump(points[parent]).apply(step).history.current.number)
        assert [line.text for line in user.bench.frame.code] == session.jump(
            points[bench.point]
        ).code().splitlines()


class Terminal:
    """The real command on a pseudo-terminal."""

    def __init__(self, *arguments, stdin=None):
        self.screen, theirs = pty.openpty()
        command = [
            sys.executable,
            "-c",
            "from schedtree.explorer.start import main; main()",
            *map(str, arguments),
        ]
        environment = {**os.environ, "TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
        self.process = subprocess.Popen(
            command, stdin=stdin or theirs, stdout=theirs, stderr=theirs, env=environment
        )
        self.seen, self._theirs = b"", theirs

    def wait_for(self, text):
        while text not in re.sub(rb"\x1b\[[0-9;]*m", b"", self.seen):
            assert select.select([self.screen], [], [], 120)[0], self.seen
            self.seen += os.read(self.screen, 1 << 16)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)
        os.close(self._theirs)


@pytest.fixture
def terminal():
    opened = []
    yield lambda *arguments, **options: opened.append(Terminal(*arguments, **options)) or opened[-1]
    for each in opened:
        each.close()


@pytest.mark.parametrize(("ending", "status"), [(b"q", 0), (b"\x03", 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_the_app_and_the_steps_do(terminal, gemm, ending, status):
    app = terminal(gemm)
    app.wait_for(b"legal")
    os.write(app.screen, b":reverse i\r")
    app.wait_for(b"took reverse")
    listing = subprocess.run(["ps", "-axo", "pid=,ppid=,pgid="], capture_output=True, text=True).stdout
    table = [tuple(map(int, line.split())) for line in listing.splitlines()]
    (root,) = (pid for pid, parent, _ in table if parent == app.process.pid)
    children = [pid for pid, _, group in table if group == root and is_running(pid)]
    assert len(children) >= 3
    for pid in set(children) - {root}:
        os.kill(pid, signal.SIGSTOP)
    if isinstance(ending, bytes):
        os.write(app.screen, b"t\r" + ending)
        app.wait_for(b"open " + bytes(gemm) + b" again to resume")
    else:
        app.process.send_signal(ending)
    assert app.process.wait(120) == status
    assert any(not any(map(is_running, children)) for _ in range(5000))
    assert [journal.steps for journal in unfinished(str(gemm))] == [[(0, "reverse i")]]


def test_a_piped_program_opens_and_a_stranger_s_modules_are_not_imported(
    terminal, gemm, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONSAFEPATH", "")
    (tmp_path / "islpy.py").write_text("open('ran', 'w')")
    with gemm.open() as source:
        app = terminal("-", stdin=source)
    app.wait_for(b"legal")
    os.write(app.screen, b"r\r")
    app.wait_for(b"took reverse")
    assert not (tmp_path / "ran").exists()


def test_a_file_that_cannot_be_opened_ends_the_app_with_its_message(terminal):
    app = terminal("missing.c")
    app.wait_for(b"missing.c: cannot read it")
    assert app.process.wait(120) == 2


def test_the_app_imports_no_isl_whatever_the_answers_hold(gemm):
    program = """
import asyncio, runpy, sys
from schedtree.model.session.remote import RootProcess

async def use(root):
    async with running(root, "gemm.c") as user:
        await user.step("reverse k", "tile i")
        await user.type("On=8", "enter")
        await user.press("V", "8", "6")
        assert "verified" in user.board.history.text, user.screen

sys.modules["islpy"] = None  # so importing it fails
running = runpy.run_path(sys.argv[1])["running"]
root = RootProcess()
try:
    asyncio.run(use(root))
finally:
    root.kill()
"""
    subprocess.run(
        [sys.executable, "-c", program, ROOT / "tests/support/terminal.py"], check=True, timeout=120
    )
