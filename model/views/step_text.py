"""Edits of a step while it is being typed: nudged numbers, alternatives to time, and the selected node."""

import re
from itertools import product
from math import prod

from .. import limits
from ..support.errors import SchedtreeError
from .data import StepInfo

_NUMBER = re.compile(r"(?:(?<=[=,|])-)?(?<![\w./])[0-9]{1,18}(?![\w/.])")
_SIZE_OPTION = re.compile(r"\b(?:sizes?|inner)=\S*$")
_QUOTED_OR_ALTERNATIVES = re.compile(r""""[^"]*"|'[^']*'|(?<==)([^\s"'=|]+(?:\|[^\s"'=|]*)+)""")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")


def nudged(line: str, cursor: int, direction: int) -> tuple[str, int]:
    """The line with the number nearest to the cursor raised or lowered, and the place after that number.

    A tile size goes to the next power of two, and any other number changes by one.
    """
    numbers = list(_NUMBER.finditer(line))
    if not numbers:
        return line, cursor
    number = min(numbers, key=lambda each: max(each.start() - cursor, cursor - each.end(), 0))
    value = int(number[0])
    if not _SIZE_OPTION.search(line, 0, number.start()):
        value += direction
    elif direction > 0:
        value = 1 << max(value, 0).bit_length()
    else:
        value = 1 << max((max(value, 1) - 1).bit_length() - 1, 0)
    before = f"{line[: number.start()]}{value}"
    return before + line[number.end() :], len(before)


def alternatives(line: str) -> list[str]:
    """The steps that a line such as `tile i sizes=16|32|64` stands for. An ordinary line stands for itself."""
    parts, end = [], 0
    for found in _QUOTED_OR_ALTERNATIVES.finditer(line):
        if found[1]:
            parts += [[line[end : found.start()]], list(dict.fromkeys(filter(None, found[1].split("|"))))]
            end = found.end()
    if prod(map(len, parts)) > limits.SWEEP_ROWS:
        raise SchedtreeError(f"there are more combinations than the limit of {limits.SWEEP_ROWS}")
    return ["".join(chosen) + line[end:] for chosen in product(*parts)]


def with_target(line: str, step: StepInfo | None, loop: str | None, node: str) -> str:
    """Put in the selector of the selected loop or node, if the step needs one first and the line has none."""
    first = step.parameters[0] if step and step.parameters else None
    if not first or first.is_option or not first.is_required or first.kind not in ("loop", "band", "node"):
        return line
    mark, verb, rest = re.split(r"([^\s!]+)", line, maxsplit=1)
    words = [word for word in _QUOTED.sub(lambda text: text[0][1] + "_", rest).split() if "=" not in word]
    has_selector = bool(words) and (words[0][0] in "/@" or not re.match(r"""\s*["']""", rest))
    target = node if first.kind == "node" else loop
    return line if has_selector or not target else f"{mark}{verb} {target}{rest}"
