"""The formats `jscop` and `polly`: the files that Polly exports, and the text that it prints."""

from ..ir.document import Document
from ..ir.program import Program
from ..tree.nodes import Domain
from .protocol import ExportRequest, Format, FormatWriter, InputFile
from .signs import has_key, has_pattern


def _write_jscop(request: ExportRequest) -> str:
    from .jscop import write_jscop

    return write_jscop(request.program, request.tree)


class JscopFormat(Format):
    name = "jscop"
    extensions = (".jscop", ".json")
    rank = 50
    writer = FormatWriter(_write_jscop, (".jscop",), "for Polly", needs_own_input=True)

    def recognises(self, text: str, extension: str) -> bool:
        return has_key(text, "accesses|relation") or has_pattern(text, r'"statements"\s*:\s*\[')

    def read(self, file: InputFile) -> Document:
        from .jscop import read_jscop

        return read_jscop(file.text, file.name)

    def stated_tree(self, program: Program) -> Domain:
        from .jscop import tree_with_ties

        return tree_with_ties(program)


class PollyLogFormat(Format):
    name = "polly"
    rank = 30

    def recognises(self, text: str, extension: str) -> bool:
        return has_pattern(
            text, r"^[ \t]*+(?:Printing analysis 'Polly|Function: .*+\s++Region: |Calculated schedule:)"
        )

    def read(self, file: InputFile) -> Document:
        from .polly_log import read_polly_log

        return read_polly_log(file.text, file.name)

    @property
    def default_export(self) -> str:
        return JscopFormat.name

    def candidate_regions(self, document: Document, program: Program, region: int) -> list[int]:
        from .polly_log import sections_for

        return sections_for(document, program)

    def drop_added_statements(self, program: Program, tree: Domain) -> tuple[Program, Domain]:
        from .polly_log import without_copies

        return without_copies(program, tree)


FORMATS = [JscopFormat(), PollyLogFormat()]
