"""The pieces of HTML that panes are made of. `pane.js` gives them their behaviour."""

import json
from base64 import b64encode
from collections.abc import Iterable

from markupsafe import Markup

from ..model.support.files import encode
from ..model.views.markup import Content, element


def button(text: Content, action: str, value: object = None, **attributes: object) -> Markup:
    return element("button", text, type="button", data_do=action, data_value=value, **attributes)


def toggle(text: str, action: str, is_on: bool, value: object = None, **attributes: object) -> Markup:
    return button(text, action, value, aria_pressed=str(is_on).lower(), **attributes)


def copy_button(label: str, text: str | None = None) -> Markup:
    """Without a text, it copies the `data-content` around it."""
    content = None if text is None else b64encode(encode(text)).decode()
    return element("button", label, type="button", data_copy=True, data_content=content)


def page_button(text: str, page: str, title: str) -> Markup:
    """Turns to a tab of the explorer. It is not shown outside one."""
    return element("button", text, type="button", data_page=page, title=title)


def cell_button(text: str, code: str) -> Markup:
    """Puts the code in a new cell, by JupyterLab's own commands. It is not shown in other front ends."""
    arguments = {
        "commands": ["notebook:insert-cell-below", "notebook:replace-selection"],
        "args": {"text": code},
    }
    return element(
        "button",
        text,
        type="button",
        class_="st-in-lab",
        title="Write these steps as Python, in a new cell below",
        data_commandlinker_command="apputils:run-all-enabled",
        data_commandlinker_args=json.dumps(arguments),
    )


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
