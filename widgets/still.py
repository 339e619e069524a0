"""What stands for a view where widgets do not work."""

from base64 import b64encode

from ..model.views.layout import drawn, inline_svg
from ..model.views.markup import element

# An image cannot take the page's text colour, so it gets one that reads on light and on dark.
_INK = "#7b828b"


class Still:
    """A view's content at one moment, which a notebook shows without a widget or a kernel."""

    def __init__(self, data: dict[str, str], name: str) -> None:
        self.data, self._name = data, name

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return self.data

    def __repr__(self) -> str:
        return f"<{self._name}>"


def picture_still(on_paper: str, on_page: str, name: str) -> dict[str, str]:
    """Two SVGs by MIME type: one on white, and one that a page shows through.

    The second becomes an image, because JupyterLab shows no SVG of an untrusted notebook.
    """
    inked = on_page.replace("<svg ", f'<svg color="{_INK}" ', 1)
    source = f"data:image/svg+xml;base64,{b64encode(inked.encode()).decode()}"
    return {"image/svg+xml": on_paper, "text/html": str(element("img", src=source, alt=name))}


def graph_still(dot: str) -> dict[str, str]:
    return picture_still(drawn(dot, "svg").decode(), str(inline_svg(dot)), "A graph")
