"""The row of controls above the explorer."""

from typing import Any

from ..model.measure.measure import MeasureKind
from ..model.steps.registry import all_steps
from ..model.views.completion import complete
from ..model.views.data import StepInfo
from ..model.views.markup import Content, element
from ..model.views.offers import catalogue
from .controls import button
from .pane import Source, Values, WidgetPane

_COMPLETIONS = 20


class Toolbar(WidgetPane):
    """Undo, redo, a prompt that previews a step as it is typed, verify and time."""

    height = "auto"

    def __init__(self, source: Source, **options: Any) -> None:
        self._typed = ""
        self._functions: list[object] = []  # of the steps in `_catalogue`
        self._catalogue: dict[str, StepInfo] = {}
        super().__init__(source, **options)

    def draw(self) -> Content:
        bench, point = self.bench, self.session.history.current
        line = self._typed if self._typed.strip() == bench.draft else bench.draft
        start, words = complete(line, bench.frame, bench.selection, self._steps()) if line else (0, [])
        prompt = element(
            "input",
            name="step",
            data_value=line,
            data_version=point.number,
            list=f"st-{self.model_id}",
            placeholder="Type a step, such as: tile i j sizes=32",
            aria_label="Step",
            autocomplete="off",
            spellcheck="false",
        )
        completions = (
            element("option", value=line[:start] + word)
            for word in words[:_COMPLETIONS]
            if word != line[start:]
        )
        is_busy = self.linked.job is not None
        return element(
            "div",
            button("↶ Undo", "undo", disabled=not point.parent, title=point.step or None),
            button("↷ Redo", "redo", disabled=not point.redo, title=point.redo and point.redo.step),
            element(
                "form",
                prompt,
                element("datalist", completions, id=f"st-{self.model_id}"),
                data_do="type",
                data_submit="enter",
            ),
            button(
                "Verify",
                "run",
                "verify",
                disabled=is_busy,
                title="Compile and run the original and this code, and compare the results",
            ),
            button(
                "Time", "run", "time", disabled=is_busy, title="Compile and time the original and this code"
            ),
            class_="st-toolbar",
        )

    def do_undo(self, _: object) -> None:
        self.bench.travel("undo")

    def do_redo(self, _: object) -> None:
        self.bench.travel("redo")

    def do_type(self, values: Values) -> None:
        self._typed = values["step"][0]
        self.linked.propose(self._typed)

    def do_enter(self, values: Values) -> None:
        self._typed = values["step"][0]
        if self._typed.strip():
            self.linked.apply(self._typed)

    def do_run(self, kind: MeasureKind) -> None:
        self.linked.run(kind)

    def _steps(self) -> dict[str, StepInfo]:
        """The catalogue, made again only when a cell has declared a step."""
        functions: list[object] = [step.function for step in all_steps().values()]
        if functions != self._functions:
            self._functions, self._catalogue = functions, catalogue()
        return self._catalogue
