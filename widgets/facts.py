"""What is true at the selected node: its details and its dependences."""

from ..model.views.details import dependences_at, details_of
from ..model.views.fragments import sections_html
from ..model.views.graphs import dependence_dot
from ..model.views.layout import drawn, inline_svg
from ..model.views.markup import Content, element
from .controls import bar, body, zoom_buttons
from .pane import WidgetPane


class DetailsView(WidgetPane):
    """Facts about the selected loop, and isl's own text for the node."""

    def inputs(self) -> object:
        return self.state, self.bench.selection

    def draw(self) -> Content:
        return [bar("Details"), body(self._sections())]

    def still(self) -> dict[str, str]:
        return {"text/html": str(self._sections())}

    def _sections(self) -> str:
        return sections_html(details_of(self.state, self.bench.selection))


class DependenceGraph(WidgetPane):
    """The statements below the selected node. Dependences that the state or the preview violates are red."""

    def inputs(self) -> object:
        return self.state, self.bench.selection, self.bench.preview

    def draw(self) -> Content:
        listed = sections_html(dependences_at(self.state, self.bench.selection))
        panes = body(inline_svg(self._dot()), class_="st-canvas"), body(listed)
        shown, count = len(self._statements()), len(self.bench.frame.rows[0].statements)
        part = f" · {shown} of {count} statements, those below the selected node" if shown < count else ""
        return [bar(f"Dependences{part}", zoom_buttons()), element("div", panes, class_="st-halves")]

    def still(self) -> dict[str, str]:
        return {"image/svg+xml": drawn(self._dot(), "svg").decode()}

    def _dot(self) -> str:
        return dependence_dot(self.linked.shown_state, self._statements())

    def _statements(self) -> tuple[str, ...]:
        """A small program is always drawn whole."""
        frame = self.bench.frame
        everything = frame.rows[0].statements
        return everything if len(everything) <= 8 else frame.row(self.bench.selection).statements
