"""Opening, resuming, reloading and exporting."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath

from ....model import limits
from ....model.session.answers import OpenOptions
from ....model.session.finding import note_recent
from ....model.session.jobs import Job
from ....model.session.journal import Unfinished, unfinished
from ....model.session.loaded_file import LoadedFile
from ....model.session.remote import RemoteHost
from ....model.session.requests import SERVICE, Request
from ....model.session.workbench import Workbench
from ....model.support.errors import SchedtreeError
from ....model.support.files import split_location, write_atomically
from ....model.support.words import plural
from ....model.views import links
from ..bars import StatusBars
from ..board import Board
from ..dialogs import Choice
from ..exporting import Export, ExportDialog

_WELCOME = "Walk to a loop with the arrows. b lists the best moves in it, and t tiles it."


@dataclass
class FileController:
    bench: Workbench
    file: LoadedFile
    host: RemoteHost
    board: Board
    bars: StatusBars
    paths: dict[str, str] = field(default_factory=dict)  # where each kind was last exported to

    async def open(self, options: OpenOptions, job: Job) -> None:
        await self.file.open(options, job)
        self.paths = {}
        note_recent(options.file, options.cflags)
        where = split_location(options.file)[1] or ""
        if re.fullmatch("[0-9]{1,9}", where) and (
            found := links.at_source_line(self.bench.frame, int(where) - 1)
        ):
            self.bench.select(found)
        taken = len(self.bench.steps)
        greeting = f"took {plural(taken, 'step')}; u and U go back and forth" if taken else _WELCOME
        self._report(
            f"The file has several regions; R switches, and L lists their loops. {greeting}"
            if self.bench.snapshot.has_other_regions
            else greeting
        )
        if earlier := unfinished(options.file):
            self._offer_to_resume(earlier)

    def reload(self, changed: Sequence[str] = ()) -> None:
        """A changed script is taken again from the start; for a changed program the history is."""
        take_scripts = not set(changed).isdisjoint(self.file.opened.scripts)
        name = PurePath(changed[0] if changed else self.file.name).name

        async def work(job: Job) -> None:
            try:
                await self.file.reload(take_scripts, job)
            except SchedtreeError as error:
                raise SchedtreeError(f"not reloaded, so this is the earlier version: {error}") from None
            self._report(f"reloaded {name} and took the steps again")

        self.bench.in_turn("reloading", work)

    def reload_if_changed(self) -> None:
        if (
            self.bench.is_open
            and not self.bench.jobs.has("change")
            and (changed := self.file.changed_files())
        ):
            self.reload(changed)

    async def export(self, kind: str | None = None) -> None:
        kinds, stem = self.file.opened.kinds, PurePath(self.file.opened.program).stem
        dialog = ExportDialog(kinds, kind or kinds[0].name, stem, self.paths)
        await self.board.app.push_screen(dialog, lambda export: self._export(export) if export else None)

    def _export(self, export: Export, force: bool = False) -> None:
        path = export.path and os.path.expanduser(export.path)

        async def work(job: Job) -> None:
            request = Request(
                SERVICE.export, export.kind, os.path.abspath(os.path.dirname(path or "")), force
            )
            try:
                content = await self.host.ask(request, limits.STEP_SECONDS)
            except SchedtreeError as error:
                if force or error.refusal is None:
                    raise
                anyway = partial(self._export, export, True)
                self._choose(
                    "Illegal state", str(error), {"Cancel": lambda: None, "Export it anyway": anyway}
                )
                return
            if not path:
                assert isinstance(content, str)  # the dialog lets no picture go to the clipboard
                self.board.app.copy_to_clipboard(content.encode(errors="replace").decode())
                self.bars.say(f"copied the {export.kind} export to the clipboard", "legal")
                return
            write = partial(self._write, export, path, content)
            if self.file.would_overwrite(path):
                choices: dict[str, Callable[[], object]] = {
                    "Choose another name": partial(self.board.call_later, self.export, export.kind),
                    "Overwrite it": partial(self.bench.in_turn, "writing", write),
                }
                self._choose("The file exists", f"{path} is there already.", choices)
            else:
                await write(job)

        self.bench.in_turn("exporting", work)

    async def _write(self, export: Export, path: str, content: str | bytes, _: Job) -> None:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe could wait for ever
            raise SchedtreeError("cannot write it: not a regular file", path)
        await asyncio.to_thread(write_atomically, Path(path), content)
        self.file.note_export(path, export.kind)
        self.paths[export.kind] = export.path or ""
        self.bars.say(f"wrote {path}", "legal")

    def _choose(self, title: str, text: str, choices: Mapping[str, Callable[[], object]]) -> None:
        def chosen(number: int | None) -> None:
            if number is not None:
                list(choices.values())[number]()

        self.bars.say("")
        self.board.app.push_screen(Choice(title, text, list(choices)), chosen)

    def _offer_to_resume(self, journals: list[Unfinished]) -> None:
        def chosen(number: int | None) -> None:
            if number is not None and number < len(journals):
                self.bench.in_turn("resuming", partial(self._resume, journals[number]))
            elif number == len(journals) + 1:
                for journal in journals:
                    journal.discard()

        options = [
            f"Resume {plural(len(j.steps), 'step')} from "
            + time.strftime("%d %b %H:%M", time.localtime(j.modified))
            + (" (the file has changed since)" if j.digest != self.file.opened.digest else "")
            for j in journals
        ]
        text = f"An earlier session on {PurePath(self.file.name).name} ended with steps that were not saved."
        self.board.app.push_screen(
            Choice("Resume?", text, [*options, "Not now", "Discard those steps"]), chosen
        )

    async def _resume(self, journal: Unfinished, job: Job) -> None:
        await self.file.resume(journal, job)
        self.board.history.repaint()
        self._report("resumed, with the whole history")

    def _report(self, success: str) -> None:
        """After the files were read: say what went wrong with the steps, or else `success` and the notes."""
        opened, frame = self.file.opened, self.bench.frame
        if opened.lost:
            lines = ["some steps no longer apply; they come back if the file allows them again", *opened.lost]
            self.bars.say("\n  ".join(lines), "illegal")
        elif opened.stopped:
            self.bars.say(opened.stopped, "illegal")
        elif frame.verdict != "illegal":
            doubt = frame.explanation[:1] if frame.verdict == "unknown" else ()
            self.bars.say("\n".join([success, *doubt, *(f"note: {note}" for note in opened.notes)]), "faint")
        else:
            self.bars.draw()
