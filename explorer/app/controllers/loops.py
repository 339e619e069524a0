"""Going to any loop of the file."""

from dataclasses import dataclass

from ....model.session.loop_browser import LoopBrowser
from ..bars import StatusBars
from ..board import Board
from ..loop_picker import LoopPicker
from ..prompt import PromptLine
from .panes import PaneController


@dataclass
class LoopController:
    browser: LoopBrowser
    board: Board
    bars: StatusBars
    prompt: PromptLine
    panes: PaneController

    def choose(self) -> None:
        self.browser.fetch(then=self._offer)

    def _offer(self) -> None:
        """The list can come late, and must not take the keys from a prompt or another dialog."""
        if self.prompt.question or not self.board.screen.is_active:
            self.bars.say("the loops are listed; L shows them", "faint")
            return
        picker = LoopPicker(self.browser.loops or (), self.browser.current or 0)
        self.panes.show("tree")
        self.board.app.push_screen(picker, lambda loop: self.browser.open(loop) if loop else None)
