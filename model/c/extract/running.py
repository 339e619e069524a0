"""Variables that a loop advances by the same amount in each iteration, such as the `k` of `out[k++]`.

Generated code leaves such a variable alone until the loop is over, and adds to each use what it would have
gained by then.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import islpy as isl

from ...support.isltools import SET, value_of
from ..parse.syntax import LOOPS, STEPS, CNode, Symbol, assigned, jumps
from .effects import RegionFacts
from .headers import with_one_counter
from .loops import Header, Iterations, header_of, step_of
from .openmp.placement import marked_loops
from .polynomials import Value, multiply
from .scope import CScope, Running, number, varies
from .spelling import is_spelled
from .understood import unlisted_attribute

_CONDITIONAL = ("choice", "sizeof", "generic", "unknown", "block value")


class RunningVariables:
    """Finds them in the loops of one region."""

    def __init__(self, facts: RegionFacts) -> None:
        self._facts, self._values, self._source = facts, facts.values, facts.unit.source

    @staticmethod
    def may_have_any(loop: CNode) -> bool:
        """A quick test: whether a loop steps more variables than the loops in it have counters."""
        nodes = [node for node in loop.walk() if node.kind in ("assign", "unary", "for")]
        steps = sum(bool(node.target and node.target.variable) and _is_step(node) for node in nodes)
        return steps > sum(node.kind == "for" for node in nodes)

    def rates(self, loop: CNode, header: Header, scope: CScope) -> dict[Symbol, Value]:
        """What each iteration adds to each variable that runs in this loop."""
        parts = (*header.body, *header.tail)
        changed = assigned(*parts) - assigned(*(part for part in (header.first, header.test) if part))
        declared = {node.symbol for part in header.body for node in part.walk() if node.kind == "variable"}
        leaves = {jump for node in header.body for jump in jumps(node)}
        # A `continue` skips no part of the header.
        changed -= assigned(*header.body) if leaves else set()
        if "break" in leaves or header.counter is None or header.advances_in_test:
            return {}
        rates, outside = {}, scope.forgetting(assigned(loop)).perhaps()
        for variable in sorted(changed - declared - {header.counter}, key=lambda symbol: symbol.at):
            relied = self._values.parameters.relied
            rate = self._total(variable, parts, outside) if self._can_run(variable, loop) else None
            if rate is None or any(map(varies, rate.parts)) or not _can_multiply(rate):
                self._values.parameters.relied = relied
            else:
                rates[variable] = rate
        return rates

    def advanced(self, statement: CNode, scope: CScope) -> tuple[CNode | None, CScope, CScope] | None:
        """A statement without its updates of running variables, the scope for it, and the scope after it.

        There is no statement if it only updates them, and no result if it updates none.
        """
        changed = [v for v in assigned(statement) if pending(scope, v)] if scope.has_running else []
        if not changed or statement.kind in ("block", "if", "switch", "label", "attributed", *LOOPS):
            return None
        node: CNode | None = statement
        during, after = scope, scope
        for variable in changed:
            updates = list(_updates(statement, variable))
            gained = self._gain(variable, updates, scope)
            if gained is None or node is None:
                return None
            after = after.advancing(variable, gained)
            if _only_steps(statement):
                continue
            (update,) = updates
            during = during.advancing(variable, gained) if update.operator.endswith("x") else during
            node = _with_name(node, update)
        is_spent = _only_steps(statement) and assigned(statement) == {*changed}
        return (None if is_spent else node), during, after

    def _can_run(self, variable: Symbol, loop: CNode) -> bool:
        c_type, unit = variable.type, self._facts.unit
        is_plain = not (c_type.volatile or variable.is_per_thread or unlisted_attribute(variable))
        is_number = c_type.kind == "integer" and 1 < c_type.bits <= 64
        if not is_plain or not (is_number or variable.is_pointer) or self._facts.usage.is_shared(variable):
            return False
        # Under a pragma the threads either fight over the variable, or each counts for itself.
        for marked, pragma in marked_loops(unit, [loop]).items():
            if (
                variable in assigned(marked)
                and variable.at < marked.begin
                and variable.name not in pragma.linear
            ):
                return False
        names = (node for node in loop.walk() if node.kind == "name" and node.symbol is variable)
        return all(is_spelled(name, unit) for name in names)

    def _total(self, variable: Symbol, nodes: Sequence[CNode], scope: CScope) -> Value | None:
        """What these statements add, if that does not depend on data or on a counter."""
        total = Value(number(0, scope.depth))
        for node in nodes:
            if variable not in assigned(node):
                continue
            if node.kind == "block":
                gained = self._total(variable, node.children, scope)
            elif node.kind in LOOPS:
                gained = self._in_loop(variable, node, scope)
            else:
                is_simple = node.kind not in ("if", "switch", "label", "attributed", "case")
                updates = (
                    list(_updates(node, variable)) if is_simple and self._can_leave(node, variable) else []
                )
                gained = self._gain(variable, updates, scope) if updates else None
            if gained is None:
                return None
            total = total.plus(gained)
        return total

    def _in_loop(self, variable: Symbol, loop: CNode, scope: CScope) -> Value | None:
        header = header_of(loop, self._source)
        before, header = with_one_counter(header, loop, self._source) if header else ([], None)
        if header is None or variable in assigned(*before):
            return None
        rate = self.rates(loop, header, scope).get(variable)
        iterations = self._facts.loops.iterations(header, scope) if rate else None
        if rate is None or iterations is None or iterations.is_endless:
            return None
        entered = iterations.scope.where.project_out(SET, scope.depth, 1)
        if not self._values.parameters.exclude(entered.complement(), scope.where):
            return None
        count = trips(iterations).gist(entered).coalesce()
        return multiply(rate, Value(count)) if count.n_piece() == 1 and not varies(count) else None

    def _can_leave(self, statement: CNode, variable: Symbol) -> bool:
        """Whether the updates can be taken out of a statement's text."""
        if _only_steps(statement):
            return not statement.in_macro
        updates = list(_updates(statement, variable))
        uses = sum(node.symbol is variable for node in statement.walk())
        if uses != 1 or len(updates) != 1 or updates[0].operator not in STEPS:
            return False
        is_written = not any(node.in_macro for node in updates[0].walk())
        is_written &= len(self._source.between(updates[0].begin, updates[0].end)) == 2
        return is_written and _is_always_evaluated(updates[0], statement)

    def _gain(self, variable: Symbol, updates: Sequence[CNode], scope: CScope) -> Value | None:
        total = Value(number(0, scope.depth))
        for update in updates:
            sign, amount = step_of(update, variable) or (0, None)
            if not sign or (amount and (amount.mentions(variable) or assigned(amount))):
                return None
            size = self._values.value(amount, scope) if amount else Value(number(1, scope.depth))
            if size is None or size.limit is not None:
                return None
            total = total.plus(size.times(number(sign, scope.depth)))
        return total


