"""An iteration-space plot as SVG. The first axis points up, the last to the right."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import cos, hypot, radians, sin
from typing import Literal

from markupsafe import Markup

from .markup import GREY, PALETTE, RED, Content, element, joined, shortened
from .plot import Plot, Point

Colour = Literal["auto", "statement", "tile", "order"]
Arrows = Literal["all", "flow", "violated", "order", "none"]
XY = tuple[float, float]
Drawing = tuple[Content, float, float]  # with its width and height

_WIDTH, _WIDTH_ALONE, _HEIGHT, _MARGIN, _WIDEST_CELL = 460, 800, 340, 38, 46
_TITLE_LINE, _LEGEND_LINE = 24, 17
_MOST_ARROWS = 1500  # more would hide the points; violated ones are drawn all the same
_DASHES = {"anti": "5 3", "output": "1.5 2.5"}


class _Canvas:
    """Where positions land. Three axes are seen at an angle."""

    def __init__(self, plot: Plot, width: int, turn: int, widest_cell: float = _WIDEST_CELL) -> None:
        self.bounds = plot.bounds
        self.directions = [(0.0, -1.0), (1.0, 0.0)][-len(plot.axes) :]
        if len(plot.axes) == 3:
            angle = radians(turn)
            depth, across = (1.8 * sin(angle), -0.42 * cos(angle)), (1.8 * cos(angle), 0.42 * sin(angle))
            _, deep, wide = (high - low for low, high in self.bounds)
            # Layers stand clear of each other, unless they would get too small.
            self.directions = [(0.0, -min(0.6 - deep * depth[1] + wide * across[1], 4.0)), depth, across]
        spans = [
            [(high - low) * d[i] for (low, high), d in zip(self.bounds, self.directions, strict=True)]
            for i in (0, 1)
        ]
        rims = [sum(abs(direction[i]) for direction in self.directions[-2:]) or 1 for i in (0, 1)]
        sizes = [sum(map(abs, span)) + rim for span, rim in zip(spans, rims, strict=True)]
        self.cell = min(widest_cell, (width - 1.6 * _MARGIN) / sizes[0], (_HEIGHT - 1.4 * _MARGIN) / sizes[1])
        self.origin = [
            (rim / 2 - sum(v for v in span if v < 0)) * self.cell
            for span, rim in zip(spans, rims, strict=True)
        ]
        self.origin = [self.origin[0] + _MARGIN, self.origin[1] + 0.5 * _MARGIN]
        self.width, self.height = sizes[0] * self.cell + 1.6 * _MARGIN, sizes[1] * self.cell + 1.4 * _MARGIN

    def at(self, position: Sequence[float]) -> XY:
        x, y = self.origin
        for value, (low, _), (right, down) in zip(position, self.bounds, self.directions, strict=True):
            x, y = x + (value - low) * right * self.cell, y + (value - low) * down * self.cell
        return x, y


def plot_svgs(
    plots: Sequence[Plot], colour: Colour = "auto", arrows: Arrows = "all", turn: int = 25
) -> list[Markup]:
    """For a page, whose colour the text takes. Each point has its times in `data-times`, and if
    there are several, the instances that run then in `data-instances`."""
    return [_svg(*drawing, "currentColor") for drawing in _drawings(plots, colour, arrows, turn)]


def figure_svg(
    plots: Sequence[tuple[str, Plot]],
    colour: Colour = "auto",
    arrows: Arrows = "all",
    turn: int = 25,
    on_white: bool = True,
) -> str:
    """A file with plots side by side, each with its title and its parameters."""
    parts = [element("rect", width="100%", height="100%", fill="white")] if on_white else []
    left, bottom = 0.0, 0.0
    top = _TITLE_LINE * any(title for title, _ in plots)
    drawings = _drawings([_with_sizes(plot) for _, plot in plots], colour, arrows, turn)
    for (title, _), (content, width, height) in zip(plots, drawings, strict=True):
        title = shortened(title, 56)
        heading = element("text", title, x=8, y=-8, font_size=13, font_weight="bold") if title else None
        parts.append(element("g", heading, content, transform=f"translate({left:.0f} {top})"))
        left, bottom = left + max(width, 8 * len(title) + 16), max(bottom, top + height)
    return str(_svg(parts, left, bottom, "black" if on_white else "currentColor"))


def _svg(content: Content, width: float, height: float, text_colour: str) -> Markup:
    return element(
        "svg",
        content,
        xmlns="http://www.w3.org/2000/svg",
        width=f"{width:.0f}",
        viewBox=f"0 0 {width:.0f} {height:.0f}",
        role="img",
        fill=text_colour,
        font_family="Helvetica, sans-serif",
        font_size=11,
    )


def _with_sizes(plot: Plot) -> Plot:
    sizes = ", ".join(f"{name}={value}" for name, value in plot.parameters.items())
    return replace(plot, notes=(sizes, *plot.notes)) if sizes else plot


def _drawings(plots: Sequence[Plot], colour: Colour, arrows: Arrows, turn: int) -> list[Drawing]:
    """At one scale, so that they can be compared, unless that would shrink one to less than half."""
    width = _WIDTH if plots[1:] else _WIDTH_ALONE
    cells = [_Canvas(plot, width, turn).cell for plot in plots]
    cell = min(cells) if 2 * min(cells) > max(cells) else _WIDEST_CELL
    return [_drawing(plot, _Canvas(plot, width, turn, cell), colour, arrows) for plot in plots]


def _drawing(plot: Plot, canvas: _Canvas, colour: Colour, arrows: Arrows) -> Drawing:
    colour = ("tile" if plot.tiles > 1 else "statement") if colour == "auto" else colour
    radius = max(1.2, min(5.0, canvas.cell / (3.5 + 1.5 * len(plot.statements))))
    places = [_place(plot, canvas, point, radius) for point in plot.points]
    notes, keys = list(plot.notes), list[Content]()
    if colour == "statement":
        keys += [
            _key(f"● {shortened(name, 16)}", PALETTE[n % len(PALETTE)])
            for n, name in enumerate(plot.statements)
        ]
    else:
        keys.append(_key(f"{plot.tiles} tiles" if colour == "tile" else "blue runs first, orange last"))
    lines = list(_arrows(plot, arrows, places, radius, keys, notes))
    tiles = (
        _layers(plot, canvas) if len(plot.axes) == 3 else _tiles(plot, canvas) if colour == "tile" else None
    )
    points = [
        element(
            "circle",
            element(
                "title", point.instance + (f" and {len(point.times) - 1} more" if point.times[1:] else "")
            ),
            cx=f"{x:.1f}",
            cy=f"{y:.1f}",
            r=f"{radius:.1f}",
            fill=_fill(plot, point, colour, len(plot.points), number),
            data_times=" ".join(map(str, point.times)),
            data_instances="|".join(point.instances) if point.times[1:] else None,
        )
        for number, (point, (x, y)) in enumerate(zip(plot.points, places, strict=True))
    ]
    legend: list[Content] = [keys[start : start + 5] for start in range(0, len(keys), 5)]
    legend += map(_key, notes)
    below = [
        element("text", line, x=8, y=f"{canvas.height + _LEGEND_LINE * (n + 0.7):.0f}")
        for n, line in enumerate(legend)
    ]
    content = [tiles, _axes(plot, canvas) if plot.points else None, lines, points, below]
    wide = max(
        canvas.width + 7 * min(len(plot.axes[-1]) - 1, 13),
        _WIDTH if len(keys) > 3 else 260,
        *(16 + 5.4 * len(note) for note in notes),
    )
    return content, wide, canvas.height + _LEGEND_LINE * len(legend) + 4


def _place(plot: Plot, canvas: _Canvas, point: Point, radius: float) -> XY:
    """Statements that share a position stand on a diagonal."""
    x, y = canvas.at(point.position)
    offset = (plot.statements.index(point.statement) - (len(plot.statements) - 1) / 2) * radius * 1.5
    return x + offset, y - offset


def _fill(plot: Plot, point: Point, colour: Colour, count: int, number: int) -> str:
    if colour == "order":
        first, last, share = (
            bytes.fromhex(PALETTE[0][1:]),
            bytes.fromhex("f59a23"),
            number / max(count - 1, 1),
        )
        return "#" + bytes(round(a + (b - a) * share) for a, b in zip(first, last, strict=True)).hex()
    if colour == "tile":
        return GREY if point.tile is None else PALETTE[point.shade % len(PALETTE)]
    return PALETTE[plot.statements.index(point.statement) % len(PALETTE)]


def _tiles(plot: Plot, canvas: _Canvas) -> Content:
    cells: dict[str, list[str]] = {}
    for position, point in {p.position: p for p in plot.points if p.tile is not None}.items():
        (x, y), side = canvas.at(position), canvas.cell
        square = f"M{x - side / 2:.2f} {y - side / 2:.2f}h{side:.2f}v{side:.2f}h{-side:.2f}z"
        cells.setdefault(PALETTE[point.shade % len(PALETTE)], []).append(square)
    return [element("path", d="".join(squares), fill=fill, opacity=0.2) for fill, squares in cells.items()]


def _layers(plot: Plot, canvas: _Canvas) -> Iterator[Markup]:
    """A sheet under the points of each value of the first axis, which shows where they are in depth."""
    _, (near, far), (left, right) = ((low - 0.5, high + 0.5) for low, high in canvas.bounds)
    for level in sorted({point.position[0] for point in plot.points}):
        corners = (canvas.at((level, *at)) for at in ((near, left), (near, right), (far, right), (far, left)))
        yield element(
            "polygon", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in corners), fill=GREY, opacity=0.16
        )


def _axes(plot: Plot, canvas: _Canvas) -> Iterator[Markup]:
    is_solid = len(plot.axes) == 3
    for axis, (name, (low, high)) in enumerate(zip(plot.axes, canvas.bounds, strict=True)):
        base = [least - (0.5 if len(plot.axes) > 1 else 0) for least, _ in canvas.bounds]
        base[0] += 0.5 * is_solid
        if is_solid and axis == 1:  # along the right edge, where no points are in front of it
            base[2] = canvas.bounds[2][1] + 0.5

        def along(value: float, axis: int = axis, base: list[float] = base) -> XY:
            x, y = canvas.at([*base[:axis], value, *base[axis + 1 :]])
            return x, y + (canvas.cell / 2 if len(base) == 1 else 0)

        (x1, y1), (x2, y2) = along(low - 0.5 if axis > 0 or not is_solid else low), along(high + 0.5)
        yield element("path", d=f"M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}", stroke=GREY)
        upright = axis == 0 and len(plot.axes) > 1
        dx, dy, anchor = (
            (-5, 4, "end") if upright else (8, 9, "start") if is_solid and axis == 1 else (0, 14, "middle")
        )
        apart = hypot(x2 - x1, y2 - y1) / (high - low + 1)
        room = 16 if upright else 7 * len(str(max(high, -low * 10))) + 10
        stride = next(s * 10**e for e in range(400) for s in (1, 2, 5) if s * 10**e * apart >= room)
        for value in range(low + -low % stride, high + 1, stride):
            x, y = along(value)
            yield element(
                "text", value, x=f"{x + dx:.0f}", y=f"{y + dy:.0f}", text_anchor=anchor, opacity=0.7
            )
        dx, dy = (0, -6) if upright else (4, 4) if not is_solid else (4, -3) if axis == 1 else (-4, 22)
        yield element(
            "text",
            shortened(name, 14),
            x=f"{x2 + dx:.0f}",
            y=f"{y2 + dy:.0f}",
            font_weight="bold",
            font_size=13,
            text_anchor="middle" if upright and len(name) < 8 else None,
        )


def _arrows(
    plot: Plot, which: Arrows, places: list[XY], radius: float, keys: list[Content], notes: list[str]
) -> Iterator[Markup]:
    """Adds to the legend's `keys` and `notes`."""
    groups: dict[str, list[tuple[int, int]]] = {}
    if which == "order" and places[1:]:
        groups["runs next"] = [(number, number + 1) for number in range(len(places) - 1)]
    elif which not in ("order", "none"):
        # One arrow between two points: the most telling of its dependences.
        ranked = sorted(plot.arrows, key=lambda a: (a.violated, a.kind == "flow", a.kind == "anti"))
        for ends, arrow in {(a.source, a.sink): a for a in ranked}.items():
            if arrow.violated or (ends[0] != ends[1] and which in ("all", arrow.kind)):
                groups.setdefault("violated" if arrow.violated else arrow.kind, []).append(ends)
        if sum(len(pairs) for kind, pairs in groups.items() if kind != "violated") > _MOST_ARROWS:
            groups = {kind: pairs for kind, pairs in groups.items() if kind == "violated"}
            notes.append("too many arrows: only violated ones are drawn")
    for kind, pairs in sorted(groups.items(), key=lambda group: group[0] == "violated"):
        wrong = kind == "violated"
        shafts, heads = zip(
            *(_arrow(places[a], places[b], radius, _steps(plot, a, b)) for a, b in pairs), strict=True
        )
        stroke = {
            "stroke_width": min(1.8, radius * 0.6) if wrong else min(1.0, radius / 3),
            "stroke_dasharray": _DASHES.get(kind),
        }
        yield element(
            "g",
            element("path", d="".join(shafts), fill="none", stroke=RED if wrong else GREY, **stroke),
            element("path", d="".join(heads), fill=RED if wrong else GREY),
            opacity=None if wrong else 0.75,
            data_arrows=kind,
        )
        sign = {"anti": "- -", "output": "···", "violated": "✗"}.get(kind, "—")
        keys.append(_key(f"{sign} {kind}", RED if wrong else None))


