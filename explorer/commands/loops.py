import shutil
import sys
import textwrap

import click

from ...model import limits
from ..options import cflags_options, echo_json, json_option
from ..progress import progress_line
from ..running import project_options

_COLOURS = {"parallel": "green", "unproved": "yellow", "no tree": "red"}
_NARROWEST_REASON = 30


@click.command("loops")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=limits.SURVEY_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="The limit for one region. Above 60, also that for --run.",
)
@cflags_options
@project_options
@json_option
def command(
    paths: tuple[str, ...],
    cflags: tuple[str, ...],
    timeout: float,
    build: str | None,
    run: str | None,
    as_json: bool,
) -> None:
    """List every loop in C files or folders: whether it is in a tree and parallel, and why not.

    `schedtree FILE:LINE` then opens a loop's region. With --build and --run, each loop also gets its
    share of the program's run time.
    """
    from ...model.measure.shares import loops
    from ...model.views.loop_list import aligned, by_function, hottest, survey_summary

    with progress_line() as progress:
        found = loops(*paths, cflags=cflags, timeout=timeout, progress=progress, build=build, run=run)
    for cause in found.unread:
        click.echo(f"left out: {cause}", err=True)
    if as_json:
        echo_json([loop.as_json() for loop in found])
        return
    for heading, rows in by_function(found):
        click.secho(click.format_filename(heading), bold=True)
        for *cells, status, reason in aligned(rows):
            start = "  " + "".join(f"{cell}  " for cell in cells if cell)
            status = status if reason else status.rstrip()
            coloured = click.style(status, fg=_COLOURS.get(status.strip()))
            click.echo(start + coloured + _wrapped(reason, len(start) + len(status) + 2))
        click.echo()
    click.echo("\n".join([survey_summary(found), *hottest(found)]))


def _wrapped(reason: str, column: int) -> str:
    """On a terminal, a long reason goes on below its start. In a pipe, each loop stays one line."""
    room = shutil.get_terminal_size().columns - column
    lines = textwrap.wrap(reason, room) if sys.stdout.isatty() and room >= _NARROWEST_REASON else [reason]
    return "  " + f"\n{' ' * column}".join(lines) if reason else ""
