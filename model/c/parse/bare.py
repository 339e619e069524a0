"""A loop nest with no function around it, as papers print them."""

from __future__ import annotations

from collections.abc import Collection

from ...support.errors import SchedtreeError
from .source import CSource, is_name

_TYPES = frozenset("int long short char unsigned signed float double size_t _Bool const register".split())  # noqa: SIM905
_KEYWORDS = _TYPES | {"for", "while", "do", "if", "else", "break", "continue", "switch", "case", "default"}
_KEYWORDS |= {"sizeof", "return", "goto", "void", "static", "struct"}


def is_bare(source: CSource) -> bool:
    """Whether a loop stands outside all braces, or the file starts with a region."""
    if source.tokens and any(
        line.words == ("pragma", "scop") for line in source.directives_between(0, source.starts[0])
    ):
        return True
    at = 0
    while at < len(source.tokens):
        if source.tokens[at] in ("for", "while"):
            return True
        at = source.closer(at) + 1 if source.tokens[at] == "{" and at else at + 1
    return False


def opening(source: CSource, macros: Collection[str]) -> str:
    """The head of a function that declares the names: integers if they count or subscript, else doubles."""
    _require_paired_braces(source)
    tokens = source.tokens
    ranks: dict[str, int] = {}
    integers: set[str] = set()
    counters: set[str] = set()
    integer_until = header_until = -1
    for at, token in enumerate(tokens):
        following = source.token(at + 1)
        if token == "for" and following == "(":
            header_until = integer_until = source.closer(at + 1)
        elif token == "[":
            integer_until = max(integer_until, source.closer(at))
        elif token in ("if", "while") and following == "(":
            # What is compared with counters only is a size too.
            inside = tokens[at + 2 : source.closer(at + 1)]
            if counters.intersection(inside) and "[" not in inside and not any("." in t for t in inside):
                integer_until = source.closer(at + 1)
        is_label = following == ":" and source.token(at - 1) in ("", ";", "{", "}", ")", "else")
        if not is_name(token) or token in _KEYWORDS or token in macros or following == "(" or is_label:
            continue
        rank, after = 0, at + 1
        while source.token(after) == "[":
            rank, after = rank + 1, source.closer(after) + 1
        ranks[token] = max(rank, ranks.get(token, 0))
        if at < integer_until or "%" in (source.token(after), source.token(at - 1)):
            integers.add(token)
        if at < header_until and following in ("=", "++", "--"):
            counters.add(token)
    declared = {name: f"{'int' if name in integers else 'double'} {name}" for name in ranks}
    arguments = [
        declared[name] + ("[]" + "[1]" * (rank - 1) if rank else "")
        for name, rank in ranks.items()
        if name not in counters
    ]
    local = "".join(f"{declared[name]}; " for name in sorted(counters))
    return f"typedef __SIZE_TYPE__ size_t; void nest({', '.join(arguments) or 'void'}) {{ {local}{{"


def _require_paired_braces(source: CSource) -> None:
    """clang would find the fault only in the function that is put around the nest, which has no line."""
    if any({"{", "}", "if", "ifdef", "ifndef"} & set(line.words) for line in source.directives):
        return  # the braces may pair up after preprocessing
    opened: list[int] = []
    for token, start in zip(source.tokens, source.starts, strict=True):
        if token == "{":
            opened.append(start)
        elif token == "}" and not opened:
            raise SchedtreeError("this '}' closes no '{'", source.place(start))
        elif token == "}":
            opened.pop()
    if opened:
        raise SchedtreeError("this '{' is never closed", source.place(opened[-1]))
