from dataclasses import asdict

import click

from ...model.measure.measure import measure
from ...model.measure.settings import Settings
from ..options import Input, echo_json, echo_notes, input_options, json_option
from ..running import project_options, run_options, watched


@click.command("verify")
@click.argument("file")
@input_options
@run_options
@project_options
@click.option("--force", is_flag=True, help="Take illegal steps, to see what they do to the results.")
@json_option
def command(file: str, given: Input, settings: Settings, force: bool, as_json: bool) -> None:
    """Run the original and the transformed code, and compare their results."""
    session = given.open(file, force=force)
    echo_notes(session)
    session.code()  # while Ctrl-C still ends isl's work at once
    with watched() as watch:
        result = measure("verify", session.state, settings, watch)
    if as_json:
        echo_json(asdict(result))
    else:
        click.echo(str(result))
    raise SystemExit(not result.ok)
