from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...model.support.errors import SchedtreeError
from ...model.support.files import real_path, split_location
from ..options import Input
from ..running import require_writable, watched
from .open import explore, theme_option

if TYPE_CHECKING:
    from ...model.formats.polly_run import PollyRun
    from ...model.session.session import Session


@click.command("polly")
@click.argument("file")
@click.argument("flags", metavar="[-- FLAGS]", nargs=-1)
@click.option("--clang", metavar="PROGRAM", help="By default clang, else the newest of clang-19 to clang-22.")
@click.option("--scop", type=click.IntRange(min=0), metavar="N", help="Which region, from 0.")
@click.option("--from-input", is_flag=True, help="Start at Polly's input, and not at its result.")
@click.option("--unsimplified", is_flag=True, help="Run Polly without Simplify and OpTree.")
@click.option(
    "-s", "--script", "scripts", multiple=True, metavar="SCRIPT", help="Take its steps on the input."
)
@click.option("-e", "--step", "steps", multiple=True, metavar="STEP", help="Then take this step; repeatable.")
@click.option("--print", "prints", is_flag=True, help="Print the result, and do not open the app.")
@click.option("-o", "--output", metavar="OUT", help="Write an object file (.o), or what the extension names.")
@click.option("--force", is_flag=True, help="Take illegal steps, and write the result even if it is illegal.")
@theme_option
def command(
    *,
    file: str,
    flags: tuple[str, ...],
    clang: str | None,
    scop: int | None,
    from_input: bool,
    unsimplified: bool,
    scripts: tuple[str, ...],
    steps: tuple[str, ...],
    prints: bool,
    output: str | None,
    force: bool,
    theme: str,
) -> None:
    """Run clang with Polly on a file, and explore what Polly did.

    FLAGS go to clang, after -O3. FILE:FUNCTION and FILE:LINE choose a region. Polly's input and its result
    are two points of the history. With -o or --print, or without a terminal, the app is not opened.
    """
    from ...model.measure.polly_capture import record_run
    from ...model.measure.polly_clang import UNSIMPLIFIED, ClangCommand
    from ...model.session.opening import chosen_region, read_program
    from ...model.session.polly_runs import keep_run, result_steps

    source, where = split_location(file)
    require_writable(output)
    if output and real_path(output) == real_path(source):
        raise SchedtreeError("this is the source, which the output would destroy", output)
    if unsimplified:
        flags += tuple(word for option in UNSIMPLIFIED for word in ("-mllvm", option))
    compiler = ClangCommand.find(source, flags, clang)
    with watched() as watch:
        run = record_run(compiler, watch)
    rejections = list(map(str, run.rejected))
    for rejection in rejections:
        click.echo(rejection, err=True)
    if not run.regions:
        raise SchedtreeError(
            "Polly found no region; `-- -mllvm -polly-process-unprofitable` keeps small ones", source
        )
    path = keep_run(compiler, run)
    opened = read_program(f"{path}:{where}" if where else path, (), scop, None)
    region = chosen_region(opened.source, replace(opened.document, name=source))
    if region is None and not scripts:
        region = next((number for number, each in enumerate(run.regions) if each.printed), 0)
    given = Input(scripts, steps, scop=region)
    is_app = not (prints or output) and sys.stdout.isatty()
    if region is not None and not scripts:
        start, first = result_steps(run, path, region, from_input=from_input, with_others=is_app)
        given = Input((), (*first, *steps), scop=start)
    if is_app:
        explore(str(path), given, theme)
    session = given.open(str(path), force=force)
    _echo_regions(run, session.state.region)
    if prints or not output:
        _echo_state(session)
    if output:
        session.save(output, None if Path(output).suffix else "object", force)
    for note in (each for each in session.notes if each not in rejections):
        click.echo(f"note: {note}", err=True)
    raise SystemExit(session.verdict.legal is False and not force)


def _echo_regions(run: PollyRun, current: int) -> None:
    for number, region in enumerate(run.regions):
        fate = "rescheduled" if region.printed else "order kept"
        click.echo(f"{'*' if number == current else ' '} {number}: {region.title}, {fate}", err=True)


def _echo_state(session: Session) -> None:
    from ...model.steps.explanation.explain import explain
    from ...model.steps.state import State
    from ...model.views.outline import outline_text

    state = session.state
    start = State.of(state.document, state.region)
    if state.tree is not start.tree:
        click.echo(f"Polly's input:\n{outline_text(start, compact=True)}")
        if state.program.instances.is_equal(start.program.instances):
            click.echo(f"The steps from there:\n{explain(start, state)}\n")
    click.echo(f"{outline_text(state, compact=True)}\n{session.verdict}\n\n{session.code()}", nl=False)
