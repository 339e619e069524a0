"""The main screen, with its actions on files."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path, PurePath

from ...model import limits
from ...model.session.journal import Unfinished, unfinished
from ...model.support.errors import SchedtreeError
from ...model.support.files import write_atomically
from ..options import Input
from ..worker.messages import Refused
from ..worker.remote import Remote
from .dialogs import Choice
from .exporting import Export, ExportDialog
from .jobs import Job
from .running import Running
from .workbench import Workbench, stamp

_WATCH_SECONDS = 0.3
_WELCOME = "Walk to a loop with the arrows. Enter lists its moves, and t tiles it."


class MainScreen(Running):
    def __init__(self, remote: Remote) -> None:
        super().__init__()
        self.remote = remote
        self._paths: dict[str, str] = {}  # where each kind was last exported to

    def on_mount(self) -> None:
        self.set_interval(_WATCH_SECONDS, self._watch_files)

    async def open(self, file: str, given: Input, job: Job) -> None:
        """The file that is open stays so if this one cannot be."""
        bench = Workbench(file, given, self.remote)
        await bench.open(job.progress)
        self.jobs.cancel("run")
        if self.is_open:
            self.bench.close()
        self.bench, self._paths, self.plot.settings = bench, {}, ""
        self.show_state(is_new_file=True)
        taken = len(bench.entries) - 1
        regions = len(bench.snapshot.regions)
        greeting = f"took {taken} step{'s' * (taken != 1)}; u and U go back and forth" if taken else _WELCOME
        self._report(f"The file has {regions} regions; R switches. {greeting}" if regions > 1 else greeting)
        if earlier := unfinished(file):
            self._offer(earlier)

    def action_reload(self, changed: list[str] | None = None) -> None:
        """A changed script is taken again from the start; for a changed program the history is."""
        bench = self.bench
        take_scripts = not set(changed or ()).isdisjoint(bench.opened.scripts)

        async def work(job: Job) -> None:
            try:
                await bench.reload(take_scripts, job.progress)
            except SchedtreeError as error:
                raise SchedtreeError(f"not reloaded, so this is the earlier version: {error}") from None
            self.jobs.cancel("run")
            self.show_state()
            self._report(f"reloaded {PurePath((changed or [bench.file])[0]).name} and took the steps again")

        self.in_turn("reloading", work)

    async def action_export(self, kind: str | None = None) -> None:
        kinds, stem = self.bench.opened.kinds, PurePath(self.bench.opened.program).stem
        dialog = ExportDialog(kinds, kind or kinds[0].name, stem, self._paths)
        await self.app.push_screen(dialog, lambda export: self._export(export) if export else None)

    def _export(self, export: Export, force: bool = False) -> None:
        path = export.path and os.path.expanduser(export.path)

        async def work(job: Job) -> None:
            directory = os.path.abspath(os.path.dirname(path or ""))
            try:
                content = await self.remote.ask(
                    "export", export.kind, directory, force, seconds=limits.STEP_SECONDS
                )
            except Refused as error:
                if force or not error.is_illegal:
                    raise
                anyway = partial(self._export, export, True)
                self._choose(
                    "Illegal state", str(error), {"Cancel": lambda: None, "Export it anyway": anyway}
                )
                return
            if not path:
                self.app.copy_to_clipboard(content.encode(errors="replace").decode())
                self.say(f"copied the {export.kind} export to the clipboard", "legal")
                return
            write = partial(self._write, export, path, content)
            if os.path.lexists(path) and self.bench.written.get(os.path.realpath(path), 0) != stamp(path):
                ways: dict[str, Callable[[], object]] = {
                    "Choose another name": partial(self.call_later, self.action_export, export.kind),
                    "Overwrite it": partial(self.in_turn, "writing", write),
                }
                self._choose("The file exists", f"{path} is there already.", ways)
            else:
                await write(job)

        self.in_turn("exporting", work)

    async def _write(self, export: Export, path: str, content: str | bytes, _: Job) -> None:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe could wait for ever
            raise SchedtreeError("cannot write it: not a regular file", path)
        await asyncio.to_thread(write_atomically, Path(path), content)
        self.bench.wrote(path, export.kind)
        self._paths[export.kind] = export.path or ""
        self.say(f"wrote {path}", "legal")

    def _choose(self, title: str, text: str, ways: Mapping[str, Callable[[], object]]) -> None:
        def chosen(number: int | None) -> None:
            if number is not None:
                list(ways.values())[number]()

        self.say("")
        self.app.push_screen(Choice(title, text, list(ways)), chosen)

    def _offer(self, journals: list[Unfinished]) -> None:
        def chosen(number: int | None) -> None:
            if number is not None and number < len(journals):
                self.in_turn("resuming", partial(self._resume, journals[number]))
            elif number == len(journals) + 1:
                for journal in journals:
                    journal.discard()

        options = [
            f"Resume {len(j.steps)} step{'s' * (len(j.steps) != 1)} from "
            + time.strftime("%d %b %H:%M", time.localtime(j.modified))
            + (" (the file has changed since)" if j.digest != self.bench.opened.digest else "")
            for j in journals
        ]
        text = f"An earlier session on {PurePath(self.bench.file).name} ended with steps that were not saved."
        self.app.push_screen(Choice("Resume?", text, [*options, "Not now", "Discard those steps"]), chosen)

    async def _resume(self, journal: Unfinished, job: Job) -> None:
        await self.bench.resume(journal, job.progress)
        self.show_state()
        self._report("resumed, with the whole history")

    def _report(self, success: str) -> None:
        opened = self.bench.opened
        if opened.lost:
            lines = ["some steps no longer apply; they come back if the file allows them again", *opened.lost]
            self.say("\n  ".join(lines), "illegal")
        elif opened.stopped:
            self.say(opened.stopped, "illegal")
        elif self.frame.verdict != "illegal":
            doubt = self.frame.explanation[:1] if self.frame.verdict == "unknown" else ()
            self.say("\n".join([success, *doubt, *(f"note: {note}" for note in opened.notes)]), "faint")

    def _watch_files(self) -> None:
        """Not under a dialog or a prompt, which speak of the present version."""
        is_free = self.is_open and self.is_active and not self.prompt.question and not self.jobs.has("change")
        if is_free and (changed := self.bench.changed_files()):
            self.action_reload(changed)
