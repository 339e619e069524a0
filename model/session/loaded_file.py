"""The file behind a workbench: opening and reloading it, watching it, and the journal of its unsaved steps."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from ..c.parse.flags import with_paths
from ..support.errors import SchedtreeError
from ..support.files import split_location
from ..views.history import region_entered
from .answers import OpenedFile, OpenOptions, SavedHistory, steps_to
from .events import Event, RunsNoted, StateChanged
from .jobs import Job
from .journal import Journal, RunNotes, Unfinished
from .records import RecordedCode
from .remote import RemoteHost, ServiceProcess
from .requests import SERVICE, Request
from .workbench import Workbench

Stamp: TypeAlias = tuple[int, int, int] | None


def stamp(path: str | Path) -> Stamp:
    """A value that changes when the file does. None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class LoadedFile:
    """Make it before the front end listens to the workbench, so that a step is in the journal when it is drawn."""

    options: OpenOptions  # these two once the workbench `is_open`
    opened: OpenedFile

    def __init__(self, bench: Workbench, host: RemoteHost) -> None:
        self._bench, self._host = bench, host
        self._forget()
        host.rebuild = self._rebuild
        bench.listeners.append(self._on_event)

    def _forget(self) -> None:
        self.journal_problem = ""
        self._journal: Journal | None = None
        self._code: RecordedCode | None = None  # that the steps were taken on
        self._has_new_steps = False  # since a script was last saved
        self._saved: dict[str, list[str]] = {}  # the steps in each saved script, and under "" those given
        self._written: dict[str, Stamp] = {}  # files that were exported to, and may be written again
        self._stamps: dict[str, Stamp] = {}  # of the files to watch, when they were read
        self._last_seen: dict[str, Stamp] = {}
        self._intended: SavedHistory | None = None  # the history before a reload lost part of it

    @property
    def name(self) -> str:
        return self.options.file

    @property
    def is_saved(self) -> bool:
        """A script holds one branch, so going to another one leaves steps unsaved."""
        if self._has_new_steps:
            return False
        taken = self._bench.taken
        if taken and region_entered(taken[-1]):  # a look at another region is nothing to save
            taken.pop()
        return any(steps[: len(taken)] == taken for steps in self._saved.values())

    @property
    def farewell(self) -> str:
        """What to tell the user after the front end has ended."""
        if not self._bench.is_open or self.is_saved:
            return ""
        if not self.journal_problem:
            return f"The steps that you did not save are kept: open {self.name} again to resume."
        return "\n".join([self.journal_problem, "The steps were:", *self._bench.taken])

    async def open(self, options: OpenOptions, job: Job) -> None:
        """The file that is open stays so if this one cannot be."""
        await self._load(options, SavedHistory(), job, take_scripts=True, is_new_file=True)

    async def resume(self, earlier: Unfinished, job: Job) -> None:
        options = self.options._replace(cflags=earlier.cflags, scop=earlier.scop, format=earlier.format)
        await self._load(
            options, SavedHistory(earlier.steps, earlier.current, earlier.code), job, take_scripts=False
        )
        with suppress(SchedtreeError):  # the steps matter more than the options
            await self._bench.set_run_options(earlier.runs.options or self._bench.run_setup.text)
        if earlier.digest == self.opened.digest and not self.opened.lost:  # else they are about other code
            for (point, kind), result in earlier.runs.results.items():
                self._bench.results.setdefault(point, {})[kind] = result
        self._has_new_steps = True
        self._record()
        if not (self.opened.lost or self.journal_problem):
            earlier.discard()

    async def reload(self, take_scripts: bool, job: Job) -> None:
        """Read the files again, and take every step of every branch again."""
        history = self._intended or self._history
        await self._load(self.options, history, job, take_scripts=take_scripts)
        self._intended = history if self.opened.lost else None
        if not self.is_saved and not self.opened.lost:
            old, self._journal = self._journal, None
            self._record()
            if old:
                old.close(keep=bool(self.journal_problem))

    def changed_files(self) -> list[str]:
        """Those that differ from when they were read, and have been still since the last look."""
        seen, self._last_seen = self._last_seen, {path: stamp(path) for path in self._stamps}
        changed = [p for p, now in self._last_seen.items() if now and self._stamps[p] != now == seen.get(p)]
        self._stamps |= {path: self._last_seen[path] for path in changed}
        return changed

    def would_overwrite(self, path: str) -> bool:
        """Whether the path holds anything but what was last exported to it."""
        return os.path.lexists(path) and self._written.get(os.path.realpath(path), 0) != stamp(path)

    def note_export(self, path: str, kind: str) -> None:
        """A script saves the steps, and our own writing is no reason to reload."""
        real = os.path.realpath(path)
        if kind == "script":
            self._has_new_steps, self._saved[real] = False, self._bench.taken
        self._written[real] = stamp(path)
        self._stamps |= {each: stamp(each) for each in self._stamps if os.path.realpath(each) == real}

    def close(self) -> None:
        if self._journal:
            self._journal.close(keep=not self.is_saved or self._intended is not None)

    @property
    def _history(self) -> SavedHistory:
        return SavedHistory(self._bench.steps, self._bench.point, self._code)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, RunsNoted) and self._journal and not self._intended:
            self._record()
        if not isinstance(event, StateChanged):
            return
        self._code = self._bench.snapshot.code or self._code
        if event.is_rebuilt:
            return
        if event.has_new_points:
            if self._intended and self._journal:  # it holds steps that this history no longer has
                self._journal.close(keep=True)
                self._journal = None
            self._has_new_steps |= not all(region_entered(each.step) for each in self._bench.snapshot.entries)
            self._intended = None
        if not self.is_saved and not self._intended:
            self._record()

    async def _load(
        self,
        options: OpenOptions,
        history: SavedHistory,
        job: Job,
        take_scripts: bool,
        is_new_file: bool = False,
    ) -> None:
        before = {
            path: stamp(path) for path in (split_location(options.file)[0], *options.scripts, *self._stamps)
        }
        opened = await self._host.open(Request(SERVICE.open, options, history, take_scripts), job)
        if is_new_file:
            self.close()
            self._forget()
            options = options._replace(steps_code=opened.snapshot.code)
        self.options, self.opened = options, opened
        self._stamps = {path: before.get(path) or stamp(path) for path in (opened.program, *opened.scripts)}
        if take_scripts:
            self._saved[""] = steps_to(opened.snapshot.entries, opened.snapshot.current)
        self._bench.adopt(opened.snapshot, is_new_file=is_new_file)

    async def _rebuild(self, child: ServiceProcess) -> None:
        opened = await child.call_async(Request(SERVICE.open, self.options, self._history, False))
        if opened.lost or opened.digest != self.opened.digest:
            raise SchedtreeError("isl's process was killed and the files have changed since; F5 reloads them")

    def _record(self) -> None:
        given = self.options
        flags = with_paths(given.cflags, os.path.abspath)
        self._journal = self._journal or Journal(
            given.file, flags, given.scop, given.format, self.opened.digest
        )
        try:
            results = {
                (at, kind): each for at, some in self._bench.results.items() for kind, each in some.items()
            }
            self._journal.record(*self._history, RunNotes(self._bench.run_setup.text, results))
            self.journal_problem = ""
        except SchedtreeError as error:
            self.journal_problem = str(error)
