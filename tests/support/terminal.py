"""Drives the terminal app with keys, and reads its screen. Nothing here waits for a length of time."""

import asyncio
import os
import time
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key

from schedtree.explorer.app.app import ExplorerApp
from schedtree.explorer.options import Input
from schedtree.model.session.remote import RemoteHost

SMALL, LARGE = (80, 24), (200, 60)
_PATIENCE = 120  # seconds after which a test has failed


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.main = app, pilot, app.main
        self.bench, self.board, self.bars = app.main.bench, app.main.board, app.main.bars

    def send(self, *keys):
        """All at once, as from a fast typist. A word of several letters names a key."""
        for key in keys:
            character = key if len(key) == 1 else " " if key == "space" else None
            self.app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, character))

    async def press(self, *keys):
        for key in keys:
            self.send(key)
            await self.settle()

    async def type(self, text, *keys):
        self.send(*text, *keys)
        await self.settle()

    async def step(self, *steps):
        for step in steps:
            await self.type(f":{step}", "enter")

    async def click(self, text, times=1):
        y, line = next((y, line) for y, line in enumerate(self.screen.split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), y), times=times)
        await self.settle()

    async def until(self, condition):
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            assert time.monotonic() < deadline and self.app.is_running, self.screen
            await asyncio.sleep(0.005)

    async def drain(self):
        """Until every message has been handled and the screen is laid out."""
        for _ in range(3):
            await self.pilot.pause(0)

    async def settle(self):
        """And until no work is left."""
        while True:
            await self.drain()
            if not self._is_busy():
                break
            await self.until(lambda: not self._is_busy())
        self.main.bars.draw_hints()

    def _is_busy(self):
        nodes = [self.app, *self.app.screen.walk_children(with_self=True)]
        return bool(
            self.app.workers or self.main.bench.jobs.has() or any(n.message_queue_size for n in nodes)
        )

    @property
    def screen(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips) + "\n"

    @property
    def message(self):
        return self.bars.message_bar.text

    @property
    def typed(self):
        """The text of the prompt, or None if it is closed."""
        prompt = self.main.prompt_line
        return prompt.field.value if prompt.question else None

    @property
    def steps(self):
        return [entry.step for entry in self.main.bench.entries[1:]]

    @property
    def loop(self):
        """The name of the selected loop."""
        return self.bench.frame.row(self.bench.selection).loops[self.bench.selection.member]


@asynccontextmanager
async def running(root, file, size=SMALL, theme="dark", **given):
    host = RemoteHost(root)
    app = ExplorerApp(host, file and str(file), Input(**given), theme)
    try:
        async with app.run_test(size=size) as pilot:
            user = User(app, pilot)
            await user.settle()
            yield user
    finally:
        host.drop_session()
        if host.root is not root:
            host.close()


def is_running(pid):
    """A zombie that nobody has collected yet is not."""
    with os.popen(f"ps -o stat= -p {pid:d}") as answer:
        return answer.read().strip()[:1] not in ("", "Z")


def many_nests(count):
    """C with this many statements, each in a nest of its own."""
    arrays = ", ".join(f"double A{number}[restrict n][n]" for number in range(count + 1))
    nests = "".join(
        f"  for (int i = 0; i < n; i++)\n    for (int j = 0; j < n; j++)\n"
        f"      A{number + 1}[i][j] = A{number}[i][j] + 1;\n"
        for number in range(count)
    )
    return f"void f(int n, {arrays}) {{\n#pragma scop\n{nests}#pragma endscop\n}}\n"


GEMM = """void gemm(int n, double C[n][n], double A[n][n], double B[n][n])
{
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      C[i][j] = 0;
      for (int k = 0; k < n; k++)
        C[i][j] += A[i][k] * B[k][j];
    }
#pragma endscop
}
"""
HEAT = """void heat(int m, int n, double u[n])
{
#pragma scop
  for (int t = 0; t < m; t++)
    for (int x = 1; x < n - 1; x++)
      u[x] = (u[x - 1] + u[x + 1]) / 2;
#pragma endscop
}
"""
