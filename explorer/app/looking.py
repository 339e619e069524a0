"""The main screen's actions that search the tree and set up the plot."""

from ...model.views import links
from .prompt import Question
from .viewing import Viewing


class Looking(Viewing):
    def __init__(self) -> None:
        super().__init__()
        self._searched, self._searches = "", list[str]()

    def action_search(self) -> None:
        def submit(text: str) -> None:
            self._searched = text or self._searched
            self.action_find(1)

        hint = "a loop, statement, array, kind of node or mark", ""
        self.open_prompt(Question("find", submit, explain=lambda _: hint, recalled=self._searches))

    def action_find(self, direction: int) -> None:
        found = links.search(self.frame, self._searched)
        if not found:
            self.say(
                f"nothing matches {self._searched}" if self._searched else "/ starts a search", "unknown"
            )
            return
        here = (self.selection.positions, self.selection.member or 0)
        ahead = [each for each in found if (each.positions, each.member or 0) > here]
        behind = [each for each in found if (each.positions, each.member or 0) < here]
        match = (ahead or found)[0] if direction > 0 else (behind or found)[-1]
        self.select(match)
        self.say(f"{self._searched}: match {found.index(match) + 1} of {len(found)}; n and N go on")

    def action_edit_plot(self) -> None:
        chart = self.plot.chart
        values = (
            [*chart.loops, *(f"{name}={value}" for name, value in chart.parameters.items())] if chart else []
        )
        hint = (
            "[LOOP [LOOP]] [PARAMETER=NUMBER…] [only=STATEMENTS]",
            "an empty line follows the selection again",
        )
        only = [word for word in self.plot.settings.split() if word.startswith("only=")]
        question = Question("plot", self._set_plot, explain=lambda _: hint)
        self.open_prompt(question, " ".join(values + only) or self.plot.settings)

    def action_grow_plot(self, change: int) -> None:
        words = self.plot.settings.split()
        for name, shown in self.plot.chart.parameters.items() if self.plot.chart else ():
            typed = next((w.partition("=")[2] for w in words if w.startswith(f"{name}=")), "")
            value = max((int(typed) if typed.isdecimal() else shown) + change, 1)
            words = [*(w for w in words if not w.startswith(f"{name}=")), f"{name}={value}"]
        self._set_plot(" ".join(words))

    def _set_plot(self, settings: str) -> None:
        self.plot.settings = settings
        self.ask_views()
