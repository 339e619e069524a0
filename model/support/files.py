"""Reading and writing users' files."""

import os
import shutil
from pathlib import Path

from .. import limits
from .errors import SchedtreeError


def read_bytes(path: str | Path) -> bytes:
    """The content of a file; `-` is standard input."""
    try:
        with open(0, "rb", closefd=False) if str(path) == "-" else open(path, "rb") as stream:
            data = stream.read(limits.FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise SchedtreeError(f"cannot read it: {getattr(error, 'strerror', error)}", str(path)) from None
    if len(data) > limits.FILE_BYTES:
        raise SchedtreeError(f"larger than the limit of {limits.FILE_BYTES >> 20} MiB", str(path))
    return data


def read_named_file(path: str | Path) -> bytes:
    """A file that a script names. A pipe or a terminal could keep the reader waiting for ever."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise SchedtreeError("cannot read it: not a regular file", str(path))
    return read_bytes(os.path.join(".", path) if str(path) == "-" else path)


def relative_path(path: str, directory: Path) -> str:
    """From where the directory really is, since that is where its `..` leads."""
    return os.path.relpath(Path(path).parent.resolve() / Path(path).name, directory.resolve())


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
        target = Path(os.path.realpath(path))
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
