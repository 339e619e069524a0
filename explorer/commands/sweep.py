import re
from dataclasses import asdict

import click

from ...model.measure.settings import Settings
from ...model.support.errors import SchedtreeError
from ..options import Input, echo_json, echo_notes, input_options, json_option
from ..running import require_writable, run_options, timing_data, watched


@click.command("sweep")
@click.argument("file")
@click.option("--over", multiple=True, metavar="NAME=A,B,…", help="The values for {NAME}; repeatable.")
@click.option("--plot", metavar="OUT", help="Draw the speed-ups to an .svg, .png or .pdf file.")
@input_options
@run_options
@json_option
def command(
    file: str, given: Input, settings: Settings, over: tuple[str, ...], plot: str | None, as_json: bool
) -> None:
    """Time a script for many values of its arguments.

    For example: schedtree sweep gemm.c -e 'tile i j sizes={a},{b}' --over a=16,32 --over b=64,256
    """
    from ...model.measure.table import new_figure, plot_format
    from ...model.session.loading import open_file
    from ...model.session.resume import steps_for_today
    from ...model.session.script import Script

    values = dict(map(_values, over))
    if plot:
        require_writable(plot)
        plot_format(plot)
        new_figure()
    session, script = open_file(file, given.cflags, given.scop, given.format)
    scripts = [*([script] if script else []), *map(Script.read, given.scripts)]
    steps = steps_for_today(session, scripts)
    echo_notes(session)
    with watched() as watch:
        result = session.sweep([*steps, *given.steps], values, watch=watch, **asdict(settings))
    if as_json:
        echo_json([{**asdict(row), "timing": row.timing and timing_data(row.timing)} for row in result.rows])
    else:
        click.echo(str(result))
    if not result.best:
        raise SystemExit(2)
    if plot:
        result.save_plot(plot)


def _values(text: str) -> tuple[str, list[str]]:
    if not (found := re.fullmatch(r"\s*(\w+)\s*=(.+)", text)):
        raise SchedtreeError(f"--over takes a name and its values, such as b=16,32,64, not {text!r}")
    return found[1], found[2].replace(",", " ").split()
