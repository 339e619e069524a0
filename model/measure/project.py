"""Builds and runs the user's own program, in a copy of its project."""

from __future__ import annotations

import os
import resource
import shutil
import struct
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..c.harness import FENCE, PROBE
from ..support.errors import SchedtreeError
from . import process
from .bench import Bench, RunFailed, open_bench
from .project_copy import ProjectCopy
from .settings import Settings, Watch

if TYPE_CHECKING:
    from ..c.harness.probes import ProbedFile

_COUNTERS = struct.Struct("6q")
_BUILD_PATIENCE = 10  # a build gets so many times the limit of one compilation
_LAST_LINES = 12
# Only the command gets the libraries, and what it prints is kept for messages.
_SHELL = 'cd "$1" && SCHEDTREE_FENCED="$4" LD_PRELOAD="$3 $LD_PRELOAD" exec /bin/sh -c "$2" >&2'


class ProbeCounters(NamedTuple):
    """Those of probe.c."""

    calls: int
    fallbacks: int  # calls in which a run-time test chose the original code
    wall_ns: int
    cpu_ns: int
    threads: int  # that OpenMP would use; 0 without it
    has_stopped: int  # the library ended the program early


@dataclass(frozen=True)
class ProgramRun:
    counters: ProbeCounters
    findings: tuple[tuple[str, str], ...]  # each with its keyword
    wall_seconds: float
    cpu_seconds: float

    def lines(self, keyword: str) -> list[str]:
        return [text for word, text in self.findings if word == keyword]

    @property
    def has_openmp(self) -> bool:
        """Whether the instrumented file was compiled with it."""
        return any(text.endswith(" 1") for text in self.lines("loaded"))

    @property
    def threads(self) -> int:
        return max(self.counters.threads, 1)


class Project:
    """Get one from `open_project`."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.settings, self.copy = bench, bench.settings, ProjectCopy(bench.folder, bench.watch)
        self.report = bench.folder / "report"
        self._built: tuple[str, ProbedFile] | None = None
        self._kept: tuple[str, ProbedFile] | None = None  # what the second copy was built with

    def build_with(self, name: str, file: ProbedFile) -> None:
        """Build the copy with other text for one of the user's files."""
        if self._built != (name, file):
            self._built, path = None, self.copy.path_of(name)
            path.unlink()  # it may be read-only
            path.write_bytes(file.text)
            self.build()
            self._built = name, file

    def build(self, library: Path | None = None, environment: Mapping[str, str] | None = None) -> None:
        assert self.settings.build
        limit = self.settings.timeout * _BUILD_PATIENCE
        done = self._shell(self.settings.build, limit, library, environment or {})
        self._require_success("build", done, limit)

    def run(self, library: Path, environment: Mapping[str, str], seconds: float | None = None) -> ProgramRun:
        assert self.settings.run
        counters_file, limit = self.bench.folder / "counters", seconds or self.settings.timeout
        counters_file.write_bytes(bytes(_COUNTERS.size))
        self.report.write_text("")
        own = {"SCHEDTREE_REPORT": str(self.report), "SCHEDTREE_COUNTERS": str(counters_file)}
        if self.settings.threads:
            own["OMP_NUM_THREADS"] = str(self.settings.threads)
        before = _children_seconds()
        done = self._shell(self.settings.run, limit, library, own | dict(environment))
        counters = ProbeCounters(*_COUNTERS.unpack(counters_file.read_bytes()))
        if not counters.has_stopped:
            self._require_success("run", done, limit)
        lines = (line.partition(" ") for line in self.report.read_text(errors="replace").splitlines())
        findings = tuple((word, rest) for word, _, rest in lines)
        return ProgramRun(counters, findings, done.seconds, _children_seconds() - before)

    def probe(self, environment: Mapping[str, str], *flags: str, seconds: float | None = None) -> ProgramRun:
        """Run what `build_with` has built. It is an error if the program has other code, or never reaches it."""
        assert self._built
        name, file = self._built
        run = self.run(self.bench.library(PROBE, *flags), environment, seconds)
        stamps = {text.split()[0] for text in run.lines("loaded")}
        if stamps != {file.stamp}:
            raise SchedtreeError(self._why_not_loaded(name, file), name)
        if not run.counters.calls:
            raise SchedtreeError(f"`{self.settings.run}` never reaches the region", name)
        return run

    @contextmanager
    def second_copy(self) -> Iterator[None]:
        """Keep the copy as it is built now, for `swap`. Both have to be at one path, which builds hold."""
        kept = self.bench.folder / "kept"
        shutil.copytree(self.copy.root, kept, symlinks=True)
        self._kept = self._built
        try:
            yield
        finally:
            shutil.rmtree(kept, ignore_errors=True)

    def swap(self) -> None:
        """Exchange the copy and the second copy."""
        kept, between, root = self.bench.folder / "kept", self.bench.folder / "between", self.copy.root
        root.rename(between)
        kept.rename(root)
        between.rename(kept)
        self._built, self._kept = self._kept, self._built

    def _why_not_loaded(self, name: str, file: ProbedFile) -> str:
        source, stamp = self.copy.path_of(name).resolve(), file.stamp.encode()
        files = (path for path in self.copy.root.rglob("*") if path.is_file() and path.resolve() != source)
        written = source.stat().st_mtime_ns
        if not any(path.stat().st_mtime_ns >= written and stamp in path.read_bytes() for path in files):
            return (
                f"`{self.settings.build}` did not compile this file, in a copy of {self.copy.source}. It has to "
                "rebuild after a change to the file, and its build folder has to be inside that folder"
            )
        return (
            f"`{self.settings.build}` compiled this file, but `{self.settings.run}` did not run the result. "
            "It has to start the program that was just built, linked dynamically"
        )

    def _shell(
        self, command: str, seconds: float, library: Path | None, environment: Mapping[str, str]
    ) -> process.Finished:
        copy, bench = self.copy, self.bench
        libraries = f"{bench.library(FENCE)} {library or ''}"
        words = [
            "/bin/sh",
            "-c",
            _SHELL,
            "sh",
            str(copy.root),
            copy.moved(command),
            libraries,
            str(copy.source),
        ]
        inherited = {name: copy.moved(value) for name, value in os.environ.items() if name != "TMPDIR"}
        return process.run(
            words, bench.folder, seconds, self.settings.memory, bench.watch, inherited | dict(environment)
        )

    def _require_success(self, option: str, done: process.Finished, limit: float) -> None:
        command = f"--{option} `{getattr(self.settings, option)}`"
        if done.status is None:
            raise RunFailed(
                f"{command} took longer than the limit of {limit:g} s; --timeout raises it", "time"
            )
        if done.status:
            how = f"crashed ({done.signal})" if done.signal else f"exited with status {done.status}"
            lines = done.errors.replace(str(self.copy.root), str(self.copy.source)).strip().splitlines()
            first = next((at for at, line in enumerate(lines) if "error:" in line), len(lines) - _LAST_LINES)
            shown = "".join(f"\n  {line[:300]}" for line in lines[max(first, 0) :][:_LAST_LINES])
            raise RunFailed(f"{command} {how}, in a copy of {self.copy.source}{shown}")


@contextmanager
def open_project(settings: Settings, watch: Watch, *files: str) -> Iterator[Project]:
    """`files` have to be among the project's."""
    if sys.platform != "linux":
        raise SchedtreeError("--build and --run need Linux")
    with open_bench(settings, watch) as bench:
        project = Project(bench)
        for file in files:
            project.copy.path_of(file)
        watch.report("copying the project", 0)
        project.copy.fill()
        yield project


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
