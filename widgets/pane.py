"""The base of all views: HTML made in Python, whose buttons and forms call methods here."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

import islpy as isl
import traitlets
from anywidget import AnyWidget
from markupsafe import Markup

from ..model.errors import SchedtreeError
from ..model.session import Session, load
from ..model.views.markup import Content, element, joined
from .workbench import Workbench

Source: TypeAlias = Session | str | Path | isl.Schedule
Values: TypeAlias = Mapping[str, list[str]]  # of a form's fields, by name


def session_of(source: Source, **options: Any) -> Session:
    """`options` are those of `load` for a path, and those of `Session` for a schedule."""
    if isinstance(source, str | Path):
        return load(source, **options)
    if isinstance(source, isl.Schedule):
        return Session(source, **options)
    if not isinstance(source, Session):
        raise SchedtreeError(f"expected a session, a path or an islpy schedule, got {type(source).__name__}")
    if options:
        raise SchedtreeError(
            f"{', '.join(options)}: only for a path or a schedule; the session is loaded already"
        )
    return source


class Pane(AnyWidget):
    """An element with `data-do="x"` calls `do_x`: a button with its `data-value`, a form with its values."""

    _esm = files(__package__).joinpath("pane.js").read_text("utf-8")
    _css = files(__package__).joinpath("pane.css").read_text("utf-8")
    html = traitlets.Unicode().tag(sync=True)
    marks = traitlets.List[str]().tag(
        sync=True
    )  # the `data-at` of what is highlighted; cheaper than new HTML
    height = "360px"

    def __init__(self, source: Source, *, visible: bool = True, **widget_options: Any) -> None:
        self.bench = Workbench.of(session_of(source))
        self._visible = visible
        self._outputs: int | None = None  # that show it in a browser; None until the first does
        self._drawn_from: object = None
        # Views in one row share its width evenly.
        layout = {"height": self.height, "width": "calc(100% - 4px)", "min_width": "0"}
        super().__init__(**{"layout": layout, **widget_options})
        self.on_msg(lambda _, message, __: self._receive(message))
        self.bench.views.append(self.refresh)
        self.bench.catch_up()
        self.refresh()

    @property
    def session(self) -> Session:
        return self.bench.session

    def draw(self) -> Content:
        raise NotImplementedError

    def inputs(self) -> object:
        """All that `draw` depends on, if drawing is worth skipping while this stays equal."""
        return object()

    def marked(self) -> Iterable[str]:
        return ()

    def still(self) -> dict[str, str]:
        """By MIME type, what a saved notebook shows in the widget's place."""
        return {}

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
        """A view behind a tab costs nothing."""
        self._visible = visible

    def act(self, action: str, value: object = None) -> None:
        """What a click or an edit in the browser does."""
        self._receive({"do": action, "value": value})

    def close(self) -> None:
        if "bench" in vars(self) and self.refresh in self.bench.views:
            self.bench.views.remove(self.refresh)
        super().close()

    def do_count(self, change: int) -> None:
        """Running a cell again leaves its old widgets behind, and those should cost nothing."""
        self._outputs = (self._outputs or 0) + change

    def do_select(self, path: str) -> None:
        nodes, _, member = path.lstrip("+").partition(":")
        self.bench.select(
            tuple(int(part) for part in nodes.split("/") if part), int(member) if member else None
        )

    def do_apply(self, step: str) -> None:
        self.bench.apply(step)

    def do_dismiss(self, _: object) -> None:
        self.bench.dismiss()

    def do_cancel(self, _: object) -> None:
        self.bench.cancel()

    def _receive(self, message: Mapping[str, Any]) -> None:
        action = getattr(self, f"do_{message['do']}")
        self.bench.post(lambda: action(message.get("value")), lambda: self.send({"done": message.get("id")}))

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle = super()._repr_mimebundle_(**options)
        still = self.still()
        if svg := still.get("image/svg+xml"):  # JupyterLab shows no SVG of an untrusted notebook, but images
            source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
            still["text/html"] = str(element("img", src=source, alt=type(self).__name__))
        return bundle and ({**bundle[0], **still}, bundle[1])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.session!r}>"


def button(text: Content, action: str, value: object = None, **attributes: object) -> Markup:
    return element("button", text, type="button", data_do=action, data_value=value, **attributes)


def bar(title: Content, *controls: Content) -> Markup:
    return element("div", element("span", title, class_="st-title"), controls, class_="st-bar")


def body(*content: Content, class_: str = "", **attributes: object) -> Markup:
    """The part that scrolls."""
    return element("div", content, class_=f"st-body {class_}", **attributes)


def row(*content: Content) -> Content:
    return element("div", content, class_="st-row")


def problem(message: str) -> Content:
    return row(element("pre", message, class_="st-problem"), button("Dismiss", "dismiss"))


def menu(name: str, value: str, choices: Iterable[str], label: str) -> Markup:
    options = (element("option", choice or "–", value=choice) for choice in choices)
    return element("select", options, name=name, data_value=value, aria_label=label)


def slider(name: str, value: object, low: int, high: int, label: str) -> Markup:
    """With a box, which holds the value and can go past the slider's ends."""
    track = element(
        "input",
        type="range",
        min=low,
        max=high,
        data_value=low if value == "" else value,
        aria_label=f"{label} slider",
    )
    return element(
        "span",
        track,
        element("input", type="number", name=name, data_value=value, aria_label=label),
        class_="st-slider",
    )


def zoom_buttons() -> Content:
    names = {"−": "out", "+": "in", "Fit": "fit"}
    return [
        element("button", text, type="button", data_zoom=how, title=f"Zoom {how}")
        for text, how in names.items()
    ]
