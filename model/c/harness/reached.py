"""The code that a region can run, its callees included: its tests, its constants and its use of integers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from math import isfinite

from ..parse import libclang as clang
from ..parse.syntax import CNode, Symbol, access_path, addressed, assigned
from ..parse.unit import Unit
from .surroundings import SizeRole

_ORDERINGS = frozenset({"<", "<=", ">", ">="})
_COMPARISONS = _ORDERINGS | {"==", "!="}
_DIVISIONS = frozenset({"/", "%", "/=", "%="})
_INTEGER_RESULT, _REAL_RESULT = 1, 2

AccessPath = tuple[Symbol | str, ...]


class ReachedCode:
    def __init__(self, unit: Unit, region: list[CNode]) -> None:
        """`region` has all nodes of the region, not only its statements."""
        self._unit, self.region = unit, region
        self.callees: dict[Symbol, CNode] = {}
        self.nodes = list(region)
        for node in self.nodes:  # the list grows
            symbol = node.symbol
            is_new = symbol and symbol.kind == "function" and symbol not in self.callees
            if symbol and is_new and unit.is_defined(symbol) and (definition := unit.definition(symbol)):
                self.callees[symbol] = definition
                self.nodes += definition.walk()

    @cached_property
    def changed(self) -> set[Symbol]:
        """The variables that are assigned by name, or whose address is taken."""
        changes = [node for node in self.nodes if node.target or node.kind == "unary"]
        return assigned(*changes) | addressed(*changes)

    @cached_property
    def constants(self) -> tuple[float, ...]:
        """Those that values are compared with."""
        tests = (n for n in self.nodes if n.kind == "case" or n.operator in _COMPARISONS)
        values = (constant_value(operand.handle) for test in tests for operand in test.children)
        return tuple(sorted({float(value) for value in values if value is not None and isfinite(value)}))

    def tests(self) -> Iterator[tuple[CNode, tuple[bool, ...]]]:
        """Each condition that the file spells outside a macro, with the outcomes that lead to code."""
        source = self._unit.source
        for node in self.nodes:
            if node.kind not in ("if", "while", "choice") or node.begin < 0:
                continue
            test = node.children[0]
            before, after = source.index(test.begin), source.token(source.index(test.end))
            if node.kind == "choice":
                is_spelled = after == "?" and node.children[1].begin > test.end
            else:
                is_spelled = (source.token(before - 2), source.token(before - 1), after) == (
                    node.kind,
                    "(",
                    ")",
                )
            if is_spelled and constant_value(test.handle) is None and node not in self._in_constant_functions:
                yield test, (True, False) if len(node.children) == 3 else (True,)

    @cached_property
    def _in_constant_functions(self) -> set[CNode]:
        """A `constexpr` function cannot report to the driver."""
        texts = {each: self._unit.body_text(symbol) for symbol, each in self.callees.items()}
        return {
            node
            for each, text in texts.items()
            if "constexpr" in text.partition("{")[0]
            for node in each.walk()
        }

    def role_of(self, path: AccessPath) -> SizeRole:
        """How an integer is used, also by the callees that it is passed to."""
        if path in self._written_paths or (len(path) == 1 and path[0] in self.changed):
            return "state"
        paths = [path]
        for each in paths:  # the list grows
            paths += [other for other in self._passed_on.get(each, ()) if other not in paths]
        roles = {role for each in paths for role in self._roles.get(each, ())}
        return "limit" if "limit" in roles else "divisor" if roles else "option"

    @cached_property
    def _written_paths(self) -> set[AccessPath]:
        return {access_path(node.target) for node in self.nodes if node.target}

    @cached_property
    def _roles(self) -> dict[AccessPath, set[SizeRole]]:
        found: dict[AccessPath, set[SizeRole]] = {}
        for node in self.nodes:
            if node.operator in _ORDERINGS and all(constant_value(c.handle) is None for c in node.children):
                for operand in node.children:
                    found.setdefault(access_path(operand), set()).add("limit")
            elif node.operator in _DIVISIONS:
                found.setdefault(access_path(node.children[1]), set()).add("divisor")
        return found

    @cached_property
    def _passed_on(self) -> dict[AccessPath, list[AccessPath]]:
        found: dict[AccessPath, list[AccessPath]] = {}
        for call in (node for node in self.nodes if node.kind == "call" and node.children):
            if call.callee in self.callees and call.callee:
                formal = [n.symbol for n in self.callees[call.callee].children if n.kind == "argument"]
                for value, symbol in zip(call.children[1:], formal, strict=False):
                    if symbol and (value.variable or value.bare.kind == "member"):
                        found.setdefault(access_path(value), []).append((symbol,))
        return found


def constant_value(cursor: object) -> int | float | None:
    """The value of a constant expression, or the one that a variable's declaration starts it with."""
    if not (result := clang.evaluate(cursor)):
        return None
    read = {_INTEGER_RESULT: clang.result_signed, _REAL_RESULT: clang.result_real}.get(
        clang.result_kind(result)
    )
    value: int | float | None = read(result) if read else None
    clang.dispose_result(result)
    return value
