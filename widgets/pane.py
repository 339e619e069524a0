"""The base of all views: HTML made in Python, whose buttons and forms call methods here."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

import islpy as isl
import traitlets
from anywidget import AnyWidget

from ..model.session.session import Session, load
from ..model.steps.state import State
from ..model.support.errors import SchedtreeError
from ..model.views.markup import Content, element, joined
from .linked import LinkedViews

Source: TypeAlias = Session | State | str | Path | isl.Schedule
Values: TypeAlias = Mapping[str, list[str]]  # of a form's fields, by name


def session_of(source: Source, **options: Any) -> Session:
    """`options` are those of `load` for a path, and those of `Session` for a schedule."""
    if isinstance(source, str | Path):
        return load(source, **options)
    if isinstance(source, isl.Schedule):
        return Session(source, **options)
    if not isinstance(source, Session | State):
        raise SchedtreeError(
            f"expected a session, a state, a path or an islpy schedule, got {type(source).__name__}"
        )
    if options:
        raise SchedtreeError(
            f"{', '.join(options)}: only for a path or a schedule; the session is loaded already"
        )
    return Session(source) if isinstance(source, State) else source


class Still:
    """A view's content at one moment, which a notebook shows without a widget or a kernel."""

    def __init__(self, data: dict[str, str], name: str) -> None:
        self.data, self._name = data, name
        if svg := data.get("image/svg+xml"):  # JupyterLab shows no SVG of an untrusted notebook, but images
            source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
            data["text/html"] = str(element("img", src=source, alt=name))

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return self.data

    def __repr__(self) -> str:
        return f"<{self._name}>"


class WidgetPane(AnyWidget):
    """An element with `data-do="x"` calls `do_x`: a button with its `data-value`, a form with its values."""

    _esm = files(__package__).joinpath("pane.js").read_text("utf-8")
    _css = files(__package__).joinpath("pane.css").read_text("utf-8")
    html = traitlets.Unicode().tag(sync=True)
    # The `data-at` of what is highlighted, which is cheaper to send than new HTML.
    marks = traitlets.List[str]().tag(sync=True)
    height = "360px"

    def __init__(self, source: Source, *, visible: bool = True, **widget_options: Any) -> None:
        self.linked = LinkedViews.of(session_of(source))
        self.bench = self.linked.bench
        self._visible = visible
        self._outputs: int | None = None  # that show it in a browser; None until the first does
        self._drawn_from: object = None
        # Views in one row share its width evenly.
        layout = {"height": self.height, "width": "calc(100% - 4px)", "min_width": "0"}
        super().__init__(**{"layout": layout, **widget_options})
        self.on_msg(lambda _, message, __: self._receive(message))
        self.linked.views.append(self.refresh)
        self.linked.catch_up()
        self.refresh()

    @property
    def session(self) -> Session:
        return self.linked.session

    @property
    def state(self) -> State:
        return self.linked.state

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
            self.marks = list(self.marked())

    def set_visible(self, visible: bool) -> None:
        """A view that is not visible, as behind a tab, is not drawn."""
        self._visible = visible

    def act(self, action: str, value: object = None) -> None:
        """What a click or an edit in the browser does."""
        self._receive({"do": action, "value": value})

    def close(self) -> None:
        if "linked" in vars(self) and self.refresh in self.linked.views:
            self.linked.views.remove(self.refresh)
        super().close()

    def do_count(self, change: int) -> None:
        """Count the outputs that show this view. One that a rerun cell left behind has none, and is not drawn."""
        self._outputs = (self._outputs or 0) + change

    def do_select(self, path: str) -> None:
        nodes, _, member = path.lstrip("+").partition(":")
        self.linked.select(
            tuple(int(part) for part in nodes.split("/") if part), int(member) if member else None
        )

    def do_apply(self, step: str) -> None:
        self.linked.apply(step)

    def do_dismiss(self, _: object) -> None:
        self.linked.dismiss()

    def do_cancel(self, _: object) -> None:
        if job := self.linked.job:
            self.bench.jobs.cancel(job.group)

    def _receive(self, message: Mapping[str, Any]) -> None:
        action = getattr(self, f"do_{message['do']}")
        self.linked.post(lambda: action(message.get("value")), lambda: self.send({"done": message.get("id")}))

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle = super()._repr_mimebundle_(**options)
        with suppress(SchedtreeError):  # the widget says what is wrong
            return bundle and ({**bundle[0], **Still(self.still(), type(self).__name__).data}, bundle[1])
        return bundle

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.session!r}>"
