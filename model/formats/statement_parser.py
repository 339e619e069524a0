"""Parses the C text of a statement into its tree, for formats that give text and no types."""

import re
from collections.abc import Iterable

from ..ir.expressions import (
    DEEPEST,
    Assignment,
    Branch,
    Compound,
    Constant,
    Counter,
    Expression,
    FunctionCall,
    Identifier,
    Lvalue,
    Opaque,
    Operation,
    Reference,
    merged,
    separated,
)

ASSIGNMENT, CHOICE, PREFIX, OPERAND = 2, 3, 14, 15
PRECEDENCE = {
    "||": 4,
    "&&": 5,
    "|": 6,
    "^": 7,
    "&": 8,
    "==": 9,
    "!=": 9,
    "<": 10,
    "<=": 10,
    ">": 10,
    ">=": 10,
}
PRECEDENCE |= {"<<": 11, ">>": 11, "+": 12, "-": 12, "*": 13, "/": 13, "%": 13}
ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "^=", "|=", "<<=", ">>=")
_TYPE_WORDS = frozenset(
    {"int", "long", "short", "char", "unsigned", "signed", "float", "double", "const", "void"}
)
_KEYWORDS = _TYPE_WORDS | {
    "if",
    "else",
    "for",
    "while",
    "do",
    "switch",
    "case",
    "default",
    "break",
    "continue",
}
_KEYWORDS |= {"return", "goto", "sizeof", "struct", "union", "enum", "static", "volatile"}
_TOKEN = re.compile(
    r"""(?P<blank>\s+|//.*|/\*[\s\S]*?\*/)"""
    r"""|(?P<constant>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\.?\d(?:[eEpP][-+]|[\w.])*)"""
    r"""|(?P<member>(?:\.|->)\s*\w+)|(?P<name>\w+)|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%&|^<>=!])=?|[\s\S]"""
)
Piece = str | Counter | Reference


class _NotParsed(Exception):
    pass


def parse_statement(pieces: Iterable[Piece]) -> Expression:
    """The tree of one statement with its `;` or braces. What is not understood becomes an opaque node."""
    parser = _Parser(pieces)
    try:
        return parser.whole(parser.statement(0))
    except _NotParsed:
        return parser.opaque()


def parse_expression(pieces: Iterable[Piece]) -> Expression:
    """The tree of an expression, such as a subscript."""
    parser = _Parser(pieces)
    try:
        return parser.whole(parser.expression(ASSIGNMENT, 0))
    except _NotParsed:
        return parser.opaque()


