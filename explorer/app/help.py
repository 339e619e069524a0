"""The text of the help."""

from collections.abc import Iterator, Mapping

from ...model.views.data import StepInfo
from . import keys
from .paint import Spans


def help_lines(pane: str, steps: Mapping[str, StepInfo]) -> Iterator[Spans]:
    """The keys of this pane come first."""
    groups = {f"In the {pane}": keys.OWN.get(pane, ()), "Steps": keys.STEPS, "Compile and run": keys.RUNS}
    groups |= {"Files": keys.FILES, "Panes": keys.VIEW, "In any list": keys.LIST}
    groups |= {f"In the {name}": own for name, own in keys.OWN.items()}
    yield [("Select a loop, then take a step. Each step is previewed and checked first:", "")]
    yield [
        ("✓ legal", "legal"),
        ("   ", ""),
        ("✗ illegal", "illegal"),
        ("   ", ""),
        ("? cannot be known", "unknown"),
    ]
    for heading, group in groups.items():
        if group:
            yield from [[], [(heading, "strong accent")]]
        yield from ([(f"  {key.shown:11}", "key"), (key.help, "")] for key in group if key.shown)
    yield from [
        [],
        [("Steps to type after a colon. S1.j is the loop j around S1; /0/1 is a node.", "strong accent")],
    ]
    for step in steps.values():
        yield from [[(f"  {step.usage}", "strong")], [(f"      {step.summary}", "")]]
