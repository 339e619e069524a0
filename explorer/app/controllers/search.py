"""Finding nodes of the tree by name."""

from dataclasses import dataclass, field

from ....model.session.workbench import Workbench
from ....model.views import links
from ..bars import StatusBars
from ..prompt import PromptLine, Question

_HINT = "a loop, statement, array, kind of node or mark", ""


@dataclass
class SearchController:
    bench: Workbench
    bars: StatusBars
    prompt: PromptLine
    text: str = ""
    earlier: list[str] = field(default_factory=list)

    def start(self) -> None:
        def submit(text: str) -> None:
            self.text = text or self.text
            self.find(1)
            if text and not links.search(self.bench.frame, text):
                self.prompt.reopen()
            self.prompt.forget_answer()

        self.prompt.open(Question("find", submit, explain=lambda _: _HINT, recalled=self.earlier))

    def find(self, direction: int) -> None:
        """Select the next match, or with -1 the one before, going round at the ends."""
        found = links.search(self.bench.frame, self.text)
        if not found:
            self.bars.say(f"nothing matches {self.text}" if self.text else "/ starts a search", "unknown")
            return
        here = (self.bench.selection.positions, self.bench.selection.member or 0)
        ahead = [each for each in found if (each.positions, each.member or 0) > here]
        behind = [each for each in found if (each.positions, each.member or 0) < here]
        match = (ahead or found)[0] if direction > 0 else (behind or found)[-1]
        self.bench.select(match)
        self.bars.say(f"{self.text}: match {found.index(match) + 1} of {len(found)}; n and N go on")
