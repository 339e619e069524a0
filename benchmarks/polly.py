"""Runs `schedtree polly` on PolyBench: the verdict on each of Polly's schedules, and its way back into a program.

Usage: SCHEDTREE_POLYBENCH=… python benchmarks/polly.py CLANG [FLAG…]
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import schedtree
from schedtree.model.measure.polly_capture import record_run
from schedtree.model.measure.polly_clang import ClangCommand
from schedtree.model.session.polly_runs import keep_run

SUITE = Path(os.environ["SCHEDTREE_POLYBENCH"])
MACROS = ("POLYBENCH_USE_C99_PROTO", "POLYBENCH_DUMP_ARRAYS", "SMALL_DATASET", "static=")
FLAGS = (f"-I{SUITE / 'utilities'}", "-ffp-contract=off", "-fno-inline", *(f"-D{each}" for each in MACROS))


def dump(clang: str, file: Path, folder: Path) -> bytes:
    """What the program prints that is built from a source or an object."""
    others = (SUITE / "utilities" / "polybench.c", "-lm", "-o", folder / "program")
    subprocess.run([clang, "-w", *FLAGS, file, *others], check=True)
    return subprocess.run([folder / "program"], capture_output=True, check=True).stderr


def outcomes(source: Path, clang: str, flags: list[str], folder: Path) -> list[str]:
    command = ClangCommand.find(str(source), [*FLAGS, "-mllvm", "-polly-only-func=kernel_", *flags], clang)
    if not (run := record_run(command)).regions:
        return ["no region"]
    path, found = keep_run(command, run), []
    for number, region in enumerate(run.regions):
        session = schedtree.load(path, scop=number).apply(f"use-tree {path}", force=True)
        found.append(session.verdict.word if region.printed else "order kept")
    try:
        session.save(folder / "kernel.o")
    except schedtree.SchedtreeError as error:
        print(f"  {error}")
        return [*found, "object refused"]
    is_same = dump(clang, folder / "kernel.o", folder) == dump(clang, source, folder)
    return [*found, "same output" if is_same else "DIFFERENT OUTPUT"]


def main(clang: str, *flags: str) -> None:
    total = Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SCHEDTREE_STATE"] = folder
        for source in sorted(each for each in SUITE.rglob("*.c") if each.stem == each.parent.name):
            total.update(found := outcomes(source, clang, list(flags), Path(folder)))
            print(f"{source.stem}: {', '.join(found)}", flush=True)
    print(dict(total))


if __name__ == "__main__":
    main(*sys.argv[1:])
