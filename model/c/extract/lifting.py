"""Which declarations can leave their place, so that their block need not stay whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...support.isltools import ANY_PARAMETERS
from ..parse.syntax import LOOPS, CNode, Symbol, assigned, jumps
from .declarations import bracketed, declarator
from .effects import RegionFacts
from .scope import CScope, number
from .spelling import is_spelled
from .understood import unlisted
from .usage import Usage


class Lifting:
    """Judges the declarations in the inner blocks of one region."""

    def __init__(self, facts: RegionFacts, statements: Sequence[CNode]) -> None:
        self._facts = facts
        # Some use of them cannot be rewritten. A callee may rely on an alignment, which copies would not keep.
        self._pinned = {name.symbol for name in facts.usage.lent if name.symbol and name.symbol.attributes}
        self._before_loops: set[Symbol | None] = set()  # a loop follows their declaration in its block
        for node in (inner for statement in statements for inner in statement.walk()):
            if node.kind == "block" and facts.unit.rules.follows_data:
                self._before_loops.update(_declared_before_loops(node))
            if node.kind == "name" and node.in_macro and node.variable and not is_spelled(node, facts.unit):
                self._pinned.add(node.variable)
            elif node.kind == "sizeof":
                self._pinned.update(inner.symbol for inner in node.walk() if inner.symbol)

    def without_list(self, variable: CNode) -> CNode:
        """An array without its `{…}`, if a statement of its own is to copy that in. Otherwise the node itself."""
        symbol, values = variable.symbol, variable.initializer
        if not (symbol in self._before_loops and symbol and values and symbol.type.kind == "array"):
            return variable
        is_plain = values.kind == "list" and not values.in_macro and not values.mentions(symbol)
        if not is_plain or not all(bracketed(symbol, self._facts.unit)):
            return variable
        return replace(variable, operator="", children=variable.children[:-1])

    def may_stay(self, statement: CNode) -> bool:
        """Whether the rest of its block may have to be one statement with it."""
        if has_lasting_literal(statement):
            return True
        is_declaration = statement.kind == "declaration"
        return is_declaration and (not self._is_movable(statement) or bool(_variable_sizes(statement)))

    def lifts(self, declaration: CNode, scope: CScope) -> bool:
        """Whether generated code can declare these variables. If so, the model relies on what that takes."""
        if not self._is_movable(declaration):
            return False
        values, sizes = self._facts.values, _variable_sizes(declaration)
        if not sizes:
            return True
        # Where the source never gets to a declaration, its size can be anything.
        if values.may_have_left or scope.guards:
            return False
        for size in sizes:
            value = values.affine(size, scope)
            if value is None:
                return False
            negative = value.le_set(number(0, scope.depth)).params()
            if not values.parameters.exclude(negative, ANY_PARAMETERS):
                return False
        return values.parameters.exclude(scope.where.params().complement(), ANY_PARAMETERS)

    def _is_movable(self, declaration: CNode) -> bool:
        facts = self._facts
        for part in declaration.children:
            if (
                part.kind != "variable"
                or declarator(self.without_list(part), facts.unit) is None
                or unlisted(part)
            ):
                return False
            if part.symbol in facts.usage.escaped or part.symbol in self._pinned:
                return False
        return all(map(facts.invariants.is_steady, _sizes(declaration))) and not jumps(declaration)


def _declared_before_loops(block: CNode) -> Iterator[Symbol | None]:
    for at, statement in enumerate(block.children):
        if statement.kind == "declaration" and has_loop(*block.children[at + 1 :]):
            yield from (part.symbol for part in statement.children)


def has_loop(*nodes: CNode) -> bool:
    return any(inner.kind in LOOPS for node in nodes for inner in node.walk())


def _sizes(declaration: CNode) -> list[CNode]:
    return [size for part in declaration.children for size in part.children if size is not part.initializer]


def _variable_sizes(declaration: CNode) -> list[CNode]:
    return [size for size in _sizes(declaration) if any(node.variable for node in size.walk())]


def has_lasting_literal(statement: CNode) -> bool:
    """Whether it takes the address of a compound literal, which lives to the end of the block around it."""
    if statement.kind in ("block", "if", "switch", *LOOPS):
        return False  # each is a block of its own
    return _has_addressed_literal(statement, False)


def _has_addressed_literal(node: CNode, is_addressed: bool) -> bool:
    if node.operator == "compound" and is_addressed:
        return True
    if node.kind == "sizeof":
        return False
    if node.kind in ("subscript", "member"):
        return any(_has_addressed_literal(child.bare, is_addressed) for child in node.children)
    takes_address = node.type.kind == "pointer" and (node.kind == "convert" or node.operator == "&")
    is_addressed = takes_address or (is_addressed and node.kind in ("paren", "generic", "unknown", "unary"))
    return any(_has_addressed_literal(child, is_addressed) for child in node.children)


def private_counters(usage: Usage, nodes: Sequence[CNode], begin: int, end: int) -> list[Symbol]:
    """Counters from outside that carry no value in or out, and would only tie the iterations together."""
    return sorted(
        (
            variable
            for variable in assigned(*nodes)
            if variable.type.kind == "integer"
            and not begin <= variable.at < end
            and not usage.is_read_within(variable, begin, end)
            and not usage.is_read_after(variable, begin, end)
        ),
        key=lambda variable: variable.at,
    )
