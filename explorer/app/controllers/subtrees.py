"""Yanking, grafting and editing subtrees."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ....model import limits
from ....model.session.jobs import Job
from ....model.session.requests import SERVICE, Request
from ....model.session.workbench import Workbench
from ....model.support.errors import SchedtreeError
from ....model.views.data import Frame, Preview, Selection
from ..bars import StatusBars
from ..board import Board
from .steps import StepController


class YankedSubtree(NamedTuple):
    frame: Frame  # that it is from; in that frame its path names it
    path: str
    word: str  # its text, as an argument of a step


@dataclass
class SubtreeController:
    bench: Workbench
    board: Board
    bars: StatusBars
    steps: StepController
    yanked: YankedSubtree | None = None
    drafts: dict[str, str] = field(default_factory=dict)  # what was left in the editor, by its first text

    @property
    def _node(self) -> Selection:
        return Selection(self.bench.selection.positions)

    def yank(self) -> None:
        async def work(_: Job) -> None:
            point, frame, node = self.bench.point, self.bench.frame, self._node
            text = await self.bench.ask(Request(SERVICE.subtree_text, point, node))
            self.yanked = YankedSubtree(frame, node.path, text.word)
            self.board.app.copy_to_clipboard(text.yaml)
            self.bars.say(f"yanked the subtree at {node.path}; P grafts it in place of another")

        self.bench.in_turn("yanking", work)

    def graft(self) -> None:
        if self.yanked is None:
            self.bars.say("nothing has been yanked; y yanks the selected subtree", "unknown")
        else:
            source = self.yanked.path if self.yanked.frame is self.bench.frame else self.yanked.word
            self.steps.type_step(f"graft {self._node.path} {source}")

    def edit(self) -> None:
        async def work(_: Job) -> None:
            from ..editor import Editor  # Textual's text area is slow to import

            point, node = self.bench.point, self._node  # only now, after the steps that were typed ahead

            async def check(text: str) -> Preview:
                return await self.bench.host.ask(Request(SERVICE.preview_graft, point, node, text))

            original, _word, templates = await self.bench.ask(Request(SERVICE.subtree_text, point, node))
            if len(original) > limits.EDITED_CHARACTERS:
                raise SchedtreeError(
                    f"the editor takes up to {limits.EDITED_CHARACTERS} characters; select a smaller subtree, "
                    "or export the tree as isl, edit that file and take it with use-tree"
                )

            def closed(result: tuple[str, str] | None) -> None:
                self.drafts[original], step = result or (original, "")
                if step:
                    self.steps.take([step])

            editor = Editor(
                f"Edit the subtree at {node.path}",
                original,
                self.drafts.get(original, original),
                check,
                templates,
            )
            await self.board.app.push_screen(editor, closed)

        self.bench.in_turn("opening the editor", work)
