"""A notebook's steps that no cell holds: they are kept in the journal, restored, pasted, and written as Python."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..support.errors import SchedtreeError
from ..support.files import encode, relative_path
from ..tree.writer import to_yaml
from .answers import SavedHistory
from .journal import Journal, Unfinished, unfinished
from .records import RecordedCode
from .renaming import Renaming
from .resume import restore_history
from .script import Script
from .service import Service
from .session import Session


class KeptSteps:
    """The journal of one session, and those that earlier sessions of the same program left.

    No file stays open: a kernel never says that a session is over, and its forked children would hold the lock.
    """

    def __init__(self, session: Session) -> None:
        self._session, start = session, session.history[0].state
        document = start.document
        self._file = session.source.path if session.source else document.name
        if not document.text or start.tree is not document.region(start.region).tree:
            self._file += f"@{_digest(to_yaml(start.tree))}"  # no file holds this tree
        self._digest = _digest(document.text)
        self._path: Path | None = None
        self._earlier = [each for each in unfinished(self._file) if self._is_same_program(each)]

    @property
    def offer(self) -> Unfinished | None:
        """The newest earlier journal with steps that this session lacks."""
        while self._earlier and self._has_steps_of(self._earlier[0]):
            self.discard_offer()
        return next(iter(self._earlier), None)

    def discard_offer(self) -> None:
        if self._earlier:
            self._earlier.pop(0).discard()

    def record(self) -> None:
        """Write the whole history, in place of what was written before."""
        session, source = self._session, self._session.source
        region = session.history[0].state.region
        journal = Journal(self._file, source.cflags if source else (), region, None, self._digest)
        steps = [(point.parent.number, point.step) for point in session.history.points if point.parent]
        journal.record(steps, session.history.current.number, session.recorded_code())
        previous, self._path = self._path, journal.path
        journal.close(keep=True)
        if previous:
            with suppress(OSError):
                previous.unlink()

    def _is_same_program(self, earlier: Unfinished) -> bool:
        """All cells of a folder have one name, so an edited cell is known by a statement that it still has."""
        session = self._session
        if (earlier.scop or 0) != session.history[0].state.region:
            return False
        if session.source or earlier.digest == self._digest:
            return True
        return not _statement_texts(earlier.code).isdisjoint(_statement_texts(session.recorded_code()))

    def _has_steps_of(self, earlier: Unfinished) -> bool:
        points = [self._session.history[0]]
        for parent, step in earlier.steps:
            if not (same := [child for child in points[parent].children if child.step == step]):
                return False
            points.append(same[-1])
        return True


def restore_steps(service: Service, saved: SavedHistory) -> tuple[str, ...]:
    """Add an earlier history to the session's. Returns why each step that was left out no longer applies."""
    session = service.session
    start = session.history[0].state
    renaming = Renaming(saved.code or RecordedCode(), start.document)
    if renaming.region(start.region) != start.region:
        raise SchedtreeError("the steps were taken on another region of the file")
    lost = restore_history(session, renaming, saved.steps, saved.current, lambda _: None, merges=True)
    session.add_notes(renaming.notes)
    return lost


def pasted_steps(service: Service, text: str) -> list[str]:
    """A script's steps in today's names, for the loaded program whatever its `load` line says.

    They are tried on a copy of the session, so that an error names its line and changes nothing.
    """
    script, state = Script.parse(text, "pasted"), service.session.state
    code = RecordedCode() if script.code.is_format_1 else script.code
    trial = Session(state).replay(replace(script, source=None, code=code))
    region = trial.history[0].state.region
    return [*([f"region {region}"] if region != state.region else []), *map(str, trial.history.current.calls)]


def python_cell(session: Session, name: str | None) -> str:
    """Python that leads to the current state, however often it is run. `name` is how cells reach the session."""
    lines = [f"{name}.jump(0)"]
    if name is None:
        name, source = "s", session.source
        lines = ["# `s` is a session of the same program.", "s.jump(0)"]
        if source:
            arguments = [repr(relative_path(source.path, Path()))]
            arguments += [f"cflags={list(source.cflags)!r}"] if source.cflags else []
            arguments += [f"scop={source.scop}"] if source.scop else []
            lines = ["import schedtree", "", f"s = schedtree.load({', '.join(arguments)})"]
    lines += [f"{name}.apply({str(call.relative_to(Path()))!r})" for call in session.history.current.calls]
    return "\n".join(lines)


def _statement_texts(code: RecordedCode) -> set[str]:
    return {statement.text for region in code.regions for statement in region.statements}


def _digest(text: str) -> str:
    return hashlib.sha256(encode(text)).hexdigest()
