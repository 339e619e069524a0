"""The format `openscop`."""

from ..ir.document import Document
from ..ir.origin import ProgramOrigin
from .protocol import ExportRequest, FormatWriter, InputFile, SourceOrderFormat
from .signs import has_pattern


class NumberedOrigin(ProgramOrigin):
    """OpenScop gives statements no names."""

    numbers_statements = True


def _write(request: ExportRequest) -> str:
    from .openscop.writer import write_openscop

    return write_openscop(request.program, request.tree)


class OpenScopFormat(SourceOrderFormat):
    name = "openscop"
    extensions = (".scop",)
    rank = 20
    writer = FormatWriter(_write, (".scop",), "for CLooG, Pluto and Clay")
    bare_origin = NumberedOrigin()

    def recognises(self, text: str, extension: str) -> bool:
        return has_pattern(text, r"^[ \t]*+<OpenScop>")

    def read(self, file: InputFile) -> Document:
        from .openscop.reader import read_openscop

        return read_openscop(file.text, file.name)


FORMATS = [OpenScopFormat()]
