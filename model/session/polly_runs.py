"""Keeps the records of `schedtree polly` in the user's state folder, each with the command that made it.

The command is kept apart from the record, so that a record from someone else can never run anything.
"""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ..ir.document import Document, digest_of
from ..support.errors import SchedtreeError
from ..support.files import read_bytes, real_path, write_atomically

if TYPE_CHECKING:
    from ..formats.polly_run import PollyRun
    from ..measure.polly_clang import ClangCommand

_COMMAND = "command.json"


def _runs_folder() -> Path:
    from .journal import state_directory  # few commands need it, and all import this module

    return state_directory() / "polly"


def keep_run(command: ClangCommand, run: PollyRun) -> Path:
    """The path of the record. It is the same for the same command, so that scripts find it again."""
    text = json.dumps(asdict(command))
    folder = _runs_folder().absolute() / digest_of([text])
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SchedtreeError(f"cannot keep the run there: {error.strerror}", str(folder)) from None
    write_atomically(folder / _COMMAND, text)
    write_atomically(path := folder / f"{Path(command.source).stem}.polly", run.text)
    return path


def is_own_run(document: Document) -> bool:
    if document.format != "polly-run":
        return False
    return real_path(document.name).parent.parent == real_path(_runs_folder())


def command_of(document: Document) -> ClangCommand:
    from ..measure.polly_clang import ClangCommand

    if not is_own_run(document):
        raise SchedtreeError(
            "only a file that was opened with `schedtree polly` can be exported as an object"
        )
    return ClangCommand(**json.loads(read_bytes(real_path(document.name).parent / _COMMAND)))


def result_steps(
    run: PollyRun, path: Path, region: int, *, from_input: bool, with_others: bool
) -> tuple[int, list[str]]:
    """The region to start in, and the steps that give `region` Polly's result, after perhaps the others."""
    from ..steps.call import Call

    changed = [number for number, each in enumerate(run.regions) if each.printed]
    order = [*(number for number in changed if with_others and number != region), region]
    steps: list[str] = []
    for number in order:
        if steps:
            steps.append(f"region {number}")
        if number in changed and not (from_input and number == region):
            steps.append(str(Call("use-tree", (str(path),), force=True)))
    return order[0], steps
