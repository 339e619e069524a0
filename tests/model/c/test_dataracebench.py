"""The verdict on DataRaceBench's own pragmas. SCHEDTREE_DRB names the folder `micro-benchmarks`."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

import schedtree
from schedtree.model.steps.selectors import all_loops
from schedtree.model.steps.state import State

FOLDER = Path(os.environ.get("SCHEDTREE_DRB", "/nonexistent"))
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="SCHEDTREE_DRB is not set")


def pragma_lines(path):
    """The lines of the OpenMP directives, if all are `parallel for` or `simd`."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", lambda m: "\n" * m[0].count("\n"), path.read_text(), flags=re.DOTALL)
    found = {
        n: m[1]
        for n, line in enumerate(text.split("\n"), 1)
        if (m := re.match(r"\s*#\s*pragma\s+omp\s+(.*)", line))
    }
    return set(found) if all(re.match(r"parallel\s+for|simd", words) for words in found.values()) else set()


def answer(path):
    """`yes` for a certain race, `no` if every marked loop is proved parallel, else None."""
    try:
        document = schedtree.load(path, cflags=[f"-I{FOLDER}"]).state.document
        states = [State.of(document, region) for region in range(len(document.titles))]
    except schedtree.SchedtreeError:
        return None
    if any(violation.kind == "race" for state in states for violation in state.verdict.violations):
        return "yes"
    proved = [state for state in states if state.verdict.legal and not state.verdict.trusted]
    tags = (tag for state in proved for loop in all_loops(state.root) for tag in loop.member.tags.stated)
    return "no" if {tag.source.line for tag in tags} == pragma_lines(path) else None


def test_no_answer_is_wrong_and_most_programs_get_one():
    answers = {path.name: answer(path) for path in sorted(FOLDER.glob("DRB*.c")) if pragma_lines(path)}
    print(Counter(answers.values()), "without an answer:", *(name for name in answers if not answers[name]))
    assert [name for name, found in answers.items() if found and not name.endswith(f"-{found}.c")] == []
    assert len(answers) > 60
    assert sum(map(bool, answers.values())) >= 0.8 * len(answers)
