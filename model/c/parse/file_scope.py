"""What the text of the user's files says about declarations at file scope, beyond what clang keeps.

clang drops attributes that it does not know, that follow a definition, or that other flags would bring in.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from .macros import Macros
from .source import CSource, header_source, is_name, readable

_ASM = ("asm", "__asm", "__asm__")
_INTRODUCER = re.compile(r"__attribute|__declspec|asm(?:__)?\s*\(|\[\[")
_NAMING_PRAGMA = re.compile(
    r"""(?:\#\s*pragma\s+|_Pragma\s*\(\s*")(?:omp\s+)?(weak|redefine_extname|threadprivate)\b([^"\r\n/]*)"""
)


class FileScope:
    """`files` has the text of the user's files by name, and `sources` those that are tokenized already."""

    def __init__(
        self,
        files: Mapping[str, str],
        macros: Macros,
        errors: Sequence[tuple[str, int]],
        sources: Mapping[str, CSource],
    ) -> None:
        self._files, self._macros, self._errors, self._sources = files, macros, errors, sources

    @cached_property
    def attributes(self) -> Mapping[str, frozenset[str]]:
        """For each name, the attributes of all declarations that have it, under any -D."""
        found: dict[str, frozenset[str]] = {}
        for names, attributes in (*self._from_pragmas(), *self._from_declarations()):
            for name in map(readable, names):
                found[name] = found.get(name, frozenset()) | attributes
        return found

    def has_error(self, file: str, offset: int) -> bool:
        """Whether the declaration or function around a place has an error."""
        return any(file == name and offset in span for name, span in self._faulty)

    @cached_property
    def _faulty(self) -> list[tuple[str, range]]:
        found = []
        for file in {file for file, _ in self._errors} & self._files.keys():
            source = self._source(file)
            for tokens in _declarations(source):
                span = range(source.starts[tokens.start], source.end_of(tokens.stop - 1) + 1)
                if any(name == file and offset in span for name, offset in self._errors):
                    found.append((file, span))
        return found

    def _source(self, file: str) -> CSource:
        return self._sources.get(file) or header_source(self._files[file])

    def _from_pragmas(self) -> Iterator[tuple[list[str], set[str]]]:
        for text in self._files.values():
            for found in _NAMING_PRAGMA.finditer(text) if "ragma" in text else ():
                yield re.findall(r"\w+", found[2]), {found[1]}

    def _from_declarations(self) -> Iterator[tuple[list[str], set[str]]]:
        if not any(map(_INTRODUCER.search, self._files.values())):
            return
        for file in self._files:
            source = self._source(file)
            for tokens in _declarations(source):
                words = [source.tokens[at] for at in _outside(source, tokens, "{")]
                attributes = set(_attributes_in(words))
                for macro in self._macros.reached(words):
                    attributes |= set(_attributes_in(macro.body)).difference(macro.arguments or ())
                if attributes := {name for name in attributes if not self._macros.is_own(name)}:
                    names = [source.tokens[at] for at in _outside(source, tokens, "{([")]
                    yield [*filter(is_name, names)], {name.strip("_").lower() for name in attributes}


def _declarations(source: CSource) -> Iterator[range]:
    """The tokens of each declaration or function."""
    start = at = 0
    while at < len(source.tokens):
        token, before = source.tokens[at], source.token(at - 1)
        # A namespace holds declarations, as does the `extern "C" {` of a header that also serves C++.
        is_linkage = token == "{" and (before == '"C"' or "namespace" in source.tokens[start:at][:2])
        is_body = token == "{" and before == ")" and source.token(source.opener(at - 1) + 1) != "("
        is_body |= token == "{" and before in ("const", "noexcept")
        at = (source.closer(at) if token == "{" and not is_linkage else at) + 1
        if token == ";" or is_body or is_linkage or at >= len(source.tokens):
            yield range(start, at)
            start = at


def _outside(source: CSource, tokens: range, brackets: str) -> Iterator[int]:
    """The tokens that are in none of these kinds of bracket."""
    at = tokens.start
    while at < tokens.stop:
        yield at
        at = (source.closer(at) if source.tokens[at] in brackets else at) + 1


def _attributes_in(tokens: Sequence[str]) -> Iterator[str]:
    depth, inside = 0, None
    for at, token in enumerate(tokens):
        following = "".join(tokens[at + 1 : at + 2])
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if inside is not None:
            if depth == inside and is_name(token) and following != ":":
                yield token
            elif depth < inside and token in (")", "]"):
                inside = None
        elif token in ("__attribute__", "__attribute"):
            inside = depth + 2
        elif token == "__declspec" or token == following == "[":
            inside = depth + 1
        elif token in _ASM and following == "(":
            yield "asm"
