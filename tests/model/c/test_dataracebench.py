"""The verdict on DataRaceBench's own pragmas. SCHEDTREE_DRB names the folder `micro-benchmarks`."""

import multiprocessing
import os
import re
from collections import Counter
from pathlib import Path

import pytest

import schedtree
import schedtree.model.c.reader  # children inherit the import
from schedtree.model.steps.selectors import all_loops
from schedtree.model.steps.state import State

FOLDER = Path(os.environ.get("SCHEDTREE_DRB", "/nonexistent"))
SECONDS_FOR_ONE = 10
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="SCHEDTREE_DRB is not set")


def pragma_lines(path):
    """The lines of the OpenMP directives, if all are `parallel for` or `simd`."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", lambda m: "\n" * m[0].count("\n"), path.read_text(), flags=re.DOTALL)
    matches = (re.match(r"\s*#\s*pragma\s+omp\s+(.*)", line) for line in text.split("\n"))
    found = {number: match[1] for number, match in enumerate(matches, 1) if match}
    return set(found) if all(re.match(r"parallel\s+for|simd", words) for words in found.values()) else set()


def relies_on_a_guess(state):
    """The export tests pointers for overlap, which says nothing about the original. Arguments count as apart."""
    arguments = re.search(rf"\b{state.program.name}\s*\(([^)]*)\)\s*{{", state.document.text)
    names = set(re.findall(r"\w+", arguments[1] if arguments else ""))
    pairs = state.program.origin.checks.pairs()
    return any(stretch.pointer not in names for pair in pairs for stretch in pair)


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
    proved = [state for state in proved if not relies_on_a_guess(state)]
    tags = (tag for state in proved for loop in all_loops(state.root) for tag in loop.member.tags.stated)
    return "no" if {tag.source.line for tag in tags} == pragma_lines(path) else None


def answer_in_time(path):
    """By a child process, because isl cannot be interrupted, and takes minutes on code that Pluto has tiled."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(answer, (path,)).get(SECONDS_FOR_ONE)
        except multiprocessing.TimeoutError:
            return None


def test_no_answer_is_wrong_and_most_programs_get_one():
    answers = {
        path.name: answer_in_time(path) for path in sorted(FOLDER.glob("DRB*.c")) if pragma_lines(path)
    }
    print(Counter(answers.values()), "without an answer:", *(name for name in answers if not answers[name]))
    assert [name for name, found in answers.items() if found and not name.endswith(f"-{found}.c")] == []
    assert len(answers) > 60
    assert sum(map(bool, answers.values())) >= 0.8 * len(answers)
