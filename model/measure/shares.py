"""Finds each loop's share of the run time of the user's own program, by sampling its stack."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from .. import limits
from ..c.harness import SAMPLER
from ..c.parse.source import CSource
from ..c.survey import run as survey
from ..c.survey.results import Survey
from ..c.survey.spelled import loop_lines
from ..support.errors import SchedtreeError
from ..support.files import read_bytes
from .project import Project, open_project
from .settings import Settings, Watch

SourceLine = tuple[Path, int]
_ENOUGH_SAMPLES, _ENOUGH_SECONDS, _MOST_RUNS = 250, 2, 20  # a short program is run again


def loops(
    *paths: str | Path,
    cflags: Sequence[str] = (),
    compile_commands: str | Path | None = None,
    timeout: float = limits.SURVEY_SECONDS,
    progress: Callable[[str, float], None] | None = None,
    build: str | None = None,
    run: str | None = None,
) -> Survey:
    """Every loop in these C files or folders, with whether it is in a tree and parallel, and why not.

    A path can be FILE:FUNCTION. `cflags` and `compile_commands` are as for `load`.
    `timeout` is the limit in seconds for one region. With the commands that `build` and `run` a program,
    each loop also gets its `share` of that program's time.
    """
    settings = Settings(build=build, run=run, timeout=max(timeout, Settings.timeout))
    found = survey.loops(
        *paths, cflags=cflags, compile_commands=compile_commands, timeout=timeout, progress=progress
    )
    return with_shares(found, settings, Watch(progress)) if build and found else found


def with_shares(found: Survey, settings: Settings, watch: Watch) -> Survey:
    if not shutil.which("addr2line"):
        raise SchedtreeError("the shares of loops need addr2line, which is part of binutils")
    files = list(dict.fromkeys(loop.file for loop in found))
    with open_project(settings, watch, *files) as project:
        copies = {file: project.copy.path_of(file).resolve() for file in files}
        stacks = _sampled(project, copies.values())
    spans = {file: loop_lines(CSource(read_bytes(file), file)) for file in files}
    by_file: dict[Path, list[tuple[set[int], int]]] = defaultdict(list)
    for stack, count in stacks.items():
        for path in {path for path, _ in stack}:
            by_file[path].append(({line for each, line in stack if each == path}, count))
    if by_file.keys().isdisjoint(copies.values()):
        raise SchedtreeError(
            f"none of the {stacks.total()} samples of `{settings.run}` was in {', '.join(files[:3])}. "
            f"`{settings.build}` has to compile that again after a change, with gcc or clang, and must not strip "
            "the program, which has to be linked dynamically and run for long enough"
        )
    result = Survey()
    for loop in found:
        lines = spans[loop.file].get(loop.line, range(loop.line, loop.line + 1))
        inside = (count for seen, count in by_file[copies[loop.file]] if any(line in lines for line in seen))
        result.append(replace(loop, share=sum(inside) / stacks.total()))
    result.unread, result.samples = found.unread, stacks.total()
    return result


def _sampled(project: Project, sources: Iterable[Path]) -> Counter[frozenset[SourceLine]]:
    """How often each set of lines was on the stack."""
    library, watch = project.bench.library(SAMPLER), project.bench.watch
    for path in sources:
        path.touch()
    watch.report("building", 0.1)
    project.build(library, {"SCHEDTREE_BUILDING": "1"})
    watch.report("running the program", 0.6)
    samples: Counter[str] = Counter()
    for done in range(1, _MOST_RUNS + 1):
        seconds = project.run(library, {}).wall_seconds
        samples.update(os.fsdecode(project.report.read_bytes()).splitlines())
        if samples.total() >= _ENOUGH_SAMPLES or done * seconds > _ENOUGH_SECONDS:
            break
    addresses: dict[str, set[str]] = defaultdict(set)
    for address, _, module in (frame.partition(" ") for each in samples for frame in each.split("\t")[1:]):
        addresses[module].add(address)
    lines: dict[str, list[SourceLine]] = {}
    for module, some in addresses.items():
        if os.path.isfile(module) and Path(module).resolve().is_relative_to(project.bench.folder.resolve()):
            lines |= {
                f"{address} {module}": found for address, found in _lines_at(module, list(some)).items()
            }
    stacks: Counter[frozenset[SourceLine]] = Counter()
    for sample, count in samples.items():
        stacks[frozenset(line for frame in sample.split("\t") for line in lines.get(frame, ()))] += count
    return stacks


def _lines_at(module: str, addresses: list[str]) -> dict[str, list[SourceLine]]:
    """An address in inlined code has the lines of the calls too."""
    command = ["addr2line", "--addresses", "--inlines", "--exe", module]
    done = subprocess.run(command, input="\n".join(addresses).encode(), capture_output=True, check=False)
    found: dict[str, list[SourceLine]] = {}
    for text in os.fsdecode(done.stdout).splitlines():
        path, _, line = text.partition(" (discriminator")[0].rpartition(":")
        if not path:
            lines = found[f"{int(text, 16):x}"] = []
        elif line.isdecimal():
            lines.append((Path(path).resolve(), int(line)))
    return found
