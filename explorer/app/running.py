"""The main screen's actions that compile and run."""

import asyncio
from functools import partial

from ..worker.messages import Outcome
from .jobs import Job
from .prompt import Question
from .stepping import Stepping

_OPTIONS = (
    'n=1000 compiler=clang flags="-O2" threads=2',
    "Sizes by name; also repeats=, timeout=, memory= and the tuner's budget=",
)
_RUNNING = {"verify": "verifying", "time": "timing", "tune": "tuning"}


class Running(Stepping):
    def __init__(self) -> None:
        super().__init__()
        self.run_options = ""
        self._measuring = asyncio.Lock()  # timings must not overlap

    def action_run_options(self) -> None:
        def submit(text: str) -> None:
            async def work(_: Job) -> None:
                await self.bench.ask("check_options", text)
                self.run_options = text
                self.say("V verifies, T times and F tunes with these options")

            self.in_turn("checking", work)

        self.open_prompt(Question("run with", submit, explain=lambda _: _OPTIONS), self.run_options)

    def action_run(self, kind: str) -> None:
        """Once the steps typed before it are taken. The session stays free meanwhile."""

        async def start(_: Job) -> None:
            point = self.bench.point
            self.say("")
            self.jobs.launch("run", f"{_RUNNING[kind]} point {point}", partial(self._run, kind, point))

        self.in_turn(_RUNNING[kind], start)

    async def _run(self, kind: str, point: int, job: Job) -> None:
        job.keeps_best = kind == "tune"
        async with self._measuring:
            outcome: Outcome = await self.bench.remote.apart(
                "run", kind, point, self.run_options, progress=job.progress, stop=job.stop
            )

        def report(measured: int) -> None:
            if outcome.badge:
                badges = self.bench.badges.setdefault(measured, {})
                badges["verify" if kind == "verify" else "time"] = outcome.badge
            self.history.repaint()
            self.say(f"point {measured}: {outcome.text}", "legal" if outcome.ok else "illegal")

        async def branch(_: Job) -> None:
            await self.change("branch", point, outcome.steps)
            report(len(self.bench.entries) - 1)

        if outcome.steps:
            self.in_turn("taking the tuned steps", branch)
        else:
            report(point)
