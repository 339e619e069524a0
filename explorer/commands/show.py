import click

from ..options import Input, echo_json, echo_notes, input_options, json_option


@click.command("show")
@click.argument("file")
@input_options
@json_option
@click.option("--compact", is_flag=True, help="Leave sequences and plain filters out of the tree.")
def command(file: str, given: Input, as_json: bool, compact: bool) -> None:
    """Print the tree, the verdict and the code."""
    from ...model.views.outline import outline_text
    from ...model.views.report import tree_data, verdict_data

    session = given.open(file)
    echo_notes(session)
    if as_json:
        tree = tree_data(session.program, session.node())
        echo_json({"tree": tree, "verdict": verdict_data(session.verdict), "code": session.code()})
    else:
        click.echo(
            f"{outline_text(session.state, compact=compact)}\n{session.verdict}\n\n{session.code()}", nl=False
        )
    raise SystemExit(session.verdict.legal is False)
