"""The tree as lines of text, for every front end: a line for each loop, and one for each other node. Needs no isl.

The compact view leaves out sequences and the filters that only name statements, and puts leaves that follow
each other on one line.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from .data import LoopNotes, Positions, Row, Selection
from .folding import Hidden

_LEAVES_IN_A_LINE = 6
_LEAST_MERGED = 3  # fewer leaves keep their own lines, which show their code


class TreeLine(NamedTuple):
    stem: str  # the lines that lead to it
    depth: int  # among the nodes that are drawn
    rows: tuple[Row, ...]  # one node, or several leaves; none if it stands for hidden nodes
    member: int | None = None
    hidden: int = 0

    @property
    def selections(self) -> list[Selection]:
        return [Selection(row.positions, self.member) for row in self.rows]


class LinePart(NamedTuple):
    text: str
    role: str = ""  # faint, keyword, strong, number, accent, estimate, legal, unknown, illegal, or none
    target: Selection | None = None  # what this part is the name of


def tree_lines(
    nodes: Iterable[Row | Hidden], compact: bool = False, kept: Collection[Positions] = ()
) -> list[TreeLine]:
    """`nodes` come parents first. Those in `kept` are drawn even in the compact view."""
    drawn: list[tuple[int, list[Row] | Hidden]] = []
    above: list[int] = []  # the lengths of the paths of the drawn ancestors
    for node in nodes:
        length = len(node.positions)
        while above and above[-1] >= length:
            above.pop()
        if isinstance(node, Hidden):
            drawn.append((len(above), node))
        elif not (compact and _is_plumbing(node)) or node.positions in kept:
            drawn.append((len(above), [node]))
            above.append(length)
    return _with_stems(_leaves_merged(drawn) if compact else drawn)


def line_parts(line: TreeLine, notes: LoopNotes, selection: Selection | None = None) -> list[LinePart]:
    """The text after the stem. Of several leaves, the selected one or else the first shows its code."""
    if not line.rows:
        return [LinePart(f"… {line.hidden} more", "faint")]
    row = next((row for row in line.rows if selection and row.positions == selection.positions), line.rows[0])
    if line.member is None:
        parts = [LinePart(row.label.kind, "faint")]
        for number, each in enumerate(line.rows):
            name = LinePart(each.label.title, "strong", Selection(each.positions))
            parts += [LinePart(", " if number else " "), name] if name.text else [name]
        facts = [LinePart(fact) for fact in row.label.facts]
    else:
        parts, facts = _loop_parts(row, line.member, notes)
    if not line.member:
        facts += [LinePart(f"! {warning}", "illegal") for warning in row.label.warnings]
    return parts + [part for fact in facts for part in (LinePart(" · ", "faint"), fact)]


def _loop_parts(row: Row, member: int, notes: LoopNotes) -> tuple[list[LinePart], list[LinePart]]:
    """A loop's name with its formula and tags, and the facts that follow them."""
    info, target = row.members[member], Selection(row.positions, member)
    parts = [LinePart("" if member else "band ", "keyword"), LinePart(row.loops[member], "strong", target)]
    if info.formula:
        parts += [LinePart(" = ", "faint"), LinePart(info.formula, "number")]
    if info.tags:
        parts.append(LinePart(f" [{' '.join(info.tags)}]", "accent"))
    note, facts = notes.get(target), []
    if info.parallel and "parallel" not in info.tags:
        facts.append(LinePart("parallel", "legal"))
    elif info.parallel is False and {"parallel", "vectorize"}.isdisjoint(info.tags):
        facts.append(LinePart(f"serial, {note.obstacle}" if note and note.obstacle else "serial", "unknown"))
    if note and note.cost:
        facts.append(LinePart(note.cost, "estimate"))
    if not member:  # the band's own facts, less the one that its loops have just given
        facts += [LinePart(fact, "faint") for fact in row.label.facts if not fact.endswith(" parallel")]
    return parts, facts


def _is_plumbing(row: Row) -> bool:
    label = row.label
    return label.kind == "sequence" or (label.kind == "filter" and not label.facts)


_Drawn = list[tuple[int, list[Row] | Hidden]]


def _leaves_merged(drawn: _Drawn) -> _Drawn:
    merged: _Drawn = []
    run: list[Row] = []
    run_depth = 0
    for depth, rows in [*drawn, (-1, [])]:
        is_leaf = isinstance(rows, list) and bool(rows) and rows[0].label.kind == "leaf"
        if run and not (is_leaf and depth == run_depth):
            size = _LEAVES_IN_A_LINE if len(run) >= _LEAST_MERGED else 1
            merged += [(run_depth, run[at : at + size]) for at in range(0, len(run), size)]
            run = []
        if is_leaf and isinstance(rows, list):
            run.append(rows[0])
            run_depth = depth
        elif rows:
            merged.append((depth, rows))
    return merged


def _with_stems(drawn: _Drawn) -> list[TreeLine]:
    """Works from the last line up, since a stem depends on whether siblings follow."""
    lines: list[TreeLine] = []
    rails = ""  # two characters a depth: a rail if a later node hangs there
    for depth, rows in reversed(drawn):
        has_children = len(rails) > 2 * depth
        rails = rails[: 2 * depth].ljust(2 * depth)
        stem = rails[:-2] + ("├ " if rails[-2] == "│" else "└ ") if depth else ""
        if isinstance(rows, Hidden):
            lines.append(TreeLine(stem, depth, (), hidden=rows.count))
        else:
            shown, count = tuple(rows), len(rows[0].loops)
            for member in range(count - 1, 0, -1):
                lines.append(TreeLine(rails + ("│    " if has_children else "     "), depth, shown, member))
            lines.append(TreeLine(stem, depth, shown, 0 if count else None))
        rails = rails[:-2] + "│ " if depth else ""
    return lines[::-1]
