"""A loop that runs ahead of a histogram's, to find the range of a subscript that depends on data."""

from collections.abc import Sequence
from dataclasses import replace

from ..ir.expressions import Expression, FunctionCall, Lvalue, Opaque
from ..tree.tags import NO_TAGS
from .footprints import UpdateInLoop
from .syntax import Block, For, If, Item, LoopDirective, Run, items_inside, runs


def early_subscripts(loop: For, uses: Sequence[UpdateInLoop]) -> list[Expression] | None:
    """The one subscript of each update, if computing all of them before the loop is safe and gives the same."""
    written = {
        a.array for run in runs(loop.body) if run.statement for a in run.statement.accesses or () if a.writes
    }
    found = []
    for run, access, update in uses:
        statement = run.statement
        assert statement and statement.accesses
        reference = statement.reference(update.target.accesses[0])
        if statement.assignment is not update.node or not access.evaluated or not reference:
            return None
        if len(reference.operands) != 1 or reference is not update.target:
            return None
        for node in reference.operands[0].walk():
            if isinstance(node, FunctionCall):
                return None
            if isinstance(node, Lvalue) and node.type.volatile:
                return None
        if any(a.array in written for at, a in enumerate(statement.accesses) if at not in update.accesses):
            return None
        found.append(reference.operands[0])
    return found


def inspection(
    loop: For, uses: Sequence[UpdateInLoop], subscripts: Sequence[Expression], bits: str, count: str
) -> For:
    """The same iterations, which only count the updates and gather the bits of their subscripts.

    No subscript exceeds `bits`, unless that is negative. It is much faster than a minimum and a maximum.
    """
    bodies = {
        id(use.run): Opaque.of((f"{bits} |= (long)(", subscript, f"), {count}++;"))
        for use, subscript in zip(uses, subscripts, strict=True)
    }

    def kept(block: Block) -> Block:
        return tuple(each for item in block for each in parts(item))

    def parts(item: Item) -> Block:
        if isinstance(item, Run):
            return (replace(item, body=bodies[id(item)], is_shared=True),) if id(item) in bodies else ()
        if not any(id(run) in bodies for run in runs((item,))):
            return ()
        if isinstance(item, For):
            return (replace(item, body=kept(item.body), tags=NO_TAGS),)
        if isinstance(item, If):
            return (If(item.test, kept(item.then), kept(item.otherwise)),)
        return kept(items_inside(item))

    clauses = (("|", bits), ("+", count))
    return replace(loop, body=kept(loop.body), pragma=LoopDirective(True, False, clauses))
