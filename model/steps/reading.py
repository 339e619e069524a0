"""Opening a file of any format, which is recognised from its content."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from ..c.c_format import CFormat
from ..formats.protocol import Format, InputFile, declared_formats
from ..ir.document import Document
from ..support.errors import SchedtreeError
from ..support.isltools import isl_errors


@cache
def all_formats() -> Mapping[str, Format]:
    """Every format by its name, in alphabetical order."""
    formats = sorted([CFormat(), *declared_formats()], key=lambda format: format.name)
    by_name = {format.name: format for format in formats}
    assert len(by_name) == len(formats), "two formats have the same name"
    return by_name


def format_of(document: Document) -> Format:
    return all_formats()[document.format]


def read_data(data: bytes, name: str, cflags: Sequence[str] = (), format: str | None = None) -> Document:
    """Read the content of the file `name`, as the named format or as the one that it is recognised as."""
    formats = all_formats()
    if format is not None and format not in formats:
        raise SchedtreeError(f"unknown format {format!r}; the formats are {', '.join(formats)}")
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise SchedtreeError("not UTF-8 text (it has a NUL byte); save the file as UTF-8", f"{name}:{line}")
    format = format or recognise(data, name)
    with isl_errors(f"{name}: cannot read it as {format}"):
        return formats[format].read(InputFile(name, data, cflags))


def recognise(data: bytes, name: str) -> str:
    """The name of a file's format: by its content, else by its extension, else C."""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise SchedtreeError("there is nothing in it", name)
    text = re.sub(r"(?m)^[ \t]*+(?:#(?![ \t]*pragma)|```).*", "", text)
    extension = InputFile(name, data).extension
    formats = sorted(all_formats().values(), key=lambda format: format.rank)
    for format in formats:
        if format.recognises(text, extension):
            return format.name
    return next((format.name for format in formats if extension in format.extensions), CFormat.name)
