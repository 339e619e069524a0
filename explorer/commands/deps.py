import click

from ..options import Input, echo_json, input_options, json_option


@click.command("deps")
@click.argument("file")
@click.option("--relations", is_flag=True, help="Print each dependence's isl relation too.")
@input_options
@json_option
def command(file: str, given: Input, relations: bool, as_json: bool) -> None:
    """Print the dependences, and what is true of each loop."""
    from ...model.analysis.flags import false_claims
    from ...model.support.words import plural
    from ...model.views import report

    session = given.open(file)
    dependences, loops = session.dependences(), session.loops()
    claims = [
        (band.path, claim)
        for band in session.find(kind="band")
        for claim in false_claims(session.program, band)
    ]
    if as_json:
        echo_json(
            {
                "known": session.program.has_accesses,
                "dependences": [report.dependence_data(each) for each in dependences],
                "loops": [report.loop_data(each) for each in loops],
                "false_flags": [{"path": path, "claim": claim} for path, claim in claims],
            }
        )
        return
    count = plural(len(dependences), "dependence")
    click.echo(
        count if session.program.has_accesses else "the dependences are unknown: the file has no accesses"
    )
    for dependence in dependences:
        click.echo(f"  {report.dependence_line(dependence)}")
        if relations:
            click.echo(f"    {dependence.relation}")
    for facts in loops:
        click.echo("\n".join(["", *report.loop_lines(facts)]))
    for path, claim in claims:
        click.echo(f"\nfalse flag at {path}: {claim}")
