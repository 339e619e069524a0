"""The kinds of export, and a state written as one of them."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePath

from ..analysis.verdict import IllegalStep
from ..codegen.isl_ast import isl_ast
from ..formats.protocol import ExportRequest, FormatWriter
from ..steps.reading import all_formats, format_of
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.isltools import isl_errors
from ..views.export_kind import ExportKind
from .history import HistoryPoint
from .patch import patch_text
from .polly_runs import command_of, is_own_run
from .script import ProgramSource

_SCRIPT = ExportKind("script", ".sched", "the steps, to replay", (".sched",))
PATCH = ExportKind(
    "patch", ".patch", "the change to the file, for `git apply` or `patch -p1`", (".patch", ".diff")
)
ASSEMBLY = ExportKind("asm", ".s", "the region's assembly, with the vectorizer's remarks", (".s",))
OBJECT = ExportKind("object", ".o", "the file compiled by clang and Polly, in this order", (".o",))
_LOOPS = (
    ExportKind("code", ".code.txt", "the loops alone, as in the code pane"),
    ExportKind("ast", ".ast.txt", "isl's own printout of the loops"),
)
_PICTURES = (
    ExportKind("dot", ".dot", "the tree for Graphviz", (".dot", ".gv")),
    ExportKind("svg", ".svg", "a picture of the tree", (".svg",)),
    ExportKind("png", ".png", "a picture of the tree", (".png",)),
    ExportKind("html", ".html", "a page to share", (".html",)),
)
PICTURES = tuple(kind.name for kind in _PICTURES)


def _writers() -> dict[str, FormatWriter]:
    return {name: format.writer for name, format in all_formats().items() if format.writer}


def export_kinds() -> dict[str, ExportKind]:
    """Every kind by its name: one for each format that has a writer, and those that are not formats."""
    written = (
        ExportKind(name, f".out{(*writer.extensions, f'.{name}')[0]}", writer.description, writer.extensions)
        for name, writer in _writers().items()
    )
    return {kind.name: kind for kind in (*_LOOPS, *written, PATCH, ASSEMBLY, OBJECT, _SCRIPT, *_PICTURES)}


def offered_kinds(state: State) -> tuple[ExportKind, ...]:
    """The kinds that suit this state's format, with the default first."""
    kinds, writers = export_kinds(), _writers()
    general = (name for name in kinds if name not in writers or not writers[name].needs_own_input)
    names = dict.fromkeys([default_kind(state), _SCRIPT.name, *general])
    return tuple(
        kinds[name]
        for name in names
        if name not in (PATCH.name, ASSEMBLY.name) or state.program.origin.is_source_code
        if name != OBJECT.name or is_own_run(state.document)
    )


def default_kind(state: State, path: str | PurePath | None = None) -> str:
    """The kind that the extension of `path` names, else the one for the format that was loaded."""
    suffixes = [suffix.lower() for suffix in PurePath(path or "").suffixes if suffix != ".new"]
    for kind in export_kinds().values() if suffixes else ():
        if suffixes[-1] in (f".{kind.name}", *kind.extensions):
            return kind.name
    return format_of(state.document).default_export


def require_legal(state: State, others: Sequence[State]) -> None:
    for region in (state, *others):
        if region.verdict.legal is False:
            which = f"region {region.region}" if state.others else "the state"
            raise IllegalStep(f"not exported without force: {which} is {region.verdict}", region.verdict)


def export_point(
    point: HistoryPoint,
    kind: str,
    force: bool,
    source: ProgramSource | None,
    preface: str,
    add_notes: Callable[[Iterable[str]], None],
) -> str | bytes:
    """Write a point of the history as any kind but a script. `preface` is the comment before its steps."""
    state = point.state
    # Steps hold absolute paths, which a file for others should not.
    steps = [str(call.relative_to(Path())) for call in point.calls]
    if kind == PATCH.name:
        changed = export_state(state, "c", force, steps)
        return patch_text(source.path if source else None, state.document.text, changed)
    if kind == ASSEMBLY.name:
        from ..measure.assembly import compiler_report

        export_state(state, "c", force)  # it refuses what may not be exported
        return str(compiler_report(state))
    if kind == OBJECT.name:
        from ..measure.polly_object import compile_object

        if not force:
            require_legal(state, state.others)
        content, notes = compile_object(command_of(state.document), state, force)
        add_notes(notes)
        return content
    if kind == "html":
        from ..views.page import page_html

        return page_html(
            [each.state for each in point.way], steps, [preface, *(c.comment for c in point.calls)]
        )
    if kind in PICTURES:
        from ..views.pictures import picture_of

        return picture_of(state, kind)
    return export_state(state, kind, force, steps)


def export_state(state: State, kind: str, force: bool, steps: Sequence[str] = ()) -> str:
    """Write a kind that another tool could run, which is why an illegal state needs `force`."""
    if kind not in export_kinds():
        raise SchedtreeError(
            f"there is no kind of export {kind!r}; the kinds are {', '.join(export_kinds())}"
        )
    writer = _writers().get(kind)
    others = state.others if writer and writer.writes_other_regions else ()
    if not force:
        require_legal(state, others)
    with isl_errors(f"cannot export as {kind}"):
        if writer is None:
            return state.code.text if kind == "code" else isl_ast(state.program, state.tree)
        other_regions = {other.region: (other.program, other.tree) for other in others}
        return writer.write(
            ExportRequest(
                state.document, state.region, state.program, state.tree, other_regions, force, steps
            )
        )
