"""The files that a user might want to open: recent ones, those below a folder, and the examples. Needs no isl."""

import json
import os
import re
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..c.parse.flags import with_paths
from ..support.errors import SchedtreeError
from ..support.files import split_location, write_atomically
from .journal import state_directory

_MOST_ENTRIES = 20_000  # that are looked at below a folder, the nearest first
_RECENT_FILES = 12
_PREVIEWED_BYTES = 200_000
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages")


class FoundFile(NamedTuple):
    name: str  # to show and to match; a folder's ends with a slash
    path: str
    note: str = ""
    cflags: tuple[str, ...] = ()  # that it was last opened with


def files_below(folder: str, extensions: Collection[str]) -> list[FoundFile]:
    """Files with these extensions, the nearest first, and then the folders. Links to folders are not followed."""
    found, folders, waiting, room = [], [], deque([folder]), _MOST_ENTRIES
    while waiting and room > 0:
        for entry in _entries(current := waiting.popleft(), room):
            room, path = room - 1, os.path.join(current, entry.name)
            if entry.name.startswith(".") or entry.name in _SKIPPED_FOLDERS:
                continue
            if os.path.isdir(path):
                folders.append(FoundFile(f"{path}/", path, "folder"))
                if not entry.is_symlink():
                    waiting.append(path)
            elif os.path.splitext(path)[1].lower() in extensions and os.path.isfile(path):
                found.append(FoundFile(path, path, "" if current else "in this folder"))
    return found + folders


def completions(typed: str) -> list[FoundFile]:
    """The files and folders, of any extension, whose paths start with this text."""
    folder, start = os.path.split(typed)
    real, found = os.path.expanduser(folder), []
    for entry in _entries(real, _MOST_ENTRIES):
        if entry.name.startswith(start) and (start or not entry.name.startswith(".")):
            name, path = os.path.join(folder, entry.name), os.path.join(real, entry.name)
            found.append(
                FoundFile(f"{name}/", path, "folder") if os.path.isdir(path) else FoundFile(name, path)
            )
    return sorted(found, key=lambda each: each.name.endswith("/"))


def examples() -> list[FoundFile]:
    """Each is described by its first comment."""
    found = []
    for path in sorted(Path(str(files("schedtree.examples"))).iterdir()):
        if path.is_file() and not path.name.startswith("_"):
            comment = re.search(r"^(?:#|/\*) (.*?)(?: \*/)?$", path.read_text("utf-8"), re.MULTILINE)
            found.append(FoundFile(path.name, str(path), f"example: {comment[1]}" if comment else "example"))
    return sorted(found, key=lambda each: not each.name.startswith("gemm."))


def recent_files() -> list[FoundFile]:
    """Those that still exist, the latest first."""
    found = []
    with suppress(OSError, ValueError, TypeError):
        for path, flags in json.loads(_recent_list().read_bytes()):
            if os.path.isfile(path):
                name = path.removeprefix(os.path.join(os.getcwd(), ""))
                found.append(FoundFile(name, path, " ".join(["recent", *flags]), tuple(flags)))
    return found


def note_recent(file: str, cflags: Sequence[str]) -> None:
    path = os.path.abspath(split_location(file)[0])
    others = [(each.path, each.cflags) for each in recent_files() if each.path != path]
    listed = [(path, with_paths(cflags, os.path.abspath)), *others][:_RECENT_FILES]
    with suppress(OSError, SchedtreeError):  # the list is only a convenience
        state_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(_recent_list(), json.dumps(listed))


def excerpt(path: str, count: int) -> list[str]:
    """Some lines of a file, from its first region or else its first loop."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as stream:
                text = stream.read(_PREVIEWED_BYTES).decode("utf-8-sig", "replace")
            start = re.search(r"(?m)^#pragma scop", text) or re.search(r"(?m)^[ \t]*for ?\(", text)
            return text[start.start() if start else 0 :].splitlines()[:count]
    return []


def _entries(folder: str, most: int) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder or ".") as entries:
            return sorted(islice(entries, most), key=lambda entry: entry.name)
    except (OSError, ValueError):
        return []


def _recent_list() -> Path:
    return state_directory() / "recent.json"
