"""The iteration space, before and after a step."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

from ..model.session.session import Session
from ..model.steps.state import State
from ..model.support.errors import SchedtreeError
from ..model.views.axes import axis_choices, default_axes, find_axes
from ..model.views.formulas import formula_of
from ..model.views.markup import Content, element, shortened
from ..model.views.plot import Plot, check_parameters, plot_of
from ..model.views.plot_svg import Arrows, Colour, figure_svg, plot_svgs
from .controls import body, menu, slider, zoom_buttons
from .pane import Source, Values, WidgetPane
from .still import picture_still

_SLIDER_END = 48


class IterationSpace(WidgetPane):
    """The previewed step, or else the last one, with the state before it.

    `before` can be a state to compare with, a session as it is now, or false for none. Without `loops`, the axes
    follow the selection.
    """

    height = "450px"

    def __init__(
        self,
        source: Source,
        loops: Sequence[str] = (),
        parameters: Mapping[str, int] | None = None,
        *,
        colour: Colour = "auto",
        arrows: Arrows = "flow",
        before: bool | State | Session = True,
        **options: Any,
    ) -> None:
        for name, value, kind in ("colour", colour, Colour), ("arrows", arrows, Arrows):
            if value not in get_args(kind):
                raise SchedtreeError(f"{name}: expected one of {', '.join(get_args(kind))}, got {value!r}")
        self._loops = tuple(loops.split() if isinstance(loops, str) else loops)
        self._parameters = dict(parameters or {})
        self._looks: dict[str, Any] = {"colour": colour, "arrows": arrows, "turn": 25}
        if not isinstance(before, bool | State | Session):
            raise SchedtreeError(f"before: expected a state, a session or False, got {type(before).__name__}")
        self._before = before.state if isinstance(before, Session) else before
        self._offered: tuple[Sequence[str], Mapping[str, int]] = ((), {})  # what the controls were drawn with
        super().__init__(source, **options)

    def check_arguments(self) -> None:
        if self._loops:
            find_axes(self.state, self._loops)
        check_parameters(self.state, self._parameters)

    @property
    def plot(self) -> Plot:
        """The geometry of the state after the step."""
        state = self.linked.shown_state
        return plot_of(state, self._axes(state), self._parameters)

    def svg(self) -> str:
        """The plots as a file for a paper."""
        state = self.linked.shown_state
        return figure_svg(self._plots(state, self._axes(state)), **self._looks)

    def inputs(self) -> object:
        bench = self.bench
        return self.state, bench.selection, bench.preview, self._loops, {**self._parameters}, {**self._looks}

    def draw(self) -> Content:
        state = self.linked.shown_state
        axes = self._axes(state)
        try:
            plots = self._plots(state, axes)
        except SchedtreeError as error:  # the controls stay, to choose again
            controls = self._controls(state, axes, {**self._offered[1], **self._parameters}) if axes else None
            return [controls, body(element("p", str(error), class_="st-faint"))]
        after = plots[-1][1]
        pictures = plot_svgs([plot for _, plot in plots], **self._looks)
        figures = [
            element("figure", element("figcaption", shortened(title, 64)), picture)
            for (title, _), picture in zip(plots, pictures, strict=True)
        ]
        count = max(plot.instances for _, plot in plots)
        version = hash((state, after.loops, *after.parameters.values()))
        player = [
            element(
                "button", "Play", type="button", data_play=True, title="Run through the instances in order"
            ),
            element(
                "input",
                type="range",
                min=0,
                max=count,
                data_value=count,
                data_version=version,
                data_clock=True,
                aria_label="Execution order",
            ),
            element("output"),
            zoom_buttons(),
        ]
        return [
            self._controls(state, axes, after.parameters),
            body(figures, class_="st-canvas st-plots", data_least_zoom=0.3),
            element("div", player, class_="st-player"),
        ]

    def still(self) -> dict[str, str]:
        state = self.linked.shown_state
        plots = self._plots(state, self._axes(state))
        on_paper, on_page = (figure_svg(plots, **self._looks, on_white=each) for each in (True, False))
        return picture_still(on_paper, on_page, "An iteration space")

    def do_set(self, values: Values) -> None:
        """Only what the user changed is pinned; the rest goes on following the selection and the state."""
        axes, parameters = self._offered
        if (loops := tuple(filter(None, values["axis"]))) != tuple(axes):
            self._loops = loops
        texts = {name: values.get(f"size {name}", [""])[0] for name in parameters}
        sizes = {**parameters, **{n: int(t) for n, t in texts.items() if re.fullmatch(r"-?[0-9]{1,18}", t)}}
        if sizes != parameters:  # all of them, or one slider would move the others
            self._parameters |= sizes
        self._looks |= {"colour": values["colour"][0], "arrows": values["arrows"][0]}
        if "turn" in values:
            self._looks["turn"] = int(values["turn"][0])

    def _plots(self, state: State, axes: Sequence[str]) -> list[tuple[str, Plot]]:
        """The plots to show with their titles: perhaps an earlier state, and then `state`."""
        point, after = self.session.history.current, _labelled(state, plot_of(state, axes, self._parameters))
        if isinstance(self._before, State):
            earlier, title = self._before, "After"
        elif state is not self.state:
            earlier, title = self.state, f"Preview of {self.bench.draft}"
        elif point.parent:
            earlier, title = point.parent.state, f"After {point.step}"
        else:
            return [("", after)]
        before = _counterpart(earlier, after) if self._before else None
        return [("Before", before), (title, after)] if before else [(title, after)]

    def _axes(self, state: State) -> Sequence[str]:
        with suppress(SchedtreeError):  # a step can take a chosen loop away
            for loop in self._loops:
                find_axes(state, [loop])
            if self._loops:
                return self._loops
        return default_axes(state, state.root.descend(self.bench.shown[1].positions))

    def _controls(self, state: State, axes: Sequence[str], parameters: Mapping[str, int]) -> Content:
        self._offered = axes, parameters
        choices = list(dict.fromkeys(["", *axis_choices(state, axes), *axes]))
        menus = [menu("axis", axis, choices, f"axis {n + 1}") for n, axis in enumerate([*axes, "", ""][:3])]
        controls: list[Content] = [("axes", menus)]
        controls += [
            (name, menu(name, self._looks[name], get_args(kind), name))
            for name, kind in (("colour", Colour), ("arrows", Arrows))
        ]
        controls += [
            (name, slider(f"size {name}", value, 0, _SLIDER_END, name)) for name, value in parameters.items()
        ]
        if len(axes) == 3:
            angle = element(
                "input",
                type="range",
                name="turn",
                min=5,
                max=85,
                data_value=self._looks["turn"],
                aria_label="turn",
            )
            controls.append(("turn", angle))
        return element(
            "form",
            [element("span", each) for each in controls],
            data_do="set",
            class_="st-controls",
            novalidate=True,
        )


def _labelled(state: State, plot: Plot) -> Plot:
    """An axis that has a counter's name but other values, as after a skew, is labelled with its formula."""
    formulas = (formula_of(state.program, loop) for loop in find_axes(state, plot.loops))
    labels = (
        formula if name in re.findall(r"\w+", formula) else name
        for name, formula in zip(plot.axes, formulas, strict=True)
    )
    return replace(plot, axes=tuple(labels))


def _counterpart(earlier: State, after: Plot) -> Plot | None:
    """Plot an earlier state with the same statements and sizes, and on the same axes if it has them."""
    for loops in after.loops, ():
        with suppress(SchedtreeError):
            return _labelled(earlier, plot_of(earlier, loops, after.parameters, statements=after.statements))
    return None
