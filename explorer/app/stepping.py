"""The main screen's actions that change the session."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from ...model import limits
from ...model.support.errors import SchedtreeError
from ...model.views import completion
from ...model.views.data import Selection
from ..worker.messages import Refused
from . import status
from .dialogs import Choice, Reader
from .jobs import Job
from .looking import Looking
from .paint import DIFF_ROLES
from .prompt import Question


class Stepping(Looking):
    def __init__(self) -> None:
        super().__init__()
        self.typed: list[str] = []
        self._turn = asyncio.Lock()
        self._refused: tuple[str, Sequence[Sequence[str]]] | None = None  # a step, and its repairs
        self._yanked: tuple[object, Selection, str] | None = None  # the frame it is from, where, and its text
        self._drafts: dict[str, str] = {}  # what was left in the editor, by the text that it started with

    def in_turn(self, label: str, work: Callable[[Job], Awaitable[None]]) -> None:
        """Changes happen one at a time, in the order asked for, and ahead of any question."""

        async def queued(job: Job) -> None:
            async with self._turn:
                self.jobs.cancel("preview", "views")
                try:
                    await work(job)
                finally:
                    if self.is_open and self.is_attached:
                        self.ask_views()

        if self.is_open:
            self.end_preview()
        self.jobs.launch("change", label, queued)

    def take(self, steps: Sequence[str], force: bool = False) -> None:
        async def work(_: Job) -> None:
            try:
                await self.change("take", steps, force)
            except Refused as error:
                if not error.is_illegal or len(steps) > 1:
                    raise
                self._refused = steps[0], error.repairs
                self.say(str(error), "illegal", status.refusal_keys(error.repairs, True))
            else:
                self._tell(
                    f"took {'; '.join(steps)[:200]}", "u undoes the last" if steps[1:] else "u undoes it"
                )

        if self.pane is self.moves:
            self.action_show("tree")
        self.in_turn(steps[0].split(" ")[0], work)

    async def change(self, method: str, *arguments: object) -> None:
        await self.bench.change(method, *arguments)
        self.show_state()

    def show_state(self, is_new_file: bool = False) -> None:
        self._refused, self.message = None, []
        super().show_state(is_new_file)

    def action_prompt(self, text: str = "") -> None:
        def submit(line: str) -> None:
            if line:
                self.take([line])

        self.say("")
        self.open_prompt(self._step_question(":", submit, None), text)

    def action_suggest(self, verb: str) -> None:
        if self.selection.member is None:
            self.say(f"{verb} needs a loop: select a band, and one of its loops with ← and →", "unknown")
        else:
            self.action_prompt(
                completion.suggest(self.frame, self.selection, self.bench.opened.catalogue[verb])
            )

    def action_take_move(self) -> None:
        if (offer := self.moves.offer) and offer.verdict:
            self.take([offer.step])
        else:
            self.action_edit_move()

    def action_edit_move(self) -> None:
        if offer := self.moves.offer:
            self.action_prompt(offer.step)

    def action_repair(self, number: int) -> None:
        _, repairs = self._refusal()
        if number < len(repairs):
            self.take(repairs[number])
        elif not self._refused:
            self.say("there is no repair to apply; a refused step offers one where one is found", "unknown")

    def action_force(self) -> None:
        if step := self._refusal()[0]:
            self.take([step], force=True)
        else:
            self.action_prompt("!")

    def action_travel(self, way: str) -> None:
        async def work(_: Job) -> None:
            before = self.bench.point
            await self.change(way)
            step = self.bench.entries[before if way == "undo" else self.bench.point].step
            done = {"undo": ("undid", "U redoes it"), "redo": ("redid", "u undoes it")}[way]
            if before == self.bench.point:
                self.say(f"there is nothing to {way}")
            else:
                self._tell(f"{done[0]} {step[:200]}", done[1])

        self.in_turn(way, work)

    def action_jump(self) -> None:
        point = self.history.point
        self.in_turn("jump", lambda _: self.change("jump", point))

    def action_amend(self) -> None:
        point, entry = self.history.point, self.bench.entries[self.history.point]

        def submit(line: str) -> None:
            if line:
                self.in_turn("replaying", lambda _: self.change("amend", point, line))

        if entry.parent is None:
            self.say("the start is not a step; choose a later point", "unknown")
        else:
            self.open_prompt(self._step_question(f"step {point}:", submit, entry.parent), entry.step)

    def action_compare(self) -> None:
        other = self.bench.point if self.history.marked is None else self.history.marked
        first, second = sorted((other, self.history.point))

        async def work(_: Job) -> None:
            lines = await self.bench.ask("compare", first, second)
            shown = [[(f"{sign} {text}", DIFF_ROLES.get(sign, ""))] for sign, text in lines]
            self.app.push_screen(Reader(f"From point {first} to point {second}", shown))

        if first == second:
            self.say("move to another point to compare it with this one", "unknown")
        else:
            self.in_turn("comparing", work)

    def action_regions(self) -> None:
        snapshot = self.bench.snapshot

        def chosen(number: int | None) -> None:
            if number not in (None, snapshot.region):
                self.take([f"region {number}"])

        if len(snapshot.regions) == 1:
            self.say("the file has only one region")
            return
        titles = [f"{number}: {title}" for number, title in enumerate(snapshot.regions)]
        text = "The steps on each region are kept, and all go into the exported file."
        self.app.push_screen(Choice("Regions", text, titles, snapshot.region), chosen)

    def action_yank(self) -> None:
        point, frame, selection = self.bench.point, self.frame, Selection(self.selection.positions)

        async def work(_: Job) -> None:
            text, word = await self.bench.ask("yaml", point, selection)
            self._yanked = frame, selection, word
            self.app.copy_to_clipboard(text)
            self.say(f"yanked the subtree at {selection.path}; P grafts it in place of another")

        self.in_turn("yanking", work)

    def action_graft(self) -> None:
        if self._yanked is None:
            self.say("nothing has been yanked; y yanks the selected subtree", "unknown")
            return
        frame, selection, word = self._yanked
        target = Selection(self.selection.positions).path
        self.action_prompt(f"graft {target} {selection.path if frame is self.frame else word}")

    def action_edit(self) -> None:
        point, selection = self.bench.point, self.selection

        async def work(_: Job) -> None:
            from .editor import Editor

            original = (await self.bench.ask("yaml", point, selection))[0]
            if len(original) > limits.EDITED_CHARACTERS:
                raise SchedtreeError(
                    f"the editor takes up to {limits.EDITED_CHARACTERS} characters; select a smaller subtree, "
                    "or export the tree as isl, edit that file and take it with use-tree"
                )

            def closed(result: tuple[str, str] | None) -> None:
                self._drafts[original], step = result or (original, "")
                if step:
                    self.take([step])

            title = f"Edit the subtree at {Selection(selection.positions).path}"
            check = partial(self.bench.remote.ask, "preview_graft", point, selection)
            await self.app.push_screen(
                Editor(title, original, self._drafts.get(original, original), check), closed
            )

        self.in_turn("opening the editor", work)

    async def finish_changes(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.jobs.has("change"):
                    await asyncio.sleep(0.01)

    def _tell(self, what: str, hint: str) -> None:
        """An illegal state keeps its witness in view."""
        wrong = status.verdict_lines(self.frame) if self.frame.verdict == "illegal" else []
        self.say(f"{what} · {hint}", "faint", *wrong)

    def _refusal(self) -> tuple[str, Sequence[Sequence[str]]]:
        """The one being previewed, else the last."""
        if self.preview and self.preview.message and self.previewed_step:
            return self.previewed_step, self.preview.repairs
        return (None if self.pane is self.moves else self._refused) or ("", ())

    def _step_question(self, label: str, submit: Callable[[str], None], point: int | None) -> Question:
        """`point` is where the step would be taken, if not at the current one."""
        steps = self.bench.opened.catalogue

        def changed(line: str) -> None:
            if " " in line.lstrip("! ") or completion.step_typed(line, steps):
                self.ask_preview("preview", self.bench.point if point is None else point, line.strip())
            else:
                self.end_preview()

        def explain(line: str) -> tuple[str, str]:
            step = completion.step_typed(line, steps)
            return (step.usage, step.summary) if step else ("a step, such as tile i j sizes=32", "")

        def complete(line: str) -> tuple[int, list[str]]:
            return completion.complete(line, self.frame, self.selection, steps)

        return Question(label, submit, changed, complete, explain, self.typed)