def pending(scope: CScope, variable: Symbol) -> Running | None:
    fact = scope.known.get(variable)
    return fact if isinstance(fact, Running) and fact.is_pending else None


def trips(iterations: Iterations) -> isl.PwAff:
    """How often an affine loop runs, as a function of the outer counters."""
    assert iterations.start is not None
    distance = replace(iterations, c_type=None).last_value.sub(iterations.start)
    distance = distance if iterations.step > 0 else distance.neg()
    return distance.scale_down_val(value_of(abs(iterations.step))).floor().coalesce()


def _can_multiply(rate: Value) -> bool:
    return all(part.n_piece() == 1 for part in rate.parts)


def _updates(statement: CNode, variable: Symbol) -> Iterator[CNode]:
    return (node for node in statement.walk() if node.target and node.target.variable is variable)


def _is_step(update: CNode) -> bool:
    variable = update.target and update.target.variable
    return bool(
        variable and (variable.type.kind == "integer" or variable.is_pointer) and step_of(update, variable)
    )


def _only_steps(statement: CNode) -> bool:
    """Whether it changes one variable, and its value is not used."""
    target = statement.bare.target
    return bool(target and target.variable and len(assigned(statement)) == 1)


def _is_always_evaluated(part: CNode, node: CNode) -> bool:
    if node is part:
        return True
    is_lazy = node.kind == "binary" and node.operator in ("&&", "||")
    children = () if node.kind in _CONDITIONAL else node.children[:1] if is_lazy else node.children
    return any(_is_always_evaluated(part, child) for child in children)


def _with_name(node: CNode, update: CNode) -> CNode:
    """With the variable's name in the place of its `++` or `--`."""
    if (node.begin, node.end, node.operator) == (update.begin, update.end, update.operator):
        return replace(update.children[0].bare, begin=update.begin, end=update.end)
    if not node.begin <= update.begin < node.end:
        return node
    return replace(node, children=[_with_name(child, update) for child in node.children])
