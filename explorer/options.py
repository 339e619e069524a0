"""The options that every command shares, and the session that they describe."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from ..model.c.parse.flags import with_database

if TYPE_CHECKING:
    from ..model.session.history import HistoryPoint
    from ..model.session.session import Session


@dataclass(frozen=True)
class Input:
    """How to open a file and which steps to take on it."""

    scripts: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    scop: int | None = None
    format: str | None = None

    def open(self, file: str, *, force: bool = False) -> Session:
        """Open the file and take the steps. `force` lets every step leave an illegal state."""
        from ..model.session.loading import open_file

        session, script = open_file(file, self.cflags, self.scop, self.format)
        if script:
            session.replay(script, force=force)
        for path in self.scripts:
            session.replay(path, force=force)
        for step in self.steps:
            session.apply(step, force=force)
        return session

    def open_pair(self, first: str, second: str | None) -> tuple[Session, HistoryPoint, Session]:
        """The session of A with its point, and the session of B, which has the steps.

        Without B there is one session, and the point is its start. Without steps too, a file that holds
        a tool's input and its result gives those two.
        """
        from ..model.steps.call import Call
        from ..model.steps.reading import format_of

        if first == second == "-":
            raise click.UsageError("only one of A and B can be standard input")
        if second is None:
            session = self.open(first, force=True)
            if len(session.history) == 1 and format_of(session.state.document).holds_results:
                if first == "-":
                    raise click.UsageError("save the log to a file to compare its input and its result")
                session.apply(Call("use-tree", (session.state.document.name,)), force=True)
            return session, session.history[0], session
        before = replace(self, scripts=(), steps=()).open(first, force=True)
        return before, before.history.current, self.open(second, force=True)


def cflags_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options for reading C, and hands them to the command as `cflags`."""

    @click.option("-I", "include", multiple=True, metavar="DIR", help="Look for C headers here.")
    @click.option("-D", "define", multiple=True, metavar="NAME[=VALUE]", help="Define a C macro.")
    @click.option("-U", "undefine", multiple=True, metavar="NAME", help="Undefine a C macro.")
    @click.option("-std", "--std", "standard", metavar="STANDARD", help="The C standard, as in -std=c99.")
    @click.option(
        "--compile-commands",
        metavar="PATH",
        help="The project's compile_commands.json or its folder, or `none`. By default it is looked for.",
    )
    @wraps(command)
    def with_cflags(**values: Any) -> None:
        flags = [
            f"-{o}{v}"
            for o, key in (("I", "include"), ("D", "define"), ("U", "undefine"))
            for v in values.pop(key)
        ]
        flags += [f"-std={standard}"] if (standard := values.pop("standard")) else []
        command(cflags=with_database(flags, values.pop("compile_commands")), **values)

    return with_cflags


def input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the shared options, and hands them to the command as `given: Input`."""

    @click.option(
        "-s", "--script", "scripts", multiple=True, metavar="SCRIPT", help="Take this script's steps."
    )
    @click.option(
        "-e", "--step", "steps", multiple=True, metavar="STEP", help="Then take this step; repeatable."
    )
    @cflags_options
    @click.option("--scop", type=click.IntRange(min=0), metavar="N", help="Which region of the file, from 0.")
    @click.option("--format", metavar="FORMAT", help="The input's format, if its content is misjudged.")
    @wraps(command)
    def with_input(**values: Any) -> None:
        given = Input(*(values.pop(key) for key in ("scripts", "steps", "cflags", "scop", "format")))
        command(given=given, **values)

    return with_input


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def echo_notes(session: Session) -> None:
    """Print what the user should know about how the file was read."""
    from ..model.support.files import split_location

    document, file = session.state.document, click.get_current_context().params["file"]
    # Whoever names a function or a line has chosen, and numbering all regions can take seconds.
    if split_location(file)[1] is None and len(document.titles) > 1:
        click.echo(f"{document.name} has {len(document.titles)} regions; choose one with --scop:", err=True)
        for number, title in enumerate(document.titles):
            click.echo(f" {'*' if number == session.state.region else ' '} {number}: {title}", err=True)
    for note in session.notes:
        click.echo(f"note: {note}", err=True)
