"""Loading, verdicts and whole steps on PolyBench, beside Tadashi. Each step is timed on a fresh session."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median

from common import Row, timed

import schedtree
from schedtree.model.steps.moves import moves_at
from schedtree.model.steps.selectors import selector

STEPS = {
    "tile": "tile {0} sizes=32",
    "tile two": "tile {0} {1} sizes=32,32",
    "interchange": "interchange {0} {1}",
    "parallel": "parallel {0}",
    "shift": "shift {0} by=1",
}
SHARED_VERBS = {text.split()[0] for text in STEPS.values()}


def steps_of(session: schedtree.Session) -> list[tuple[str, int, str]]:
    """Each step that both tools have, at every loop where it applies, legal or not."""
    found = []
    for number, facts in enumerate(session.loops()):
        chain = [selector(loop) for loop in (facts.loop, *facts.loop.inner_loops[:1])]
        found += [
            (kind, number, text.format(*chain))
            for kind, text in STEPS.items()
            if text.count("{") <= len(chain)
        ]
    return found


def ours(file: Path, flags: list[str], steps: list[str]) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {"load": [], "verdict": [], "step": [], "export": []}
    for step in steps:
        seconds, session = timed(schedtree.load, file, flags)
        session.code()  # on screen before a user takes a step
        verdict = timed(session.apply, step, force=True)[0]
        whole = verdict + timed(session.code)[0]
        exported = whole + timed(session.export, "c", force=True)[0]
        for key, value in zip(times, (seconds, verdict, whole, exported), strict=True):
            times[key].append(value)
    return times


def candidates(session: schedtree.Session) -> list[tuple[str, float]]:
    """The verb and the seconds of each move, in the order of `moves()`."""
    moves, found = moves_at(session.state), []
    while (result := timed(next, moves, None))[1]:
        found.append((result[1].step.split()[0], result[0]))
    return found


def tadashi(file: Path, flags: list[str], steps: list[tuple[str, int]]) -> dict[str, list[float]]:
    command = [os.environ.get("TADASHI_PYTHON", sys.executable), Path(__file__).with_name("tadashi_peer.py")]
    request = json.dumps({"file": str(file), "flags": flags, "steps": steps})
    reply = subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(reply.splitlines()[-1])


def measure() -> list[Row]:
    suite = Path(os.environ["SCHEDTREE_POLYBENCH"])
    flags = [f"-I{suite / 'utilities'}"]
    results = []
    for line in (suite / "utilities" / "benchmark_list").read_text().split():
        file = suite / line
        session = schedtree.load(file, flags)
        steps = steps_of(session)
        theirs = tadashi(file, flags, [(kind, number) for kind, number, _ in steps])
        mine = ours(file, flags, [text for _, _, text in steps])
        moves = candidates(session)
        mine["move"] = [seconds for _, seconds in moves]
        mine["shared move"] = [seconds for verb, seconds in moves if verb in SHARED_VERBS]
        results.append((mine, theirs))

    def row(what: str, own: str, other: str) -> Row:
        typical = median if own == "load" else geometric_mean
        mine, theirs = (
            geometric_mean(typical(r[side][key]) for r in results) for side, key in enumerate((own, other))
        )
        return f"{what}, against Tadashi", mine, theirs

    return [
        row("load C with dependences", "load", "load"),
        row("apply a step, with verdict", "verdict", "verdict"),
        row("one candidate of moves(), of the kinds that both have", "shared move", "verdict"),
        row("one candidate of moves(), of any kind", "move", "verdict"),
        row("whole step: apply, verdict, code", "step", "step"),
        row("whole step and the exported C file", "export", "step"),
    ]
