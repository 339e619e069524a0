"""The preprocessor conditions under which a pragma counts."""

from __future__ import annotations

from functools import lru_cache

from ...parse.source import CSource, Directive, header_source, is_name, readable, tokens_of
from ...parse.unit import COMMAND_LINE, Unit
from ..conditionals import signed

_Branches = tuple[Directive, ...]  # the `#if`, `#elif` and `#else` of one group, up to some place


def guard_of(unit: Unit, line: Directive, offset: int) -> str | None:
    """The condition under which the code at `offset` has this pragma; None if an `#if` there cannot test it."""
    source = unit.source
    around = _groups_at(source, offset)
    tests = [_test(source, group) for group in _groups_at(source, line.begin) if group not in around]
    macros = (
        [] if source.raw[line.begin] == "#" else unit.macros.reached(source.between(line.begin, line.end))
    )
    for name in dict.fromkeys(macro.name for macro in macros):
        versions = [(file, macro) for file, macro in unit.macros.versions(name) if macro.body]
        if len(versions) != 1 or versions[0][0] == COMMAND_LINE or source.undefines(name):
            return None
        file, macro = versions[0]
        for path, at in ((file, macro.begin), *unit.includers.get(file, ())):
            text = source if path == unit.path else header_source(unit.own_files.get(path, ""))
            groups = (g for g in _groups_at(text, at) if g not in around and not _guards_header(text, g))
            own = [_test(text, group) for group in groups]
            # The file's own macros may have changed since the definition.
            if any(is_name(word) and unit.macros.is_own(word) for test in own for word in tokens_of(test)):
                return None
            tests += own
    return " && ".join(dict.fromkeys(tests))


def _groups_at(source: CSource, offset: int) -> list[_Branches]:
    states = _states(source)
    return [*states[len(source.directives_between(0, offset))]]


@lru_cache(maxsize=16)
def _states(source: CSource) -> list[tuple[_Branches, ...]]:
    """The groups that are open before each directive, and after the last."""
    states: list[tuple[_Branches, ...]] = [()]
    for line in source.directives:
        opened, word = states[-1], "".join(line.words[:1])
        if word.startswith("if"):
            opened += ((line,),)
        elif word.startswith("el") and opened:
            opened = (*opened[:-1], (*opened[-1], line))
        states.append(opened[:-1] if word == "endif" else opened)
    return states


def _guards_header(source: CSource, group: _Branches) -> bool:
    lines = source.directives[:2]
    return (
        [*group] == lines[:1]
        and group[0].words[0] == "ifndef"
        and lines[-1].words == ("define", *group[0].words[1:])
    )


def _test(source: CSource, group: _Branches) -> str:
    tests = []
    for line in group:
        word, holds = line.words[0], line is group[-1]
        if word.endswith("def"):
            tests.append(signed(f"defined {readable(line.words[-1])}", holds != word.endswith("ndef")))
        elif word != "else":
            text = source.without_comments(line.begin, line.end).partition(word)[2]
            tests.append(signed(" ".join(text.split()), holds))
    return " && ".join(tests)
