"""The branches of the history, and the script of the current one."""

from ..model.session.kept_steps import python_cell
from ..model.views.fragments import coloured, faint, preformatted
from ..model.views.history import HistoryRow, history_rows, step_label
from ..model.views.markup import VERDICTS, Content, element
from .controls import bar, body, button, cell_button, copy_button
from .pane import WidgetPane

_ROWS = 200  # to either side of the current point


class HistoryView(WidgetPane):
    """A click goes to that point. Measured points show their speed-up."""

    def draw(self) -> Content:
        rows = self._rows()
        here = next(number for number, row in enumerate(rows) if row.is_current)
        first, last = max(here - _ROWS, 0), min(here + _ROWS, len(rows))
        before = button(f"… {first} before", "jump", rows[first - 1].number) if first else None
        after = button(f"… {len(rows) - last} after", "jump", rows[last].number) if rows[last:] else None
        return [bar("History"), body(before, map(self._button, rows[first:last]), after)]

    def marked(self) -> list[str]:
        return [str(self.bench.point)]

    def still(self) -> dict[str, str]:
        lines = (([(part, " ") for part in self._parts(row)], "\n") for row in self._rows())
        return {"text/html": str(preformatted(lines))}

    def do_jump(self, point: str) -> None:
        self.bench.jump(int(point))

    def _rows(self) -> list[HistoryRow]:
        return history_rows(self.bench.entries, self.bench.point)

    def _button(self, row: HistoryRow) -> Content:
        return button(
            self._parts(row), "jump", row.number, data_at=row.number, title=row.verdict, class_="st-item"
        )

    def _parts(self, row: HistoryRow) -> list[Content]:
        point, (sign, colour) = self.session.history[row.number], VERDICTS[row.verdict]
        measured = [result.badge for result in (point.verification, point.timing) if result]
        return [
            element("span", faint(f"{row.number:>3} {row.stem}"), class_="st-stem"),
            coloured(colour, sign),
            element(
                "span",
                step_label(row.step) if row.is_taken else faint(step_label(row.step)),
                class_="st-step",
            ),
            element("b", " · ".join(measured)),
        ]


class ScriptView(WidgetPane):
    """The script that leads to the current state, with paths relative to the notebook."""

    def draw(self) -> Content:
        script, python = self.session.script(), python_cell(self.session, self.linked.name_in_cells)
        buttons = (
            copy_button("Copy", script),
            copy_button("Copy as Python", python),
            cell_button("To a cell", python),
        )
        return [bar("Script", buttons), body(element("pre", script, class_="st-script"))]

    def still(self) -> dict[str, str]:
        return {"text/html": str(preformatted(self.session.script()))}
