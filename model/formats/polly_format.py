"""The formats `jscop`, `polly` and `polly-run`: what Polly exports, what it prints, and a record of both."""

from ..ir.document import Document
from ..ir.program import Program
from ..tree.nodes import Domain
from .protocol import ExportRequest, Format, FormatWriter, InputFile, SourceOrderFormat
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

    def own_result(self, document: Document, region: int, program: Program) -> tuple[Program, Domain] | None:
        from .jscop import packed_result

        return packed_result(document, program)


class PollyLogFormat(Format):
    name = "polly"
    rank = 30
    holds_results = True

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

    def own_result(self, document: Document, region: int, program: Program) -> tuple[Program, Domain] | None:
        from .polly_log import logged_result

        return logged_result(document, region, program)


class PollyRunFormat(SourceOrderFormat):
    name = "polly-run"
    rank = 5
    holds_results = True

    def recognises(self, text: str, extension: str) -> bool:
        return has_pattern(text, r'\A\s*\{\s*"polly-run"\s*:')

    def read(self, file: InputFile) -> Document:
        from .polly_run import read_polly_run

        return read_polly_run(file.text, file.name)

    @property
    def default_export(self) -> str:
        return JscopFormat.name

    def own_result(self, document: Document, region: int, program: Program) -> tuple[Program, Domain] | None:
        from .polly_run import recorded_result

        return recorded_result(document, region, program)


FORMATS = [JscopFormat(), PollyLogFormat(), PollyRunFormat()]
