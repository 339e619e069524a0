"""Finding schedule trees in a log that has other text around them."""

import re
from dataclasses import dataclass

from ..support.errors import SchedtreeError

_START = re.compile(r"""(\{\s*)?(?<![\w"'])["']?domain["']?[ \t]*:(?=\s*["'|>])""")
_LONGEST_LEAD = 1000  # characters of a line that are looked at before its tree
_FLOW_TOKEN = re.compile(r'"[^"]*"|#.*|[{}]')
_NODE_KEY = r"(?:child|schedule|filter|sequence|set|mark|guard|extension|expansion|permutable|coincident)"
_STRAY = re.compile(rf"""^[- \t]*{_NODE_KEY}:[ \t]*(?:$|["'[{{01])""", re.MULTILINE)
_LOST_CHILD = re.compile(r"^(?![ \t]*#).*\bchild:[ \t]*$", re.MULTILINE)
_NODE_LINE = re.compile(rf"[- ]*(?:{_NODE_KEY}|context|contraction|options):")
_OWN_LINE = re.compile(r"""["']?[a-z_]+["']?[ \t]*:(?:\s*$|\s*["'{#])|-\s+\w+:|#|["']""")


@dataclass(frozen=True)
class Excerpt:
    text: str
    line: int


def trees_in(text: str, name: str) -> list[Excerpt]:
    """Each tree in block or flow style. Nodes outside all of them are an error, never left out."""
    text, found = _without_decoration(text), []
    position, line = 0, 1
    for start in _START.finditer(text):
        lead = text[max(start.start() - _LONGEST_LEAD, 0) : start.start()].rpartition("\n")[2]
        if start.start() < position or lead.lstrip().startswith("#"):
            continue
        if _STRAY.search(text, position, start.start()) or lead.rstrip().endswith(","):
            return []  # the domain is not the first key, so this is no log
        line += text.count("\n", position, start.start())
        position = _flow_end(text, start.start()) if start[1] else _block_end(text, start.start(), lead)
        found.append(Excerpt(_unindented(text[start.start() : position], lead), line))
        line += text.count("\n", start.start(), position)
    if found and (stray := _STRAY.search(text, position) or _LOST_CHILD.search(text, position)):
        cut = line + text.count("\n", position, len(text) - len(text[position:].lstrip()))
        later = line + text.count("\n", position, stray.start())
        raise SchedtreeError(
            f"this line is no part of a tree, but line {later} continues one", f"{name}:{cut}"
        )
    return found


def _without_decoration(text: str) -> str:
    """Undo a debugger's escapes, and blank out what a logger or a mail puts before each line of a tree."""
    lines = text.split("\n")
    width = 0
    for number, line in enumerate(lines):
        if 'domain: \\"' in line:
            lines[number] = line.replace('\\"', '"')
        if (column := line.find('domain: "')) > 0 and "".join(lines[number + 1 : number + 2])[
            column:
        ] == "child:":
            width = column
        elif not _NODE_LINE.match(line, width):
            width = 0
        if width:
            lines[number] = " " * width + line[width:]
    return "\n".join(lines)


def _unindented(text: str, lead: str) -> str:
    """The tree's text with its indentation. `lead` is what precedes it on its line, and is kept if blank."""
    return (lead if lead.isspace() else "") + text + "\n"


def _flow_end(text: str, start: int) -> int:
    depth = 0
    for token in _FLOW_TOKEN.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return token.end()
    return len(text)


def _block_end(text: str, start: int, lead: str) -> int:
    margin = len(lead) if lead.isspace() else 0
    quoted = False
    for line in re.compile(r"(.*)\n?").finditer(text, start):
        content = line[1].lstrip()
        if line.start() > start and content and not quoted:
            outside = len(line[1]) - len(content) <= margin and not _OWN_LINE.match(content)
            if outside or _START.match(content):
                return line.start()
        if quoted or not content.startswith("#"):
            quoted ^= content.count('"') % 2 == 1
    return len(text)
