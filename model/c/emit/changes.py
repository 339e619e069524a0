"""Finds the stretches of a region's source that steps have changed. All else keeps its text in the export."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from ...codegen.storage import users_of_temporaries
from ...ir.program import Program
from ...support.isltools import names_of, restricted, union_all
from ...tree import nodes
from ...tree.cursor import Cursor
from ...tree.nests import Nest, nests_of
from ..origin import COrigin, SourcePart, c_origin


@dataclass(frozen=True)
class ChangedParts:
    """Neighbouring parts of the source, and the nests that run in their place."""

    parts: tuple[SourcePart, ...]
    nests: tuple[Nest, ...]


def changed_parts(original: Program, program: Program, tree: nodes.Domain) -> list[ChangedParts]:
    """What has to be generated for `tree`, in the order of the file. `original` is the program as it was read."""
    parts, branches = c_origin(program).parts, _branches(tree)
    has_same_instances = _has_same_instances(original, tree)
    if branches is None or not has_same_instances:
        is_same = has_same_instances and tree.child is original.tree.child and _are_same(original, program)
        return [] if is_same else [ChangedParts(parts, nests_of(tree))]
    before = {names_of(branch.instances): branch.child for branch in _branches(original.tree) or ()}

    def is_changed(branch: nodes.Filter) -> bool:
        names = names_of(branch.instances)
        return before.get(names) is not branch.child or not _are_same(original, program, names)

    # A cut is a place in the source and one among the branches, before which the same statements stand.
    cuts = list(_cuts(program, parts, branches))
    pieces = list(pairwise(cuts))
    changed = [any(map(is_changed, branches[start[1] : end[1]])) for start, end in pieces]
    _widen(program, parts, [range(start[0], end[0]) for start, end in pieces], changed)
    found = []
    for is_generated, group in groupby(zip(changed, pieces, strict=True), lambda pair: pair[0]):
        own = [piece for _, piece in group]
        (first, start), (last, end) = own[0][0], own[-1][1]
        if is_generated:
            found.append(ChangedParts(parts[first:last], _nests(tree, branches, start, end)))
    return found


def loses_threads(origin: COrigin, change: ChangedParts) -> bool:
    """Whether a part has a pragma for threads that the model lacks, and no `parallel` loop in its place."""
    marked = [
        part for part in change.parts if any(part.begin <= at < part.end for at in origin.unread_threads)
    ]
    cursors = (cursor for nest in change.nests for cursor in Cursor(nest.tree).walk()) if marked else ()
    threaded = {
        name
        for cursor in cursors
        if any(loop.member.tags.parallel for loop in cursor.loops)
        for name in cursor.statements
    }
    return any(threaded.isdisjoint(part.statements) for part in marked)


def _branches(tree: nodes.Domain) -> tuple[nodes.Filter, ...] | None:
    """The filters of the sequence at the top, if there is one and only filters decide what runs where."""
    return tree.child.filters if isinstance(tree.child, nodes.Sequence) else None


def _has_same_instances(original: Program, tree: nodes.Domain) -> bool:
    """Whether the root still has the instances of the original statements. Steps may have added copies."""
    before = original.tree.instances
    return tree.instances is before or restricted(tree.instances, before.universe()).is_equal(before)


def _are_same(original: Program, program: Program, names: frozenset[str] | None = None) -> bool:
    """Whether some statements, or all, are still written as in the source."""
    old, new = original.by_name, program.by_name
    return all(
        name in old and name in new and old[name].source_text == new[name].source_text
        for name in (new if names is None else names)
        if old.get(name) is not new.get(name) or name not in old
    )


def _cuts(
    program: Program, parts: Sequence[SourcePart], branches: Sequence[nodes.Filter]
) -> Iterator[tuple[int, int]]:
    """Yield each pair of positions that no statement or temporary crosses, from (0, 0) to both ends."""
    home = {name: position for position, part in enumerate(parts) for name in part.statements}
    last: dict[str, int] = {}  # the last branch that has a statement, or one that shares a temporary with it
    for position, branch in enumerate(branches):
        last |= dict.fromkeys(names_of(branch.instances), position)
    for users in users_of_temporaries(program).values():
        last |= dict.fromkeys(users, max(last.get(name, 0) for name in users))
    counts = list(accumulate(len(part.statements) for part in parts))
    seen: set[str] = set()
    reach = cut = needed = 0
    yield 0, 0
    for position, branch in enumerate(branches[:-1]):
        names = names_of(branch.instances)
        seen |= names & home.keys()
        reach = max([reach, *(last[name] for name in names)])
        needed = max([needed, *(home[name] + 1 for name in names if name in home)])
        is_closed = reach <= position and branch.is_plain and branches[position + 1].is_plain
        if is_closed and cut < needed < len(parts) and counts[needed - 1] == len(seen):
            cut = needed
            yield cut, position + 1
    yield len(parts), len(branches)


def _widen(
    program: Program, parts: Sequence[SourcePart], pieces: Sequence[range], changed: list[bool]
) -> None:
    """Mark as changed the pieces whose own text cannot stand beside the generated code."""
    checks = c_origin(program).checks
    declaring = [at for at, piece in enumerate(pieces) if any(parts[each].declares_tested for each in piece)]
    if declaring and any(changed[: declaring[-1]]):
        # A test cannot name what is declared after it. Generated code has its declarations in front.
        start, end = changed.index(True), declaring[-1] + 1
        changed[start:end] = [True] * (end - start)
    if any(changed) and any(parameter.is_entry_value for parameter in program.parameters.values()):
        # Its test has to come before the source's text changes the variable.
        end = len(changed) - changed[::-1].index(True)
        changed[:end] = [True] * end
    for position, piece in enumerate(pieces):
        own = [parts[at] for at in piece]
        if changed[position] and any(part.leaves_stale_variables for part in own):
            changed[position:] = [True] * (len(pieces) - position)
            return
        # The model follows variables to their values. An overlap that has changed a bound since then would
        # pass a later test, so the test has to come first.
        if checks.constants and any(part.defines_variables for part in own) and any(changed[position:]):
            end = len(changed) - changed[::-1].index(True)
            changed[position:end] = [True] * (end - position)
            if any(part.leaves_stale_variables for part in own):
                changed[position:] = [True] * (len(pieces) - position)


def _nests(tree: nodes.Domain, branches: tuple[nodes.Filter, ...], start: int, end: int) -> tuple[Nest, ...]:
    """The nests of some branches. Where they are nests of the whole tree, their code is known already."""
    whole = nests_of(tree)
    if len(whole) == len(branches) or end - start == len(branches):
        return whole[start:end] if len(whole) > 1 else whole
    own = branches[start:end]
    statements = union_all((branch.instances.universe() for branch in own), own[0].instances)
    return nests_of(nodes.Domain(nodes.Sequence(own), restricted(tree.instances, statements)))
