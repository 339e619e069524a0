"""Takes the pragmas that have a race out of the original code, which the export falls back on."""

from ...analysis.races import racing_tags
from ...ir.program import Program
from ...support.memo import memo
from ...tree.cursor import Cursor


@memo
def without_races(original: Program) -> list[tuple[int, int, str]]:
    """The bytes of each such pragma, and what takes their place. In a team, one thread runs the loop."""
    edits: dict[tuple[int, int], str] = {}
    for tag in racing_tags(original):
        for place in tag.source.places if tag.source else ():
            edits[place] = "/* The pragma here had a race. */"
    tags = (loop.member.tags.parallel for loop in Cursor(original.tree).first_loops)
    for shared_out in tags if original.team else ():
        if shared_out and shared_out.source and shared_out.source.places[0] in edits:
            edits[shared_out.source.places[0]] += ' _Pragma("omp single")'
    return [(*place, text) for place, text in edits.items()]
