"""How code outside a class can reach a private member: through a public method that only returns it."""

from __future__ import annotations

from collections.abc import Callable

from .. import libclang as clang
from ..syntax import CNode, MemberAccess, Symbol
from . import kinds


def access_to(field: Symbol, methods: list[tuple[clang.CXCursor, CNode]]) -> MemberAccess:
    """`methods` are the public ones of its class that could be accessors, each with its lowered body."""
    value = first = None
    needs_mutable = False
    for cursor, function in sorted(methods, key=lambda method: not clang.is_const_method(method[0])):
        body, name = function.children[-1].children, clang.name(cursor)
        if len(body) != 1 or body[0].kind != "return" or not body[0].children:
            continue
        result = body[0].children[0].bare
        formal = [child.symbol for child in function.children[1:-1] if child.symbol]
        is_address = result.kind == "unary" and result.operator == "&" and result.is_implied
        result = result.children[0].bare if is_address else result
        returned = clang.canonical_type(clang.result_type(clang.cursor_type(cursor)))
        is_copy = clang.text(clang.type_spelling(returned)) == field.type.canonical
        gives_same = is_address or (is_copy and field.type.kind != "struct")  # its parts would lie elsewhere
        if not formal and _is_own(result, field) and gives_same and not value and name.isidentifier():
            value = f".{name}()"
        elif is_address and _is_first_element(result, field, formal) and not (first or value):
            zeros = ", ".join(
                "0" if each.type.canonical == "int" else f"({each.type.canonical})0" for each in formal
            )
            first = {"operator()": f"({zeros})", "operator[]": f"[{zeros}]"}.get(name, f".{name}({zeros})")
        else:
            continue
        needs_mutable |= not clang.is_const_method(cursor)
    return MemberAccess("", value, first, needs_mutable, clang.semantic_parent(field.handle).a)


def may_be_accessor(method: clang.CXCursor) -> bool:
    is_plain = (
        method.kind == kinds.METHOD and not clang.is_virtual(method) and not clang.is_static_method(method)
    )
    return bool(is_plain and clang.access(method) == kinds.PUBLIC)


def has_other_twin(method: clang.CXCursor) -> bool:
    """Whether an overload that differs in `const` does something else, so that a call might reach that."""
    pattern = clang.template_of(method)
    method = clang.canonical_cursor(pattern if pattern.kind == kinds.METHOD else method)
    return any(
        other.kind == kinds.METHOD
        and clang.name(other) == clang.name(method)
        and clang.argument_count(other) == clang.argument_count(method)
        and clang.is_const_method(other) != clang.is_const_method(method)
        and _body_words(other) != _body_words(method)
        for other in clang.children(clang.semantic_parent(method))
    )


def _body_words(method: clang.CXCursor) -> str:
    return "".join(clang.source_text(clang.definition(method)).partition("{")[2].split())


def _is_own(node: CNode, field: Symbol) -> bool:
    holder = node.children[0].variable if node.kind == "member" and node.symbol is field else None
    return holder is not None and holder.name == "this"


def _is_first_element(node: CNode, field: Symbol, formal: list[Symbol]) -> bool:
    """Whether it is `field[0]` when all arguments are 0."""
    if node.kind != "subscript" or not all(each.type.kind == "integer" for each in formal):
        return False
    array = node.children[0].bare
    if array.symbol and array.symbol.access and array.symbol.access.container:
        array = array.children[0].bare
    return _is_own(array, field) and _is_zero(node.children[1], formal.__contains__)


def _is_zero(node: CNode, is_argument: Callable[[Symbol | None], bool]) -> bool:
    node = node.bare
    if node.kind == "name":
        return is_argument(node.symbol)
    if node.kind == "cast":
        return _is_zero(node.children[-1], is_argument)
    if (
        node.kind != "binary"
        or node.operator not in ("+", "*")
        or any(n.target or n.kind == "call" for n in node.walk())
    ):
        return False
    return (any if node.operator == "*" else all)(_is_zero(child, is_argument) for child in node.children)
