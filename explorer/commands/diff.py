from dataclasses import asdict

import click

from ..options import Input, echo_json, input_options, json_option

_COLOURS = {"-": "red", "+": "green"}


@click.command("diff")
@click.argument("first", metavar="A")
@click.argument("second", metavar="[B]", required=False)
@click.option("--context", type=click.IntRange(min=0), default=3, help="Unchanged lines around each change.")
@input_options
@json_option
def command(first: str, second: str | None, context: int, given: Input, as_json: bool) -> None:
    """Compare two trees, their code and their order.

    A and B are programs or scripts; -s and -e apply to B. Without B, the program as it was loaded is
    compared with the result of the steps, or without steps, the input in a log of Polly's with its result.
    Exit status 1 means that the order differs.
    """
    from ...model.views.diff import diff_states

    _, point, after = given.open_pair(first, second)
    diff = diff_states(point.state, after.state)
    if as_json:
        lines = {"tree": diff.tree, "code": diff.code}
        echo_json(
            {"same_order": diff.order.same, "reason": diff.order.reason}
            | {key: [asdict(line) for line in value] for key, value in lines.items()}
        )
    else:
        for line in diff.lines(context):
            path = line.new_path or line.old_path
            text = f"{line}   {path}" if path and line.sign != " " else str(line).rstrip()
            click.secho(text, fg=_COLOURS.get(line.sign))
    raise SystemExit(not diff.order.same)
