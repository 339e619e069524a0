"""YAML as people and compilers write it, with the place of every value kept for messages."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from .. import limits
from ..support.errors import SchedtreeError
from ..support.isltools import parse

if TYPE_CHECKING:  # a session on C code never needs it
    import yaml

T = TypeVar("T")

_INVISIBLE = {"\t": "tab", "\xa0": "no-break space"}
_JSON_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")(?:(\s*+):)?')
_ADJACENT_STRINGS = re.compile(r'"(\s*)"(?=[^"\n]*[][{};][^"\n]*")')
# isl's own reader takes its objects without quotes, which YAML would read as lists and mappings.
_UNQUOTED_OBJECT = re.compile(
    r"""^([- ]*+(?!child|statements)\w+: *+(?:\s*+(?:#.*\s*+)*+)?)"""
    r"""((?:\[[^][{}"]*+\]\s*->\s*)?(?:\{[^{}"]*+\}|\w*\[(?:\s*+\{[^{}"]*+\}\s*+,?)++\]))(?= *(?:#|$))""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Item:
    """A YAML value whose scalars are all text."""

    node: yaml.Node
    file: str
    first_line: int = 1

    @property
    def line(self) -> int:
        """From 0, within the text that was read."""
        return int(self.node.start_mark.line)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line + self.first_line}"

    @property
    def is_list(self) -> bool:
        import yaml

        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        import yaml

        return isinstance(self.node, yaml.MappingNode)

    def error(self, message: str) -> SchedtreeError:
        return SchedtreeError(message, self.place)

    def text(self) -> str:
        if self.is_list or self.is_mapping:
            raise self.error('expected text in quotes, as in domain: "{ S[i] : 0 <= i < 9 }"')
        return str(self.node.value)

    def flag(self) -> bool:
        word = self.text().lower()
        if word not in ("0", "1", "false", "true", "no", "yes"):
            raise self.error(f"a flag is 0 or 1, not {self.text()!r}")
        return word in ("1", "true", "yes")

    def isl(self, kind: type[T]) -> T:
        return parse(kind, self.text(), self.place)

    def items(self) -> list[Item]:
        if not self.is_list:
            raise self.error("expected a list")
        return [Item(node, self.file, self.first_line) for node in self.node.value]

    def fields(self) -> dict[str, Item]:
        return self._fields

    @cached_property
    def _fields(self) -> dict[str, Item]:
        if not self.is_mapping:
            raise self.error("expected lines of the form `key: value`")
        result = {}
        for key_node, value in self.node.value:
            key = Item(key_node, self.file, self.first_line)
            if key.text() in result:
                raise key.error(f"the key {key.text()!r} appears twice")
            result[key.text()] = Item(value, self.file, self.first_line)
        return result

    def field(self, key: str) -> Item:
        """The value of a key that has to be there."""
        fields = self.fields()
        if key not in fields:
            raise self.error(f"the key {key!r} is missing; there is only {', '.join(fields) or 'nothing'}")
        return fields[key]

    def picked(self, **keys: str) -> Item:
        """A mapping with only these keys, each with the value that the named key has here."""
        import yaml

        fields, start = self.fields(), self.node.start_mark
        pairs = [
            (yaml.ScalarNode("", new, start), fields[old].node) for new, old in keys.items() if old in fields
        ]
        return Item(yaml.MappingNode("", pairs, start), self.file, self.first_line)


def read_document(text: str, file: str, first_line: int = 1) -> Item:
    """Parse one YAML document. Adjacent quoted strings, as logs split them, are joined."""
    import yaml

    given, text = text, re.sub(r"(?m)^```\w* *$", "", text)  # a fence, as pasted from a bug report
    text = text.expandtabs()
    if _is_json(text):
        text = _JSON_STRING.sub(_yaml_string, text)
    else:
        text = _ADJACENT_STRINGS.sub(lambda gap: gap[1].replace("\n", "\\\n"), text)
        text = _UNQUOTED_OBJECT.sub(_quoted, text)
    try:
        _check_shape(text, file, first_line)
        node = yaml.compose(text, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{file}:{mark.line + first_line}:{mark.column + 1}" if mark else file
        opened = error.context_mark
        context = f" {error.context} that starts on line {opened.line + first_line}" if opened else ""
        near = "".join(given.split("\n")[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
        hints = (f"; there is a {name} here" for sign, name in _INVISIBLE.items() if sign in near)
        raise SchedtreeError(f"bad YAML: {error.problem}{context}{''.join(hints)}", place) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise SchedtreeError(f"bad YAML: {str(error).splitlines()[0]}", file) from None
    if node is None:
        raise SchedtreeError("there is nothing in it", file)
    return Item(node, file, first_line)


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _yaml_string(found: re.Match[str]) -> str:
    """A JSON string in YAML, which has no surrogate pairs, no raw controls and no line break before a colon."""
    value = json.loads(found[1]).encode("utf-8", "replace").decode()
    escaped = value.encode("unicode_escape").decode().replace('"', '\\"')
    return f'"{escaped}"' if found[2] is None else f'"{escaped}":{found[2]}'


def _quoted(found: re.Match[str]) -> str:
    key, value = found.groups()
    return key + '"' + re.sub(r"#.*", "", value) + '"'


def _check_shape(text: str, file: str, first_line: int) -> None:
    """libyaml overflows the stack on deep nesting, and aliases can make a small file endless."""
    import yaml

    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > 2 * limits.TREE_DEPTH or isinstance(event, yaml.AliasEvent):
            too_deep = f"nested deeper than the limit of {limits.TREE_DEPTH} nodes"
            cause = "YAML aliases are not supported" if isinstance(event, yaml.AliasEvent) else too_deep
            line = event.start_mark.line if event.start_mark else 0
            raise SchedtreeError(cause, f"{file}:{line + first_line}")
