"""The tree as one short line a node, and the frame that holds it with the code and the verdict."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePath

from ..analysis.flags import false_claims, true_flags
from ..analysis.scope import crossing_at
from ..ir.document import Document
from ..ir.program import Program
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.isltools import is_whole, isl_errors, names_of, natural_key, sets_of, text_of
from ..support.memo import memo
from ..tree.cursor import Cursor, Loop, path_text
from ..tree.nests import nests_of
from ..tree.nodes import Band, Condition, Domain, Expansion, Extension, Filter, Leaf, Mark, Node
from .data import CodeLine, Frame, Label, Row, StatementInfo

_NAMES_SHOWN = 6


def frame_of(state: State) -> Frame:
    """The state ready to draw. If its code cannot be generated, the reason stands in place of the code."""
    kept = _kept_frame(state)
    if not kept:
        kept.append(_new_frame(state))
    return kept[0]


def remember_frame(state: State, frame: Frame) -> None:
    """Make `frame_of` return a frame that another process has made."""
    _kept_frame(state)[:] = [frame]


@lru_cache(maxsize=16)
def _kept_frame(state: State) -> list[Frame]:
    """Empty, or the state's frame. Frames are large, so only the latest are kept."""
    return []


def _new_frame(state: State) -> Frame:
    try:
        code = tuple(
            CodeLine("  " * line.level + line.text, line.positions, line.member) for line in state.code.lines
        )
    except SchedtreeError as error:
        code = tuple(CodeLine(f"// {line}", ()) for line in str(error).splitlines())
    verdict, document = state.verdict, state.document
    with isl_errors("cannot describe the tree"):
        return Frame(
            tuple(_rows(state.program, state.root, "", "")),
            code,
            _source(document),
            _statements(state.program, document),
            verdict.word,
            (verdict.summary, *(verdict.witness.lines if verdict.witness else ())),
            frozenset(violation.positions for violation in verdict.violations),
        )


def label_of(program: Program, cursor: Cursor) -> Label:
    node = cursor.node
    match node:
        case Band():
            title = ", ".join(map(_loop_title, cursor.loops)) or "(no members)"
            return Label(
                "band", title, tuple(_band_facts(program, cursor, node)), tuple(false_claims(program, cursor))
            )
        case Domain():
            return Label("domain", _names(names_of(node.instances)))
        case Filter():
            return Label(
                "filter", _names(names_of(node.instances)), () if is_whole(node.instances) else ("in part",)
            )
        case Mark():
            return Label("mark", node.name)
        case Condition():
            return Label(node.kind, text_of(node.condition).partition(":")[2].strip(" }"))
        case Expansion():
            return Label(
                "expansion", f"{_names(names_of(node.expansion.domain()))} into {_names(cursor.names_below)}"
            )
        case Extension():
            return Label("extension", _names(names_of(node.extension.range())))
        case Leaf():
            statement = program.by_name.get(cursor.statements[0]) if len(cursor.statements) == 1 else None
            text = " ".join(statement.source_text.split()) if statement else ""
            return Label("leaf", _names(cursor.names_below), (text,) if text else ())
    return Label(node.kind)


def outline_text(state: State, width: int = 110) -> str:
    """The tree drawn with lines, each node with its path. A wrong node is marked, and shows what it holds."""
    wrong = {violation.positions for violation in state.verdict.violations}
    rows = _rows(state.program, state.root, "", "")
    paths = [path_text(row.positions) for row in rows]
    texts = [f"{row.stem}{'✗ ' if row.positions in wrong else ''}{row.label}" for row in rows]
    column = min(max(map(len, texts)), max(width - max(map(len, paths)) - 2, 60))
    lines = []
    for row, text, path in zip(rows, texts, paths, strict=True):
        lines.append(f"{_fitted(text, column):{column}}  {path}")
        lines += _wrong_content(state, row) if row.positions in wrong else []
    return "".join(f"{line}\n" for line in lines)


def isl_lines(cursor: Cursor) -> list[str]:
    """What the node holds, in isl's notation."""
    match node := cursor.node:
        case Domain() | Filter():
            return sorted(map(str, sets_of(node.instances))) or ["{ }"]
        case Band():
            lines = [f"{member.name}: {text_of(member.schedule)}" for member in node.members]
            return lines if node.options is None else [*lines, f"options: {node.options}"]
        case Condition():
            return [text_of(node.condition)]
        case Mark():
            return [node.name]
        case Expansion():
            return [f"contraction: {text_of(node.contraction)}", f"expansion: {text_of(node.expansion)}"]
        case Extension():
            return [text_of(node.extension)]
    order = {"sequence": "children, one after the other", "set": "children, in any order"}
    return [f"{len(node.children)} {order[node.kind]}"] if node.kind in order else []


