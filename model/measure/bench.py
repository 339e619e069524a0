"""Compiles drivers and runs them. This side needs no isl, so it is all that a cluster's worker runs."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname

from filelock import FileLock, Timeout

from ..c.harness import RUNTIME
from ..support.errors import SchedtreeError
from . import process
from .settings import Settings, Watch, params_text

_COMPILERS = ("clang", *(f"clang-{version}" for version in range(30, 12, -1)), "gcc", "cc")
_TARGET_FLAG = re.compile(r"-m(arch|cpu|32|64)|--target=")
_MESSAGE_LINES = 12
_GAVE_UP = {
    "memory": "needs more memory than the limit",
    "disk": "cannot keep its results in the temporary folder",
    "bounds": "would run past the end of an array as it is declared",
    "fallback": "failed its run-time test, so the original code would run in its place",
}
_runtimes: dict[tuple[str, ...], bytes] = {}  # object files, by the command that made them


class RunFailed(SchedtreeError):
    """`cause` is `time`, `crash`, or one that the driver gave up for."""

    def __init__(self, message: str, cause: str = "crash") -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Driver:
    """A C file that runs one version of a region."""

    title: str  # as messages call it
    source: bytes
    cflags: tuple[str, ...] = ()
    indirect: bool = False  # whether integer data can end up in subscripts


@dataclass(frozen=True)
class Executable:
    driver: Driver
    path: Path


@dataclass(frozen=True)
class Report:
    seconds: tuple[float, ...]
    findings: Mapping[str, str]
    printed: str
    wall_seconds: float  # of the whole process

    def count(self, keyword: str) -> int:
        return int(self.findings[keyword])


def _compiler_and_flags(settings: Settings) -> tuple[list[str], list[str]]:
    named = settings.compiler or os.environ.get("CC") or next(filter(shutil.which, _COMPILERS), "")
    try:
        compiler, flags = shlex.split(named), shlex.split(settings.flags)
    except ValueError as error:
        raise SchedtreeError(f"cannot read the compiler and its flags: {str(error).lower()}") from None
    if not compiler:
        raise SchedtreeError("there is no C compiler; install clang or gcc, or name one with --cc")
    if not shutil.which(compiler[0]):
        raise SchedtreeError(f"the compiler {compiler[0]!r} is not installed; name another with --cc")
    # Where a compiler fuses a*b+c depends on the code around it, and each fusion changes the rounding.
    own = ["-ffp-contract=off", "-fopenmp" if settings.threads > 1 else "-fopenmp-simd"]
    return compiler, own + flags


class Bench:
    """A temporary folder in which drivers are built and run. Get one from `open_bench`."""

    def __init__(self, folder: Path, settings: Settings, watch: Watch) -> None:
        self.folder, self.settings, self.watch = folder, settings, watch
        self._compiler, self._flags = _compiler_and_flags(settings)
        self.command = (*self._compiler, *self._flags)
        # Sanitizers reserve terabytes of addresses.
        self._memory = 0 if "-fsanitize" in settings.flags else settings.memory
        self._built: dict[Driver, Executable] = {}

    def build(self, driver: Driver, seconds: float | None = None) -> Executable:
        if driver not in self._built:
            runtime, source = self.folder / "runtime.o", self.folder / "driver.c"
            # The user's flags can name further files, so only those about the machine apply to it.
            target = (*self._compiler, "-O3", *filter(_TARGET_FLAG.match, self.command))
            if target not in _runtimes:
                self._compile("the driver", [*target, "-c", str(RUNTIME), "-o", str(runtime)], None)
                _runtimes[target] = runtime.read_bytes()
            runtime.write_bytes(_runtimes[target])
            source.write_bytes(driver.source)
            path = self.folder / f"driver{len(self._built)}"
            # The rest of the user's file may call functions that are defined elsewhere.
            unused = "-Wl,-dead_strip" if os.uname().sysname == "Darwin" else "-Wl,--gc-sections"
            own = [
                *driver.cflags,
                "-w",
                "-ffunction-sections",
                unused,
                str(source),
                str(runtime),
                "-o",
                str(path),
            ]
            self._compile(driver.title, [*self._compiler, *own, *self._flags, "-lm"], seconds)
            self._built[driver] = Executable(driver, path)
        return self._built[driver]

    def time(
        self, program: Executable, sizes: Mapping[str, int], repeats: int = 1, seconds: float | None = None
    ) -> Report:
        """No other timing runs on this machine meanwhile."""
        with self._alone():
            return self.run(program, sizes, "time", repeats=repeats, seconds=seconds)

    def run(
        self,
        program: Executable,
        sizes: Mapping[str, int],
        mode: str,
        *,
        repeats: int = 1,
        negative: bool = False,
        inexact: bool = False,
        seconds: float | None = None,
    ) -> Report:
        """`mode` is time, save or compare. `negative` allows data below zero, `inexact` other rounding."""
        report, threads = self.folder / "report", self.settings.threads
        report.write_text("")
        indices = min([64, *(size for size in sizes.values() if size > 0)]) if program.driver.indirect else 0
        numbers = (repeats, threads, negative, indices, inexact, *sizes.values())
        command = [program.path, report, mode, self.folder / "values", *map(int, numbers)]
        limit = seconds or self.settings.timeout * repeats
        environment = {"OMP_NUM_THREADS": str(threads), "ASAN_OPTIONS": "detect_leaks=0"}
        done = process.run(list(map(str, command)), self.folder, limit, self._memory, self.watch, environment)
        lines = [line.partition(" ") for line in report.read_text(errors="replace").splitlines()]
        findings = {keyword: rest for keyword, _, rest in lines}
        what = f"at {params_text(sizes)}, {program.driver.title}"
        if done.status is None:
            raise RunFailed(f"{what} ran for longer than the limit of {limit:g} s", "time")
        if cause := findings.get("gave-up"):
            raise RunFailed(
                f"{what} {_GAVE_UP[cause]}" + f" of {self._memory} MB" * (cause == "memory"), cause
            )
        if done.status or "bytes" not in findings:
            how = f"crashed ({done.signal})" if done.signal else f"exited with status {done.status}"
            raise RunFailed(f"{what} {how}{_excerpt(done.errors)}")
        return Report(
            tuple(float(rest) for word, _, rest in lines if word == "seconds"),
            findings,
            done.output,
            done.seconds,
        )

    def _compile(self, title: str, command: list[str], seconds: float | None) -> None:
        limit = seconds or self.settings.timeout
        done = process.run(command, self.folder, limit, self._memory, self.watch)
        if done.status is None:
            raise RunFailed(f"compiling {title} took longer than the limit of {limit:g} s", "time")
        if missing := sorted(set(re.findall(r"undefined reference to .(\w+)", done.errors))):
            raise SchedtreeError(
                f"{title} uses {', '.join(missing)}, which the file does not define; "
                "add the source file or the library to the compiler's flags"
            )
        if done.status:
            errors = done.errors.replace(f"{self.folder}{os.sep}", "")
            raise SchedtreeError(f"{self.command[0]} cannot compile {title}{_excerpt(errors)}")

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """The name has the host in it, because a cluster's machines can share a temporary folder."""
        lock = FileLock(Path(tempfile.gettempdir()) / f"schedtree-{os.getuid()}-{gethostname()}.lock")
        while not lock.is_locked:
            self.watch.check()
            with suppress(Timeout):
                lock.acquire(timeout=0.05, poll_interval=0.005)
        try:
            yield
        finally:
            lock.release()


@contextmanager
def open_bench(settings: Settings, watch: Watch) -> Iterator[Bench]:
    try:
        with process.scratch_folder() as folder:
            yield Bench(folder, settings, watch)
    except OSError as error:
        raise SchedtreeError(f"cannot build and run code: {error}") from None


def _excerpt(errors: str) -> str:
    """From the first error on."""
    lines = errors.strip().splitlines()
    first = next((i for i, line in enumerate(lines) if re.search(r"error|undefined", line, re.I)), 0)
    return "".join(f"\n  {line[:300]}" for line in lines[first : first + _MESSAGE_LINES])
