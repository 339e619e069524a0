"""The base of all views: HTML made in Python, whose buttons and forms call methods here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.resources import files
from inspect import signature
from pathlib import Path
from typing import Any, TypeAlias

import islpy as isl
import traitlets
from anywidget import AnyWidget

from ..model.measure.measure import MeasureKind
from ..model.session.loading import load
from ..model.session.session import Session
from ..model.steps.state import State
from ..model.support.errors import SchedtreeError
from ..model.views.data import Selection
from ..model.views.markup import Content, element, joined
from .linked import LinkedViews
from .still import Still

Source: TypeAlias = Session | State | str | Path | isl.Schedule
Values: TypeAlias = Mapping[str, list[str]]  # of a form's fields, by name


_WIDGET_OPTIONS = ("layout", "tooltip", "tabbable")
# What takes a step. Such a click is meant for the state that it was made in, and is dropped in any other.
_TAKING = frozenset({"apply", "force", "repair", "submit", "take", "choose_move", "take_pasted", "restore"})


def static_text(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that every widget has, and the others."""
    own = {name: value for name, value in options.items() if name in _WIDGET_OPTIONS}
    return own, {name: value for name, value in options.items() if name not in own}


def session_of(source: Source, **options: Any) -> Session:
    """`options` are those of `load` for a path, and those of `Session` for a schedule."""
    if not isinstance(source, Session | State | str | Path | isl.Schedule):
        raise SchedtreeError(
            f"expected a session, a state, a path or an islpy schedule, got {type(source).__name__}"
        )
    for_paths, for_schedules = (list(signature(opener).parameters)[1:] for opener in (load, Session))
    taken = (
        for_paths
        if isinstance(source, str | Path)
        else for_schedules
        if isinstance(source, isl.Schedule)
        else []
    )
    for name in (name for name in options if name not in taken):
        if name in (*for_paths, *for_schedules):
            kind = "a path" if name in for_paths else "a schedule"
            raise SchedtreeError(f"{name}: only for {kind}, and this is a {type(source).__name__}")
        raise SchedtreeError(
            f"there is no option {name}" + ("; it is spelled colour" if name == "color" else "")
        )
    if isinstance(source, str | Path):
        return load(source, **options)
    return source if isinstance(source, Session) else Session(source, **options)