def _steps(plot: Plot, source: int, sink: int) -> int:
    ends = zip(plot.points[source].position, plot.points[sink].position, strict=True)
    return max(abs(a - b) for a, b in ends)


def _arrow(start: XY, end: XY, radius: float, steps: int) -> tuple[str, str]:
    """The shaft and the head. A long arrow bends, to miss the points on its way; one to itself is a ring."""
    (x1, y1), (x2, y2) = start, end
    length = hypot(x2 - x1, y2 - y1)
    if length < 2 * radius:
        ring = radius + 2.5
        return f"M{x2 - ring:.1f} {y2:.1f}a{ring:.1f} {ring:.1f} 0 1 0 0 -.1", ""
    bend = min(0.12, 14 / length) if steps > 1 else 0
    mx, my = (x1 + x2) / 2 + (y2 - y1) * bend, (y1 + y2) / 2 - (x2 - x1) * bend
    last = hypot(x2 - mx, y2 - my)
    ux, uy, size = (x2 - mx) / last, (y2 - my) / last, min(6.5, radius * 1.5)
    x, y = x2 - ux * (radius + 0.5), y2 - uy * (radius + 0.5)
    bx, by, wx, wy = x - ux * size, y - uy * size, -uy * size * 0.4, ux * size * 0.4
    shaft = f"M{x1:.1f} {y1:.1f}Q{mx:.1f} {my:.1f} {bx:.1f} {by:.1f}"
    return shaft, f"M{x:.1f} {y:.1f}L{bx + wx:.1f} {by + wy:.1f}L{bx - wx:.1f} {by - wy:.1f}z"


def _key(text: str, colour: str | None = None) -> Markup:
    return element("tspan", joined(f"{text}\u2003"), fill=colour, opacity=None if colour else 0.8)
