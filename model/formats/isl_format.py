"""The formats `isl`, `isl-map` and `isl-constraints`."""

from ..analysis.flags import with_true_flags
from ..ir.document import Document
from ..ir.program import Program
from ..support.errors import SchedtreeError
from ..tree.lowering import lower
from ..tree.nodes import Domain
from ..tree.writer import to_yaml
from .problem_format import ProblemFormat
from .protocol import ExportRequest, Format, FormatWriter, InputFile
from .signs import has_key, has_pattern


def _write_tree(request: ExportRequest) -> str:
    program = request.program
    if not request.force:
        program.origin.check_tree_export(request.document.region(request.region), program)
    return to_yaml(lower(with_true_flags(program, request.tree)))


class IslTreeFormat(Format):
    name = "isl"
    extensions = (".st",)
    rank = 80
    writer = FormatWriter(_write_tree, (".st", ".yaml", ".yml"), "the tree as isl YAML")

    def recognises(self, text: str, extension: str) -> bool:
        return has_key(text, "domain|child|filter|sequence") or has_pattern(
            text, r"""\bdomain["']?: *\\?"[^"\n]*\{"""
        )

    def read(self, file: InputFile) -> Document:
        from .isl_files import read_trees

        return read_trees(file.text, file.name)


class IslMapFormat(Format):
    name = "isl-map"
    extensions = (".in",)
    rank = 90

    def recognises(self, text: str, extension: str) -> bool:
        return has_pattern(text, r"\A\s*+(?:\[[^][]*\]\s*->\s*\{|\{[^{}=]*\]\s*->)")

    def read(self, file: InputFile) -> Document:
        from .isl_files import read_map

        return read_map(file.text, file.name)


class IslConstraintsFormat(Format):
    name = "isl-constraints"
    rank = 60

    def recognises(self, text: str, extension: str) -> bool:
        if has_key(text, "validity|proximity|coincidence|condition|conditional_validity"):
            return True
        # A domain alone, or with a context, is also a tree or a problem. Then the extension decides.
        return (
            extension == ".sc"
            and not has_key(text, "schedule")
            and any(other.recognises(text, extension) for other in (IslTreeFormat(), ProblemFormat()))
        )

    def read(self, file: InputFile) -> Document:
        from .isl_files import read_constraints

        return read_constraints(file.text, file.name)

    def stated_tree(self, program: Program) -> Domain:
        raise SchedtreeError("this file has scheduling constraints, and no schedule")


FORMATS = [IslTreeFormat(), IslMapFormat(), IslConstraintsFormat()]
