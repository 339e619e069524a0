"""A state in each of the forms that it can leave in."""

from pathlib import PurePath

from ..analysis.flags import with_true_flags
from ..analysis.verdict import IllegalStep
from ..codegen.isl_ast import isl_ast
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.isltools import isl_errors
from ..tree.lowering import lower
from ..tree.writer import to_yaml

KINDS = ("c", "code", "ast", "isl", "jscop", "openscop", "script", "dot", "svg", "png", "html")
PICTURES = ("dot", "svg", "png", "html")
_BY_EXTENSION = {
    ".st": "isl",
    ".yaml": "isl",
    ".yml": "isl",
    ".scop": "openscop",
    ".sched": "script",
    ".gv": "dot",
}
_BY_FORMAT = {"c": "c", "jscop": "jscop", "polly": "jscop", "openscop": "openscop"}


def default_kind(state: State, path: str | PurePath | None = None) -> str:
    """By the extension of the file to write, else by the format that was loaded."""
    suffixes = [suffix.lower() for suffix in PurePath(path or "").suffixes if suffix != ".new"]
    suffix = suffixes[-1] if suffixes else ""
    return _BY_EXTENSION.get(suffix) or (
        suffix[1:] if suffix[1:] in KINDS else _BY_FORMAT.get(state.document.format, "isl")
    )


def export_state(state: State, kind: str, force: bool) -> str:
    """The kinds that another tool could run, which is why an illegal state needs `force`."""
    if kind not in KINDS:
        raise SchedtreeError(f"there is no kind of export {kind!r}; the kinds are {', '.join(KINDS)}")
    regions = (state, *state.others) if kind == "c" else (state,)
    for region in () if force else regions:
        if region.verdict.legal is False:
            which = f"region {region.region}" if state.others else "the state"
            raise IllegalStep(f"not exported without force: {which} is {region.verdict}", region.verdict)
    program, tree = state.program, state.tree
    with isl_errors(f"cannot export as {kind}"):
        if kind == "code":
            return state.code.text
        if kind == "ast":
            return isl_ast(program, tree)
        if kind == "isl":
            if state.document.format == "pet" and not force and _changes_storage(state):
                raise SchedtreeError("PPCG takes only the order, and would run it with the original storage")
            return to_yaml(lower(with_true_flags(program, tree)))
        if kind == "jscop":
            from ..formats.jscop import write_jscop

            return write_jscop(program, tree)
        if kind == "openscop":
            from ..formats.openscop import write_openscop

            return write_openscop(program, tree)
        if state.document.format != "c":
            raise SchedtreeError(
                "only a C file can be written back as C; the kind `code` gives the loops alone"
            )
        from ..c.emit.c_file import write_c

        return write_c(state.document, {region.region: (region.program, region.tree) for region in regions})


def _changes_storage(state: State) -> bool:
    return state.program.arrays.keys() != state.document.region(state.region).arrays.keys()
