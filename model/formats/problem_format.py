"""The format `problem`: YAML written by hand."""

from ..ir.document import Document
from .protocol import Format, InputFile
from .signs import YAML_VALUE, has_key, has_pattern


class ProblemFormat(Format):
    name = "problem"
    extensions = (".yaml", ".yml")
    rank = 70

    def recognises(self, text: str, extension: str) -> bool:
        return (
            has_key(text, "reads|writes|may[-_]writes|statements")
            or has_pattern(text, rf"^(?:schedule|context){YAML_VALUE}")
            or has_pattern(text, r"""\bschedule["']?:\s*+["']?(?:\[[\w, ]*\]\s*->\s*)?\{\s*\w+\[""")
        )

    def read(self, file: InputFile) -> Document:
        from .problem import read_problem

        return read_problem(file.text, file.name)


FORMATS = [ProblemFormat()]
