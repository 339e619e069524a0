"""What the app can ask of a session. This runs in the child process, and answers with plain data."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...model.measure.settings import Flag
from ...model.session.export import offered_kinds
from ...model.session.journal import Steps
from ...model.session.script import Script, placed
from ...model.session.session import Session, open_file
from ...model.steps.call import Call, quote, split_words
from ...model.steps.state import State
from ...model.support.errors import SchedtreeError
from ...model.support.files import encode
from ...model.tree.writer import to_yaml
from ...model.views import details, offers, preview
from ...model.views.data import Offer, Preview, Section, Selection
from ...model.views.outline import frame_of
from ..options import Input
from .jobs import read_options, run_job
from .messages import Chart, Dot, Link, Opened, Outcome, Snapshot

_PLOTTED = 1000  # more would not fit a terminal


class Service:
    session: Session

    def __init__(self, progress: Callable[[str], None], stop: Flag) -> None:
        self._progress, self._stop = progress, stop

    def open(self, file: str, given: Input, steps: Steps, current: int, take_scripts: bool) -> Opened:
        """Load the program, take an earlier history's steps again, and then perhaps those given."""
        self.session, own = open_file(file, given.cflags, given.scop, given.format)
        lost, stopped = self._restore(steps, current), ""
        try:
            if take_scripts:
                self._take_given(own, given)
        except SchedtreeError as error:
            stopped = str(error)
        state, source = self.session.state, self.session.source
        return Opened(
            self._snapshot(0),
            source.path if source else file,
            (*([file] if own else []), *given.scripts),
            hashlib.sha256(encode(state.document.text)).hexdigest(),
            offered_kinds(state),
            state.program.notes,
            offers.catalogue(),
            lost,
            stopped,
        )

    def take(self, steps: Sequence[str], force: bool) -> Snapshot:
        return self._after(lambda: self.session.apply_all(steps, force=force))

    def branch(self, point: int, steps: Sequence[str]) -> Snapshot:
        """Take steps from a point, and follow them only if that is the current one."""
        here = self.session.history.current.number
        snapshot = self._after(lambda: self.session.jump(point).apply_all(steps))
        if here != point:
            self.session.jump(here)
        return self._snapshot(snapshot.first_entry)

    def amend(self, point: int, step: str) -> Snapshot:
        return self._after(lambda: self.session.amend(point, step))

    def undo(self) -> Snapshot:
        return self._after(self.session.undo)

    def redo(self) -> Snapshot:
        return self._after(self.session.redo)

    def jump(self, point: int) -> Snapshot:
        return self._after(lambda: self.session.jump(point))

    def offers(self, point: int, selection: Selection) -> tuple[Offer, ...]:
        return offers.offers_at(self._state(point), selection)

    def details(self, point: int, selection: Selection) -> tuple[Section, ...]:
        return details.details_of(self._state(point), selection)

    def dependences(self, point: int, selection: Selection) -> tuple[Section, ...]:
        return details.dependences_at(self._state(point), selection)

    def preview(self, point: int, step: str) -> Preview:
        return preview.preview_of(self._state(point), step)

    def peek(self, point: int, other: int) -> Preview:
        """Another point of the history, as a preview."""
        return preview.comparison(
            f"point {other}", frame_of(self._state(point)), frame_of(self._state(other))
        )

    def compare(self, first: int, second: int) -> list[tuple[str, str]]:
        from ...model.views.diff import diff_states

        return [
            (line.sign, line.text) for line in diff_states(self._state(first), self._state(second)).lines()
        ]

    def yaml(self, point: int, selection: Selection) -> tuple[str, str]:
        """A subtree's text, and the same as one word of a step."""
        text = to_yaml(self._state(point).root.descend(selection.positions).node, loop_names=True)
        return text, quote(text.rstrip())

    def preview_graft(self, point: int, selection: Selection, text: str) -> Preview:
        return self.preview(point, f"graft {Selection(selection.positions).path} {quote(text.rstrip())}")

    def chart(self, point: int, selection: Selection, settings: str, step: str) -> Chart:
        """`settings` are loops, `name=value` for parameters and `only=` statements. `step` is previewed."""
        from ...model.views.axes import default_axes
        from ...model.views.links import follow
        from ...model.views.plot import plot_of

        state = self._state(point)
        if step:
            after = Call.parse(step).apply(state)
            selection, state = follow(frame_of(state), selection, frame_of(after)), after
        words = split_words(settings)
        values = dict(word.split("=", 1) for word in words if "=" in word)
        only = [name for name in values.pop("only", "").split(",") if name]
        loops = [word for word in words if "=" not in word]
        if len(loops) > 2:
            raise SchedtreeError("the terminal plots one or two loops")
        loops = loops or default_axes(state, state.root.descend(selection.positions))
        plot = plot_of(state, loops, _numbers(values), statements=only, limit=_PLOTTED)
        dots = (
            Dot(p.position[-1], p.position[0] * (len(loops) - 1), p.instance, p.times[0], p.tile, p.shade)
            for p in plot.points
        )
        links = (
            Link(a.source, a.sink, f"{a.kind} on {a.array}" if a.array else a.kind, a.violated)
            for a in plot.arrows
        )
        return Chart(plot.loops, plot.axes, dict(plot.parameters), tuple(dots), tuple(links), plot.notes)

    def export(self, kind: str, directory: str, force: bool) -> str | bytes:
        """Paths in a script are relative to `directory`."""
        if kind == "script":
            return self.session.script(directory=directory)
        return self.session.export(kind, force)

    def check_options(self, options: str) -> None:
        read_options(options)

    def run(self, job: str, point: int, settings: str) -> Outcome:
        return run_job(job, self._state(point), settings, self._progress, self._stop)

    def _state(self, point: int) -> State:
        return self.session.history[point].state

    def _after(self, change: Callable[[], object]) -> Snapshot:
        history = self.session.history
        known, before = len(history), history.current
        try:
            change()
            return self._snapshot(known)
        except Exception:  # the app will not hear of these points, so they must not stay
            for point in reversed(history.points[known:]):
                if point.parent:
                    point.parent.children.remove(point)
                    point.parent.redo = next(reversed(point.parent.children), None)
            history.points, history.current = history.points[:known], before
            raise

    def _snapshot(self, first_entry: int) -> Snapshot:
        history, state = self.session.history, self.session.state
        entries = history.entries(first_entry)
        return Snapshot(
            frame_of(state), first_entry, entries, history.current.number, state.region, state.document.titles
        )

    def _restore(self, steps: Steps, current: int) -> tuple[str, ...]:
        """A step that no longer applies is left out, with those after it on its branch."""
        numbers, dropped, lost = [0], set(), []
        for old, (parent, step) in enumerate(steps, 1):
            self._progress(f"step {old} of {len(steps)}")
            self.session.jump(numbers[parent])
            try:
                if parent in dropped:
                    dropped.add(old)
                else:
                    self.session.apply(step, force=True)
            except SchedtreeError as error:
                dropped.add(old)
                lost.append(f"step {old}: {error}")
            numbers.append(self.session.history.current.number)
        self.session.jump(numbers[current])
        return tuple(lost)

    def _take_given(self, own: Script | None, given: Input) -> None:
        """From the start, along points that are there already as far as they agree."""
        calls = [*(own.steps if own else ()), *(s for name in given.scripts for s in Script.read(name).steps)]
        calls += [(Call.parse(step), "") for step in given.steps]
        self.session.jump(0)
        for number, (call, place) in enumerate(calls, 1):
            self._progress(f"step {number} of {len(calls)}")
            children = self.session.history.current.children
            if same := [p for p in children if p.call in (call, replace(call, force=False))]:
                self.session.jump(same[-1].number)
            else:
                with placed(place):
                    self.session.apply(call)


def _numbers(values: dict[str, str]) -> dict[str, int]:
    for name, value in values.items():
        if not re.fullmatch(r"-?[0-9]{1,18}", value):
            raise SchedtreeError(f"{name}: expected a whole number, got {value!r}")
    return {name: int(value) for name, value in values.items()}
