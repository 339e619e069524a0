"""The dependences between statements, as a graph and a list."""

from collections.abc import Iterable
from typing import Any

from ..model.analysis.facts import LoopFacts
from ..model.steps.selectors import selector
from ..model.support.errors import SchedtreeError
from ..model.support.isltools import isl_errors
from ..model.tree.cursor import Loop
from ..model.views.data import Section
from ..model.views.dependence_graph import KINDS, GraphFilter, dependence_dot, filtered_dependences
from ..model.views.details import target_of
from ..model.views.fragments import coloured, faint, sections_html
from ..model.views.layout import inline_svg
from ..model.views.markup import RED, Content, element
from ..model.views.report import dependence_line
from .controls import bar, body, menu, zoom_buttons
from .pane import Source, Values, WidgetPane
from .still import graph_still

_SCOPES = ("all", "selected")


class DependenceGraph(WidgetPane):
    """All statements. Dependences that the state or the preview violates are red.

    `kind` and `array` leave the others out. The edges of `statement`, or of a clicked one, stand out.
    """

    def __init__(
        self, source: Source, *, kind: str = "", array: str = "", statement: str = "", **options: Any
    ) -> None:
        self._filter = GraphFilter(kind, array, statement)
        self._scope = _SCOPES[0]
        super().__init__(source, **options)

    def check_arguments(self) -> None:
        for name, choices in self._choices().items():
            if (value := getattr(self._filter, name)) and value not in choices:
                raise SchedtreeError(f"{name}: expected one of {', '.join(choices)}, got {value!r}")

    def inputs(self) -> object:
        return self.state, self.bench.selection, self.bench.preview, self._filter, self._scope

    def draw(self) -> Content:
        labels = {"kind": "kind", "array": "array", "statement": "highlight"}
        menus = [("statements", menu("scope", self._scope, _SCOPES, "statements"))]
        menus += [
            (labels[name], menu(name, getattr(self._filter, name), ["", *choices], labels[name]))
            for name, choices in self._choices().items()
        ]
        controls = element(
            "form", [element("span", each) for each in menus], data_do="set", class_="st-controls"
        )
        graph = body(inline_svg(self._dot()), class_="st-canvas st-graph", data_least_zoom=0.3)
        halves = element("div", graph, body(self._carried(), self._listed()), class_="st-halves")
        return [bar("Dependences", controls, zoom_buttons()), halves]

    def marked(self) -> Iterable[str]:
        return [f"+{self._filter.statement}"] if self._filter.statement else []

    def still(self) -> dict[str, str]:
        return graph_still(self._dot())

    def do_set(self, values: Values) -> None:
        self._filter = GraphFilter(*(values[name][0] for name in GraphFilter._fields))
        self._scope = values["scope"][0]

    def do_highlight(self, node: str) -> None:
        name = node.removeprefix("+")
        self._filter = self._filter._replace(statement="" if name == self._filter.statement else name)

    def _choices(self) -> dict[str, Iterable[str]]:
        program = self.state.program
        written = {program.label(a.array) for s in program.statements for a in s.accesses or () if a.writes}
        return {"kind": KINDS, "array": sorted(written), "statement": self.bench.frame.rows[0].statements}

    def _dot(self) -> str:
        return dependence_dot(self.linked.shown_state, self._statements(), self._filter)

    def _statements(self) -> tuple[str, ...]:
        frame, selection = self.bench.shown
        return (frame.row(selection) if self._scope == "selected" else frame.rows[0]).statements

    def _carried(self) -> Content:
        state = self.linked.shown_state
        loop = target_of(state, self.bench.shown[1])
        if not (isinstance(loop, Loop) and state.program.has_accesses) or any(self._filter):
            return None
        with isl_errors("cannot compute the dependences"):
            lines = [f"{c.dependence}, distance {c.distance}" for c in LoopFacts(state.program, loop).carried]
        heading = element("summary", f"{len(lines)} carried by {selector(loop)}")
        return element("details", heading, sections_html([Section("", tuple(lines))]))

    def _listed(self) -> Content:
        """Each dependence opens to show its relation."""
        found = filtered_dependences(self.linked.shown_state, self._statements(), self._filter)[1]
        name = self._filter.statement
        lines = [
            element(
                "details",
                element("summary", coloured(RED, "✗ ") if is_violated else None, dependence_line(each)),
                element("pre", faint(str(each.relation))),
                class_="st-dependence",
            )
            for is_violated, each in found
            if not name or name in (each.source, each.sink)
        ]
        return [
            element("b", f"{len(lines)} {f'of {name}' if name else 'in all'}, in the original order"),
            lines,
        ]
