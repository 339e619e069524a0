"""libclang does not show explicit instantiations. So the parser gets more code, which takes their addresses."""

from __future__ import annotations

from collections.abc import Iterator

from ..source import CSource, is_name


def uses_of_instances(source: CSource) -> str:
    """Functions to put after the file. Errors in them mean only that an instance is not found."""
    lines: list[str] = []
    namespaces: list[tuple[str, int]] = []  # the head of each, and the token that closes it
    at = 0 if "template" in source.tokens else len(source.tokens)
    while at < len(source.tokens):
        token, starts = source.tokens[at], source.token(at - 1) in ("", ";", "{", "}")
        namespaces = [each for each in namespaces if each[1] > at]
        if token == "namespace" and source.token(end := _end_of_head(source, at)) == "{":
            namespaces.append((_text(source, at, end + 1), source.closer(end)))
            at = end
        elif token == "template" and starts and is_name(source.token(at + 1)):
            opening = "".join(head for head, _ in namespaces)
            body = "".join(_uses(source, at + 1, _end_of_head(source, at)))
            lines.append(f"\n{opening} void schedtree_instance_{at}() {{ {body} }}{'}' * len(namespaces)}")
        at = (source.closer(at) if token == "{" else at) + 1
    return "\n" + "".join(lines) if lines else ""


def _uses(source: CSource, first: int, end: int) -> Iterator[str]:
    tokens = source.tokens
    if tokens[first] in ("class", "struct"):
        instance, owner = _text(source, first + 1, end), tokens[_name_before(source, end)]
        yield from (f"(void)&{instance}::{name};" for name in _methods(source, owner))
    elif "(" in tokens[first:end]:
        opening = tokens.index("(", first)
        name = _name_before(source, opening)
        while tokens[name - 2 : name] == [":", ":"]:
            name -= 3
        yield f"using Signature = {_text(source, first, name)} {_text(source, opening, end)};"
        yield f"(void)static_cast<Signature *>(&{_text(source, name, opening)});"


def _methods(source: CSource, owner: str) -> list[str]:
    """The names that stand before a bracket in the class's body, or after `Owner<…>::`."""
    tokens, found = source.tokens, dict[str, None]()
    for at in (at for at, token in enumerate(tokens) if token == "(" and is_name(source.token(at - 1))):
        if tokens[at - 4 : at - 1] == [">", ":", ":"] and tokens[_name_before(source, at - 3)] == owner:
            found[tokens[at - 1]] = None
    heads = (
        at for at, token in enumerate(tokens) if token == owner and tokens[at - 1] in ("class", "struct")
    )
    for head in heads:
        at = opening = _end_of_head(source, head)
        while source.token(opening) == "{" and (at := at + 1) < source.closer(opening):
            if tokens[at] == "(" and is_name(tokens[at - 1]):
                found[tokens[at - 1]] = None
            at = source.closer(at) if tokens[at] in ("(", "{") else at
    return [name for name in found if name not in (owner, "operator")]


def _name_before(source: CSource, end: int) -> int:
    """The token of the name in `name` or `name<…>`."""
    at, depth = end - 1, 0
    while at > 0 and (depth := depth + (source.tokens[at] == ">") - (source.tokens[at] == "<")) > 0:
        at -= 1
    return at - 1 if source.tokens[at] == "<" else at


def _end_of_head(source: CSource, at: int) -> int:
    while source.token(at) not in ("{", ";", ""):
        at += 1
    return at


def _text(source: CSource, first: int, end: int) -> str:
    return source.raw[source.starts[first] : source.end_of(end - 1)] if first < end else ""
