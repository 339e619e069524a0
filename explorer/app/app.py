"""The application: its theme, its files, and how it ends."""

import asyncio
import os
import signal
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import App
from textual.binding import BindingType

from ...model.session.answers import OpenOptions
from ...model.session.finding import FoundFile
from ...model.session.jobs import Job
from ...model.session.remote import RemoteHost
from ...model.session.requests import SERVICE, Request
from ...model.support.errors import SchedtreeError
from ..options import Input
from . import keys
from .keys import Key
from .paint import THEMES, UNPRINTABLE
from .prompt import Field
from .screen import MainScreen

_QUIT_SECONDS = 1.0  # for steps that were typed just before `q`


class ExplorerApp(App[None], inherit_bindings=False):
    """Without a file it starts with the picker. Whoever made `host` closes it."""

    TITLE = "schedtree"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(
        Key("ctrl+c", "", "interrupt", ""), Key("ctrl+q", "", "quit", ""), Key("ctrl+z", "", "pause", "")
    )

    def __init__(self, host: RemoteHost, file: str | None, given: Input, theme: str = "dark") -> None:
        is_plain = bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=is_plain or None)
        for each in THEMES:
            self.register_theme(each)
        self.theme = "ansi-dark" if is_plain else f"schedtree-{theme}"
        self.main = MainScreen(host)
        self.problem = ""  # why the file that was named could not be opened
        self._host, self._file, self._given = host, file, given

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_mount(self) -> None:
        if not self.is_headless:  # so that the terminal is put back as it was
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
                asyncio.get_running_loop().add_signal_handler(number, self.exit, None, 128 + number)
        if self._file is None:
            self.call_later(self.action_pick)
        else:
            self._open(self._file, self._given)

    async def on_event(self, event: events.Event) -> None:
        """A text widget takes in each character before the next key, which may be Enter, is looked at."""
        is_new = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if is_new and isinstance(event, events.Paste) and isinstance(self.focused, Field):
            event.text = UNPRINTABLE.sub(" ", event.text.strip("\r\n"))
        if is_new:
            self.main.prompt_line.forget_answer()
        await super().on_event(event)
        if is_new and (widget := self.focused) and widget.check_consume_key("a", "a"):
            taken = asyncio.Event()
            if widget.call_later(taken.set):
                with suppress(TimeoutError):
                    await asyncio.wait_for(taken.wait(), 1)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Where text is selected, Ctrl-C copies it; in the editor, Ctrl-Z undoes."""
        if action == "pause":
            return self.screen is self.main
        return action != "interrupt" or not getattr(self.focused, "selected_text", "")

    def action_interrupt(self) -> None:
        self.exit(return_code=128 + signal.SIGINT)

    def action_pause(self) -> None:
        self.action_suspend_process()

    async def action_quit(self) -> None:
        bench = self.main.bench
        with suppress(TimeoutError):
            async with asyncio.timeout(_QUIT_SECONDS):
                while bench.is_open and bench.jobs.has("change"):
                    await asyncio.sleep(0.01)
        self.exit()

    def action_switch_theme(self) -> None:
        names = [theme.name for theme in THEMES]
        if self.theme in names:
            self.theme = names[1 - names.index(self.theme)]

    async def action_pick(self, problem: str = "", failed: FoundFile | None = None) -> None:
        from .picker import Picker

        def chosen(file: FoundFile | None) -> None:
            if file is not None:
                self._open(file.path, Input(cflags=file.cflags or self._given.cflags), file.name)
            elif not self.main.bench.is_open:
                self.exit()

        extensions = partial(self._host.ask_root, Request(SERVICE.extensions))
        way_out = "close" if self.main.bench.is_open else "quit"
        await self.push_screen(Picker(extensions, way_out, problem, failed), chosen)

    def _open(self, file: str, given: Input, name: str = "") -> None:
        is_named = given is self._given
        options = OpenOptions(file, given.cflags, given.scop, given.format, given.scripts, given.steps)

        async def work(job: Job) -> None:
            try:
                await self.main.files.open(options, job)
            except asyncio.CancelledError:
                if not self.main.bench.is_open:
                    self.call_later(self.action_pick)
                raise
            except SchedtreeError as error:
                if is_named:
                    self.problem = str(error)
                    self.exit(return_code=error.exit_status)
                else:
                    self.call_later(self.action_pick, str(error), FoundFile(name, file, "", given.cflags))

        self.main.bench.in_turn(f"opening {os.path.basename(file)}", work)
