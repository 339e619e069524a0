"""The `%%scop` cell magic. It needs IPython, but no widgets."""

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class

from ..steps.call import split_words
from ..steps.reading import read_data
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.files import encode
from ..support.isltools import isl_errors
from .script import ProgramSource
from .session import Session


@magics_class
class ScopMagic(Magics):
    @cell_magic
    def scop(self, line: str, cell: str) -> Session:
        """%%scop [NAME] [-I DIR] [-D NAME=VALUE] [--scop N]

        Load the cell as a session, and keep that in the variable NAME. The cell holds a loop nest, a C file,
        or any other format that schedtree reads.
        """
        try:
            words = split_words(line)
            name = words.pop(0) if words and words[0].isidentifier() else None
            source = ProgramSource.of("cell.c", words)
            with isl_errors("cannot load the cell"):
                # The blank line stands for the magic's own, so that messages count lines as the cell does.
                document = read_data(encode(f"\n{cell}"), source.path, source.cflags)
                session = Session(State.of(document, source.scop or 0))
        except SchedtreeError as error:
            raise UsageError(str(error)) from None  # shown without a traceback
        if name and self.shell:
            self.shell.user_ns[name] = session
        return session
