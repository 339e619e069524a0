"""Every loop of the file."""

from typing import Any

from ..model.session.loop_browser import LoopBrowser
from ..model.views.fragments import coloured, faint
from ..model.views.loop_list import STATUS_VERDICTS, LoopRow, aligned, by_function, survey_summary
from ..model.views.markup import VERDICTS, Content, element
from .controls import bar, body, button, row
from .pane import Source, WidgetPane


class LoopsView(WidgetPane):
    """Whether each loop is in a tree and parallel, and why not. A click opens its region and selects it."""

    def __init__(self, source: Source, **options: Any) -> None:
        self._has_asked = False
        super().__init__(source, **options)

    @property
    def browser(self) -> LoopBrowser:
        return self.linked.loops

    def inputs(self) -> object:
        if not self._has_asked and self.state.document.format == "c":
            self._has_asked = True
            self.browser.fetch()
        return self.browser.loops is None, self.browser.job

    def draw(self) -> Content:
        loops = self.browser.loops
        if self.state.document.format != "c":
            return [bar("Loops"), body(faint("Only a C file has a list of loops."))]
        if self.browser.job and loops is None:
            return [
                bar("Loops"),
                body(row(element("progress"), "listing the loops…", button("Cancel", "stop"))),
            ]
        if loops is None:
            return [bar("Loops"), body(button("List the loops", "fetch"))]
        lines, numbers = list[Content](), iter(range(len(loops)))
        for heading, rows in by_function(loops):
            lines.append(element("b", heading.rpartition(":")[2]))
            lines += [
                _line(each, at, loops[at].in_tree) for each, at in zip(aligned(rows), numbers, strict=False)
            ]
        return [bar(survey_summary(loops)), body(lines)]

    def marked(self) -> list[str]:
        return [] if (current := self.browser.current) is None else [str(current)]

    def do_open(self, number: str) -> None:
        self.browser.open((self.browser.loops or [])[int(number)])

    def do_fetch(self, _: object) -> None:
        self.browser.fetch()

    def do_stop(self, _: object) -> None:
        self.bench.jobs.cancel("survey")


def _line(cells: LoopRow, number: int, is_in_tree: bool) -> Content:
    verdict = STATUS_VERDICTS.get(cells.status.strip())
    status = coloured(VERDICTS[verdict][1], cells.status) if verdict else cells.status
    start = element("span", faint(cells.line), f"  {cells.loop}  {cells.pragma} ", status, class_="st-stem")
    parts = [start, faint(cells.reason)]
    return button(parts, "open", number, data_at=number, disabled=not is_in_tree, class_="st-item")
