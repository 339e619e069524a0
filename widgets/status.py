"""The toolbar, and the pane that says how things stand: verdict, witness, repairs and progress."""

from typing import Any

from ..model.views.completion import complete
from ..model.views.data import Preview
from ..model.views.fragments import badge, verdict_html
from ..model.views.markup import Content, element
from ..model.views.offers import catalogue
from .pane import Pane, Source, Values, button, problem, row
from .running import progress, start_run

_COMPLETIONS = 20


class Toolbar(Pane):
    """Undo, redo, a prompt that previews a step as it is typed, verify and time."""

    height = "auto"

    def __init__(self, source: Source, **options: Any) -> None:
        self._typed, self._steps = "", catalogue()
        super().__init__(source, **options)

    def draw(self) -> Content:
        bench, point = self.bench, self.session.history.current
        line = self._typed if self._typed.strip() == bench.draft else bench.draft
        start, words = complete(line, bench.frame, bench.selection, self._steps) if line else (0, [])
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
        is_busy = bench.task is not None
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
        self.session.undo()

    def do_redo(self, _: object) -> None:
        self.session.redo()

    def do_type(self, values: Values) -> None:
        self._typed = values["step"][0]
        self.bench.propose(self._typed)

    def do_enter(self, values: Values) -> None:
        self._typed = values["step"][0]
        if self._typed.strip():
            self.bench.apply(self._typed)

    def do_run(self, what: str) -> None:
        start_run(self.bench, what)


class VerdictView(Pane):
    """The state's verdict, or that of the previewed step with its witness and repairs."""

    height = "auto"

    def draw(self) -> Content:
        bench, point = self.bench, self.session.history.current
        content = [progress(bench)]
        if bench.message:
            content.append(problem(bench.message))
        elif bench.preview:
            content.append(_preview(bench.preview))
        else:
            content.append(verdict_html(bench.frame.verdict, bench.frame.explanation))
            results = [result.summary for result in (point.verification, point.timing) if result]
            content += [element("div", text, class_="st-result") for text in results]
        return element("div", content, class_="st-verdict", role="status")

    def still(self) -> dict[str, str]:
        return {"text/html": str(verdict_html(self.bench.frame.verdict, self.bench.frame.explanation))}

    def do_force(self, step: str) -> None:
        self.bench.apply(step, force=True)

    def do_repair(self, steps: str) -> None:
        self.session.apply_all(steps.split("\n"))


def _preview(preview: Preview) -> Content:
    if preview.frame is None:
        return problem(preview.message)
    step, word = element("code", preview.step), preview.frame.verdict
    if word != "illegal":
        doubts = preview.frame.explanation[0].partition(": ")[2]
        apply = button("Apply", "apply", preview.step, class_="st-primary")
        return [
            row(badge(word), step, apply, button("Dismiss", "dismiss")),
            element("div", doubts, class_="st-faint"),
        ]
    # The buttons stand for the refusal's advice.
    lines = [line for line in preview.message.split("\n") if not line.strip().startswith(("try", "or try"))]
    force = button(
        "Apply anyway", "force", preview.step, title="Leave the state illegal, as ! does in a script"
    )
    return [
        row(badge(word), step, force, button("Dismiss", "dismiss")),
        element("pre", "\n".join(lines or preview.frame.explanation), class_="st-problem"),
        [
            row(
                button("Repair", "repair", "\n".join(steps), class_="st-primary"),
                element("code", "; ".join(steps)),
            )
            for steps in preview.repairs
        ],
    ]
