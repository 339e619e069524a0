"""pet's model as a program. The statements keep pet's names, which PPCG's schedules use."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

import islpy as isl

from ...ir.document import Document
from ...ir.program import Program
from ...ir.statements import Span, Statement
from ...support.errors import SchedtreeError
from ...support.isltools import SET, reread, sets_of, tuple_name, union_of_sets
from ...tree.cursor import Cursor
from ...tree.nodes import Domain
from ...tree.reader import read_yaml
from ...tree.timeline import timeline
from ...tree.yamldoc import Item, read_document
from ..problem import located, parameter_set
from ..pruning import only
from .origin import PetOrigin
from .statements import StatementReader, instances_of, operation_of
from .storage import Storage, path_of


@dataclass(frozen=True)
class _Kill:
    variable: str
    instances: isl.Set


def read_pet(text: str, name: str) -> Document:
    document = read_document(text, name)
    fields, schedule = document.fields(), document.field("schedule")
    # pet puts the branches of a data-dependent `if` in a set, knowing that only one runs. Any order will do.
    in_sequence = re.sub(r"\bset(?=: )", "sequence", schedule.text())
    tree = read_yaml(in_sequence, name, schedule.line + 1)
    storage = Storage(fields["arrays"].items() if "arrays" in fields else [])
    statements, kills, calls = [], [], {}
    for item in document.field("statements").items():
        if operation_of(item) == "kill":
            kills.append(_kill(item))
        elif operation_of(item) != "assume":  # what it says is in the context already
            reader = StatementReader(item, storage)
            statements.append(replace(reader.statement(), span=_span(item, name)))
            calls[statements[-1].name] = reader.calls
    with located(schedule.place):
        _check_domain(tree, statements)
    dead = _dead_at_the_end(tree, kills)
    dead.update(array.name for array in storage.arrays.values() if not array.live_out)
    statements = _without_counter_updates(statements, calls, tree, dead)
    computing = union_of_sets(statement.domain for statement in statements if not statement.implicit)
    used = {access.array for statement in statements for access in statement.accesses or ()}
    arrays = {
        array.name: replace(array, live_out=(array.label or array.name).split(".")[0] not in dead)
        for array in storage.arrays.values()
        if array.name in used
    }
    with located(document.field("context").place):
        context = parameter_set(document.field("context").isl(isl.Set)).coalesce()
    notes = []
    if functions := sorted(set().union(*calls.values())):
        notes.append(f"As in pet, calls touch only what is passed to them: {', '.join(functions[:8])}.")
    if "independences" in fields:
        notes.append("`#pragma pencil independent` is not relied on, so verdicts may be conservative.")
    program = Program(
        name,
        only(tree, union_of_sets(statement.domain for statement in statements)),
        tuple(statements),
        arrays,
        context=context,
        notes=tuple(notes),
        origin=PetOrigin(
            frozenset(statement for statement, called in calls.items() if called),
            tree.instances.subtract(computing.universe()),
        ),
    )
    return Document.of(name, "pet", text, program)


def _span(item: Item, file: str) -> Span:
    """A statement's line in the C file, which is called `source` because the model lacks its name."""
    line = item.fields().get("line")
    if line and line.text().isascii() and line.text().isdigit() and len(line.text()) < 10:
        return Span("source", int(line.text()), int(line.text()))
    return Span(file, item.line + 1, item.line + 1)


def _kill(item: Item) -> _Kill:
    """A kill statement. Its variable is empty text unless it kills a whole variable."""
    for argument in item.field("body").field("expr").field("arguments").items():
        path = path_of(argument.field("index").isl(isl.MultiPwAff).get_space().range())
        if len(path) == 1 and not path[0][1] and "arguments" not in item.fields():
            return _Kill(path[0][0], instances_of(item))
    return _Kill("", instances_of(item))


def _check_domain(tree: Domain, statements: list[Statement]) -> None:
    scheduled = {tuple_name(piece): isl.UnionSet.from_set(piece) for piece in sets_of(tree.instances)}
    seen = set()
    for statement in statements:
        own = isl.UnionSet.from_set(statement.domain)
        if statement.name in seen:
            raise SchedtreeError(f"two statements are called {statement.name}")
        if not own.is_empty() and not (
            statement.name in scheduled and own.is_subset(scheduled[statement.name])
        ):
            raise SchedtreeError(f"the schedule lacks instances of {statement.name}")
        seen.add(statement.name)


def _dead_at_the_end(tree: Domain, kills: list[_Kill]) -> set[str]:
    """The variables that pet kills after everything else, as nothing outside the region reads them."""
    by_name = {tuple_name(kill.instances): kill for kill in kills}
    dead: set[str] = set()
    for leaf in reversed(Cursor(tree).leaves):
        if not by_name.keys() >= set(leaf.statements):
            break
        final = (by_name[name] for name in leaf.statements)
        dead.update(kill.variable for kill in final if kill.instances.plain_is_universe())
    return dead


def _without_counter_updates(
    statements: list[Statement], calls: dict[str, set[str]], tree: Domain, dead: set[str]
) -> list[Statement]:
    """Drop all updates of loop counters but the last. pet has replaced each use of a counter by its value."""
    counters = {s.domain.get_dim_name(SET, i) or "" for s in statements for i in range(s.domain.n_dim())}
    updates = defaultdict(list)
    for statement in statements:
        accesses = statement.accesses or ()
        written = [access for access in accesses if access.writes]
        for access in accesses:
            if (
                written == [access]
                and not access.relation.dim(isl.dim_type.out)
                and not calls[statement.name]
            ):
                updates[access.array].append(statement)
            else:
                counters.discard(access.array)
    kept = {statement.name: statement for statement in statements}
    for counter in counters & updates.keys():
        last = {} if counter in dead else _last_instances(tree, updates[counter])
        for update in updates[counter] if last is not None else ():
            assert last is not None
            nothing = isl.Set.empty(update.domain.get_space())
            kept[update.name] = replace(update, domain=last.get(update.name, nothing), implicit=True)
    return [statement for statement in kept.values() if not statement.domain.is_empty()]


def _last_instances(tree: Domain, updates: list[Statement]) -> dict[str, isl.Set] | None:
    """The instances that update a counter last. None if that depends on data, or a loop has no end."""
    if any(len(update.accesses or ()) > 1 or not update.domain.is_bounded() for update in updates):
        return None
    times = timeline(Cursor(only(tree, union_of_sets(update.domain for update in updates))))
    last = times.intersect_range(reread(times.range()).lexmax()).domain().coalesce()
    return {tuple_name(instances): instances for instances in sets_of(last)}
