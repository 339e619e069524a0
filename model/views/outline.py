"""The tree as one short line a node."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..analysis.flags import false_claims, true_flags
from ..analysis.scope import crossing_at
from ..program import Program
from ..steps.state import State
from ..tree.cursor import Cursor, Loop
from ..tree.isltools import is_whole, names_of, natural_key, text_of
from ..tree.nodes import Band, Condition, Domain, Expansion, Extension, Filter, Leaf, Mark

_NAMES_SHOWN = 6


@dataclass(frozen=True)
class Label:
    """Reads as `band i, j · permutable · i parallel`."""

    kind: str
    title: str = ""
    facts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # false flags

    def __str__(self) -> str:
        return " · ".join(
            [f"{self.kind} {self.title}".strip(), *self.facts, *(f"! {w}" for w in self.warnings)]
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
    """The tree drawn with lines, each node with its path, and violations marked."""
    wrong = {violation.positions for violation in state.verdict.violations}
    rows = [
        (cursor.path, f"{stem}{'✗ ' * (cursor.child_positions in wrong)}{label_of(state.program, cursor)}")
        for cursor, stem in _stems(state.root, "", "")
    ]
    room = max(len(path) for path, _ in rows)
    column = min(max(len(text) for _, text in rows), max(width - room - 2, 60))
    return "".join(f"{_fitted(text, column):{column}}  {path}\n" for path, text in rows)


def _stems(cursor: Cursor, own: str, below: str) -> Iterator[tuple[Cursor, str]]:
    yield cursor, own
    children = cursor.children
    for child in children:
        last = child.position == len(children) - 1
        yield from _stems(child, below + ("└ " if last else "├ "), below + ("  " if last else "│ "))


def _fitted(text: str, width: int) -> str:
    return text if len(text) <= width or "!" in text else f"{text[: width - 1]}…"


def _loop_title(loop: Loop) -> str:
    member = loop.member
    words = [*sorted(member.tags), *([member.loop_type] if member.loop_type != "default" else [])]
    return f"{member.name} [{' '.join(words)}]" if words else member.name


def _band_facts(program: Program, cursor: Cursor, band: Band) -> Iterator[str]:
    flags = true_flags(program, cursor)
    if flags is None:
        yield from ["marked permutable"] * band.permutable
        if claimed := [member.name for member in band.members if member.coincident]:
            yield f"{', '.join(claimed)} marked coincident"
    else:
        yield from ["permutable"] * (flags.permutable and len(band.members) > 1)
        if free := [loop.name for loop in cursor.loops if crossing_at(program, loop)[0].is_parallel]:
            yield f"{', '.join(free)} parallel"
    yield from ["options"] * (band.options is not None)


def _names(names: frozenset[str]) -> str:
    listed = sorted(names, key=natural_key)
    if len(listed) > _NAMES_SHOWN:
        return f"{', '.join(listed[: _NAMES_SHOWN - 2])}, …, {listed[-1]} ({len(listed)})"
    return ", ".join(listed) or "(nothing)"
