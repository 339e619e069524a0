"""Reading and writing users' files."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from .. import limits
from .errors import SchedtreeError


def read_bytes(path: str | Path, most: int = 0) -> bytes:
    """The content of a file; `-` is standard input. `most` replaces the usual limit."""
    most = most or limits.FILE_BYTES
    try:
        with open(0, "rb", closefd=False) if str(path) == "-" else open(path, "rb") as stream:
            data = stream.read(most + 1)
    except (OSError, ValueError) as error:
        raise SchedtreeError(f"cannot read it: {getattr(error, 'strerror', error)}", str(path)) from None
    if len(data) > most:
        raise SchedtreeError(f"larger than the limit of {most >> 20} MiB", str(path))
    return data


def read_named_file(path: str | Path, most: int = 0) -> bytes:
    """Read a file that a script names. It has to be a regular one, since a pipe could block for ever."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise SchedtreeError("cannot read it: not a regular file", str(path))
    return read_bytes(os.path.join(".", path) if str(path) == "-" else path, most)


def split_location(path: str) -> tuple[str, str | None]:
    """Split FILE:FUNCTION or FILE:LINE, with or without a column. An existing file of that name wins."""
    if not os.path.lexists(path):
        for colon in reversed(list(re.finditer(":", path))):
            file, where = path[: colon.start()], path[colon.end() :]
            if where and "/" not in where and (file == "-" or os.path.lexists(file)):
                line = re.fullmatch(r"([0-9]+)(:[0-9]*){0,2}", where)
                return file, line[1] if line else where
    return path, None


def real_path(path: str | Path) -> Path:
    """The path with symbolic links followed. Unlike `Path.resolve`, a loop of links is left for `open` to report."""
    return Path(os.path.realpath(path))


def relative_path(path: str, directory: Path) -> str:
    """The path relative to where the directory really is, since that is where its `..` leads."""
    return os.path.relpath(real_path(Path(path).parent) / Path(path).name, real_path(directory))


def decode(data: bytes, name: str) -> str:
    """UTF-8 text with plain newlines."""
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SchedtreeError("not UTF-8 text; save the file as UTF-8", f"{name}:{line}") from None


def encode(text: str) -> bytes:
    """Bytes of a C file that were not UTF-8 travel as surrogates and come back unchanged."""
    return text.encode("utf-8", "surrogateescape")


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Either the whole new content is in place afterwards, or the old file is untouched."""
    data = encode(content) if isinstance(content, str) else content
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # a device or a pipe cannot be replaced
            return
        target = real_path(path)
        with suppress(FileNotFoundError):
            target.stat()  # refuses a loop of links, which would otherwise be replaced
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            with open(draft, "xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SchedtreeError(f"cannot write it: {error.strerror}", str(path)) from None
