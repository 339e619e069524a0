"""The types of C++ as `CType`s."""

from dataclasses import replace

from .. import libclang as clang
from ..c_types import Types
from ..syntax import CType
from . import kinds
from .names import is_in_std, scope_of

SIZE = CType("integer", "unsigned long", "unsigned long", 64, clang_kind="ULong")
_NUMBERS = ("float", "double", "long double")


def pointer_to(target: CType) -> CType:
    text = f"{target.canonical}{' const' if target.const else ''}{' volatile' if target.volatile else ''} *"
    return CType("pointer", text, text, target=target, clang_kind="Pointer")


class CppTypes(Types):
    def _describe(self, written: clang.CXType) -> CType:
        real = clang.canonical_type(written)
        if real.kind in kinds.REFERENCE_TYPES:
            target = self.of(clang.pointee_type(written if written.kind == real.kind else real))
            return replace(pointer_to(target), is_reference=True, restrict=bool(clang.is_restrict(real)))
        found = super()._describe(written)
        if real.kind == kinds.ENUM_TYPE:  # no integer converts to it by itself
            name = clang.text(clang.type_spelling(clang.unqualified_type(real)))
            if clang.is_scoped_enum(clang.type_declaration(real)):
                return replace(found, kind="other", spelling=name, canonical=name)
            return replace(found, spelling=found.canonical if "(" in name else name)
        # A name such as `size_type` means nothing outside its class.
        declaration = clang.type_declaration(written)
        is_global = (
            declaration.kind in (kinds.TYPEDEF, kinds.ALIAS) and scope_of(declaration).kind == kinds.UNIT
        )
        if not is_global or found.spelling != clang.name(declaration) or found.spelling.startswith("_"):
            found = replace(found, spelling=found.canonical)
        if real.kind != kinds.RECORD_TYPE:
            return found
        record = clang.type_declaration(real)
        name = library_class(record, real)
        attributes = frozenset() if is_in_std(record) else found.attributes | clang.attributes(record)
        runs_code = name != "complex" and not clang.is_plain_data(real)
        return replace(found, attributes=attributes, library_class=name, runs_code=runs_code)


def library_class(record: clang.CXCursor, real: clang.CXType) -> str:
    name = clang.name(record)
    if name not in ("vector", "array", "span", "unique_ptr", "complex") or not is_in_std(record):
        return ""
    element, second = (clang.text(clang.type_spelling(clang.type_argument(real, at))) for at in (0, 1))
    if name == "vector":  # bits share bytes, and another allocator may hand out any memory
        return name if element != "bool" and second.startswith("std::allocator<") else ""
    if name == "unique_ptr":
        return name if element.endswith("[]") and second.startswith("std::default_delete<") else ""
    return "" if name == "complex" and element not in _NUMBERS else name
