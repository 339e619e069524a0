"""Verify and time, in the background."""

from ..model.measure.settings import Settings, Watch, parse_settings
from ..model.session.interruptible import Job, Report
from ..model.views.markup import Content, element
from .controls import bar, body, button, problem, row
from .pane import Pane, Values
from .workbench import Workbench

_HINTS = {"sizes": "automatic, or n=1000, m=500", "compiler": "automatic"}


class RunView(Pane):
    """The settings of runs, and the results for the current state."""

    def draw(self) -> Content:
        point, usual = self.session.history.current, Settings()
        hints = {**_HINTS, "flags": usual.flags, "threads": usual.threads}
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
            for name, value in self.bench.settings.items()
        ]
        results = [
            element("pre", str(result), class_="st-output")
            for result in (point.verification, point.timing)
            if result
        ]
        hint = element(
            "p", "Verify and Time compile and run the code. Nothing runs until you ask.", class_="st-faint"
        )
        news = problem(self.bench.message) if self.bench.message else progress(self.bench)
        is_busy = self.bench.task is not None
        buttons = [button(what.capitalize(), "run", what, disabled=is_busy) for what in ("verify", "time")]
        form = element("form", fields, data_do="set", class_="st-fields")
        return [
            bar("Run", buttons),
            element(
                "div", body(form), body([news, results] if news or results else hint), class_="st-halves"
            ),
        ]

    def do_set(self, values: Values) -> None:
        self.bench.settings = {name: values[name][0] for name in self.bench.settings}

    def do_run(self, what: str) -> None:
        start_run(self.bench, what)


def progress(bench: Workbench) -> Content:
    if not (work := bench.task):
        return None
    text = f"{work.title}: {work.running.job.progress or 'working…'}"
    return row(element("progress"), element("span", text), button("Cancel", "cancel"))


def start_run(bench: Workbench, what: str) -> None:
    """`what` is verify or time. The result goes to the point that was current at the start."""
    from ..model.measure.timing import time_state
    from ..model.measure.verify import verify

    typed = {"params" if name == "sizes" else name: text for name, text in bench.settings.items()}
    point, settings = bench.session.history.current, parse_settings(typed)
    run, slot = (verify, "verification") if what == "verify" else (time_state, "timing")

    def work(report: Report) -> object:
        return run(point.state, settings, Watch(progress=lambda text, _: report(text)))

    bench.dismiss()
    bench.start(
        what, lambda: Job(work, point.state, cleans_up=True), lambda result: setattr(point, slot, result)
    )
