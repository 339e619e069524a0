"""DOT drawn by the Graphviz inside pygraphviz's wheel."""

import os
import re
from functools import lru_cache

from markupsafe import Markup
from pygraphviz import AGraph

from .graphs import FAINT
from .markup import element

# Patterns for Graphviz's SVG. Each starts at a `<`, which Graphviz escapes in text.
_REWRITES = {
    r"<title>[^<]*</title>|<!--.*?-->|</?a\b[^>]*>": "",
    r'<g id="(?:a_)?([/+][^"]*)"': r'<g data-at="\1"',
    r'<g id="[^"]*"': "<g",
    rf'(<text [^>]*) fill="{FAINT}"': r'\1 opacity="0.72"',
    r'(<text [^>]*) fill="black"': r"\1",
}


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
    svg = drawn(dot, "svg", bgcolor="transparent").decode()
    head, _, content = svg[svg.index("<svg") :].partition(">")
    width, box = re.findall(r'(?:width|viewBox)="([-0-9. ]+)', head)
    for pattern, replacement in _REWRITES.items():
        content = re.sub(pattern, replacement, content)
    shown = Markup(content.rstrip().removesuffix("</svg>"))
    return element(
        "svg",
        shown,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=box,
        width=round(float(width) * 1.1),
        fill="currentColor",
        role="img",
    )


def picture_size(svg: Markup) -> tuple[float, float]:
    """The width and height of what `inline_svg` gives, in pixels."""
    box, width = re.findall(r'(?:width|viewBox)="([-0-9. ]+)', svg[: svg.index(">")])
    *_, across, down = map(float, box.split())
    return float(width), float(width) * down / across
