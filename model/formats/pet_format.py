"""The format `pet`: the YAML model of PPCG's front end."""

from ..ir.document import Document
from .protocol import Format, InputFile
from .signs import has_key


class PetFormat(Format):
    name = "pet"
    rank = 40

    def recognises(self, text: str, extension: str) -> bool:
        return has_key(text, "extent|indent|start|element_size")

    def read(self, file: InputFile) -> Document:
        from .pet.reader import read_pet

        return read_pet(file.text, file.name)


FORMATS = [PetFormat()]
