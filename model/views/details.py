"""What there is to say about one node."""

from ..analysis.dataflow import direct_dependences
from ..analysis.facts import LoopFacts
from ..analysis.flags import false_claims
from ..ir.statements import Statement
from ..measure.settings import DEFAULTS, Settings
from ..steps.selectors import selector
from ..steps.state import State
from ..support.isltools import isl_errors, maps_of, sets_of
from ..tree.cursor import Cursor, Loop
from ..tree.nodes import Leaf
from .costs import cost_section, estimate_of
from .data import Section, Selection
from .loop_notes import obstacle_of
from .outline import isl_lines
from .report import dependence_line, loop_lines

_LISTED = 40


def target_of(state: State, selection: Selection) -> Cursor | Loop:
    cursor = state.root.descend(selection.positions)
    return cursor if selection.member is None else cursor.loops[selection.member]


def details_of(state: State, selection: Selection, settings: Settings = DEFAULTS) -> tuple[Section, ...]:
    """Describe a node: what is wrong with it, its estimated cost, the facts of its loops, and then isl's own text."""
    target, program = target_of(state, selection), state.program
    cursor = target.cursor if isinstance(target, Loop) else target
    with isl_errors(f"cannot describe {selection.path}"):
        wrong = [v for v in state.verdict.violations if v.positions == selection.positions]
        sections = [Section(f"Illegal: {v.reason}", tuple(v.witness.lines)) for v in wrong[:3]]
        sections.append(Section("False flags", tuple(false_claims(program, cursor))))
        if isinstance(target, Loop) or cursor.parent is None:
            sections.append(
                cost_section(estimate_of(state, settings), target if isinstance(target, Loop) else None)
            )
        for loop in [target] if isinstance(target, Loop) else cursor.loops:
            heading, *lines = loop_lines(LoopFacts(program, loop))
            if ": " in (obstacle := obstacle_of(program, loop)):  # it names a remedy, which the facts do not
                lines.insert(0, obstacle)
            sections.append(Section(f"Loop {heading}", _listed([line.strip() for line in lines] or [""])))
        if isinstance(cursor.node, Leaf):
            known = (program.by_name[name] for name in cursor.statements if name in program.by_name)
            sections += map(_statement, list(known)[:_LISTED])
        sections.append(Section(f"{cursor.kind.capitalize()} at {cursor.path}", _listed(isl_lines(cursor))))
        if cursor.parent is None:
            sections += _whole_program(state)
        elif len(cursor.statements) <= _LISTED:
            sections.append(Section("Instances", _listed(sorted(map(str, sets_of(cursor.instances_below))))))
            outer = maps_of(cursor.prefix_schedule) if cursor.outer_loops else ()
            sections.append(Section("Prefix schedule", _listed(sorted(map(str, outer)))))
    return tuple(section for section in sections if section.lines)


def dependences_at(state: State, selection: Selection) -> tuple[Section, ...]:
    """List the dependences that the selected loop carries, all among the node's statements, and their relations."""
    target, program = target_of(state, selection), state.program
    if not program.has_accesses:
        return (Section("The dependences are unknown", ("The file does not say what is read and written.",)),)
    cursor, sections = target.cursor if isinstance(target, Loop) else target, []
    with isl_errors("cannot compute the dependences"):
        if isinstance(target, Loop):
            carried = [f"{c.dependence}, distance {c.distance}" for c in LoopFacts(program, target).carried]
            sections.append(Section(f"Carried by {selector(target)}", _listed(carried or ["none"])))
        found = direct_dependences(program, cursor.statements)
        lines = [dependence_line(each) for each in found[:_LISTED]]
        relations = [line for each in found[:_LISTED] for line in (str(each), f"  {each.relation}")]
    if len(found) > _LISTED:
        lines.append(f"… and {len(found) - _LISTED} more")
    sections.append(Section("Among the statements here, in the original order", tuple(lines or ["none"])))
    if relations:
        sections.append(Section("Their relations", tuple(relations)))
    return tuple(sections)


def _statement(statement: Statement) -> Section:
    accesses = (
        f"{access.mode.value} {access.relation}{'' if access.exact else ' (approximate)'}"
        for access in statement.accesses or ()
    )
    place = f", line {statement.span.line}" if statement.span else ""
    return Section(f"Statement {statement.name}{place}", (*statement.source_text.splitlines(), *accesses))


def _whole_program(state: State) -> list[Section]:
    program, known = state.program, state.program.valid_parameters
    return [
        Section("Parameters", () if known.plain_is_universe() else (str(known),)),
        Section("Assumed", tuple(sorted(program.assumed))),
        Section("Changed on purpose", program.changes),
        Section("Notes", program.notes),
    ]


def _listed(lines: list[str]) -> tuple[str, ...]:
    if len(lines) > _LISTED:
        return (*lines[:_LISTED], f"… and {len(lines) - _LISTED} more")
    return tuple(lines)
