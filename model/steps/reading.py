"""Opening a file of any supported format, which is recognised from its content."""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from ..ir.document import Document
from ..support.errors import SchedtreeError
from ..support.files import decode
from ..support.isltools import isl_errors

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


_VALUE = r"""["']?[ \t]*:\s*(?:["'|>{[]|- |[-\d]+[ \t]*(?:$|[,}])|\w+:\s)"""


def _key(names: str) -> str:
    """A YAML key, in block or flow style, with a value that no C label or `?:` is followed by."""
    return rf"""(?:^[- \t]*+|[{{,][ \t]*+)["']?(?:{names}){_VALUE}"""


# The first that matches decides.
_SIGNS = (
    ("c", r"^[ \t]*+#[ \t]*pragma[ \t]+scop\b"),
    ("openscop", r"^[ \t]*+<OpenScop>"),
    ("polly", r"^[ \t]*+(?:Printing analysis 'Polly|Function: .*+\s++Region: |Calculated schedule:)"),
    ("pet", _key("extent|indent|start|element_size")),
    ("jscop", _key("accesses|relation") + r'|"statements"\s*:\s*\['),
    ("isl-constraints", _key("validity|proximity|coincidence|condition|conditional_validity")),
    ("problem", _key("reads|writes|may[-_]writes|statements") + rf"|^(?:schedule|context){_VALUE}"),
    ("problem", r"""\bschedule["']?:\s*+["']?(?:\[[\w, ]*\]\s*->\s*)?\{\s*\w+\["""),
    ("isl", _key("domain|child|filter|sequence") + r"""|\bdomain["']?: *\\?"[^"\n]*\{"""),
    ("isl-map", r"\A\s*+(?:\[[^][]*\]\s*->\s*\{|\{[^{}=]*\]\s*->)"),
)


def read_data(data: bytes, name: str, cflags: Sequence[str] = (), format: str | None = None) -> Document:
    if format is not None and format not in FORMATS:
        raise SchedtreeError(f"unknown format {format!r}; the formats are {', '.join(FORMATS)}")
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise SchedtreeError("not UTF-8 text (it has a NUL byte); save the file as UTF-8", f"{name}:{line}")
    format = format or recognise(data, name)
    if format == "c":
        from ..c.reader import read_c

        return read_c(data, name, cflags)
    module, function = _TEXT_READERS[format]
    read = getattr(import_module(f"..formats.{module}", __package__), function)
    with isl_errors(f"{name}: cannot read it as {format}"):
        document: Document = read(decode(data, name), name)
    return document


def recognise(data: bytes, name: str) -> str:
    """The format of a file. Its name counts only where the content fits two formats, or none."""
    text = data.decode("utf-8-sig", "replace").replace("\r", "\n")
    if not text.strip():
        raise SchedtreeError("there is nothing in it", name)
    suffix = Path(name).suffix.lower()
    text = re.sub(r"(?m)^[ \t]*+(?:#(?![ \t]*pragma)|```).*", "", text)
    found = next((format for format, sign in _SIGNS if re.search(sign, text, re.MULTILINE)), None)
    if suffix == ".sc" and found in ("isl", "problem") and not re.search(_key("schedule"), text, re.M):
        return "isl-constraints"
    if suffix in (".c", ".h", ".i") and found not in (None, "c") and re.search(r"\bfor\s*\(", text):
        return "c"  # a dump quoted in a comment
    by_suffix = {".st": "isl", ".in": "isl-map", ".jscop": "jscop", ".json": "jscop", ".scop": "openscop"}
    return found or (by_suffix | {".yaml": "problem", ".yml": "problem"}).get(suffix, "c")
