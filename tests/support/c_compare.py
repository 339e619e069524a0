"""Compares random C programs with their exports after random legal steps, under gcc and clang.

For a long run: PYTHONPATH=tests python -m support.c_compare FIRST_SEED COUNT [--jobs N] [--cpp]
A seed decides the program, its steps and its builds, so `SEED 1` repeats one finding.
"""

import argparse
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path

from support.c_programs.builds import Finding, builds_for, compare, macros_for, prepare
from support.c_programs.constructs import CONSTRUCTS
from support.c_programs.cpp import CPP_CONSTRUCTS, CppGenerator
from support.c_programs.generator import Generator
from support.c_programs.program import RandomProgram
from support.c_programs.reproduce import save, shrunk
from support.c_programs.steps import Trial, trial_of

BATCH = 50  # seeds that share their compiler runs and flags
CPU_SECONDS_FOR_ONE = 3
_OUTCOMES = ("programs", "refused", "given up", "transformed", "ran rewritten", "findings")
_TABLES = {"step": "programs by step", "build": "exports by build", "call": "calls", "refusal": "refusals"}


def _trials(programs, folder):
    """By a child process, because isl cannot be interrupted and a few random steps take it minutes."""

    def serve(seeds, pipe):
        for seed in seeds:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_FOR_ONE)
            pipe.send(trial_of(seed, programs[seed], folder))

    trial_of(
        0, RandomProgram("for (i = 0; i < n; i++) A[i] = 0;"), folder, ()
    )  # children inherit the imports
    trials, context = [], multiprocessing.get_context("fork")
    while pending := [*programs][len(trials) :]:
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=serve, args=(pending, theirs))
        child.start()
        theirs.close()
        try:
            for seed in pending:  # noqa: B007  (the handler needs it)
                trials.append(ours.recv())
        except EOFError:
            child.join()
            error = "" if child.exitcode == -signal.SIGPROF else f"the process ended with {child.exitcode}"
            trials.append(Trial(seed, programs[seed], error=error))
        child.join()
    return trials


def run_batch(seeds, constructs=CONSTRUCTS, generator=Generator):
    """The findings, and counts by (table, row). The first seed chooses the builds."""
    batch = seeds[0] // BATCH
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder)
        trials = _trials(
            {seed: generator(random.Random(seed), constructs).program() for seed in seeds}, folder
        )
        exported = [trial for trial in trials if trial.exported]
        builds = {trial.seed: builds_for(trial, batch) for trial in exported}
        findings, counts = compare(exported, builds, macros_for(batch), folder)
    findings += [Finding(trial, "", "schedtree fails", trial.error) for trial in trials if trial.error]
    failed = {finding.trial.seed for finding in findings}
    for trial in trials:
        verbs = {step if step.startswith("assume") else step.split()[0] for step in trial.steps}
        facts = {
            "programs": True,
            "refused": trial.refusal,
            "given up": not (trial.exported or trial.refusal or trial.error),
            "transformed": any(not verb.startswith("assume") for verb in verbs),
            "findings": trial.seed in failed,
        }
        counts.update((key, row) for key in facts if facts[key] for row in ("all", *trial.program.constructs))
        counts.update(("step", verb) for verb in verbs)
        if trial.refusal:
            counts["refusal", re.sub(r"\S*kernel\.c[:\d]* ", "", trial.refusal).split("\n")[0][:100]] += 1
    return findings, counts


def describe(finding):
    trial = finding.trial
    return (
        f"seed {trial.seed}: {finding.kind} [{finding.command}] "
        f"with {', '.join(trial.program.constructs)}; steps: {'; '.join(trial.steps) or 'none'}"
    )


def _print_coverage(counts, constructs):
    print(f"\n{'construct':32}", *(f"{outcome:>13}" for outcome in _OUTCOMES))
    for row in "all", "long loops", "odd nests", "no #pragma scop", *(c.name for c in constructs):
        print(f"{row:32}", *(f"{counts[outcome, row]:13}" for outcome in _OUTCOMES))
    for table, title in _TABLES.items():
        print(f"\n{title}")
        for (key, row), count in sorted(counts.items()):
            if key == table:
                print(f"{count:7}  {row}")


def _shrunk(finding):
    with tempfile.TemporaryDirectory() as name:
        prepare(Path(name))
        return shrunk(finding, Path(name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--findings", type=Path, default=Path("build/findings"), help="folder for reproductions"
    )
    parser.add_argument("--shrink", type=int, default=10, help="how many findings to make small")
    names = [c.name for c in (*CONSTRUCTS, *CPP_CONSTRUCTS)]
    parser.add_argument("--only", action="append", choices=names, metavar="CONSTRUCT")
    parser.add_argument("--cpp", action="store_true", help="write the programs in C++")
    options = parser.parse_args()
    grammar, generator = (CPP_CONSTRUCTS, CppGenerator) if options.cpp else (CONSTRUCTS, Generator)
    constructs = [c for c in grammar if not options.only or c.name in options.only]
    seeds = range(options.first, options.first + options.count)
    batches = [list(group) for _, group in groupby(seeds, lambda seed: seed // BATCH)]
    totals, shrinks = Counter(), 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for findings, counts in pool.map(
            partial(run_batch, constructs=constructs, generator=generator), batches
        ):
            totals += counts
            for finding in findings:
                if finding.kind.startswith("the export") and shrinks < options.shrink:
                    finding, shrinks = _shrunk(finding), shrinks + 1
                save(finding, options.findings / str(finding.trial.seed))
                print(describe(finding))
            print(f"{totals['programs', 'all']} programs, {totals['findings', 'all']} findings", flush=True)
    _print_coverage(totals, constructs)
    print(f"\n{sum(os.times()[:4]) / options.count:.3f} CPU seconds for each program")
    return totals["findings", "all"] > 0


if __name__ == "__main__":
    sys.exit(main())
