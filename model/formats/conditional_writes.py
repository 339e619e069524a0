"""Writes that a file lists as certain although the statement's C text shows that they may not happen.

Clan, and people who write a problem by hand, list `if (c) a[i] = 0;` as a plain write. Taken at its word,
it would let `privatize` or `remap` lose the old value of `a[i]`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..ir.statements import Access, Mode

_COMMENT_OR_LITERAL = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_BRANCH = re.compile(r"\b(?:if|for|while|switch|goto|break|continue|return)\b|\?|&&|\|\|")
_FIRST_TARGET = re.compile(r"[\s{]*(\w+)\s*(?:\[[^][]*\]\s*)*(?:[-+*/%&|^]|<<|>>)?=(?!=)")
_UPDATE = r"\b{}\b\s*(?:\[[^][]*\]\s*)*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)"


def with_may_writes(accesses: Sequence[Access], text: str) -> tuple[Access, ...]:
    """If `text` branches, every write is a may-write, except that of an assignment that it starts with."""
    code = _COMMENT_OR_LITERAL.sub(" ", text)
    if not _BRANCH.search(code):
        return tuple(accesses)
    first = _FIRST_TARGET.match(code)
    # With a second write to the same array, the text does not say which access is the certain one.
    certain = [access for access in accesses if first and access.writes and access.array == first[1]]
    if len(certain) != 1 or len(re.findall(_UPDATE.format(certain[0].array), code)) != 1:
        certain = []
    return tuple(
        replace(access, mode=Mode.MAY_WRITE) if access.writes and access not in certain else access
        for access in accesses
    )
