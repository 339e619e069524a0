"""Copies a project, so that its build can be given other sources while the user's files are only read."""

from __future__ import annotations

import os
import re
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from .. import limits
from ..support.errors import SchedtreeError
from .settings import Watch

_LEFT_OUT = frozenset({".git", ".hg", ".svn"})
_SNIFFED_BYTES, _TEXT_BYTES = 8192, 2**26


class ProjectCopy:
    """The working folder at another path. Neither a link nor a path in a text file leads back from it."""

    def __init__(self, scratch: Path, watch: Watch) -> None:
        self.source, self._scratch, self._watch = Path.cwd(), scratch.resolve(), watch
        self.root = self._scratch / "copy" / self.source.name
        spelled = os.environ.get("PWD", "")
        names = {str(self.source), *([spelled] if Path(spelled or "/").resolve() == self.source else [])}
        either = b"|".join(re.escape(os.fsencode(name)) for name in sorted(names, key=len, reverse=True))
        # A whole path starts a word or follows an option, as in -I/src.
        self._paths = re.compile(
            rb"((?<![\w./~})\]*%%-])|(?<=-[A-Za-z])|(?<=-isystem))(%b)(?![\w.+-])" % either
        )

    def fill(self) -> None:
        entries = list(self._entries(self.source, self.root, {self.source}))
        self.root.mkdir(parents=True)
        now = time.time_ns()
        for source, copy in entries:
            self._watch.check()
            if link := self._link_for(source):
                copy.symlink_to(os.path.relpath(link, copy.parent))
            elif source.is_dir():
                copy.mkdir()
            elif (text := _text_of(source)) and (moved := self._moved(text)) != text:
                copy.write_bytes(moved)
                shutil.copymode(source, copy)
                os.utime(copy, ns=(now, now))  # what was built from it may hold the old path
            else:
                shutil.copy2(source, copy)

    def path_of(self, file: str) -> Path:
        """Where the copy has one of the user's files."""
        for path in (Path(file).resolve(), Path(os.path.abspath(file))):
            if path.is_relative_to(self.source) and path.is_file():
                return self.root / path.relative_to(self.source)
        raise SchedtreeError(
            f"--build and --run work on a copy of the working folder, {self.source}, and this is no file in it; "
            "start from the top of the project",
            file,
        )

    def moved(self, text: str) -> str:
        """A command or a variable's value, with the project's paths changed to the copy's."""
        return os.fsdecode(self._moved(os.fsencode(text)))

    def _moved(self, data: bytes) -> bytes:
        if os.fsencode(self.source.name) not in data and os.fsencode(os.environ.get("PWD", "")) not in data:
            return data
        return self._paths.sub(lambda _: os.fsencode(self.root), data)

    def _link_for(self, path: Path) -> Path | None:
        """The target in the copy, for a link that stays in the project. What others lead to is copied."""
        target = Path(os.path.realpath(path)) if path.is_symlink() else None
        if target and target.is_relative_to(self.source):
            return self.root / target.relative_to(self.source)
        return target if target and target.is_char_device() else None

    def _entries(self, top: Path, copy: Path, seen: set[Path]) -> Iterator[tuple[Path, Path]]:
        """Each folder comes before its content. Nothing is copied until all is known to be within the limits."""
        pending, size, count = [(top, copy, seen)], 0, 0
        while pending:
            folder, folder_copy, around = pending.pop()
            for path in folder.iterdir():
                self._watch.check()
                if path.name in _LEFT_OUT or (real := Path(os.path.realpath(path))) == self._scratch:
                    continue
                if not self._link_for(path):
                    if not os.access(path, os.R_OK) or real in around:
                        continue
                    status = path.stat()
                    if stat.S_ISDIR(status.st_mode):
                        pending.append((path, folder_copy / path.name, around | {real}))
                    elif not stat.S_ISREG(status.st_mode):
                        continue
                    size += status.st_size
                if size > limits.PROJECT_BYTES or (count := count + 1) > limits.PROJECT_FILES:
                    raise SchedtreeError(
                        f"the folder is too large to copy: the limits are {limits.PROJECT_BYTES >> 30} GB and "
                        f"{limits.PROJECT_FILES:,} files. Keep large data outside it, and name that by its full path",
                        str(top),
                    )
                yield path, folder_copy / path.name


def _text_of(path: Path) -> bytes | None:
    with path.open("rb") as file:
        start = file.read(_SNIFFED_BYTES)
        return None if b"\0" in start or path.stat().st_size > _TEXT_BYTES else start + file.read()
