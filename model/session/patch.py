"""The difference between a file and its export, as a patch."""

import difflib
import io
import os

from ..support.errors import SchedtreeError


def patch_text(path: str | None, before: str, after: str) -> str:
    """A unified diff for `git apply` or `patch -p1` in the working folder. It is empty if nothing changes."""
    if path is None:
        raise SchedtreeError("a patch has to name its file, and this program was not read from one")
    name = os.path.relpath(os.path.realpath(path))
    if name.startswith(os.pardir + os.sep):
        raise SchedtreeError("a patch applies in the working folder, and this file is outside it", path)
    if any(character < " " for character in name):
        raise SchedtreeError("a patch cannot spell this file's name", path)
    ending = "\t" if " " in name else ""  # so that `patch` takes the whole name
    # Only a line feed ends a line of a patch; a carriage return is part of the text.
    old, new = (io.StringIO(text, newline="\n").readlines() for text in (before, after))
    lines = difflib.unified_diff(old, new, f"a/{name}{ending}", f"b/{name}{ending}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
