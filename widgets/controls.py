"""The pieces of HTML that panes are made of. `pane.js` gives them their behaviour."""

from collections.abc import Iterable

from markupsafe import Markup

from ..model.views.markup import Content, element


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
