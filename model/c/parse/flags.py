"""The compiler flags that loading accepts. Others could load plug-ins or write files."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...support.errors import SchedtreeError

DATABASE_OPTION, NO_DATABASE = "--compile-commands=", "none"
CPP_EXTENSIONS = (".cpp", ".cc", ".cxx", ".c++", ".cp", ".hpp", ".hh", ".hxx", ".h++", ".ipp", ".tpp")

_MACRO = re.compile(r"([A-Za-z_]\w*(?:\([\w\s,.]*\))?)(?:=([^\r\n]*))?")
_STANDARD = re.compile(
    r"-std=((c|gnu)(89|90|99|9x|11|1x|17|18|23|2x|2y)|iso9899:(1990|199409|1999|2011|2017|2018)"
    r"|(c|gnu)\+\+(98|03|0x|11|1y|14|1z|17|2a|20|2b|23|2c|26))"
)


@dataclass(frozen=True)
class LoadFlags:
    """The flags that a file is loaded with, in the form that clang gets them."""

    arguments: tuple[str, ...]
    directives: str  # -D and -U as a header, so that each macro has a place where it is spelled
    parser_only: tuple[str, ...] = ()  # arguments that `verify` does not compile with, such as -march=
    database: str | None = None  # the compilation database that is named or was used

    @property
    def has_strict_aliasing(self) -> bool:
        """Whether a value is used only through its own type, as C demands. The last flag decides."""
        chosen = (word for word in reversed(self.arguments) if word.endswith("strict-aliasing"))
        return next(chosen, "") != "-fno-strict-aliasing"


def with_database(cflags: Sequence[str], database: str | os.PathLike[str] | None) -> tuple[str, ...]:
    """The flags, with the word that names a compilation database."""
    return (*cflags, DATABASE_OPTION + os.fspath(database)) if database else tuple(cflags)


def with_paths(cflags: Sequence[str], change: Callable[[str], str]) -> tuple[str, ...]:
    """Flags of one word each, with `change` applied to those that hold a path."""

    def changed(flag: str) -> str:
        option = next((each for each in ("-I", DATABASE_OPTION) if flag.startswith(each)), None)
        if option is None or flag == DATABASE_OPTION + NO_DATABASE:
            return flag
        return option + change(flag.removeprefix(option))

    return tuple(map(changed, cflags))


def is_standard(word: str) -> bool:
    return _STANDARD.fullmatch(word) is not None


def parse_flags(cflags: Sequence[str]) -> LoadFlags:
    """The user's own flags."""
    arguments, directives, database = [], [], None
    words = iter(cflags)
    for word in words:
        option = word[:2]
        if word.startswith(DATABASE_OPTION):
            database = word.removeprefix(DATABASE_OPTION)
            continue
        if is_standard(word):
            arguments.append(word)
            continue
        if word.startswith("-std="):
            raise SchedtreeError(f"{word} is not a C standard; try -std=c99, c11, c17, c23, gnu17 or c++17")
        if option not in ("-I", "-D", "-U"):
            raise SchedtreeError(f"cannot load with {word!r}: only -I, -D, -U and -std= are accepted")
        value = word[2:] or next(words, "")
        macro = _MACRO.fullmatch(value)
        if not value or "\0" in value or (option != "-I" and not macro):
            wanted = {"-I": "a folder", "-D": "NAME or NAME=VALUE", "-U": "a macro's name"}[option]
            raise SchedtreeError(f"{option} needs {wanted}, got {value!r}")
        if option == "-I" or macro is None:
            # Compilers read `@name` as a file of arguments, and `-I -` is an option of its own.
            arguments += ["-I", f"./{value}" if value.startswith(("@", "-")) else value]
        elif option == "-U":
            directives.append(f"#undef {macro[1]}\n")
        else:
            directives.append(f"#define {macro[1]} {'1' if macro[2] is None else macro[2]}\n\n")
    return LoadFlags(tuple(arguments), "".join(directives), database=database)
