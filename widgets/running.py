"""Verify and time, in the background."""

from contextlib import suppress

from ..model.measure.settings import Settings
from ..model.session.jobs import Job
from ..model.support.errors import SchedtreeError
from ..model.views.markup import Content, element
from .controls import bar, body, button, problem, row
from .pane import Values, WidgetPane

_HINTS = {"sizes": "automatic, or n=1000, m=500", "compiler": "automatic"}


class RunView(WidgetPane):
    """The settings of runs, and the results for the current state."""

    def draw(self) -> Content:
        usual = Settings()
        hints = {**_HINTS, "flags": usual.flags, "threads": "1, or all for a parallel loop"}
        fields = [
            (
                element("span", name),
                element(
                    "input",
                    name=name,
                    data_value=value,
                    placeholder=hints[name],
                    aria_label=name,
                    spellcheck="false",
                ),
            )
            for name, value in self.linked.settings.items()
        ]
        results = [element("pre", str(result), class_="st-output") for result in self.linked.results]
        hint = element(
            "p", "Verify and Time compile and run the code. Nothing runs until you ask.", class_="st-faint"
        )
        news = problem(self.linked.problem) if self.linked.problem else progress(self.linked.job)
        is_busy = self.linked.job is not None
        buttons = [button(what.capitalize(), "run", what, disabled=is_busy) for what in ("verify", "time")]
        form = element("form", fields, data_do="set", class_="st-fields")
        return [
            bar(f"Run · preview of {step}" if (step := self.bench.previewed_step) else "Run", buttons),
            element(
                "div", body(form), body([news, results] if news or results else hint), class_="st-halves"
            ),
        ]

    def do_set(self, values: Values) -> None:
        self.linked.settings = {name: values[name][0] for name in self.linked.settings}
        with suppress(SchedtreeError):  # half-typed; a run says what is wrong
            self.linked.read_settings()


def progress(job: Job | None) -> Content:
    if job is None:
        return None
    text = f"{job.label}: {job.progress or 'working…'}"
    return row(element("progress"), element("span", text), button("Cancel", "cancel"))
