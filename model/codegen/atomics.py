"""Writes an update of a reduction under `omp atomic`."""

from ..ir.expressions import Assignment, Expression, Opaque, Operation
from ..ir.program import Program
from ..ir.reductions import Update, is_flag, spelled_nodes
from ..ir.wrapping import wrapping
from .footprints import UpdateInLoop


def atomic_update(program: Program, use: UpdateInLoop) -> Expression | None:
    """The update in a form that `omp atomic` takes, under that directive. None if it has none."""
    run, access, update = use
    assert run.body and run.statement
    if not isinstance(update.node, Assignment) or update.node not in spelled_nodes(run.body):
        return None
    if any(isinstance(each, Operation) and update.node in each.operands for each in spelled_nodes(run.body)):
        return None  # no directive can stand inside parentheses
    if access.array in program.arrays and program.arrays[access.array].is_packed:
        return None  # clang would call libatomic, which the program may not link
    node: Expression = update.node
    if is_flag(update.operator):
        directive = "#pragma omp atomic write"
    elif update.operator in ("+", "*", "&", "|", "^") and (compound := _as_compound(update)):
        directive, node = "#pragma omp atomic", wrapping(compound) if update.can_overflow else compound.node
    else:
        return None
    is_first = (
        run.statement.assignment is update.node and not run.body.text[0] and update.node in run.body.operands
    )
    return Opaque.of((f"{directive}\n" if is_first else f"\n{directive}\n", node))


def _as_compound(update: Update) -> Update | None:
    """The update with `+=` or its like, if it has one operation."""
    node = update.node
    assert isinstance(node, Assignment)
    if node.operator != "=":
        return update
    value = node.operands[1]
    while isinstance(value, Operation) and value.operator in ("()", "convert"):
        value = value.operands[0]
    others = [operand for operand in value.operands if operand.bare not in update.sources]
    if not isinstance(value, Operation) or len(value.operands) != 2 or len(others) != 1:
        return None
    return update._replace(node=Assignment.of(node.operands[0], others[0], f"{value.operator}="), sources=())
