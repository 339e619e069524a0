"""Where C++ declarations live, and which instance of a template a function is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .. import libclang as clang
from . import kinds


class TemplateArgument(NamedTuple):
    parameter: str
    value: str
    is_type: bool

    @property
    def test(self) -> str:
        """A constant expression that holds in this instance of the template only."""
        return (
            f"__is_same({self.parameter}, {self.value})"
            if self.is_type
            else f"{self.parameter} == {self.value}"
        )


def scope_of(declaration: object) -> clang.CXCursor:
    """The namespace, class or function that it belongs to, or the unit."""
    parent: clang.CXCursor = clang.semantic_parent(declaration)
    while parent.kind in (kinds.LINKAGE, kinds.UNEXPOSED_DECLARATION):
        parent = clang.semantic_parent(parent)
    return parent


def scopes_around(declaration: object) -> list[clang.CXCursor]:
    """Outermost first."""
    parent = scope_of(declaration)
    return [*scopes_around(parent), parent] if parent.kind < 40 else []


def is_in_std(declaration: clang.CXCursor) -> bool:
    scopes = scopes_around(declaration)
    is_system = clang.in_system_header(clang.location(declaration))
    return bool(is_system and scopes and clang.name(scopes[0]) == "std")


def qualifier_of(declaration: object) -> str:
    """Such as `solver::Grid::`, without the arguments of templates."""
    scopes = scopes_around(declaration)
    if any(scope.kind in kinds.FUNCTIONS for scope in scopes):
        return ""
    return "".join(f"{clang.name(scope)}::" for scope in scopes if not clang.is_unnamed(scope))


def spelled_scope(declaration: object) -> str:
    """What code has to put before the name, such as `::solver::Traits<double>::`."""
    scopes = scopes_around(declaration)
    instances = [at for at, scope in enumerate(scopes) if clang.template_argument_count(scope) > 0]
    if not instances or any(scope.kind in kinds.FUNCTIONS for scope in scopes):
        return f"::{qualifier_of(declaration)}"
    instance, *inner = scopes[instances[-1] :]
    rest = "".join(f"{clang.name(scope)}::" for scope in inner if not clang.is_unnamed(scope))
    if clang.access(declaration) > kinds.PUBLIC:
        # Only the class itself can name it, and its other instances must not name this one's.
        return f"{clang.name(instance)}::{rest}"
    spelling = clang.text(clang.type_spelling(clang.canonical_type(clang.cursor_type(instance))))
    return f"::{spelling.replace('(anonymous namespace)::', '')}::{rest}"


def is_instance(function: clang.CXCursor) -> bool:
    """Whether the compiler made it from a template, so that its text is also that of other functions."""
    pattern = clang.definition(clang.template_of(function))
    return bool(pattern.kind < 40 and clang.extent(pattern).end == clang.extent(function).end)


def template_arguments(function: clang.CXCursor) -> tuple[TemplateArgument, ...] | None:
    """Those of a function and of its classes. None if code in the function cannot test for all of them."""
    found: list[TemplateArgument | None] = []
    for instance in (*scopes_around(function), function) if is_instance(function) else ():
        if instance.kind != kinds.NAMESPACE and clang.template_argument_count(instance) > 0:
            found += _arguments(instance, function)
    known = tuple(each for each in found if each)
    return known if len(known) == len(found) else None


def _arguments(instance: clang.CXCursor, function: clang.CXCursor) -> Iterator[TemplateArgument | None]:
    template = clang.definition(clang.template_of(instance))
    names = _parameters(template)
    if instance is not function:
        # A method that is defined outside its class can have other names for the class's parameters.
        pattern = clang.definition(clang.template_of(function))
        if clang.lexical_parent(pattern).a != clang.semantic_parent(pattern).a:
            names = _parameters(pattern) if pattern.kind != kinds.FUNCTION_TEMPLATE else []
    is_simple = template.kind in (kinds.FUNCTION_TEMPLATE, kinds.CLASS_TEMPLATE)
    if not is_simple or len(names) != clang.template_argument_count(instance):
        yield None
        return
    for at, (name, holds) in enumerate(names):
        kind, value = clang.template_argument_kind(instance, at), "("
        if kind == kinds.TYPE_ARGUMENT:
            value = clang.text(clang.type_spelling(clang.template_argument_type(instance, at)))
        elif kind == kinds.INTEGER_ARGUMENT and holds not in (kinds.ENUM_TYPE, kinds.AUTO_TYPE):
            value = _integer_text(clang.template_argument_value(instance, at), holds)
        # A class of the user's may not be declared yet where the template stands.
        is_known = kind != kinds.TYPE_ARGUMENT or _is_standard(clang.template_argument_type(instance, at))
        is_usable = name.isidentifier() and is_known and "(" not in value
        yield TemplateArgument(name, value, kind == kinds.TYPE_ARGUMENT) if is_usable else None


def _integer_text(value: int, type_kind: int) -> str:
    """libclang reads each integer argument as signed, so `true` comes as -1."""
    if type_kind == kinds.BOOL_TYPE:
        return "true" if value else "false"
    bits = kinds.UNSIGNED_BITS.get(type_kind)
    return f"{value + (1 << bits)}u" if bits and value < 0 else str(value)


def _parameters(template: clang.CXCursor) -> list[tuple[str, int]]:
    """The name of each, and the kind of its type."""
    own = (c for c in clang.children(template) if c.kind in (kinds.TYPE_PARAMETER, kinds.VALUE_PARAMETER))
    return [(clang.name(each), clang.canonical_type(clang.cursor_type(each)).kind) for each in own]


def _is_standard(c_type: clang.CXType) -> bool:
    """Whether it is made of built-in types and the library's only."""
    c_type = clang.canonical_type(c_type)
    if c_type.kind == kinds.POINTER_TYPE or c_type.kind in kinds.REFERENCE_TYPES:
        return _is_standard(clang.pointee_type(c_type))
    if c_type.kind == kinds.RECORD_TYPE:
        return is_in_std(clang.type_declaration(c_type)) and _is_standard(clang.type_argument(c_type, 0))
    return bool(0 < c_type.kind < 100)