class _Parser:
    """Precedence climbing. The blanks before a token go into the text of the node that takes the token."""

    def __init__(self, pieces: Iterable[Piece]) -> None:
        self._tokens: list[tuple[str, str | Expression]] = []  # each with the blanks before it
        self._position = 0
        blanks = ""
        for piece in merged(pieces):
            for token in map(_token, _TOKEN.finditer(piece)) if isinstance(piece, str) else (piece,):
                if isinstance(token, re.Match):
                    blanks += token[0]
                else:
                    self._tokens.append((blanks, token))
                    blanks = ""
        self._tokens.append((blanks, ""))

    def opaque(self) -> Expression:
        return Opaque.of(part for pair in self._tokens for part in pair)

    def whole(self, pieces: list[str | Expression]) -> Expression:
        text, operands = separated([*pieces, *self._take("")])
        if any(piece.strip() for piece in text) or len(operands) != 1:
            return Compound(text, operands)
        return operands[0]

    def statement(self, depth: int) -> list[str | Expression]:
        if self._next == "{":
            inside = self._take("{")
            while self._next != "}":
                inside += self.statement(depth + 1)
            return [Compound(*separated([*inside, *self._take("}")]))]
        if self._next == "if":
            parts = [*self._take("if"), *self._take("("), *self.expression(ASSIGNMENT, depth + 1)]
            parts += [*self._take(")"), *self.statement(depth + 1)]
            if self._next == "else":
                parts += [*self._take("else"), *self.statement(depth + 1)]
            return [Branch(*separated(parts))]
        return [*self.expression(ASSIGNMENT, depth + 1), *self._take(";")]

    def expression(self, least: int, depth: int) -> list[str | Expression]:
        """Blanks, then the longest expression whose operators bind at least as tightly as `least`."""
        blanks, left = self._tokens[self._position][0], self._unary(depth)
        while isinstance(operator := self._next, str):
            depth += 1
            if operator in ASSIGNMENTS and least <= ASSIGNMENT:
                parts = [left, *self._take(operator), *self.expression(ASSIGNMENT, depth)]
                left = Assignment(*separated(parts), operator=operator)
            elif operator == "?" and least <= CHOICE:
                parts = [left, *self._take("?"), *self.expression(ASSIGNMENT, depth)]
                parts += [*self._take(":"), *self.expression(CHOICE, depth)]
                left = Operation(*separated(parts), operator="?:")
            elif PRECEDENCE.get(operator, 0) >= least:
                parts = [left, *self._take(operator), *self.expression(PRECEDENCE[operator] + 1, depth)]
                left = Operation(*separated(parts), operator=operator)
            else:
                break
        return [blanks, left]

    def _unary(self, depth: int) -> Expression:
        token = self._next
        if depth > DEEPEST or token == "":
            raise _NotParsed
        self._position += 1
        if isinstance(token, Expression):
            return self._postfix(token, depth)
        if token == "(" and self._next in _TYPE_WORDS:
            parts: list[str | Expression] = ["("]
            while isinstance(word := self._next, str) and (word in _TYPE_WORDS or word == "*"):
                parts += self._take(word)
            parts += [*self._take(")"), *self.expression(PREFIX, depth + 1)]
            return Operation(*separated(parts), operator="cast")
        if token == "(":
            parts = ["(", *self.expression(ASSIGNMENT, depth + 1), *self._take(")")]
            return self._postfix(Operation(*separated(parts), operator="()"), depth)
        if token not in ("+", "-", "!", "~", "&", "*", "++", "--"):
            raise _NotParsed
        written = separated([token, *self.expression(PREFIX, depth + 1)])
        if token in ("++", "--"):
            return Assignment(*written, operator=f"{token}x")
        return Lvalue(*written) if token == "*" else Operation(*written, operator=token)

    def _postfix(self, node: Expression, depth: int) -> Expression:
        while isinstance(token := self._next, str):
            depth += 1
            if depth > DEEPEST:
                raise _NotParsed
            if token == "[":
                index = [*self._take("["), *self.expression(ASSIGNMENT, depth), *self._take("]")]
                node = Lvalue(*separated([node, *index]))
            elif token == "(":
                parts = [node, *self._take("(")]
                while self._next != ")":
                    parts += [
                        *self.expression(ASSIGNMENT, depth),
                        *(self._take(",") if self._next != ")" else ()),
                    ]
                node = FunctionCall(*separated([*parts, *self._take(")")]))
            elif token in ("++", "--"):
                node = Assignment(*separated([node, *self._take(token)]), operator=f"x{token}")
            elif token.startswith((".", "->")):
                node = Lvalue(*separated([node, *self._take(token)]))
            else:
                break
        return node

    @property
    def _next(self) -> str | Expression:
        return self._tokens[self._position][1]

    def _take(self, token: str) -> list[str | Expression]:
        if self._next != token:
            raise _NotParsed
        self._position += 1
        return [self._tokens[self._position - 1][0] + token]


def _token(found: re.Match[str]) -> str | Expression | re.Match[str]:
    """An operand, the text of an operator or keyword, or for a blank the match itself."""
    text = found[0]
    if found.lastgroup == "constant":
        is_decimal = text.isascii() and text.isdecimal() and text[0] != "0" and len(text) < 10
        return Constant((text,), integer=int(text) if is_decimal else None)
    if found.lastgroup == "name" and text not in _KEYWORDS:
        return Identifier((text,), name=text)
    return found if found.lastgroup == "blank" else text
