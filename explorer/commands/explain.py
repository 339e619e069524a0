from pathlib import Path

import click

from ..options import Input, echo_json, input_options, json_option


@click.command("explain")
@click.argument("first", metavar="A")
@click.argument("second", metavar="[B]", required=False)
@click.option("-o", "--output", metavar="OUT.sched", help="Write a script that loads A and takes the steps.")
@input_options
@json_option
def command(first: str, second: str | None, output: str | None, given: Input, as_json: bool) -> None:
    """Find ordinary steps that lead from one tree to the order of another.

    A and B are programs or scripts; -s and -e apply to B. Without B, the steps lead from the program as it
    was loaded to the result of the given steps. Exit status 1 means that the schedule is illegal.
    """
    from ...model.steps.explanation.explain import explain
    from ...model.support.errors import SchedtreeError
    from ...model.support.files import write_atomically

    before, point, after = given.open_pair(first, second)
    inputs = [first, second, *given.scripts, *(s.source.path for s in (before, after) if s.source)]
    if output and any(name and Path(name).resolve() == Path(output).resolve() for name in inputs):
        raise SchedtreeError("this is one of the files to explain, which the script would destroy", output)
    found = explain(point.state, after.state)
    if output:
        start = before.script(point.number, Path(output).parent)
        write_atomically(output, f"{start}{found}\n")
    if as_json:
        steps = [
            {"step": str(step.call), "verdict": step.state.verdict.word, "raw_edit": step.raw or None}
            for step in found.steps
        ]
        echo_json({"steps": steps, "illegal_from": found.illegal_from, "notes": found.notes})
    else:
        click.echo(found)
    raise SystemExit(0 if found.illegal_from is None else 1)
