"""What the compiler made of the selected loop."""

from ..model.session.answers import CompiledState
from ..model.views.completion import loop_selector
from ..model.views.fragments import badge, faint, preformatted
from ..model.views.markup import Content, element
from .controls import bar, body, button
from .pane import WidgetPane
from .running import progress

_SHOWN_LINES = 2000
_HINT = "Compile shows the assembly of the selected loop, and whether it uses vectors."


class CompilerView(WidgetPane):
    """The vectorizer's remarks and the assembly, with the compiler and flags of the runs. Nothing is run."""

    def draw(self) -> Content:
        compiled, job = self.linked.experiments.compiled, self.linked.job
        if not isinstance(compiled, CompiledState):
            news = element("pre", compiled, class_="st-problem") if compiled else element("p", faint(_HINT))
            start = button("Compile", "compile", disabled=job is not None)
            return [bar("Compiler", start), body(progress(job) or news)]
        which = "without the previewed step · " if self.bench.previewed_step else ""
        title = ["Compiler ", faint(f"· {which}{compiled.command}")]
        other = button("Another compiler", "switch") if compiled.other_compilers else None
        return [bar(title, other), element("div", self._halves(compiled), class_="st-halves")]

    def do_compile(self, _: object) -> None:
        self.linked.read_settings()
        self.linked.experiments.compile(again=True)

    def do_switch(self, _: object) -> None:
        self.linked.experiments.use_next_compiler()

    def _halves(self, compiled: CompiledState) -> Content:
        remarks: Content = faint("Select a loop to see the remarks on it.")
        lines = compiled.assembly
        if loop := compiled.loops.get(self.bench.selection):
            word = badge("legal", "vectorized") if loop.is_vectorized else badge("unknown", "not vectorized")
            heading = element("p", f"{loop_selector(self.bench.frame, self.bench.selection)} ", word)
            remarks, lines = [heading, preformatted("\n".join(loop.remarks), wrap=True)], loop.assembly
        rest = faint("\n… the rest is under Export, as asm") if lines[_SHOWN_LINES:] else None
        return body(remarks), body(preformatted("\n".join(lines[:_SHOWN_LINES]), rest))
