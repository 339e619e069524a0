"""The resume journal: a session's branching history, written as it grows. docs/app.md has the format."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import platformdirs

from ..support.errors import SchedtreeError
from ..support.files import split_location
from .answers import KeptResult
from .records import FORMAT, FORMAT_1, RecordedCode, read_record

Steps = Sequence[tuple[int, str]]  # for each point after the start, its parent and its step


class RunNotes(NamedTuple):
    """The run options as they were typed, and what runs found, by point and kind."""

    options: str = ""
    results: Mapping[tuple[int, str], KeptResult] = {}


def state_directory() -> Path:
    return Path(os.environ.get("SCHEDTREE_STATE") or platformdirs.user_state_dir("schedtree"))


@dataclass(frozen=True)
class Unfinished:
    """The journal of an earlier session that ended with unsaved steps."""

    path: Path
    modified: float
    cflags: tuple[str, ...]
    scop: int | None
    format: str | None
    digest: str  # of the program's text at that time
    steps: Steps
    current: int
    code: RecordedCode  # what the names in the steps mean
    runs: RunNotes

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()


class Journal:
    """The journal of a running session. Its file appears with the first record, and is locked until it is closed."""

    def __init__(self, file: str, cflags: Sequence[str], scop: int | None, format: str | None, digest: str):
        self._prefix = _prefix(file)
        self._header = {"journal": FORMAT, "file": _real_file(file), "cflags": list(cflags)}
        self._header |= {"scop": scop, "format": format, "digest": digest}
        self._stream: BinaryIO | None = None
        self._path: Path | None = None
        self._written = 0
        self._code: RecordedCode | None = None  # as last written
        self._runs = RunNotes()  # the same

    @property
    def path(self) -> Path | None:
        """The file, from the first record until it is closed."""
        return self._path

    def record(
        self, steps: Steps, current: int, code: RecordedCode | None = None, runs: RunNotes | None = None
    ) -> None:
        """Append what is new in `steps`, which is the whole history, in the record of its code, and in `runs`."""
        records: list[object] = [{"from": parent, "step": step} for parent, step in steps[self._written :]]
        if code and code != self._code:
            records.insert(0, {"code": list(code.lines())})
        runs = runs or self._runs
        if runs.options != self._runs.options:
            records.append({"options": runs.options})
        for (point, kind), result in runs.results.items():
            if self._runs.results.get((point, kind)) != result:
                records.append({"ran": point, "kind": kind, **result._asdict()})
        try:
            if self._stream is None:
                records.insert(0, self._header)
                self._stream = self._create()
            self._stream.write("".join(f"{json.dumps(r)}\n" for r in (*records, {"at": current})).encode())
            self._stream.flush()
        except OSError as error:
            self.close(keep=True)  # the next record starts a whole new file
            raise SchedtreeError(
                f"cannot keep the journal in {state_directory()}: {error.strerror}; save your steps"
            ) from None
        self._written, self._code, self._runs = len(steps), code, runs

    def close(self, *, keep: bool) -> None:
        stream, path = self._stream, self._path
        self._stream, self._path, self._written, self._code = None, None, 0, None
        self._runs = RunNotes()
        with suppress(OSError):
            if path and not keep:
                path.unlink()
        with suppress(OSError):
            if stream:
                stream.close()

    def _create(self) -> BinaryIO:
        state_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(".jsonl", self._prefix, state_directory())
        self._path = Path(name)
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        return os.fdopen(descriptor, "wb")


def unfinished(file: str) -> list[Unfinished]:
    """The journals of a file that no running session holds, newest first."""
    found = []
    for path in state_directory().glob(f"{_prefix(file)}*.jsonl"):
        with suppress(OSError, ValueError, LookupError, TypeError), open(path, "rb") as stream:
            if not _is_held(stream):
                found.append(_read(path, stream))
    return sorted((each for each in found if each.steps), key=lambda each: -each.modified)


def _is_held(stream: BinaryIO) -> bool:
    try:
        fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _read(path: Path, stream: BinaryIO) -> Unfinished:
    header = json.loads(stream.readline())
    if header["journal"] not in (1, FORMAT):
        raise ValueError("another version")
    code = FORMAT_1 if header["journal"] == 1 else RecordedCode()
    steps: list[tuple[int, str]] = []
    current, options, results = 0, "", {}
    # Up to the first damaged line, which a crash in the middle of a write leaves.
    with suppress(ValueError, LookupError, TypeError, SchedtreeError):
        for record in map(json.loads, stream):
            if "code" in record:
                code = read_record(map(str, record["code"]), str(path))
                continue
            if "options" in record:
                options = str(record["options"])
                continue
            if "ran" in record:
                results[int(record["ran"]), str(record["kind"])] = KeptResult(
                    str(record["badge"]), str(record["text"])
                )
                continue
            point = int(record["at" if "at" in record else "from"])
            if not 0 <= point <= len(steps):
                break
            if "at" not in record:
                steps.append((point, str(record["step"])))
            current = point if "at" in record else len(steps)
    flags, modified = tuple(map(str, header["cflags"])), path.stat().st_mtime
    return Unfinished(
        path,
        modified,
        flags,
        header["scop"],
        header["format"],
        header["digest"],
        steps,
        current,
        code,
        RunNotes(options, results),
    )


def _real_file(file: str) -> str:
    return os.path.realpath(split_location(file)[0])


def _prefix(file: str) -> str:
    return f"{hashlib.sha256(os.fsencode(_real_file(file))).hexdigest()[:16]}-"
