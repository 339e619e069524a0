"""What the compiler made of the selected loop."""

from typing import Any

from ..model.measure.assembly import compiler_report
from ..model.measure.results import CompilerReport
from ..model.measure.settings import Settings
from ..model.session.jobs import Job
from ..model.session.requests import Request
from ..model.session.service import Service
from ..model.steps.selectors import selector
from ..model.tree.cursor import Loop
from ..model.views.details import target_of
from ..model.views.fragments import badge, faint, preformatted
from ..model.views.markup import Content, element
from .controls import bar, body, button
from .pane import Source, WidgetPane
from .running import progress

_SHOWN_LINES = 2000


class CompilerView(WidgetPane):
    """The vectorizer's remarks and the assembly, with the compiler and flags of the runs. Nothing is run."""

    def __init__(self, source: Source, **options: Any) -> None:
        self._compiled: tuple[object, CompilerReport] | None = None  # with the state and the settings
        super().__init__(source, **options)

    def inputs(self) -> object:
        bench = self.bench
        return (
            self.state,
            bench.selection,
            bench.previewed_step,
            self._compiled,
            bench.run_setup,
            self.linked.job,
        )

    def draw(self) -> Content:
        compile_button = button("Compile", "compile", disabled=self.linked.job is not None)
        if not self._compiled or self._compiled[0] != (self.state, self.bench.run_setup):
            hint = element(
                "p", faint("Compile shows the assembly of the selected loop, and whether it uses vectors.")
            )
            return [bar("Compiler", compile_button), body(progress(self.linked.job) or hint)]
        report, loop = self._compiled[1], target_of(self.state, self.bench.selection)
        if isinstance(loop, Loop):
            found = report.loops[selector(loop)]
            word = badge("legal", "vectorized") if found.is_vectorized else badge("unknown", "not vectorized")
            remarks = [
                element("p", f"{selector(loop)} ", word),
                preformatted("\n".join(found.remarks), wrap=True),
            ]
            lines = found.assembly
        else:
            remarks, lines = [faint("Select a loop to see the remarks on it.")], report.assembly
        rest = faint("\n… the rest is under Export, as asm") if lines[_SHOWN_LINES:] else None
        assembly = preformatted("\n".join(lines[:_SHOWN_LINES]), rest)
        halves = element("div", body(remarks), body(assembly), class_="st-halves")
        which = "without the previewed step · " if self.bench.previewed_step else ""
        return [bar(["Compiler ", faint(f"· {which}{report.command}")], compile_button), halves]

    def do_compile(self, _: object) -> None:
        self.linked.read_settings()
        state, setup = self.state, self.bench.run_setup
        point = self.bench.point

        async def work(job: Job) -> None:
            request = Request(_report_at, point, setup.settings)
            self._compiled = (state, setup), await self.bench.host.run_apart(request, job)

        self.bench.jobs.launch("run", "compiling", work)


def _report_at(service: Service, point: int, settings: Settings) -> CompilerReport:
    return compiler_report(service.session.history[point].state, settings)
