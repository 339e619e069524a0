"""What there is to say about one node."""

from ..analysis.dataflow import direct_dependences
from ..analysis.facts import LoopFacts
from ..analysis.flags import false_claims
from ..ir.statements import Statement
from ..steps.selectors import selector
from ..steps.state import State
from ..support.isltools import isl_errors, maps_of, sets_of, text_of
from ..tree.cursor import Cursor, Loop
from ..tree.nodes import Band, Condition, Domain, Expansion, Extension, Filter, Leaf, Mark
from .data import Section, Selection
from .report import dependence_line, loop_lines

_LISTED = 40


def target_of(state: State, selection: Selection) -> Cursor | Loop:
    cursor = state.root.descend(selection.positions)
    return cursor if selection.member is None else cursor.loops[selection.member]


def details_of(state: State, selection: Selection) -> tuple[Section, ...]:
    """The most telling first: what is wrong here, the facts of the loop, then isl's own text."""
    target, program = target_of(state, selection), state.program
    cursor = target.cursor if isinstance(target, Loop) else target
    with isl_errors(f"cannot describe {selection.path}"):
        wrong = [v for v in state.verdict.violations if v.positions == selection.positions]
        sections = [Section(f"Illegal: {v.reason}", tuple(v.witness.lines)) for v in wrong[:3]]
        sections.append(Section("False flags", tuple(false_claims(program, cursor))))
        for loop in [target] if isinstance(target, Loop) else cursor.loops:
            heading, *lines = loop_lines(LoopFacts(program, loop))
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
    """Those that the selected loop carries, all among the node's statements, and then their relations."""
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
    lines += [f"… and {len(found) - _LISTED} more"] * (len(found) > _LISTED)
    sections.append(Section("Among the statements here, in the original order", tuple(lines or ["none"])))
    return (*sections, *[Section("Their relations", tuple(relations))] * bool(relations))


def _statement(statement: Statement) -> Section:
    accesses = (
        f"{access.mode.value} {access.relation}{'' if access.exact else ' (approximate)'}"
        for access in statement.accesses or ()
    )
    place = f", line {statement.span.line}" if statement.span else ""
    return Section(f"Statement {statement.name}{place}", (*statement.source_text.splitlines(), *accesses))


def isl_lines(cursor: Cursor) -> list[str]:
    match node := cursor.node:
        case Domain() | Filter():
            return sorted(map(str, sets_of(node.instances))) or ["{ }"]
        case Band():
            lines = [f"{member.name}: {text_of(member.schedule)}" for member in node.members]
            return lines + [f"options: {node.options}"] * (node.options is not None)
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


def _whole_program(state: State) -> list[Section]:
    program, known = state.program, state.program.valid_parameters
    return [
        Section("Parameters", () if known.plain_is_universe() else (str(known),)),
        Section("Assumed", tuple(sorted(program.assumed))),
        Section("Changed on purpose", program.changes),
        Section("Notes", program.notes),
    ]


def _listed(lines: list[str]) -> tuple[str, ...]:
    return (*lines[:_LISTED], *[f"… and {len(lines) - _LISTED} more"] * (len(lines) > _LISTED))
