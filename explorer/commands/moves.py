import click

from ..options import Input, echo_json, input_options, json_option


@click.command("moves")
@click.argument("file")
@click.option("--at", metavar="SELECTOR", help="Only the moves of this loop or band.")
@input_options
@json_option
def command(file: str, given: Input, at: str | None, as_json: bool) -> None:
    """List candidate steps with their verdicts."""
    from ...model.views.report import verdict_data

    moves = given.open(file).moves(at)
    if as_json:
        echo_json([{"step": move.step, **verdict_data(move.verdict)} for move in moves])
        return
    width = max((len(move.step) for move in moves), default=0)
    for move in moves:
        click.echo(f"{move.step:{width}}  {move.verdict.summary}")
