"""Every kind of export, to copy or to download."""

from base64 import b64encode
from pathlib import PurePath
from typing import Any

from ..model.analysis.verdict import IllegalStep
from ..model.session.export import offered_kinds
from ..model.support.errors import SchedtreeError
from ..model.support.files import encode
from ..model.views.fragments import code_html, faint, preformatted
from ..model.views.markup import Content, element
from .controls import bar, body, button, copy_button, menu, row
from .pane import Source, Values, WidgetPane

_SHOWN_LINES = 400


class ExportView(WidgetPane):
    """The current state as a file of the chosen `kind`, by default that of the loaded file."""

    def __init__(self, source: Source, *, kind: str | None = None, **options: Any) -> None:
        self._kind = kind
        self._forced: object = None  # the illegal state that the user exports all the same
        super().__init__(source, **options)

    def check_arguments(self) -> None:
        kinds = [kind.name for kind in offered_kinds(self.state)]
        if self._kind not in (None, *kinds):
            raise SchedtreeError(f"kind: expected one of {', '.join(kinds)}, got {self._kind!r}")

    def inputs(self) -> object:
        return self.state, self._kind, self._forced, bool(self.bench.previewed_step)

    def draw(self) -> Content:
        kinds = {kind.name: kind for kind in offered_kinds(self.state)}
        kind = kinds.get(self._kind or "") or next(iter(kinds.values()))
        choice = element("form", menu("kind", kind.name, kinds, "Kind of export"), data_do="choose")
        title = ["Export ", faint(f"· {kind.description}")]
        try:
            exported: str | bytes = self.session.export(kind.name, self._forced is self.state)
        except SchedtreeError as error:
            force = button("Export anyway", "force") if isinstance(error, IllegalStep) else None
            return [bar(title, choice), body(row(element("pre", str(error), class_="st-problem"), force))]
        name = PurePath(self.state.document.name).stem + kind.ending
        download = element("button", "Download", type="button", data_download=name, class_="st-primary")
        data = b64encode(exported if isinstance(exported, bytes) else encode(exported)).decode()
        note = "The previewed step is not in it until you apply it." if self.bench.previewed_step else None
        return element(
            "div",
            bar(title, choice, copy_button("Copy"), download),
            body(note and element("p", faint(note)), _shown(kind.name, exported, data)),
            class_="st-column",
            data_content=data,
            data_type="image/png" if kind.name == "png" else None,
        )

    def do_choose(self, values: Values) -> None:
        self._kind = values["kind"][0]

    def do_force(self, _: object) -> None:
        self._forced = self.state


def _shown(kind: str, exported: str | bytes, data: str) -> Content:
    if isinstance(exported, bytes) or kind == "svg":
        media = "png" if kind == "png" else "svg+xml"
        return element("img", src=f"data:image/{media};base64,{data}", alt="The tree", class_="st-picture")
    lines = exported.splitlines()
    if kind in ("c", "code", "ast"):
        return code_html(lines, _SHOWN_LINES)
    rest = faint(f"\n… {len(lines) - _SHOWN_LINES} more lines") if lines[_SHOWN_LINES:] else None
    return preformatted("\n".join(lines[:_SHOWN_LINES]), rest)
