"""Tells a file in another language what it is, before it is taken for C with errors."""

from __future__ import annotations

import os
import re

from ...support.errors import SchedtreeError
from .source import CSource
from .unit import Problem

_EXTENSIONS = {
    "C++": ".cpp .cc .cxx .c++ .cp .hpp .hh .hxx .h++ .ipp .tpp .cppm .cu .cuh",
    "Fortran": ".f .for .ftn .f77 .f90 .f95 .f03 .f08",
    "Python": ".py .pyx .ipynb",
}
SOURCE_EXTENSIONS = frozenset({".c", ".h", *_EXTENSIONS["C++"].split()})  # of the files in a folder to survey
# These count only on a line where clang finds an error, so no valid C is taken for anything else.
_SIGNS = {
    "Fortran": r"(?i)^\s*(?:(?:subroutine|program|module)\s+\w+|implicit\s+none|do\s+(?:\d+\s+)?\w+\s*=.*,)",
    "Python": r"^\s*(?:def \w+\(.*:\s*$|import \w+|from [\w.]+ import\b|for [\w, ]+ in .*:)",
    "C++": r"\w::[~\w]|\btemplate\s*<|\bnamespace\b\s*\w*\s*[{;]|^\s*class\s+\w+|\bextern\s*\"C\"|_cast\s*<"
    r"|#\s*include\s*<\w+>|\b(?:int|long|char|float|double|auto|const)\s*&\s*\w|\b(?:public|private):",
}


def refuse_by_extension(name: str) -> None:
    extension = os.path.splitext(name)[1]
    for language, extensions in _EXTENSIONS.items():
        if extension.lower() in extensions.split() or (language, extension) == ("C++", ".C"):
            raise _refusal(language, name)


def refuse_by_content(source: CSource, errors: list[Problem]) -> None:
    for error in (error for error in errors if error.offset >= 0):
        line = re.split(r"[\r\n]|//|/\*", source.raw[source.line_start(error.offset) :][:1000])[0]
        for language, sign in _SIGNS.items():
            if re.search(sign, line):
                raise _refusal(language, error.place)


def _refusal(language: str, place: str) -> SchedtreeError:
    return SchedtreeError(
        f"this is {language}, which schedtree does not read; put the loops in a C file", place
    )
