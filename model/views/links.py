"""Links between a tree's nodes, their lines of code and source, and the same nodes in another state."""

import re

from .data import Frame, Positions, Row, Selection

_LINES_SEARCHED = 200  # upwards from a statement, for its loop
_STATEMENTS_SEARCHED = 24


def select(frame: Frame, positions: Positions = (), member: int | None = None) -> Selection:
    """A valid selection: the deepest node on that path, and in a band always one of its loops."""
    while positions not in frame.row_numbers:
        positions, member = positions[:-1], None
    loops = frame.row(Selection(positions)).loops
    return Selection(positions, min(member or 0, len(loops) - 1) if loops else None)


def first_loop(frame: Frame) -> Selection:
    return select(frame, next((row.positions for row in frame.rows if row.loops), ()))


def ancestors(frame: Frame, selection: Selection) -> list[Row]:
    """The rows from the root down to the selected node."""
    positions = selection.positions
    return [frame.row(Selection(positions[:depth])) for depth in range(len(positions) + 1)]


def code_lines(frame: Frame, selection: Selection) -> list[int]:
    """The indices of the lines that the node, from the selected loop inwards, generates."""
    positions, depth, member = selection.positions, len(selection.positions), selection.member or 0
    return [
        number
        for number in (frame.code_by_nest.get(positions[:2], []) if depth >= 2 else range(len(frame.code)))
        if (line := frame.code[number]).positions[:depth] == positions
        and (line.member is None or line.member >= member or len(line.positions) > depth)
    ]


def at_code_line(frame: Frame, number: int) -> Selection:
    return select(frame, frame.code[number].positions, frame.code[number].member)


def source_lines(frame: Frame, selection: Selection) -> list[int]:
    """The indices of the lines of the node's statements, and of the `for` that the loop comes from."""
    row, found = frame.row(selection), set[int]()
    for count, name in enumerate(row.statements):
        lines = frame.statements[name].lines if name in frame.statements else ()
        found.update(lines)
        if lines and selection.member is not None and count < _STATEMENTS_SEARCHED:
            counter = name_for(row, selection.member, name).removesuffix("_t")
            above = range(lines[0], max(lines[0] - _LINES_SEARCHED, -1), -1)
            found.add(next((n for n in above if counter in _counters(frame.source[n])), lines[0]))
    return sorted(found)


def at_source_line(frame: Frame, number: int) -> Selection | None:
    """The leaf of the statement on that line, or the loop that the line starts."""
    later = [(s.lines, name) for name, s in frame.statements.items() if s.lines and s.lines[-1] >= number]
    if not later:
        return None
    lines, name = min(later)
    rows = frame.rows_by_statement.get(name, [])
    for counter in () if number in lines else _counters(frame.source[number]):
        if found := _loop_named(rows, name, counter):
            return found
    leaves = (Selection(row.positions) for row in rows if row.label.kind == "leaf")
    return next(leaves, None) if number in lines else None


def follow(old: Frame, selection: Selection, new: Frame, step: str = "") -> Selection:
    """The same loop or node in another state, or the nearest that is left of it.

    If `step` led there, the selection goes with the statements that it names, even into another nest.
    """
    named = [found for found in re.findall(r"(\w+)\.(\w+)", step[:500]) if found[0] in old.statements]
    if named and not any(statement in old.row(selection).statements for statement, _ in named):
        selection = _loop_named(old.rows_by_statement.get(named[0][0], []), *named[0]) or selection
    for word in () if named else step[:500].split()[1:2]:  # a loop's name alone
        rows = [each for each in old.rows if word in each.loops]
        if len(rows) == 1 and set(rows[0].statements).isdisjoint(old.row(selection).statements):
            selection = Selection(rows[0].positions, rows[0].loops.index(word))
    row, moved = old.row(selection), named[-1][0] if named else None
    if not row.positions:
        return Selection()
    wanted = set(row.statements)
    related = [each for each in new.rows if not wanted.isdisjoint(each.statements)]
    # The statement that the step names first, then the same statements, then the same place.
    related.sort(
        key=lambda each: (
            moved in wanted and moved not in each.statements,
            each.statements != row.statements,
            each.positions != row.positions,
        ),
    )
    if selection.member is None:
        alike = [each for each in related if each.label.kind == row.label.kind]
        same = (each for each in alike if each.label.title == row.label.title)
        found = next(same, alike[0] if alike else None)
        return select(new, (found or row).positions)
    names = {name: name_for(row, selection.member, name) for name in row.statements}
    for suffix in ("", "_t"):  # where a tile loop is gone, its point loop stands in
        for each in related:
            name = next(name for name in each.statements if name in wanted)
            if loop := _loop_named([each], name, names[name].removesuffix(suffix)):
                return loop
    return select(new, *selection)


def follow_all(old: Frame, nodes: set[Positions], new: Frame) -> set[Positions]:
    """Where these nodes are in another state. Those whose loops or statements have changed are left out."""
    kept = {(row.label.kind, row.loops, row.statements) for row in old.rows if row.positions in nodes}
    return {row.positions for row in new.rows if kept and (row.label.kind, row.loops, row.statements) in kept}


def search(frame: Frame, text: str) -> list[Selection]:
    """Loops, statements, arrays, kinds and marks of that name; failing those, rows with the text."""
    text, found = text.strip(), list[Selection]()
    statement, _, loop = text.rpartition(".")
    users = {name for name, info in frame.statements.items() if text == name or text in info.arrays}
    for row in frame.rows if text else ():
        kind = row.label.kind
        if statement in row.statements and (named := _loop_named([row], statement, loop)):
            found.append(named)
        elif text in row.loops:
            found.append(Selection(row.positions, row.loops.index(text)))
        elif (
            text == kind
            or (kind == "mark" and text.removeprefix("@") == row.label.title)
            or (kind == "leaf" and (text in row.statements or not users.isdisjoint(row.statements)))
        ):
            found.append(select(frame, row.positions))
    containing = (row for row in frame.rows if text and text.lower() in str(row.label).lower())
    return found or [select(frame, row.positions) for row in containing]


def _counters(line: str) -> list[str]:
    return re.findall(r"\bfor\s*\([\w\s]*?(\w+)\s*=", line[:500])


def name_for(row: Row, member: int, statement: str) -> str:
    """The name that a statement has for a loop, which can differ from the loop's own after a fusion."""
    own = (name for index, whose, name in row.aliases if (index, whose) == (member, statement))
    return next(own, row.loops[member])


def _loop_named(rows: list[Row], statement: str, name: str) -> Selection | None:
    for row in rows:
        for member in range(len(row.loops)):
            if name_for(row, member, statement) == name:
                return Selection(row.positions, member)
    return None
