"""Opening a file of any supported format, which is recognised from its content."""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from ..errors import SchedtreeError
from ..files import decode, read_bytes
from ..program import Document
from ..tree.isltools import isl_errors

# Module and function, imported on first use.
_TEXT_READERS = {
    "isl": ("isl_files", "read_trees"),
    "isl-map": ("isl_files", "read_map"),
    "isl-constraints": ("isl_files", "read_constraints"),
    "problem": ("problem", "read_problem"),
    "jscop": ("jscop", "read_jscop"),
    "polly": ("polly_log", "read_polly_log"),
    "pet": ("pet.reader", "read_pet"),
    "openscop": ("openscop", "read_openscop"),
}
FORMATS: tuple[str, ...] = ("c", *_TEXT_READERS)


def _key(names: str) -> str:
    """A YAML key with a value that no C label or `?:` is followed by."""
    return rf"""(?:^[ \t]*|[{{,][ \t]*)["']?(?:{names})["']?[ \t]*:\s*(?:["'|>{{[]|- |\d+[ \t]*$)"""


# The first that matches decides.
_SIGNS = (
    ("c", r"^[ \t]*#[ \t]*pragma[ \t]+scop\b"),
    ("openscop", r"\A\s*(?:#.*\s*)*+<OpenScop>|^<OpenScop>"),
    ("polly", r"^[ \t]*(?:Printing analysis 'Polly|Function: .*\s+Region: |Calculated schedule:)"),
    ("jscop", r'"statements"\s*:\s*\[|"(?:accesses|relation)"\s*:'),
    ("pet", r"^[- \t]*(?:body:\s+\w+:|extent: *['\"])|^indent:|^start: *\d+$"),
    ("isl-constraints", _key("validity|proximity|coincidence|condition|conditional_validity")),
    ("problem", _key("reads|writes|may[-_]writes") + r"|^(?:statements:|(?:schedule|context):)"),
    ("isl", _key("domain|child|filter|sequence") + r"""|\bdomain: *"[^"\n]*\{|^domain:"""),
    ("isl-map", r"\A\s*(?:#.*\s*)*+(?:\[[^][]*\]\s*->\s*\{|\{[^{}=]*\]\s*->)"),
)


def read_file(path: str | Path, cflags: Sequence[str] = (), format: str | None = None) -> Document:
    """`-` is standard input."""
    return read_data(read_bytes(path), "<stdin>" if str(path) == "-" else str(path), cflags, format)


def read_data(data: bytes, name: str, cflags: Sequence[str] = (), format: str | None = None) -> Document:
    if format is not None and format not in FORMATS:
        raise SchedtreeError(f"unknown format {format!r}; the formats are {', '.join(FORMATS)}")
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise SchedtreeError("not UTF-8 text (it has a NUL byte); save the file as UTF-8", f"{name}:{line}")
    format = format or recognise(data, name)
    if format == "c":
        from .c.reader import read_c

        return read_c(data, name, cflags)
    module, function = _TEXT_READERS[format]
    read = getattr(import_module(f".{module}", __package__), function)
    with isl_errors(f"{name}: cannot read it as {format}"):
        document: Document = read(decode(data, name), name)
    return document


def recognise(data: bytes, name: str) -> str:
    """The format of a file. Its name counts only where the content fits two formats, or none."""
    text = data.decode("utf-8-sig", "replace").replace("\r", "\n")
    if not text.strip():
        raise SchedtreeError("there is nothing in it", name)
    suffix = Path(name).suffix.lower()
    found = next((format for format, sign in _SIGNS if re.search(sign, text, re.MULTILINE)), None)
    if suffix == ".sc" and found in ("isl", "problem") and not re.search(_key("schedule"), text, re.M):
        return "isl-constraints"
    if suffix in (".c", ".h", ".i") and found not in (None, "c") and re.search(r"\bfor\s*\(", text):
        return "c"  # a dump quoted in a comment
    by_suffix = {".st": "isl", ".in": "isl-map", ".jscop": "jscop", ".json": "jscop", ".scop": "openscop"}
    return found or (by_suffix | {".yaml": "problem", ".yml": "problem"}).get(suffix, "c")
