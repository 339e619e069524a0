"""Finds and reads a project's compilation database. It is only data: no program that it names is run."""

from __future__ import annotations

import json
import os
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ... import limits
from ...support.errors import SchedtreeError
from ...support.files import decode, read_named_file

_JSON, _PLAIN = "compile_commands.json", "compile_flags.txt"
_IN_A_FOLDER = (_JSON, f"build/{_JSON}", _PLAIN)  # in clangd's order
# libclang would open whatever an `@` names, even a pipe. So it gets this private-use character instead.
_HIDDEN_AT = "\ue000"


class BuildCommand(NamedTuple):
    folder: str  # that its paths start from
    words: list[str]  # without the compiler, and with response files expanded


def database_for(file: str) -> str | None:
    """The nearest one in the folders around a file. One that a stranger owns, as in /tmp, does not count."""
    path = Path(os.path.abspath(file))
    owners = {0, os.getuid(), *([path.stat().st_uid] if path.exists() else [])}
    found = (each for folder in path.parents for each in _databases_in(str(folder)))
    return next((each for each in found if os.stat(each).st_uid in owners), None)


def named_database(path: str) -> str:
    """The file that the user names, or the one in that folder."""
    if found := next(_databases_in(path), None) if os.path.isdir(path) else path:
        return found
    raise SchedtreeError(f"there is no {_JSON} in this folder", path)


def command_for(file: str, database: str) -> BuildCommand | None:
    """A file that the database does not list, such as a header, gets the command of the most similar one."""
    folder = os.path.dirname(os.path.abspath(database))
    if os.path.basename(database) == _PLAIN:
        words = map(str.strip, decode(read_named_file(database), database).splitlines())
    else:
        changed = os.stat(database).st_mtime_ns if os.path.exists(database) else 0
        command = next(
            iter(_loaded(database, folder, changed).getCompileCommands(os.path.abspath(file)) or ()), None
        )
        if command is None:
            return None
        folder, words = command.directory, map(_with_at, [*command.arguments][1:])
    return BuildCommand(folder, list(_expanded(filter(None, words), folder, [])))


def _databases_in(folder: str) -> Iterator[str]:
    return filter(os.path.isfile, (os.path.join(folder, name) for name in _IN_A_FOLDER))


@lru_cache(maxsize=4)
def _loaded(database: str, folder: str, _changed: int) -> Any:
    """libclang splits the commands and matches the files. It gets a checked copy, since it only prints faults."""
    from clang.cindex import CompilationDatabase

    text = decode(read_named_file(database, limits.DATABASE_BYTES), database)
    try:
        entries = json.loads(text)
    except json.JSONDecodeError as error:
        raise _broken(f"not JSON: {error.msg}", f"{database}:{error.lineno}:{error.colno}") from None
    except (RecursionError, ValueError):
        entries = None
    if not isinstance(entries, list):
        raise _broken("not a list of commands", database)
    checked = [
        _checked(entry, folder, f"{database}: entry {number}") for number, entry in enumerate(entries, 1)
    ]
    with tempfile.TemporaryDirectory() as copy:
        Path(copy, _JSON).write_text(json.dumps(checked, ensure_ascii=False), "utf-8", "replace")
        return CompilationDatabase.fromDirectory(copy)


def _checked(entry: object, folder: str, place: str) -> dict[str, object]:
    match entry:
        case {"directory": str(directory), "file": str(file), "arguments": [_, *_] as words} if all(
            isinstance(word, str) for word in words
        ):
            command: dict[str, object] = {"arguments": [word.replace("@", _HIDDEN_AT) for word in words]}
        case {"directory": str(directory), "file": str(file), "command": str(line)} if line.strip():
            command = {"command": line.replace("@", _HIDDEN_AT)}
        case _:
            raise _broken("it needs `directory`, `file`, and `command` or `arguments`", place)
    return {"directory": os.path.normpath(os.path.join(folder, directory)), "file": file, **command}


def _with_at(word: str) -> str:
    return word.replace(_HIDDEN_AT, "@")


def _expanded(words: Iterable[str], folder: str, opened: list[str]) -> Iterator[str]:
    """`opened` collects the response files, of which there may be only so many."""
    for word in words:
        if not word.startswith("@"):
            yield word
            continue
        opened.append(path := os.path.join(folder, word[1:]))
        if len(opened) > limits.RESPONSE_FILES:
            raise _broken(
                f"a command reads more than the limit of {limits.RESPONSE_FILES} response files", path
            )
        if not os.path.lexists(path):  # CMake names files that only the build makes
            continue
        try:
            inner = shlex.split(decode(read_named_file(path), path))
        except ValueError as error:
            raise _broken(f"cannot read this response file: {str(error).lower()}", path) from None
        yield from _expanded(inner, folder, opened)


def _broken(message: str, place: str) -> SchedtreeError:
    return SchedtreeError(f"{message}; make it again, or do without: --compile-commands none", place)
