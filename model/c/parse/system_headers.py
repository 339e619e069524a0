"""Finds system headers, such as `omp.h` or those of the macOS SDK, where the user's compiler has them."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from .libclang import RESOURCE_FOLDER

_FORWARDING = "/schedtree/compiler"  # a folder that only clang sees
_SECONDS = 10


class SystemHeaders(NamedTuple):
    arguments: tuple[str, ...]
    files: dict[str, bytes]  # to give to clang as if they were on the disk


def system_headers(missing: Collection[str], language: str = "c") -> SystemHeaders | None:
    """How to add the folders of the first compiler that has one of the `missing` headers."""
    for compiler in _compilers():
        folders = _search_folders(compiler, language)
        if any(os.path.isfile(os.path.join(folder, name)) for folder in folders for name in missing):
            return _with_folders(folders)
    return None


def _with_folders(folders: tuple[str, ...]) -> SystemHeaders:
    """Of a compiler's own headers, only those that libclang lacks: its `stdatomic.h` would lead on to theirs."""
    arguments, files = [], dict[str, bytes]()
    ours = set(os.listdir(os.path.join(RESOURCE_FOLDER, "include")))
    for folder in filter(os.path.isdir, folders):
        if not os.path.exists(os.path.join(folder, "unwind.h")) or os.path.exists(
            os.path.join(folder, "stdio.h")
        ):
            arguments += ["-idirafter", folder]
            continue
        for name in set(os.listdir(folder)) - ours:
            files.setdefault(f"{_FORWARDING}/{name}", os.fsencode(f'#include "{folder}/{name}"\n'))
    return SystemHeaders((*arguments, "-idirafter", _FORWARDING), files)


def _compilers() -> Iterator[tuple[str, ...]]:
    """`$CC`, then the usual ones. None is taken from the working folder, which may be a project's."""
    try:
        named = shlex.split(os.environ.get("CC", ""))
    except ValueError:
        named = []
    path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    for program, *options in filter(None, (named, ["cc"], ["clang"], ["gcc"])):
        if (found := shutil.which(program, path=path)) and os.path.isabs(found):
            yield (found, *options)


@cache
def _search_folders(compiler: tuple[str, ...], language: str) -> tuple[str, ...]:
    """What gcc and clang print under -v, while they preprocess nothing."""
    command, environment = [*compiler, "-E", "-v", "-x", language, "-"], {**os.environ, "LC_ALL": "C"}
    try:
        done = subprocess.run(
            command, input=b"", capture_output=True, cwd="/", env=environment, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ()
    listed = os.fsdecode(done.stderr).partition("<...> search starts here:")[2].partition("End of search")[0]
    return tuple(filter(os.path.isabs, map(str.strip, listed.splitlines())))
