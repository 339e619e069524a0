import textwrap

import islpy as isl
import pytest

from schedtree import SchedtreeError, Session
from schedtree.model.ir.expressions import (
    Counter,
)
from schedtree.model.ir.statements import Mode
from support.formats import PROBLEM, TREE, dependences, document, equal, session, trace


def test_a_problem_has_dependences_and_text_that_follows_the_steps():
    opened = session(PROBLEM)
    wanted = "[n] -> { S[i] -> T[j] : 0 <= i <= j <= i + 1 and 0 < j < n }"
    assert equal(dependences(opened), wanted)
    assert "c[i - 3] = b[i - 3] - b[i - 4] + (i - 3);" in opened.apply("shift T.i by=3").code()


def test_references_are_matched_to_their_accesses():
    statement = document(PROBLEM).region(0).by_name["T"]
    references = statement.references
    elements = [statement.accesses[r.accesses[0]].relation for r in references]
    assert [str(element) for element in elements] == [
        "{ T[i] -> c[i] }",
        "{ T[i] -> b[i] }",
        "{ T[i] -> b[-1 + i] }",
    ]


def test_members_strings_and_comments_are_not_counters():
    text = 'S: |\n    printf("%d i", p.i + q->i + 1e3i + i); /* i */'
    statement = document(PROBLEM.replace("S: b[i] = 2 * a[i];", text)).region(0).by_name["S"]
    assert sum(isinstance(part, Counter) for part in statement.body.pieces) == 1


def test_without_a_schedule_the_statements_run_as_listed():
    opened = session('domain: "{ Z[i] : 0 <= i < 2; A[] }"\nwrites: "{ Z[i] -> x[]; A[] -> x[] }"')
    assert trace(opened.tree) == [("Z", (0,)), ("Z", (1,)), ("A", ())]
    assert opened.verdict.legal


@pytest.mark.parametrize(
    "form",
    [
        TREE,
        "schedule:\n" + textwrap.indent(TREE, "  "),
        "schedule: |\n" + textwrap.indent(TREE, "  "),
        TREE.replace("child:", "schedule:", 1),
    ],
)
def test_the_schedule_can_be_a_tree(form):
    opened = session(form + 'may-writes:\n- "{ A[i, j] -> x[] }"\n- "{ B[i] -> x[] }"\n')
    assert trace(opened.tree, n=2) == trace(document(TREE).region(0).tree, n=2)
    assert opened.program.by_name["B"].accesses[0].mode is Mode.MAY_WRITE


def test_no_accesses_means_unknown_and_empty_ones_mean_none():
    assert Session(TREE).verdict.legal is None
    assert Session(isl.Schedule(TREE), reads=isl.UnionMap("{ }")).verdict.legal is True


def test_a_schedule_that_leaves_a_dependence_tied_is_illegal():
    assert session(PROBLEM.replace("[1, i]", "[0, i]")).verdict.violation.kind == "unordered"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("T[i] -> c[i]", "U[i] -> c[i]", "input:4: the domain has no statement U; it has S, T"),
        ("T[i] -> c[i]", "T[i, j] -> c[i]", "input:4: the write is for T with 2 coordinates"),
        ("T[i] -> c[i]", "T[i] -> [i]", "input:4: an access names its array"),
        ("T[i] -> c[i]", "T[i] -> b[i, 0]", "gives b 2 subscripts"),
        ("writes:", "write:", "input:4: unknown key 'write'"),
        ("; T[i] -> [1, i]", "", r"input:2: the schedule gives no time to T\[1\]"),
        ("{ : n >= 2 }", "{ [i] }", "input:5: a context constrains only parameters"),
        ("  T: c", "  V: c", "the domain has no statement V"),
    ],
)
def test_a_slip_that_would_hide_a_dependence_is_refused(old, new, message):
    with pytest.raises(SchedtreeError, match=message):
        document(PROBLEM.replace(old, new))
