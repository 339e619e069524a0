"""A kind of export as plain data, for a front end that has not imported isl."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExportKind:
    """A kind of export, as a menu offers it."""

    name: str
    ending: str  # of the file name to suggest, such as `.out.c`
    description: str
    extensions: tuple[str, ...] = ()  # of output files that get this kind, besides `.NAME`
