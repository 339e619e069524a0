"""DOT drawn by the Graphviz inside pygraphviz's wheel."""

import os
from functools import lru_cache
from xml.etree import ElementTree

from markupsafe import Markup
from pygraphviz import AGraph

from .graphs import FAINT

_THEMED = {"black": {}, FAINT: {"opacity": "0.72"}}  # text colours that follow the page's


def drawn(dot: str, kind: str, **graph_attributes: str) -> bytes:
    graph = AGraph(string=dot)
    graph.graph_attr.update(graph_attributes)
    # The wheel's old fontconfig complains about newer systems' files, and pygraphviz about large graphs.
    with open(os.devnull, "w") as nowhere:
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            return bytes(graph.draw(format=kind, prog="dot"))
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            graph.close()


@lru_cache(maxsize=32)
def inline_svg(dot: str) -> Markup:
    """For a page of any theme. The `id` of a node or cell becomes `data-at`, as a page has many pictures."""
    root = ElementTree.fromstring(drawn(dot, "svg", bgcolor="transparent"))
    for part in root.iter():
        part.tag = part.tag.rpartition("}")[2].replace("title", "desc")
        name = part.attrib.pop("id", "").removeprefix("a_")
        if name.startswith(("/", "+")):
            part.set("data-at", name)
        if part.tag == "a":
            part.tag, part.attrib = "g", {}
        colour = part.get("fill", "black")
        if part.tag == "text" and colour in _THEMED:
            part.attrib |= {"fill": "currentColor", **_THEMED[colour]}
    width = float(root.attrib.pop("width").removesuffix("pt"))
    root.attrib.pop("height")
    root.attrib |= {"width": f"{width * 1.1:.0f}", "role": "img"}
    return Markup(ElementTree.tostring(root, "unicode"))
