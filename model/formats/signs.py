"""Patterns that tell the YAML formats from each other and from C, without parsing."""

import re

# What follows a YAML key, and never a C label or the `?` of a conditional.
YAML_VALUE = r"""["']?[ \t]*:\s*(?:["'|>{[]|- |[-\d]+[ \t]*(?:$|[,}])|\w+:\s)"""


def has_pattern(text: str, pattern: str) -> bool:
    """In `pattern`, `^` and `$` match at every line."""
    return re.search(pattern, text, re.MULTILINE) is not None


def has_key(text: str, names: str) -> bool:
    """Whether the text has one of these YAML keys, in block or flow style. `|` separates the names."""
    return has_pattern(text, rf"""(?:^[- \t]*+|[{{,][ \t]*+)["']?(?:{names}){YAML_VALUE}""")
