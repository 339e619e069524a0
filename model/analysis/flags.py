"""isl's `permutable` and `coincident` flags. Both are about the dependences that outer bands leave tied."""

from dataclasses import dataclass, replace

from ..ir.program import Program
from ..tree.cursor import Cursor
from ..tree.nodes import Band, Domain, Node
from .scope import scope_at


@dataclass(frozen=True)
class BandFlags:
    permutable: bool
    coincident: tuple[bool, ...]


def are_known(program: Program, cursor: Cursor) -> bool:
    """Whether the dependences below a node are known. They are not for statements that an extension adds."""
    return program.has_accesses and all(name in program.by_name for name in cursor.statements)


def true_flags(program: Program, band: Cursor) -> BandFlags | None:
    """The flags that hold for a band, whatever it claims. None if the dependences are not known."""
    if not are_known(program, band):
        return None
    scope, plain = scope_at(program, band)
    crossings = [scope.through(loop.member) for loop in plain.loops]
    return BandFlags(
        all(crossing.is_forward for crossing in crossings),
        tuple(crossing.is_parallel and scope.is_empty(crossing.carried_reductions) for crossing in crossings),
    )


def false_claims(program: Program, band: Cursor) -> list[str]:
    """A message for each flag that the band claims and that does not hold."""
    node = band.node
    if not isinstance(node, Band) or not (node.permutable or any(m.coincident for m in node.members)):
        return []
    truth = true_flags(program, band)
    if truth is None:
        return []
    found = ["marked permutable, but is not"] if node.permutable and not truth.permutable else []
    if program.validity is None:  # else coincidence has constraints of its own
        wrong = (
            m.name
            for m, true in zip(node.members, truth.coincident, strict=True)
            if m.coincident and not true
        )
        found += [f"{name} is marked coincident, but carries a dependence" for name in wrong]
    return found


def with_true_flags(program: Program, tree: Domain) -> Domain:
    """The tree with each band's flags set to what holds, for export.

    A claim that cannot be checked stays, which is safe because steps drop the claims that they might break.
    """
    result = _flagged(program, Cursor(tree))
    assert isinstance(result, Domain)
    return result


def _flagged(program: Program, cursor: Cursor) -> Node:
    node = cursor.node.with_children([_flagged(program, child) for child in cursor.children])
    truth = true_flags(program, cursor) if cursor.loops else None
    if truth is None or not isinstance(node, Band):
        return node
    if program.validity is not None:
        return replace(node, permutable=node.permutable and truth.permutable)
    members = (replace(m, coincident=true) for m, true in zip(node.members, truth.coincident, strict=True))
    return replace(node, members=tuple(members), permutable=truth.permutable)
