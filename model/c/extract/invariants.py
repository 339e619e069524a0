"""Which expressions keep their value throughout a region, and so can be its parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import islpy as isl

from ..parse.source import is_name, readable, tokens_of
from ..parse.syntax import CNode, MemberAccess, Symbol, access_path, addressed, assigned
from ..parse.unit import Unit
from .parameters import Invariant, Parameters, box
from .scope import CScope, Formula
from .understood import unlisted, unlisted_attribute

_PLAIN = frozenset({"integer", "literal", "paren", "convert", "cast", "binary", "choice", "unary"})


class Invariants:
    """Turns the variables, macros and expressions that a region does not change into parameters."""

    def __init__(self, unit: Unit, statements: Sequence[CNode], parameters: Parameters) -> None:
        self._unit, self._source, self._macros = unit, unit.source, unit.macros
        self._parameters = parameters
        nodes = [node for statement in statements for node in statement.walk()]
        self.statements, self.assigned = statements, assigned(*statements)
        self.named = {node.symbol for node in nodes if node.symbol}
        # Generated variables must not hide these.
        self.type_names = {name for node in nodes for name in node.type_names}.union(
            *(tokens_of(spelling) for spelling in {symbol.type.base.spelling for symbol in self.named})
        )
        self._written = {path for node in nodes if node.target and (path := access_path(node.target))}
        self._written_prefixes = {path[:size] for path in self._written for size in range(1, len(path) + 1)}
        self._leaves = Counter(node.at for node in nodes if node.in_macro and not node.children)
        self.addressed = addressed(*statements)
        self._read_anyway: set[Symbol] = set()  # pointers that the region is sure to go through
        self._region = range(statements[0].begin, statements[-1].end) if statements else range(0)

    def is_fixed(self, variable: Symbol) -> bool:
        changes = variable in self.assigned or variable in self.addressed
        is_special = variable.type.volatile or variable.is_per_thread or unlisted_attribute(variable)
        return not changes and not is_special

    def is_inside(self, variable: Symbol) -> bool:
        """Whether the region declares it."""
        return variable.begin in self._region

    def access_to(self, member: Symbol) -> MemberAccess | None:
        """How the region has to spell a member; None if by its name."""
        if member.access is None or member.access.container or self._function is None:
            return member.access
        return None if member in self.named else self._unit.access_to(member, self._function)

    def is_captured_here(self, variable: Symbol) -> bool:
        """Whether a lambda names a variable that the region could name too."""
        if not variable.is_captured or self._function is None:
            return False
        declared = (node.symbol for node in self._function.walk() if node.kind in ("variable", "argument"))
        return [each for each in declared if each and each.name == variable.name] == [variable]

    @cached_property
    def _function(self) -> CNode | None:
        return self._unit.function_around(self._region.start)

    def is_steady(self, node: CNode) -> bool:
        """Whether it means the same before the region, and is safe to compute there."""
        return self._holds(node, False)

    def is_invariant(self, node: CNode) -> bool:
        """Whether it means the same before the region, safe or not."""
        read_anyway = set(self._read_anyway)
        holds = self._holds(node, True)
        self._read_anyway = read_anyway
        return holds

    def variable(self, node: CNode) -> Invariant | None:
        """The parameter for a name, if the region does not change it."""
        symbol = node.symbol
        if symbol is None or not self.is_fixed(symbol) or not self._holds(node, False):
            return None
        known = self._unit.constant(node) if symbol.type.const or symbol.kind == "enumerator" else None
        return self._parameters.add(symbol.spelling, node.type, node, known, True)

    def on_entry(self, variable: Symbol) -> Invariant:
        """The parameter for the value that the region finds in a variable that it changes.

        It is for the run-time tests, unless generated code leaves the variable alone.
        """
        return self._parameters.add(variable.spelling, variable.type, None, None, True, is_entry_value=True)

    def expect(self, variable: Symbol, value: int) -> bool:
        """Rely on the region finding this value in a variable."""
        relied = self._parameters.relied.intersect(box([(self.on_entry(variable).name, value, value)]))
        if relied.is_empty():
            return False
        self._parameters.relied = relied
        return True

    def macro(self, node: CNode, certain: bool) -> Invariant | None:
        """The parameter for a node that is the whole expansion of one of the user's macros."""
        name = self._outer_macro(node) or self._inner_macro(node)
        if name is None or not self._holds(node, certain):
            return None
        if node.begin not in self._region and self._source.undefines(name):
            return None
        return self._parameters.add(readable(name), node.type, node, self._unit.constant(node), False)

    def is_settled(self, literal: CNode) -> bool:
        """Whether a number is safe from -D: it is not part of a macro that stands for a constant."""
        macro = self._macros.holding(*self._unit.spelled_at(literal))
        if macro is None:
            name = self._source.token_at(literal.at)
            return not self._macros.is_object(name) and not self._macros.quotes_arguments([name])
        names = (token for token in macro.body if is_name(token))
        return macro.takes_arguments or any(name not in self._macros.names for name in names)

    def expression(self, node: CNode, certain: bool, readable: isl.Set | None = None) -> Invariant | None:
        """The parameter for anything else that the file spells out, such as `n * m` or `grid->rows`.

        With `readable`, it is certain only for those values of the parameters.
        """
        node = node.bare if node.kind == "paren" and not node.in_macro else node
        if node.type.kind != "integer":
            return None
        is_spelled = self._is_spelled(node)
        text, c_type = self._text(node) if is_spelled else self._member_text(node), node.type
        if text is None or not (self._holds(node, certain) if readable is None else self.is_invariant(node)):
            return None
        is_product = node.kind == "binary" and node.operator == "*" and c_type.signed and c_type.bits == 32
        if is_product and all(map(self._is_spelled, node.children)) and not certain:
            # The parameter is computed even where the source would not have, so it must not overflow.
            text = f"(long long){text}"
            c_type = replace(c_type, spelling="long long", canonical="long long", bits=64)
        is_operand = node.kind in ("member", "subscript") and not (node.in_macro and is_spelled)
        is_operand |= node.is_implied
        return self._parameters.add(text, c_type, node, self._unit.constant(node), is_operand, readable)

    def as_the_caller_spells(self, member: CNode, scope: CScope) -> CNode:
        """`grid->cols` for the `m->cols` of a function that is called with `grid`."""
        root = next((node.variable for node in member.walk() if node.kind == "name"), None)
        if member.begin in self._region and not (root and root.type.is_reference and root in scope.known):
            return member
        found = self._in_region(member, scope)
        return found if found and found.kind != "name" else member

    def _in_region(self, node: CNode, scope: CScope) -> CNode | None:
        node = node.bare
        if variable := node.variable:
            fact = scope.known.get(variable)
            if isinstance(fact, Formula) and (node.begin not in self._region or variable.type.is_reference):
                given = fact.node.bare.type
                is_same = (
                    variable.is_pointer and given.target and given.base.canonical == node.type.base.canonical
                )
                return self._in_region(fact.node, fact.scope) if is_same else None
            if self.is_captured_here(variable):
                return replace(node, begin=self._region.start, end=self._region.start, is_implied=True)
            return node if node.begin in self._region and not node.in_macro else None
        if node.kind != "member" and not (node.is_implied and node.operator in ("*", "&")):
            return None
        base = self._in_region(node.children[0], scope)
        if base and base.operator == "&":
            base = base.children[0]
            if node.operator == "*":
                return base
        place = base and {"begin": base.begin, "end": base.end, "at": base.at, "children": [base]}
        return replace(node, in_macro=False, is_implied=True, **place) if place else None  # type: ignore[arg-type]

    def _member_text(self, node: CNode) -> str | None:
        """`m->cols` for the `(M)->cols` in a macro with arguments, and the text for what C++ implies."""
        macros = self._macros.reached(self._source.between(node.begin, node.end))
        if node.begin not in self._region or not all(macro.takes_arguments for macro in macros):
            return None
        if not (node.kind == "member" or (node.is_implied and node.operator in ("*", "length"))):
            return None
        base = node.children[0].bare
        outer = base.variable.spelling if base.variable else self._member_text(base)
        if outer is None or node.symbol is None:
            return f"(sizeof {outer} / sizeof {outer}[0])" if outer and node.operator == "length" else outer
        access = self.access_to(node.symbol)
        is_const = any((inner.type.target or inner.type).const for inner in base.walk())
        if access and (not access.value or (access.needs_mutable and is_const)):
            return None
        member = access.value[1:] if access and access.value else node.symbol.name
        sign = "->" if base.type.target and not base.type.is_reference else "."
        return f"{outer}{sign}{member}" if is_name(node.symbol.name) else None

    def _text(self, node: CNode) -> str:
        tokens = self._source.between(node.begin, node.end)
        text = self._source.text(node.begin, node.end)
        return readable(" ".join(tokens)) if "\n" in text or "/*" in text else text

    def _is_spelled(self, node: CNode) -> bool:
        """Whether the text from `begin` to `end` is this node and no more."""
        if node.begin not in self._region or (node.is_implied and node.kind != "choice"):
            return False
        own = Counter(inner.at for inner in node.walk() if inner.in_macro and not inner.children)
        source = self._source
        tokens = range(source.index(node.begin), source.index(node.end))
        whole = all(own[source.starts[index]] == self._leaves[source.starts[index]] for index in tokens)
        # A function-like macro at either end could hold operators that are outside the node.
        edges = (source.token_at(inner.begin) for inner in node.walk() if inner.in_macro)
        return whole and (all(self._macros.is_object(name) for name in edges) or self._is_whole_call(node))

    def _is_whole_call(self, node: CNode) -> bool:
        """Whether it is the outer parentheses of a macro such as `COUNT(a)`."""
        if node.kind != "paren" or not node.in_macro or node.at != node.begin:
            return False
        file, offset = self._unit.spelled_at(node)
        macro = self._macros.holding(file, offset)
        return (
            macro is not None
            and macro.name == self._source.token_at(node.begin)
            and not macro.text[: offset - macro.begin].strip()
            and self._macros.is_bracketed(macro.name)
        )

    def _outer_macro(self, node: CNode) -> str | None:
        name = self._source.token_at(node.at)
        if not self._macros.is_object(name) or any(inner.at != node.at for inner in node.walk()):
            return None
        if node.at == node.begin and node.at in self._region:
            leaves = sum(not inner.children for inner in node.walk())
            return name if leaves == self._leaves[node.at] else None
        is_operand = node.kind in ("paren", "integer", "name", "unary") and self._macros.is_operand(name)
        return name if is_operand else None

    def _inner_macro(self, node: CNode) -> str | None:
        if node.kind not in ("paren", "integer", "name"):
            return None
        file, offset = self._unit.spelled_at(node)
        macro = self._macros.holding(file, offset)
        if macro is None or macro.takes_arguments or macro.text[: offset - macro.begin].strip():
            return None
        if not self._macros.is_operand(macro.name) or (node.kind != "paren" and len(macro.body) > 1):
            return None
        if node.begin not in self._region:
            return None
        return self._macros.outer_name(macro, self._source.between(node.begin, node.end))

    def _holds(self, node: CNode, certain: bool) -> bool:
        """Whether it is invariant, and safe to compute before the region. `certain`: the source does so."""
        if node.type.volatile or node.target or unlisted(node):
            return False
        if node.kind == "sizeof":
            return not any(inner.symbol in self.assigned or inner.target for inner in node.walk())
        if node.kind == "name":
            symbol = node.symbol
            visible = symbol is not None and symbol.begin not in self._region
            # The variables of a function that is looked into mean nothing in the region.
            foreign = node.begin not in self._region and symbol is not None and symbol.kind != "enumerator"
            if symbol is None or (foreign and not self.is_captured_here(symbol)):
                return False
            return visible and self.is_fixed(symbol)
        if node.kind in ("member", "subscript") or (node.kind == "unary" and node.operator == "*"):
            return self._load_holds(node, certain)
        if node.kind not in _PLAIN:
            return False
        if node.operator in ("/", "%", "<<", ">>") and not certain:
            divisor = node.children[1].bare
            if divisor.kind != "integer" or not self._unit.constant(divisor):
                return False
        sure = certain and node.kind != "choice" and node.operator not in ("&&", "||")
        return all(self._holds(child, sure) for child in node.children)

    def _load_holds(self, node: CNode, certain: bool) -> bool:
        path = access_path(node)
        if not path or not isinstance(root := path[0], Symbol):
            return False
        if path in self._written_prefixes or any(path[:size] in self._written for size in range(len(path))):
            return False
        if certain:
            self._read_anyway.add(root)
        if not certain:
            base = node
            while base.kind == "member" and base.children[0].bare.type.kind == "struct":
                base = base.children[0].bare
            through_root = base.kind == "member" and base.children[0].variable in self._read_anyway
            through_root |= root.is_never_null and any(child.variable is root for child in base.children[:1])
            is_element = base.kind == "subscript" and base.children[1].bare.kind == "integer"
            in_array = is_element and base.children[0].variable is root and not root.is_pointer
            if not (base.variable or through_root or in_array):
                return False
        return self._address_holds(node, certain)

    def _address_holds(self, node: CNode, certain: bool) -> bool:
        """`s.n` stays as it is although `s.x` changes, so the members on the way are not asked."""
        return all(
            self._address_holds(part.bare, certain)
            if part.bare.kind == "member"
            else self._holds(part, certain)
            for part in node.children
        )
