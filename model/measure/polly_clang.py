"""Calls the user's clang with Polly."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..formats.jscop import region_in
from ..formats.polly_region import PollyRegion
from ..support.errors import SchedtreeError
from .process import run
from .settings import UNWATCHED, Watch

OLDEST, NEWEST = 19, 22
UNSIMPLIFIED = ("-polly-enable-simplify=0", "-polly-enable-optree=0")
_SECONDS = 600
_ALWAYS = ("-fno-discard-value-names", "-fno-crash-diagnostics", "-Qunused-arguments")


@dataclass(frozen=True)
class ClangCommand:
    """How the user compiles a file."""

    clang: str
    version: int
    source: str
    flags: Sequence[str]
    folder: str  # that relative paths start from

    @staticmethod
    def find(source: str, flags: Sequence[str], clang: str | None) -> ClangCommand:
        """Without `clang`: the one of that name if it is recent enough, else the newest clang-N."""
        names = [clang] if clang else ["clang", *(f"clang-{n}" for n in range(NEWEST, OLDEST - 1, -1))]
        for path in filter(None, map(shutil.which, names)):
            banner = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout
            if (found := re.search(r"clang version (\d+)", banner)) and int(found[1]) >= OLDEST:
                return ClangCommand(os.path.abspath(path), int(found[1]), source, tuple(flags), os.getcwd())
        problem = f"{clang!r} is not" if clang else "there is no"
        raise SchedtreeError(f"{problem} clang {OLDEST} or later; name one that has Polly with --clang")

    @property
    def imports_before_simplifying(self) -> bool:
        """Whether Polly reads JSCoP before Simplify, OpTree and DeLICM, and not after them."""
        return self.version >= 22

    @property
    def crashes_on_arrays(self) -> bool:
        """Whether the importer aborts on the `arrays` of a JSCoP file, even those that Polly exported."""
        return self.version >= 22


class PollyClang:
    """Compiles the source to bitcode once. Each later call runs in `scratch`, where Polly leaves its files."""

    def __init__(self, command: ClangCommand, scratch: Path, *flags: str, watch: Watch = UNWATCHED) -> None:
        self._command, self._scratch, self._watch = command, scratch, watch
        source = os.path.join(".", command.source) if command.source.startswith("-") else command.source
        bitcode = ("-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o", str(scratch / "input.bc"))
        self._call([*flags, *bitcode, source], Path(command.folder))

    def optimize(self, options: Sequence[str], *flags: str) -> str:
        """Run the optimizer with these options for Polly. Returns its standard error."""
        for_llvm = (
            word for each in ("-polly", "-polly-use-llvm-names", *options) for word in ("-mllvm", each)
        )
        return self._call([*for_llvm, *flags, "-x", "ir", "input.bc"], self._scratch)

    def analyse(self, options: Sequence[str], *flags: str) -> str:
        """As `optimize`, for what Polly prints and writes on the way."""
        return self.optimize(options, *flags, "-emit-llvm", "-c", "-o", "unused.bc")

    def exported(self) -> Iterator[tuple[Path, str, PollyRegion]]:
        """Each JSCoP file that Polly has written, with its function and its region."""
        for file in sorted(self._scratch.glob("*.jscop")):
            region = region_in(file.read_text(errors="replace"), file.name)
            yield file, file.name.removesuffix(f"___{region.name}.jscop"), region

    def _call(self, arguments: Sequence[str], cwd: Path) -> str:
        clang = self._command.clang
        command = [clang, "-O3", *self._command.flags, *_ALWAYS, *arguments]
        finished = run(command, self._scratch, _SECONDS, 0, self._watch, cwd=cwd)
        errors = (self._scratch / "errors").read_text(errors="replace")  # `finished` has only their start
        if finished.status is None:
            raise SchedtreeError(f"{clang} did not finish in {_SECONDS} s")
        if finished.status and "Unknown command line argument '-polly'" in errors:
            raise SchedtreeError(f"{clang} was built without Polly; name another with --clang")
        if finished.status:
            lines = errors.partition("PLEASE submit")[0].strip().splitlines()
            raise SchedtreeError("\n  ".join([f"{clang} failed:", *lines[-20:]]))
        return errors
