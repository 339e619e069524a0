from dataclasses import asdict

import click

from ...model.measure.settings import parse_params
from ..options import Input, echo_json, echo_notes, input_options, json_option
from ..running import param_option, threads_option


@click.command("cost")
@click.argument("file")
@input_options
@param_option
@threads_option
@json_option
def command(file: str, given: Input, params: tuple[str, ...], threads: int | None, as_json: bool) -> None:
    """Estimate each loop's time, and what bounds it. Nothing is compiled or run."""
    sizes = parse_params(params)
    session = given.open(file)
    echo_notes(session)
    found = session.cost(params=sizes, threads=threads)
    if as_json:
        data = asdict(found)
        del data["machine"]["rates"]
        echo_json({"estimated": True, **data})
    else:
        click.echo(str(found))
