"""The format `c`."""

from ..formats.protocol import ExportRequest, FormatWriter, InputFile, SourceOrderFormat
from ..formats.signs import has_pattern
from ..ir.document import Document
from ..support.errors import SchedtreeError
from .parse.flags import CPP_EXTENSIONS


def _write(request: ExportRequest) -> str:
    from .emit.c_file import write_c
    from .origin import COrigin

    if COrigin.of(request.program) is None:
        raise SchedtreeError("only a C file can be written back as C; the kind `code` gives the loops alone")
    regions = {request.region: (request.program, request.tree), **request.other_regions}
    return write_c(request.document, regions, request.steps)


class CFormat(SourceOrderFormat):
    name = "c"
    extensions = (".c", ".h", ".i", *CPP_EXTENSIONS)
    rank = 0
    writer = FormatWriter(
        _write,
        (".c", ".cpp", ".cc", ".cxx"),
        "the whole C file, with the changed loops rewritten",
        writes_other_regions=True,
        needs_own_input=True,
    )

    def recognises(self, text: str, extension: str) -> bool:
        # A C file with a loop stays C even if a comment in it quotes a dump.
        return has_pattern(text, r"^[ \t]*+#[ \t]*pragma[ \t]+scop\b") or (
            extension in self.extensions and has_pattern(text, r"\bfor\s*\(")
        )

    def read(self, file: InputFile) -> Document:
        from .reader import read_c

        return read_c(file.data, file.name, file.cflags)
