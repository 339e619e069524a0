"""What is true at the selected node."""

from ..model.views.details import details_of
from ..model.views.fragments import sections_html
from ..model.views.markup import Content
from .controls import bar, body
from .pane import WidgetPane


class DetailsView(WidgetPane):
    """Facts about the selected loop, its estimated cost, and isl's own text for the node."""

    def inputs(self) -> object:
        return self.state, self.bench.selection, self.bench.run_setup

    def draw(self) -> Content:
        return [bar("Details"), body(self._sections())]

    def still(self) -> dict[str, str]:
        return {"text/html": str(self._sections())}

    def _sections(self) -> str:
        return sections_html(details_of(self.state, self.bench.selection, self.bench.run_setup.settings))
