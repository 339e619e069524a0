"""The integers around a region that a step may use as parameters, such as for the size of a tile."""

from __future__ import annotations

from collections import Counter

from ...ir.program import Parameter
from ..parse.syntax import assigned
from ..parse.unit import Unit
from .parameters import Parameters
from .regions import Region
from .usage import Usage


def spare_variables(unit: Unit, usage: Usage, region: Region) -> dict[str, tuple[Parameter, int, int]]:
    """The arguments and initialized locals that nothing in the region can change, each with its range."""
    begin, function = region.bounds.begin, region.function
    visible, node = [part for part in function.children if part.kind == "argument"], function
    while around := [child for child in node.children if child.begin < begin < child.end]:
        node = around[0]
        declarations = (
            child for child in node.children if child.kind == "declaration" and child.end <= begin
        )
        visible += [part for declaration in declarations for part in declaration.children]
    changed = assigned(*region.statements)
    names = Counter(symbol.name for symbol in changed.union(part.symbol for part in visible if part.symbol))
    found = {}
    for symbol in (part.symbol for part in visible if part.kind == "argument" or part.initializer):
        if symbol is None or symbol.type.kind != "integer" or symbol.type.volatile or symbol.type.bits > 64:
            continue
        is_clear = names[symbol.name] == 1 and symbol.name not in unit.macros.names
        if is_clear and symbol not in changed and not usage.is_shared(symbol):
            own = Parameters(()).add(symbol.name, symbol.type, None, None, True)
            if own.name == symbol.name:
                # A size_t is held in a signed type.
                least = -own.most - 1 if own.most >= 1 << 32 else own.least
                found[symbol.name] = own.parameter, least, own.most
    return found
