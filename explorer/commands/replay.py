import click

from ...model.support.files import encode
from ..options import Input, echo_notes, input_options


@click.command("replay")
@click.argument("file")
@input_options
@click.option(
    "--emit",
    metavar="KIND",
    help="c, patch, asm, code, ast, isl, jscop, openscop, script, dot, svg, png or html. By default it "
    "follows the extension of OUT, else the input's format.",
)
@click.option("-o", "--output", metavar="OUT", help="Write here and not to standard output.")
@click.option("--force", is_flag=True, help="Take illegal steps, and write the result even if it is illegal.")
def command(file: str, given: Input, emit: str | None, output: str | None, force: bool) -> None:
    """Apply the steps and write the result."""
    session = given.open(file, force=force)
    echo_notes(session)
    if output and output != "-":
        session.save(output, emit, force)
    else:
        result = session.export(emit, force)
        click.echo(encode(result) if isinstance(result, str) else result, nl=False)
    if not session.verdict.legal:
        click.echo(f"verdict: {session.verdict}", err=True)
