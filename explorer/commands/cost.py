from dataclasses import asdict

import click

from ...model.measure.estimates import estimate_state
from ...model.measure.settings import DEFAULTS, parse_params
from ..options import Input, echo_json, echo_notes, input_options, json_option


@click.command("cost")
@click.argument("file")
@input_options
@click.option("--param", "params", multiple=True, metavar="NAME=NUMBER", help="A size; repeatable.")
@click.option(
    "--threads", default=DEFAULTS.threads, show_default=True, metavar="N", help="Threads for parallel loops."
)
@json_option
def command(file: str, given: Input, params: tuple[str, ...], threads: int, as_json: bool) -> None:
    """Estimate each loop's time, and what bounds it. Nothing is compiled or run."""
    sizes = parse_params(params)
    session = given.open(file)
    echo_notes(session)
    found = estimate_state(session.state, sizes, threads)
    if as_json:
        data = asdict(found)
        del data["machine"]["rates"]
        echo_json({"estimated": True, **data})
    else:
        click.echo(str(found))
