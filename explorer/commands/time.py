import click

from ...model.measure.measure import measure
from ...model.measure.settings import Settings
from ..options import Input, echo_json, echo_notes, input_options, json_option
from ..running import project_options, run_options, timing_data, watched


@click.command("time")
@click.argument("file")
@input_options
@run_options
@project_options
@json_option
def command(file: str, given: Input, settings: Settings, as_json: bool) -> None:
    """Time the transformed code against the original."""
    session = given.open(file)
    echo_notes(session)
    session.code()  # while Ctrl-C still ends isl's work at once
    with watched() as watch:
        timing = measure("time", session.state, settings, watch)
    if as_json:
        echo_json(timing_data(timing))
    else:
        click.echo(str(timing))
