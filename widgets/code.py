"""The generated code and the source, linked to the tree."""

from collections.abc import Iterable, Sequence
from typing import Any

from markupsafe import Markup

from ..model.views.fragments import code_html, diff_html, hanging, highlighted, highlighted_line, near_changes
from ..model.views.links import at_code_line, at_source_line, code_lines, source_lines
from ..model.views.markup import Content, element, joined
from .controls import bar, body, button, page_button, toggle
from .pane import Source, WidgetPane

_PAGE = 120  # lines sent to the browser at once, to either side of the selection
_GUTTER = 6  # characters for a line's number, as in pane.css


class CodeView(WidgetPane):
    """The selected node's lines are highlighted, and a click on a line selects its node."""

    def __init__(self, source: Source, *, show_source: bool = False, **options: Any) -> None:
        self._show_source = show_source
        self._turned: tuple[object, int] = (None, 0)  # to another page, while the selection stays
        super().__init__(source, **options)

    def inputs(self) -> object:
        return self.state, self.bench.preview, self._show_source, self._window()

    def draw(self) -> Content:
        frame, preview = self.bench.frame, self.bench.preview
        tabs = [
            toggle(text, "show", self._show_source == (text == "Source"), text)
            for text in (("Generated", "Source") if frame.source else ())
        ]
        tabs.append(
            page_button("Export…", "Export", "The whole file, with the helpers and tests that the code needs")
        )
        keys: dict[str, Any] = {"tabindex": 0, "data_keys": "walk", "aria_label": "Code"}
        if preview and preview.frame and not self._show_source:
            same = all(line.sign == " " for line in preview.diff)
            title = "Code preview · unchanged by the step" if same else "Code preview · after the step"
            return [
                bar(title, tabs),
                body(diff_html(near_changes(preview.diff, context=40)), class_="st-diff", **keys),
            ]
        window, count = self._window(), self._count()
        lines: Sequence[Markup]
        if not self._show_source:
            lines = [highlighted_line(frame.code[number].text) for number in window]
        elif self.state.program.origin.is_source_code:
            lines = highlighted(frame.source[window.start : window.stop])
        else:
            lines = [joined(frame.source[number]) for number in window]
        texts = (frame.source[n] if self._show_source else frame.code[n].text for n in window)
        rows = (
            element("div", line, data_at=n, data_line=n + 1, style=hanging(text, _GUTTER + 4))
            for n, line, text in zip(window, lines, texts, strict=True)
        )
        rest = count - window.stop
        before = button(f"… {window.start} lines before", "turn", window.start - 1) if window.start else None
        after = button(f"… {rest} lines after", "turn", window.stop) if rest else None
        title = "Source" if self._show_source else "Code preview"
        return [bar(title, tabs), body(before, element("pre", rows, class_="st-lines"), after, **keys)]

    def marked(self) -> Iterable[str]:
        window = self._window()
        # The whole program is no use as a highlight.
        return (str(n) for n in self._selected() if n in window and self.bench.selection.positions)

    def still(self) -> dict[str, str]:
        frame = self.bench.frame
        lines = frame.source if self._show_source else [line.text for line in frame.code]
        return {"text/html": str(code_html(lines, len(lines)))}

    def do_show(self, which: str) -> None:
        self._show_source, self._turned = which == "Source", (None, 0)

    def do_turn(self, line: str) -> None:
        self._turned = (self.state, self.bench.selection), int(line)

    def do_line(self, number: str) -> None:
        find = at_source_line if self._show_source else at_code_line
        if int(number) < self._count() and (found := find(self.bench.frame, int(number))):
            self.linked.dismiss()
            self.linked.select(*found)

    def _count(self) -> int:
        return len(self.bench.frame.source if self._show_source else self.bench.frame.code)

    def _selected(self) -> list[int]:
        return (source_lines if self._show_source else code_lines)(self.bench.frame, self.bench.selection)

    def _window(self) -> range:
        count = self._count()
        if count <= 3 * _PAGE:
            return range(count)
        is_turned = self._turned[0] == (self.state, self.bench.selection)
        page = (self._turned[1] if is_turned else min(self._selected(), default=0)) // _PAGE
        return range(max(page - 1, 0) * _PAGE, min((page + 2) * _PAGE, count))
