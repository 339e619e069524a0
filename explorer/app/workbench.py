"""An open file as the app knows it: the session's latest snapshot, its journal, and the files to watch."""

import os
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...model.session.journal import Journal, Steps, Unfinished
from ...model.support.errors import SchedtreeError
from ...model.views.history import Entry, way_to
from ..options import Input
from ..worker.child import Child
from ..worker.messages import Opened, Snapshot
from ..worker.remote import Remote

Stamp = tuple[int, int, int] | None
_KEPT_ANSWERS = 64


def stamp(path: str | Path) -> Stamp:
    """Changes when the file does."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class Workbench:
    opened: Opened
    snapshot: Snapshot

    def __init__(self, file: str, given: Input, remote: Remote) -> None:
        self.file, self.given = file, given
        self.remote = remote
        self.entries: list[Entry] = []
        self.badges: dict[int, dict[str, str]] = {}  # by point, then by job
        self.trouble = ""  # with the journal
        self.written: dict[str, Stamp] = {}  # files that this session wrote, and may write again
        self._has_news = False  # steps taken since a script was last saved
        self._scripts: dict[str, list[str]] = {}  # the steps in each saved script, and those that were given
        self._journal: Journal | None = None
        self._answers: OrderedDict[object, Any] = OrderedDict()
        self._stamps: dict[str, Stamp] = {}
        self._pending: dict[str, Stamp] = {}
        self._intended: tuple[Steps, int] | None = None  # the history before a reload lost part of it

    @property
    def point(self) -> int:
        return self.snapshot.current

    @property
    def steps(self) -> Steps:
        return [(entry.parent or 0, entry.step) for entry in self.entries[1:]]

    @property
    def taken(self) -> list[str]:
        """The steps that lead to the current point."""
        return [self.entries[point].step for point in way_to(self.entries, self.point)[1:]]

    @property
    def is_saved(self) -> bool:
        """A script holds one branch, so going to another one leaves steps unsaved."""
        if self._has_news:
            return False
        taken = self.taken
        return any(steps[: len(taken)] == taken for steps in self._scripts.values())

    @property
    def farewell(self) -> str:
        """What to tell the user after the app has ended."""
        if self.is_saved:
            return ""
        if not self.trouble:
            return f"The steps that you did not save are kept: open {self.file} again to resume."
        return "\n".join([self.trouble, "The steps were:", *self.taken])

    async def open(self, progress: Callable[[str], None]) -> None:
        await self._start(self.given, (), 0, True, progress)

    async def resume(self, earlier: Unfinished, progress: Callable[[str], None]) -> None:
        given = replace(self.given, cflags=earlier.cflags, scop=earlier.scop, format=earlier.format)
        await self._start(given, earlier.steps, earlier.current, False, progress)
        self._has_news = True
        self._record()
        if not (self.opened.lost or self.trouble):
            earlier.discard()

    async def reload(self, take_scripts: bool, progress: Callable[[str], None]) -> None:
        """Read the files again, and take every step of every branch again."""
        history = self._intended or (self.steps, self.point)
        await self._start(self.given, *history, take_scripts, progress)
        self._intended = history if self.opened.lost else None
        if not self.is_saved and not self.opened.lost:
            old, self._journal = self._journal, None
            self._record()
            if old:
                old.close(keep=bool(self.trouble))

    async def change(self, method: str, *arguments: object) -> None:
        self.snapshot = await self.remote.change(method, *arguments)
        self.entries[self.snapshot.first_entry :] = self.snapshot.entries
        if self.snapshot.entries:
            if self._intended and self._journal:  # it holds steps that this history no longer has
                self._journal.close(keep=True)
                self._journal = None
            self._has_news, self._intended = True, None
        if not self.is_saved and not self._intended:
            self._record()

    async def ask(self, method: str, *arguments: object) -> Any:
        """For questions with a small answer that depends on nothing but the arguments."""
        key, answers = (method, *arguments), self._answers
        answers[key] = answers.pop(key) if key in answers else await self.remote.ask(method, *arguments)
        if len(answers) > _KEPT_ANSWERS:
            answers.popitem(last=False)
        return answers[key]

    def changed_files(self) -> list[str]:
        """Those that differ from when they were read, and have been still since the last look."""
        seen, self._pending = self._pending, {path: stamp(path) for path in self._stamps}
        changed = [p for p, now in self._pending.items() if now and self._stamps[p] != now == seen.get(p)]
        self._stamps |= {path: self._pending[path] for path in changed}
        return changed

    def wrote(self, path: str, kind: str) -> None:
        """Our own writing is no reason to reload."""
        if kind == "script":
            self._has_news, self._scripts[os.path.realpath(path)] = False, self.taken
        self.written[os.path.realpath(path)] = stamp(path)
        self._stamps |= {p: stamp(p) for p in self._stamps if os.path.realpath(p) == os.path.realpath(path)}

    def close(self) -> None:
        if self._journal:
            self._journal.close(keep=not self.is_saved or self._intended is not None)

    async def _start(
        self, given: Input, steps: Steps, current: int, take_scripts: bool, progress: Callable[[str], None]
    ) -> None:
        before = {path: stamp(path) for path in (self.file, *given.scripts, *self._stamps)}
        opened = await self.remote.start(self.file, given, steps, current, take_scripts, progress=progress)
        self.remote.rebuild = self._rebuild
        self.given, self.opened, self.snapshot = given, opened, opened.snapshot
        self.entries, self.badges, self._answers = list(opened.snapshot.entries), {}, OrderedDict()
        if take_scripts:
            self._scripts[""] = self.taken
        self._stamps = {path: before.get(path) or stamp(path) for path in (opened.program, *opened.scripts)}

    async def _rebuild(self, child: Child) -> None:
        opened: Opened = await child.call("open", self.file, self.given, self.steps, self.point, False)
        if opened.lost or opened.digest != self.opened.digest:
            raise SchedtreeError("isl's process was killed and the files have changed since; F5 reloads them")

    def _record(self) -> None:
        given = self.given
        flags = [f"-I{os.path.abspath(flag[2:])}" if flag.startswith("-I") else flag for flag in given.cflags]
        self._journal = self._journal or Journal(
            self.file, flags, given.scop, given.format, self.opened.digest
        )
        try:
            self._journal.record(self.steps, self.point)
            self.trouble = ""
        except SchedtreeError as error:
            self.trouble = str(error)
