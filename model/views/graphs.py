"""The schedule tree as Graphviz DOT, and the pieces that other graphs share with it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from textwrap import wrap

from graphviz import Digraph

from .data import Label, Positions, Row, Selection
from .folding import Hidden
from .markup import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, TEAL, joined, readable, shortened

FAINT = "#666c74"  # of text; `layout.inline_svg` makes it follow the page's theme
# Fonts with the same widths, so that a browser's text fits the boxes that were measured here.
_SANS, _MONO = "Liberation Sans,Arial,sans-serif", "Liberation Mono,Courier New,monospace"
_COLOURS = {"band": BLUE, "leaf": GREEN, "sequence": ORANGE, "set": ORANGE, "mark": TEAL}
_COLOURS |= {"domain": GREY, "filter": GREY}
_SIDE_BY_SIDE = 4  # a tree with more leaves grows to the right, since labels are wider than tall
_CODE_WIDTH = 32
_SLACK = '<td colspan="12" cellpadding="0"></td>'  # Graphviz spreads spare width evenly over the columns


@lru_cache(maxsize=32)
def tree_dot(
    nodes: tuple[Row | Hidden, ...],
    wrong: frozenset[Positions],
    changed: frozenset[Positions] = frozenset(),
    caption: str = "",
) -> str:
    """The `id` of a node or loop is its selector. That of hidden nodes starts with `+`."""
    children = Counter(node.positions[:-1] for node in nodes if node.positions)
    sideways = len(nodes) - len(children) > _SIDE_BY_SIDE
    marked = set(_stand_ins(wrong, nodes))
    graph = new_graph("schedule", rankdir="LR" if sideways else "TB", ordering="out", splines="line")
    graph.attr(nodesep="0.08" if sideways else "0.16", ranksep="0.24" if sideways else "0.17")
    graph.attr("edge", arrowhead="none", **({"tailport": "e", "headport": "w"} if sideways else {}))
    if caption:
        graph.attr(label=f"<{label_text(caption)}>", fontcolor=RED)
    numbers = {node.positions: f"n{number}" for number, node in enumerate(nodes)}
    for node in nodes:
        name, path = numbers[node.positions], Selection(node.positions).path
        is_wrong, is_new = node.positions in marked, node.positions in changed
        if isinstance(node, Hidden):
            label = label_font(
                f"{'✗ ' if is_wrong else ''}{node.count} more…", color=RED if is_wrong else FAINT
            )
            graph.node(
                name, f"<{label}>", id=f"+{path}", style="rounded,dashed,filled", fillcolor="#80808001"
            )
        else:
            colour = RED if is_wrong else _COLOURS.get(node.label.kind, PURPLE)
            looks = {"penwidth": "2.2"} if is_wrong or is_new else {}
            looks |= {"class": "new"} if is_new else {}
            label = _node_label(node.label, path, _formulas(node), is_wrong, is_new, 1 if sideways else 3)
            graph.node(
                name, label, id=path, color=colour, fillcolor=f"{colour}{'48' if is_new else '1c'}", **looks
            )
        if node.positions:
            parent = node.positions[:-1]
            graph.edge(numbers[parent], name, weight="100" if children[parent] == 1 else None)
    return str(graph.source)


def new_graph(name: str, **attributes: str) -> Digraph:
    font = {"fontname": _SANS, "fontsize": "12"}
    node = {"shape": "box", "style": "rounded,filled", "margin": "0.11,0.03", "height": "0.3", "width": "0.5"}
    return Digraph(
        name,
        graph_attr={**font, "pad": "0.1", **attributes},
        node_attr={**font, **node, "color": GREY},
        edge_attr={**font, "color": GREY},
    )


def _stand_ins(wanted: Iterable[Positions], nodes: Sequence[Row | Hidden]) -> Iterator[Positions]:
    """For each node, itself if it is drawn, else the placeholder that hides it."""
    shown = {node.positions for node in nodes if isinstance(node, Row)}
    placeholders = [node.positions for node in nodes if isinstance(node, Hidden)]
    for positions in wanted:
        if positions in shown:
            yield positions
            continue
        top = next(positions[:depth] for depth in count() if positions[:depth] not in shown)
        yield min((abs(each[-1] - top[-1]), each) for each in placeholders if each[:-1] == top[:-1])[1]


def _formulas(row: Row) -> tuple[str, ...]:
    """For each loop, such as `x = x + t`; empty if it is a plain counter."""
    formulas = {name: info.formula for name, info in zip(row.loops, row.members, strict=False)}
    return tuple(f"{name} = {formulas[name]}" if formulas.get(name) else "" for name in row.loops)


@lru_cache(maxsize=1024)
def _node_label(
    label: Label, path: str, formulas: tuple[str, ...], wrong: bool, is_new: bool, code_lines: int
) -> str:
    signs = ("✗ " if wrong else "") + ("+ " if is_new else "")
    kind = label_font(signs + label.kind, color=RED if wrong else FAINT)
    heading = [f"<td>{kind}<b> </b></td>"]  # text of one style gets another baseline than bold text
    if loops := len(formulas):
        # The title has a part for each loop, with its tags.
        for member, title in enumerate(label.title.split(", ", loops - 1)):
            text = f"<b>{label_text(shortened(title, 40) + (',' if member < loops - 1 else ''))}</b>"
            heading.append(f'<td id="{path}:{member}" title=" " bgcolor="#80808001">{text}</td>')
    elif label.title.strip():
        heading.append(f"<td><b>{label_text(shortened(label.title, 40))}</b></td>")
    lines = [
        f'<table border="0" cellspacing="0" cellpadding="2"><tr>{_SLACK}{"".join(heading)}{_SLACK}</tr></table>'
    ]
    lines += [label_font(shortened(text, 40), color=TEAL, face=_MONO, size=10) for text in formulas if text]
    if label.kind == "leaf":
        lines += code_lines_of(" ".join(label.facts), code_lines)
    else:
        lines += [label_font(line, color=FAINT, size=10) for line in wrap(" · ".join(label.facts), 40)[:3]]
    lines += [
        label_font(line, color=RED, size=10) for text in label.warnings[:3] for line in wrap(f"! {text}", 40)
    ]
    return label_table(lines)


def code_lines_of(text: str, most_lines: int) -> list[str]:
    """Wrapped, but not inside a subscript."""
    unbreakable = re.sub(r" (?=[^][]*\])", "\0", " ".join(readable(text[:1000]).split()))
    lines = [line.replace("\0", " ") for line in wrap(unbreakable, _CODE_WIDTH, break_on_hyphens=False)]
    if lines[most_lines:]:
        lines[most_lines - 1 :] = [shortened(" ".join(lines[most_lines - 1 :]), _CODE_WIDTH)]
    return [label_font(line, face=_MONO, size=10) for line in lines]


def label_table(lines: list[str], align: str = "center") -> str:
    rows = "".join(f'<tr><td align="{align}">{line}</td></tr>' for line in lines)
    return f'<<table border="0" cellspacing="0" cellpadding="0">{rows}</table>>'


def label_font(text: str, color: str = "black", face: str = "", size: int = 12) -> str:
    family = f' face="{face}"' if face else ""
    return f'<font color="{color}"{family} point-size="{size}">{label_text(text)}</font>'


def label_text(text: str) -> str:
    r"""Graphviz replaces `\N` and its kin even in HTML labels, and refuses empty text."""
    return str(joined(" ".join(text.splitlines()) or " ")).replace("\\", "\\\\")
