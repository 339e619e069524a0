"""The pane of the iteration space: a grid of points, with an arrow head beside each for its dependences."""

from typing import ClassVar

from textual.binding import BindingType

from ...model.views.data import Chart, ChartDot
from . import keys
from .paint import SHADES, Span, Spans, width_of, wrapped
from .panes import Pane

Place = tuple[int, int]
_DIRECTIONS = [(-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1)]
_ARROWS = {False: dict(zip(_DIRECTIONS, "↖↑↗←→↙↓↘", strict=True))}
_ARROWS[True] = dict(zip(_DIRECTIONS, "⇖⇑⇗⇐⇒⇙⇓⇘", strict=True))
_LABELS = {"order": "run order", "tile": "tiles", "dot": ""}
_AXIS = 5  # columns for the values of the first loop
_LINKS_LISTED = 3


class PlotPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(*keys.OWN["plot"])
    has_cursor = False

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.chart: Chart | None = None
        self.settings = ""  # as typed: loops, parameters and statements
        self.labels = "order"
        self.place: Place = (0, 0)
        self._problem = ""
        self._skipped = 0  # columns of the grid that are scrolled out to the left
        self._lines: list[Spans] = []
        self._dots: dict[Place, list[ChartDot]] = {}  # in the order in which they run
        self._xs: list[int] = []  # the values that occur, so that a sparse space stays small
        self._ys: list[int] = []

    def show(self, chart: Chart | None, problem: str = "") -> None:
        is_new = chart != self.chart
        self.chart, self._problem, self._dots = chart, problem, {}
        for dot in chart.dots if chart else ():
            self._dots.setdefault((dot.x, dot.y), []).append(dot)
        self._xs, self._ys = (sorted({place[axis] for place in self._dots}) for axis in (0, 1))
        if is_new and chart and chart.focus is not None:
            self.place = chart.dots[chart.focus].x, chart.dots[chart.focus].y
        elif chart and self._dots and self.place not in self._dots:
            self.place = next(iter(self._dots))
        self.draw()

    def spans(self, index: int) -> Spans:
        """Only the points scroll sideways. The heading, the notes and the values of the first loop stay."""
        line = self._lines[index]
        is_grid = self.chart and 0 < index <= 2 * len(self._ys)
        return line[: _AXIS - 1] + line[_AXIS - 1 + self._skipped :] if is_grid else line

    @property
    def description(self) -> list[Spans]:
        """The point under the cursor, and its dependences."""
        if not self.chart or not self._dots:
            return []
        dots, here = self.chart.dots, self._dots[self.place]
        tile = f", in tile {_tile_name(here[0].tile)}" if here[0].tile is not None else ""
        lines: list[Spans] = [[(f" {' '.join(d.instance for d in here)}", "strong")]]
        lines[0].append((f" runs as number {here[0].time}{tile}", ""))
        found: dict[tuple[bool, str], dict[str, None]] = {}
        for link in self.chart.links:
            source, sink = dots[link.source], dots[link.sink]
            if (source in here) != (sink in here) or (link.violated and source in here):
                side, other = ("after", source) if sink in here else ("before", sink)
                text = f"{other.instance} ({link.what})" if link.violated else other.instance
                found.setdefault((not link.violated, side), {})[text] = None
        for (is_kept, side), others in sorted(found.items()):
            listed = ", ".join(list(others)[:_LINKS_LISTED]) + (", …" if len(others) > _LINKS_LISTED else "")
            start = (f"   has to run {side} ", "faint") if is_kept else (f" ✗ should run {side} ", "illegal")
            lines.append([start, (listed, "")])
        return lines

    def on_resize(self) -> None:
        self.draw()

    def action_relabel(self) -> None:
        kinds = list(_LABELS)
        self.labels = kinds[(kinds.index(self.labels) + 1) % len(kinds)]
        self.draw()

    def action_visit(self, dx: int, dy: int) -> None:
        x, y = self.place
        ahead = [p for p in self._dots if (p[0] - x) * dx + (p[1] - y) * dy > 0 and (dy or p[1] == y)]
        self._visit(min(ahead, key=lambda p: (abs(p[1] - y), abs(p[0] - x)), default=self.place))

    def action_follow(self, direction: int) -> None:
        if places := list(self._dots):
            self._visit(places[(places.index(self.place) + direction) % len(places)])

    def _visit(self, place: Place) -> None:
        self.place = place
        self.draw()
        self.moved()

    def draw(self) -> None:
        width, chart = self.size.width - 2, self.chart
        if chart is None or width < 1:
            self._lines = wrapped([(self._problem, "illegal")], width) if self._problem else []
            self.set_count(len(self._lines))
            return
        down, across = ("", *chart.axes)[-2:]
        values = " ".join(f"{name}={value}" for name, value in chart.parameters.items())
        head = [(f"{down} ↓  {across} →" if down else f"{across} →", "strong"), (f"  {values}", "number")]
        if any(link.violated for link in chart.links):
            head.append(("  ⇒ ✗ violated", "illegal"))
        cell = max((len(self._label(dots[0])) for dots in self._dots.values()), default=1)
        cell = max(cell, *(len(str(x)) - 1 for x in self._xs), 1) + 2
        cell += _AXIS + (cell + 1) * len(self._xs) <= width
        notes = [part for note in chart.notes for part in wrapped([(note, "faint")], width)]
        self._lines = [head, *self._grid(chart, cell), *([[], *notes] if notes else [])]
        if notes and len(self._lines) > self.size.height:
            head.append(("  notes below", "unknown"))
        label = (f"  {_LABELS[self.labels]}", "faint")
        if width_of([*head, label]) <= width:
            head.append(label)
        self.set_count(len(self._lines))
        if self._dots:
            # The cursor keeps to the middle, so that the points that it depends on are in view too.
            middle = _AXIS + self._xs.index(self.place[0]) * cell - self.line_width // 2
            self._skipped = max(min(middle, _AXIS + len(self._xs) * cell - self.line_width), 0)
            row = self._ys.index(self.place[1])
            line = 2 + 2 * row
            self.reveal(line if row else 0, self.count - 1 if row == len(self._ys) - 1 else line + 2)

    def _grid(self, chart: Chart, cell: int) -> list[Spans]:
        """A point's label is followed by two columns and a line, which hold the arrows between points."""
        columns = {x: _AXIS + number * cell for number, x in enumerate(self._xs)}
        lines = {y: 1 + 2 * number for number, y in enumerate(self._ys)}
        canvas: list[list[Span]] = [
            [(" ", "")] * (_AXIS + len(columns) * cell) for _ in range(2 * len(lines))
        ]

        def write(line: int, column: int, text: str, role: str) -> None:
            canvas[line][column : column + len(text)] = [(character, role) for character in text]

        for x, column in columns.items():
            write(0, column - 1, f"{x:>{cell - 1}}", "faint")
        for y, line in lines.items() if len(chart.axes) > 1 else ():
            write(line, 0, f"{y:>{_AXIS - 2}}"[-_AXIS + 1 :], "faint")
        for (x, y), (dot, *_) in self._dots.items():
            role = "" if dot.tile is None else f"shade{dot.shade % SHADES}"
            role = "chosen" if (x, y) == self.place and self.is_active else role
            write(lines[y], columns[x], f"{self._label(dot):>{cell - 2}}", role)
        for link in sorted(chart.links, key=lambda link: link.violated):
            source, sink = chart.dots[link.source], chart.dots[link.sink]
            dx, dy = _sign(sink.x - source.x), _sign(sink.y - source.y)
            if link.violated and not (dx or dy):
                write(lines[source.y], columns[source.x] + cell - 2, "✗", "illegal")
            elif dx or dy:
                column = columns[source.x] + (-1, cell - 3, cell - 2)[dx + 1]
                role = "illegal" if link.violated else "accent"
                write(lines[source.y] + dy, column, _ARROWS[link.violated][dx, dy], role)
        for spans in canvas:
            while spans and spans[-1] == (" ", ""):
                spans.pop()
        return canvas

    def _label(self, dot: ChartDot) -> str:
        if self.labels == "order":
            return str(dot.time)
        return _tile_name(dot.tile) if self.labels == "tile" and dot.tile is not None else "●"


def _tile_name(number: int) -> str:
    return (_tile_name(number // 26 - 1) if number >= 26 else "") + chr(ord("a") + number % 26)


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
