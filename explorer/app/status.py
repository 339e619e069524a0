"""What the bars above and below the panes say."""

import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePath

from ...model.session.jobs import Job
from ...model.session.loaded_file import LoadedFile
from ...model.session.workbench import Workbench
from ...model.support.refusal import Refusal
from ...model.views import links
from ...model.views.data import Consequence, Frame, Preview, Selection
from ...model.views.history import step_label
from .paint import SIGNS, Spans, key_hints, pressing, width_of

_QUIET_SECONDS = 0.25  # quicker work is not announced
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_CONSEQUENCE_ROLES = {"estimate": "estimate", "gain": "legal", "loss": "strong unknown", "note": ""}
_HINTS = {
    "tree": (("m", "moves"), ("b", "best"), ("t", "tile"), ("u", "undo"), ("T", "time"), ("F", "tune"),
             ("C", "asm"), (":", "step"), ("S", "save"), ("x", "export"), ("V", "verify"), ("i", "interchange"),
             ("p", "parallel"), ("I", "isl tree"), ("/", "find"), ("Space", "fold"), ("E", "edit"), ("Tab", "pane")),
    "source": (("↑↓", "select node"), ("Enter", "its region"), ("c", "copy"), ("z", "zoom"), ("Esc", "back")),
    "asm": (("↑↓", "scroll"), ("e", "gcc or clang"), ("c", "copy"), ("z", "zoom"), ("Esc", "back")),
    "trials": (("↑↓", "preview"), ("Enter", "take"), ("z", "zoom"), ("Esc", "back")),
    "moves": (("↑↓", "preview"), ("Enter", "take"), ("b", "best first"), ("e", "edit"), ("Esc", "back")),
    "history": (("Enter", "go"), ("e", "change step"), ("=", "compare"), ("B", "time each"), ("Space", "mark"),
                ("Esc", "back")),
    "code": (("↑↓", "select node"), ("c", "copy"), ("z", "zoom"), ("Esc", "back")),
    "details": (("↑↓", "scroll"), ("c", "copy"), ("z", "zoom"), ("Esc", "back")),
    "plot": (("↑↓←→", "point"), ("+-", "size"), ("e", "axes"), ("Space", "labels"), ("z", "zoom"),
             (", .", "run order"), ("Esc", "back")),
}  # fmt: skip
_HINTS |= {"deps": _HINTS["details"]}
ALWAYS = [
    ("^P", f"key {pressing('Ctrl+P')}"),
    (" all ", pressing("Ctrl+P")),
    *key_hints(("?", "help"), ("q", "quit")),
]


@lru_cache(maxsize=32)
def pane_hints(pane: str, width: int) -> Spans:
    """As many of the pane's key hints as fit."""
    hints = list(_HINTS[pane])
    while hints and width_of(key_hints(*hints)) > width:
        hints.pop()
    return key_hints(*hints)


def standing(bench: Workbench) -> Spans:
    """The right end of the title: the region, the place in the history, and the verdict."""
    snapshot, preview = bench.snapshot, bench.preview
    verdict = ((preview and preview.frame) or snapshot.frame).verdict
    region = f"region {snapshot.region} · " if snapshot.has_other_regions else ""
    place = (" preview ", "chosen") if preview and preview.frame else (f"point {bench.point}", "faint")
    return [(f" {region}", "faint"), place, (f" {SIGNS[verdict]} {verdict} ", f"strong {verdict}")]


def breadcrumb(file: LoadedFile, function: str, frame: Frame, selection: Selection, width: int) -> Spans:
    """The file and the function, then each ancestor after its child position. The outer ones give way first."""
    name: Spans = [(f" {PurePath(file.name).name[:30]}{'' if file.is_saved else '*'} ", "strong")]
    name.append((f"{function[:30]}() " if function else "", "strong"))
    crumbs: list[Spans] = []
    for row in links.ancestors(frame, selection):
        title = ",".join(row.loops) or (row.label.title if len(row.label.title) < 12 else "")
        text = f"{row.label.kind} {title if row.positions else ''}".strip()
        position = f" /{row.positions[-1]} " if row.positions else " "
        crumbs.append([(position, "accent"), (text, "" if row.positions == selection.positions else "faint")])
    shown = [span for crumb in crumbs for span in crumb]
    for first in range(2, len(crumbs)):
        if width_of([*name, *shown]) <= width:
            break
        skipped = Selection(selection.positions[: first - 1]).path
        shown = [(f" {skipped}", "accent"), *(span for crumb in crumbs[first:] for span in crumb)]
    return [*name, *shown]


def message_lines(text: str, role: str = "") -> list[Spans]:
    """The first line stands out; errors and refusals carry a sign."""
    first, *rest = text.rstrip().split("\n")
    sign = f"{SIGNS[role]} " if role in SIGNS else ""
    return [[(f" {sign}{first}", role)], *([(f" {line}", "")] for line in rest)]


def verdict_lines(frame: Frame) -> list[Spans]:
    return message_lines("\n  ".join(frame.explanation), frame.verdict)


def refusal_keys(refusal: Refusal) -> Spans:
    hints = [("a", "apply the repair"), ("A", "the second")][: len(refusal.repairs)]
    return [("  ", ""), *key_hints(*hints, ("!", "take the step anyway"))]


def preview_lines(
    preview: Preview, consequences: Sequence[Consequence] = (), is_named: bool = False
) -> list[Spans]:
    """The verdict, the size of the change and its consequences, for a previewed step or point."""
    assert preview.frame
    if preview.frame.verdict != "legal":
        return verdict_lines(preview.frame)
    added, removed = (sum(line.sign == sign for line in preview.diff) for sign in "+-")
    change = f"+{added} -{removed} lines of code" if added or removed else "the same code"
    line = [(" ✓ legal", "legal"), (f", {change}", "")]
    for text, kind in consequences:
        line += [(" · ", "faint"), (text, _CONSEQUENCE_ROLES[kind])]
    return [[*line, (f" · {step_label(preview.step)[:200]}" if is_named else "", "faint")]]


def progress(job: Job) -> Spans:
    """A spinner with the job's label and progress. Empty while the job is young."""
    seconds = time.monotonic() - job.started
    if seconds < _QUIET_SECONDS:
        return []
    spinner = _SPINNER[int(seconds * 10) % len(_SPINNER)]
    return [
        (f" {spinner} {job.label[:30]}, {seconds:.0f} s", "strong accent"),
        (" ", ""),
        *key_hints(("Esc", "stops" if job.can_stop else "cancels")),
        (f" {job.progress}", "faint"),
    ]
