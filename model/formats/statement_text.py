"""Finds the counters and array references in a statement's C text, for formats that list its accesses apart."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import islpy as isl

from .. import limits
from ..ir.expressions import (
    Counter,
    Expression,
    Pieces,
    Reference,
    merged,
)
from ..ir.statements import Access
from ..support.errors import SchedtreeError
from ..support.isltools import CONTEXT, IN, KEYWORDS, OUT, PARAM
from ..tree.naming import fresh_name
from .statement_parser import parse_expression, parse_statement

_TOKEN = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|\.?\d[\w.]*|(?:\.|->)\s*\w+|\w+|\s+|[\s\S]"
)
_AFFINE = re.compile(r"[\w\s+*()-]+", re.ASCII)


def read_body(text: str, counters: Sequence[str], domain: isl.Set, accesses: Sequence[Access]) -> Expression:
    """The tree of a statement. `counters` names its coordinates; subscripts tell which access a reference makes."""
    text = text.strip()
    tokens = _TOKEN.findall(text if text.endswith((";", "}")) or "//" in text else f"{text};")
    return parse_statement(_Cutter(tokens, counters, domain, accesses).cut(0, len(tokens)))


def isl_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Distinct names that isl can read back. Those like `_i0` are kept for our own use."""
    used = set(taken)
    result = []
    for name in names:
        name = re.sub(r"\W+|^(?=\d|_[oil]\d|$)", "_", name, flags=re.ASCII)
        result.append(fresh_name(f"{name}_" if name.lower() in KEYWORDS else name, used))
        used.add(result[-1])
    return result


class Expressions:
    """C for functions of, and conditions on, a statement's instances, in terms of the given counters."""

    def __init__(self, domain: isl.Set, counters: Sequence[str]) -> None:
        self._domain = domain
        self._counters = counters

    def c_text(self, value: isl.PwAff) -> str:
        """A partial function is printed for where it is defined."""
        bound = value.bind_domain(self._ids(value.get_domain_space()))
        where = self._known.intersect(bound.domain())
        return str(isl.AstBuild.from_context(where).expr_from_pw_aff(bound.gist_params(where)).to_C_str())

    def c_test(self, instances: isl.Set) -> str:
        bound = instances.bind(self._ids(instances.get_space()))
        build = isl.AstBuild.from_context(self._known.align_params(bound.get_space()))
        return str(build.expr_from_set(bound.gist(self._known)).to_C_str())

    @cached_property
    def _known(self) -> isl.Set:
        return self._domain.bind(self._ids(self._domain.get_space()))

    def _ids(self, space: isl.Space) -> isl.MultiId:
        ids = isl.IdList.alloc(CONTEXT, len(self._counters))
        for name in self._counters:
            ids = ids.add(isl.Id.read_from_str(CONTEXT, name))
        return isl.MultiId.from_id_list(space, ids)


class _Cutter:
    def __init__(
        self, tokens: list[str], counters: Sequence[str], domain: isl.Set, accesses: Sequence[Access]
    ) -> None:
        self.tokens = tokens
        self.counters = {name: Counter.of(name, position) for position, name in enumerate(counters) if name}
        self.domain = domain
        self.accesses = accesses
        self.closers: dict[int, int] = {}
        opened = []
        for position, token in enumerate(tokens):
            if token == "[":
                opened.append(position)
                if len(opened) > limits.BRACKET_DEPTH:
                    raise SchedtreeError(f"brackets nest deeper than the limit of {limits.BRACKET_DEPTH}")
            elif token == "]" and opened:
                self.closers[opened.pop()] = position

    def cut(self, position: int, end: int) -> Pieces:
        parts: list[str | Counter | Reference] = []
        while position < end:
            token = self.tokens[position]
            position += 1
            if token not in self.counters and any(access.array == token for access in self.accesses):
                spans = self._subscripts(position, end)
                if matching := self._matching(token, spans):
                    parts.append(
                        Reference.of(token, (parse_expression(self.cut(*span)) for span in spans), matching)
                    )
                    position = spans[-1][1] + 1 if spans else position
                    continue
            parts.append(self.counters.get(token, token))
        return merged(parts)

    def _subscripts(self, position: int, end: int) -> list[tuple[int, int]]:
        spans = []
        while position < end:
            position += self.tokens[position].isspace()
            if position not in self.closers:
                break
            spans.append((position + 1, self.closers[position]))
            position = self.closers[position] + 1
        return spans

    def _matching(self, array: str, spans: list[tuple[int, int]]) -> tuple[int, ...]:
        candidates = {
            position: access.relation
            for position, access in enumerate(self.accesses)
            if access.array == array and access.relation.dim(OUT) == len(spans)
        }
        if not candidates or not spans:
            return tuple(candidates)
        written = self._relation(next(iter(candidates.values())), spans)
        if written is None:
            return ()
        written = written.intersect_domain(self.domain)
        return tuple(
            position
            for position, relation in candidates.items()
            if relation.intersect_domain(self.domain).is_equal(written)
        )

    def _relation(self, like: isl.Map, spans: list[tuple[int, int]]) -> isl.Map | None:
        """What the subscripts say, if they are affine."""
        renamed = {name: f"i_{counter.value}" for name, counter in self.counters.items()}
        subscripts = ["".join(renamed.get(t, t) for t in self.tokens[start:end]) for start, end in spans]
        if not all(_AFFINE.fullmatch(s) and s.count("(") < limits.BRACKET_DEPTH for s in subscripts):
            return None
        parameters = ", ".join(str(like.get_dim_name(PARAM, i)) for i in range(like.dim(PARAM)))
        coordinates = ", ".join(f"i_{i}" for i in range(like.dim(IN)))
        text = f"[{parameters}] -> {{ [{coordinates}] -> [{', '.join(f'({s})' for s in subscripts)}] }}"
        try:
            relation = isl.Map.read_from_str(CONTEXT, text)
            relation = relation.set_tuple_id(IN, like.get_tuple_id(IN))
            return relation.set_tuple_id(OUT, like.get_tuple_id(OUT))
        except isl.Error:
            return None
