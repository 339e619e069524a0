"""The terminal app in a pseudo-terminal, against a bare Textual app with a tree of as many nodes."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

from common import pipeline

import schedtree
from schedtree.model.views.outline import frame_of

ROOT = Path(__file__).parents[1]
DOWN, UP = b"\x1b[B", b"\x1b[A"
STARTS = 3
STALL_TARGET = 0.1
BARE = """
import sys
from textual.app import App
from textual.widgets import Tree

class Bare(App):
    def compose(self):
        tree = Tree("domain")
        for number in range(int(sys.argv[1])):
            parent = tree.root if number % 4 == 0 else parent
            parent = parent.add(f"band {number}", expand=True)
        tree.root.expand()
        yield tree

Bare().run()
"""
OURS = "from schedtree.explorer.start import main; main()"
# The app with a heartbeat on its event loop, which writes down each new longest gap.
WATCHED = """
import asyncio, sys, time
from pathlib import Path
from schedtree.explorer.app.app import ExplorerApp
from schedtree.explorer.start import main

record = Path(sys.argv.pop())

async def beat():
    longest = 0
    while True:
        before = time.perf_counter()
        await asyncio.sleep(0.002)
        if (gap := time.perf_counter() - before) > longest:
            longest = gap
            record.write_text(str(gap))

ExplorerApp.on_ready = lambda app: setattr(app, "beat", asyncio.create_task(beat()))
main()
"""


class Terminal:
    def __init__(self, folder, *arguments):
        self.screen, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 160, 0, 0))
        state = tempfile.mkdtemp(dir=folder)
        environment = {**os.environ, "TERM": "xterm-256color", "SCHEDTREE_STATE": state}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
        environment["PYTHONPYCACHEPREFIX"] = str(folder / "compiled")
        self.started, self.seen = time.perf_counter(), b""
        command = [sys.executable, "-c", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def type(self, keys):
        self.started, self.seen = time.perf_counter(), b""
        os.write(self.screen, keys)

    def seconds_until(self, text):
        """Since the start, or since the last keys."""
        while text not in self.seen:
            if not select.select([self.screen], [], [], 120)[0]:
                raise TimeoutError(f"the screen never showed {text}")
            self.seen += os.read(self.screen, 1 << 16)
        return time.perf_counter() - self.started

    def rest(self, seconds=0.2):
        while select.select([self.screen], [], [], seconds)[0]:
            os.read(self.screen, 1 << 16)

    def cursor_key(self):
        """Until the tree's lines are drawn again."""
        times = []
        for key in [DOWN] * 6 + [UP] * 5:
            self.rest()
            self.type(key)
            times.append(self.seconds_until(b"\xe2\x94\x94"))  # └
        return statistics.median(times)


def one_start(folder, first, *arguments):
    """Until the text `first` is painted, until the tree is, and for a cursor key."""
    with Terminal(folder, *arguments) as terminal:
        return terminal.seconds_until(first), terminal.seconds_until(b"domain"), terminal.cursor_key()


def against_bare(folder, file):
    """Medians of starts that take turns, after one of each that compiles the modules."""
    nodes = len(frame_of(schedtree.load(file).state).rows)
    rounds = [
        (one_start(folder, b"Tree", OURS, file), one_start(folder, b"domain", BARE, nodes - 1))
        for _ in range(1 + STARTS)
    ]
    return [map(statistics.median, zip(*side, strict=True)) for side in zip(*rounds[1:], strict=True)]


def longest_stall(folder, file):
    """While it loads, takes steps, undoes, searches, opens every pane and cancels isl's scheduler."""
    record = folder / "stall"
    with Terminal(folder, WATCHED, file, record) as terminal:
        terminal.seconds_until(b"domain")
        for keys, shown in ((b"t\r", b"took"), (b"u", b"undid"), (b"U", b"redid"), (b"/leaf\r", b"match")):
            terminal.rest()
            terminal.type(keys)
            terminal.seconds_until(shown)
        for keys in (*b"kkmjjj78631Gg", *b":reschedule\r", 0x1B):
            terminal.type(bytes([keys]))
            time.sleep(0.1)
            terminal.rest(0.02)
        terminal.rest()
    return float(record.read_text())


def measure() -> list[tuple[str, float, float]]:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {"gemm": ROOT / "examples" / "gemm.c", "1,000 statements": pipeline(folder, 1000)}
        for what, file in files.items():
            ours, bare = against_bare(folder, file)
            names = "first paint, of empty panes", "loaded, checked and drawn", "a cursor key"
            rows += [(f"App, {what}: {n}", *pair) for n, *pair in zip(names, ours, bare, strict=True)]
            stall = longest_stall(folder, file)
            rows.append((f"App, {what}: longest stall (against the target)", stall, STALL_TARGET))
    return rows


if __name__ == "__main__":
    print(f"{'':60} {'schedtree':>11} {'reference':>11} {'ratio':>6}")
    for what, ours, reference in measure():
        print(f"{what:60} {ours * 1000:8.1f} ms {reference * 1000:8.1f} ms {ours / reference:6.2f}")