class WidgetPane(AnyWidget):
    """An element with `data-do="x"` calls `do_x`: a button with its `data-value`, a form with its values."""

    _esm = static_text("pane.js")
    _css = static_text("pane.css")
    html = traitlets.Unicode().tag(sync=True)
    # The `data-at` of what is highlighted, which is cheaper to send than new HTML.
    marks = traitlets.List[str]().tag(sync=True)
    point = traitlets.Int().tag(sync=True)  # of the history, that the HTML was drawn at
    height = "360px"

    def __init__(self, source: Source, *, visible: bool = True, **options: Any) -> None:
        widget_options, load_options = split_options(options)
        self.linked = LinkedViews.of(session_of(source, **load_options))
        self.bench = self.linked.bench
        self.linked.catch_up()
        self.check_arguments()
        self._visible = visible
        self._outputs: int | None = None  # that show it in a browser; None until the first does
        self._drawn_from: object = None
        # Views in one row share its width evenly.
        layout = {"height": self.height, "width": "calc(100% - 4px)", "min_width": "0"}
        super().__init__(**{"layout": layout, **widget_options})
        self.on_msg(lambda _, message, __: self._receive(message))
        self.linked.views.append(self.refresh)
        self.refresh()

    @property
    def session(self) -> Session:
        return self.linked.session

    @property
    def state(self) -> State:
        return self.linked.state

    def check_arguments(self) -> None:
        """Raise SchedtreeError for an argument that does not suit the session."""

    def draw(self) -> Content:
        raise NotImplementedError

    def inputs(self) -> object:
        """All that `draw` depends on, if drawing is worth skipping while this stays equal."""
        return object()

    def marked(self) -> Iterable[str]:
        return ()

    def still(self) -> dict[str, str]:
        """By MIME type, what stands for the view where widgets do not work."""
        return {}

    def snapshot(self) -> Still:
        """The view as it is now. It follows no later step, and shows in a saved notebook."""
        self._outputs = self._outputs or 0  # the widget itself may never be shown
        self.linked.catch_up()
        if not (data := self.still()):
            raise SchedtreeError(f"{type(self).__name__} has no snapshot")
        return Still(data, type(self).__name__)

    def refresh(self) -> None:
        if not self._visible or self._outputs == 0:
            return
        with self.hold_sync():
            if (inputs := self.inputs()) != self._drawn_from:
                try:
                    self.html = str(joined(self.draw()))
                except SchedtreeError as error:
                    self.html = str(element("pre", str(error), class_="st-body st-faint"))
                self._drawn_from = inputs
            self.marks, self.point = list(self.marked()), self.bench.point

    def set_visible(self, visible: bool) -> None:
        """A view that is not visible, as behind a tab, is not drawn."""
        self._visible = visible

    def act(self, action: str, value: object = None, point: int | None = None) -> None:
        """What a click or an edit in the browser does, while that shows `point`."""
        self._receive({"do": action, "value": value, "point": point})

    def close(self) -> None:
        if "linked" in vars(self) and self.refresh in self.linked.views:
            self.linked.views.remove(self.refresh)
        super().close()

    def do_count(self, change: int) -> None:
        """Count the outputs that show this view. One that a rerun cell left behind has none, and is not drawn."""
        self._outputs = (self._outputs or 0) + change
        if not self._outputs:
            self.linked.end_runs_of(self)

    def do_select(self, path: str) -> None:
        nodes, _, member = path.lstrip("+").partition(":")
        self.linked.select(
            tuple(int(part) for part in nodes.split("/") if part), int(member) if member else None
        )

    def do_apply(self, step: str) -> None:
        self.linked.apply(step)

    def do_take(self, _: object) -> None:
        if self.bench.draft:
            self.linked.apply(self.bench.draft)

    def do_run(self, kind: MeasureKind) -> None:
        self.linked.run(kind, self)

    def do_walk(self, key: str) -> None:
        """Up and down go through a band's loops, left and right to the next branch."""
        frame, (positions, member) = self.bench.shown
        count = len(frame.row(Selection(positions)).loops)
        if key == "ArrowUp":
            self.linked.select(*((positions, member - 1) if member else (positions[:-1], len(frame.rows))))
        elif key == "ArrowDown":
            if member is not None and member + 1 < count:
                self.linked.select(positions, member + 1)
            elif (*positions, 0) in frame.row_numbers:
                self.linked.select((*positions, 0))
        else:
            by = 1 if key == "ArrowRight" else -1
            for depth in reversed(range(len(positions))):
                if (sibling := (*positions[:depth], positions[depth] + by)) in frame.row_numbers:
                    self.linked.select((*sibling, *positions[depth + 1 :]))
                    break

    def do_dismiss(self, _: object) -> None:
        self.linked.dismiss()

    def do_cancel(self, _: object) -> None:
        if job := self.linked.job:
            self.bench.jobs.cancel(job.group)

    def _receive(self, message: Mapping[str, Any]) -> None:
        action = getattr(self, f"do_{message['do']}")

        def act() -> None:
            is_overtaken = message.get("point") not in (None, self.bench.point) or self.bench.jobs.has(
                "change"
            )
            if not (is_overtaken and message["do"] in _TAKING):
                action(message.get("value"))

        self.linked.post(act, lambda: self.send({"done": message.get("id")}))

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle = super()._repr_mimebundle_(**options)
        with suppress(SchedtreeError):  # the widget says what is wrong
            return bundle and ({**bundle[0], **self.still()}, bundle[1])
        return bundle

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.session!r}>"