def _wrong_content(state: State, row: Row) -> list[str]:
    """The isl text to show under a wrong node: for a band only the members at fault, for a sequence or set none."""
    cursor = state.root.descend(row.positions)
    if cursor.kind in ("sequence", "set"):
        return []
    members = {v.member for v in state.verdict.violations if v.positions == row.positions}
    held = [line for number, line in enumerate(isl_lines(cursor)) if members & {number, None}]
    stem = row.stem.replace("├", "│").replace("└", " ") + ("│ " if cursor.children else "  ")
    shown = [*held[:_NAMES_SHOWN], "…"] if len(held) > _NAMES_SHOWN else held
    return [stem + line for line in shown]


def _rows(program: Program, cursor: Cursor, own: str, below: str) -> list[Row]:
    members = [loop.member for loop in cursor.loops]
    loops = tuple(member.name for member in members)
    aliases = tuple((i, *alias) for i, member in enumerate(members) for alias in member.aliases)
    rows = [Row(cursor.child_positions, own, label_of(program, cursor), cursor.statements, loops, aliases)]
    children = cursor.children
    are_nests = cursor.depth == 1 and cursor.kind == "sequence" and nests_of(cursor.tree)[0].is_part
    for child in children:
        last = child.position == len(children) - 1
        stems = below + ("└ " if last else "├ "), below + ("  " if last else "│ ")
        rows += (_nest_rows if are_nests else _rows)(program, child, *stems)
    return rows


def _nest_rows(program: Program, top: Cursor, own: str, below: str) -> list[Row]:
    """The rows of one top-level nest. They are kept while it is unchanged, so a step costs what it touches."""
    known = _kept_rows(top.node, program, top.tree.instances)
    place = top.position, own
    if place not in known:
        moved = next(iter(known.values()), None)
        known.clear()
        known[place] = (
            [
                row._replace(
                    positions=(0, top.position, *row.positions[2:]),
                    stem=below + row.stem[len(below) :] if number else own,
                )
                for number, row in enumerate(moved)
            ]
            if moved
            else _rows(program, top, own, below)
        )
    return known[place]


@memo
def _kept_rows(top: Node, program: Program, instances: object) -> dict[tuple[int, str], list[Row]]:
    return {}


@memo
def _source(document: Document) -> tuple[str, ...]:
    return tuple(re.split(r"\r\n?|\n", document.text.rstrip("\r\n"))) if document.text else ()


@memo
def _statements(program: Program, document: Document) -> dict[str, StatementInfo]:
    found, count = {}, len(_source(document))
    for statement in program.statements:
        span = statement.span
        is_here = span and not statement.implicit and PurePath(span.file).name == PurePath(document.name).name
        lines = range(span.line - 1, min(span.last_line, count)) if span and is_here else ()
        arrays = dict.fromkeys(program.label(a.array) for a in statement.accesses or () if not a.callee)
        found[statement.name] = StatementInfo(tuple(lines), tuple(arrays))
    return found


def _fitted(text: str, width: int) -> str:
    return text if len(text) <= width or "!" in text else f"{text[: width - 1]}…"


def _loop_title(loop: Loop) -> str:
    member = loop.member
    words = [*member.tags.words, *([member.loop_type] if member.loop_type != "default" else [])]
    return f"{member.name} [{' '.join(words)}]" if words else member.name


def _band_facts(program: Program, cursor: Cursor, band: Band) -> Iterator[str]:
    flags = true_flags(program, cursor)
    if flags is None:
        if band.permutable:
            yield "marked permutable"
        if claimed := [member.name for member in band.members if member.coincident]:
            yield f"{', '.join(claimed)} marked coincident"
    else:
        if flags.permutable and len(band.members) > 1:
            yield "permutable"
        if free := [loop.name for loop in cursor.loops if crossing_at(program, loop)[0].is_parallel]:
            yield f"{', '.join(free)} parallel"
    if band.options is not None:
        yield "options"


def _names(names: frozenset[str]) -> str:
    listed = sorted(names, key=natural_key)
    if len(listed) > _NAMES_SHOWN:
        return f"{', '.join(listed[: _NAMES_SHOWN - 2])}, …, {listed[-1]} ({len(listed)})"
    return ", ".join(listed) or "(nothing)"
