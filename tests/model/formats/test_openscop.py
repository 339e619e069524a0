import re

import pytest

import schedtree
from schedtree import SchedtreeError, Session, State
from schedtree.model.formats.openscop.syntax import ScopLines, parse_scop
from schedtree.model.views.diff import diff_states
from support import CASES, external
from support.formats import (
    CLEAN,
    CONSTRAINTS,
    PROBLEM,
    TREE,
    dependences,
    document,
    equal,
    session,
    touched,
    trace,
)

SMOOTH = CLEAN["openscop"]


def raw(text):
    return parse_scop(ScopLines(text, "out", 1))


def test_locals_inequalities_bodies_and_loop_directives_are_read():
    opened = session(SMOOTH)
    second = [("S2", (i, j)) for i in range(5) for j in range(i + 1)]
    assert trace(opened.tree, N=5) == [("S1", (0,)), ("S1", (2,)), ("S1", (4,)), *second]
    wanted = "[N] -> { S1[i] -> B[i] : 0 <= i < N and i mod 2 = 0; S2[i, j] -> max_[] : 0 <= j <= i < N }"
    assert equal(touched(opened.program, writes=True), wanted)
    assert (
        "#pragma omp parallel for\nfor (int i = 0; i < N; i += 2)\n  B[i] = A[i] + A[i+1];" in opened.code()
    )
    assert "max += B[j];" in opened.code() and opened.verdict.legal


def test_a_false_directive_is_illegal():
    verdict = session(SMOOTH.replace("t2\n1\n1\n", "t2\n1\n2\n")).verdict
    assert (verdict.violation.kind, verdict.witness.array) == ("parallel", "max_")


def test_an_unchanged_file_keeps_its_relations_and_extensions():
    before, after = raw(SMOOTH), raw(session(SMOOTH).export())
    assert [s.scattering.parts for s in before.statements] == [s.scattering.parts for s in after.statements]
    assert [(e.tag, e.text.strip()) for e in before.extensions] == [
        (e.tag, e.text.strip()) for e in after.extensions
    ]


@pytest.mark.parametrize(
    "steps",
    [
        ["tile S1.i sizes=3"],
        ["reverse S1.i", "split S2.j at=2"],
        ["tile S2.j sizes=2", "unroll S2.j", "vectorize S1.i"],
        ['remap B "{ B[i] -> C[floor(i/2), i mod 2] }"'],
    ],
)
def test_a_changed_program_survives_a_round_trip(steps):
    opened = session(SMOOTH).apply_all(steps)
    again = session(opened.export())
    assert trace(again.tree, N=7) == trace(opened.tree, N=7)
    assert touched(again.program, writes=False).is_equal(touched(opened.program, writes=False))
    assert dependences(again).is_equal(dependences(opened)) and again.verdict.legal
    assert "ours" in [extension.tag for extension in raw(opened.export()).extensions]


@pytest.mark.parametrize(
    ("place", "body"), [("C[0, i + 1]", "max += C[0][j + 1];"), ("B[2i]", "max += B[(2 * j)];")]
)
def test_bodies_follow_a_remap(place, body):
    assert body in session(SMOOTH).apply(f'remap B "{{ B[i] -> {place} }}"').export()


def test_scatterings_alternate_positions_and_loops_as_clay_needs():
    first, second = (
        s.scattering.parts[0]
        for s in raw(session(PROBLEM).apply("shift T.i by=2").export("openscop")).statements
    )
    assert first.rows == ((0, -1, 0, 0, 0, 0, 0), (0, 0, -1, 0, 1, 0, 0), (0, 0, 0, -1, 0, 0, 0))
    assert second.rows == ((0, -1, 0, 0, 0, 0, 1), (0, 0, -1, 0, 1, 0, 2), (0, 0, 0, -1, 0, 0, 0))


def test_a_parallel_loop_names_the_inner_iterators_as_private():
    opened = session(TREE + 'writes: "{ A[i, j] -> x[i, j] }"').apply("parallel i")
    (loop,) = (e for e in raw(opened.export("openscop")).extensions if e.tag == "loop")
    assert loop.text.split() == ["1", "t2", "2", "1", "2", "t4", "1"]


def test_one_scop_of_several_is_replaced_and_the_others_stay():
    text = session(SMOOTH * 3, 1).apply("reverse S1.i").export()
    assert text.startswith(SMOOTH) and text.endswith(SMOOTH)
    assert [trace(document(text).region(i).tree, N=3)[0] for i in range(3)] == [
        ("S1", (i,)) for i in (0, 2, 0)
    ]


def test_c_goes_out_and_comes_back():
    again = session(schedtree.load(CASES / "no_dependences.c").export("openscop"))
    assert again.verdict.legal and again.dependences() == [] and again.loop("p").parallel


def test_a_scop_without_any_access_is_unknown():
    assert session(session(TREE).export("openscop")).verdict.legal is None


def test_fewer_subscripts_stand_for_all_elements():
    opened = session(
        SMOOTH.replace("2 7 2 2 0 1\n0 -1  0 0 0 0 2\n0  0 -1 0 1 0 0", "1 6 1 2 0 1\n0 -1 0 0 0 2")
    )
    (flow,) = (each for each in opened.dependences() if each.array == "B")
    assert (
        flow.conservative and not flow.relation.intersect_range(flow.relation.range().lexmin()).is_injective()
    )


def test_what_openscop_cannot_hold_is_refused():
    with pytest.raises(SchedtreeError, match="cannot take validity constraints"):
        session(CONSTRAINTS).export("openscop", force=True)
    with pytest.raises(SchedtreeError, match=r"the tree drops S1\[0\]"):
        session(SMOOTH).apply('insert-guard /0 "{ [] : N > 5 }"').export()
    with pytest.raises(SchedtreeError, match="for a comment"):
        session(PROBLEM.replace("2 * a[i]", "'#'")).export("openscop")


def with_body_of(length, letter="x"):
    return PROBLEM.replace("b[i] = 2 * a[i];", f'b[i] = f("{letter * (length - 13)}");')


def test_a_body_that_libosl_would_cut_is_not_written():
    longest = session(with_body_of(2047)).export("openscop")
    assert max(map(len, longest.split("\n"))) == 2047
    for text in (with_body_of(2048), with_body_of(1100, "é"), longest.replace("xx", "xxx", 1)):
        with pytest.raises(SchedtreeError, match=r"text of statement 1 is \d+ bytes long.*at most 2047"):
            session(text).export("openscop")


def test_a_body_of_several_lines_is_written_as_one():
    text = session(PROBLEM).export("openscop").replace("2 * a[i];", "2 // twice\n  * a[i];")
    assert re.search(r"(?m)^b\[i\] = 2 +\* a\[i\];$", session(text).export())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3 5 1 0 1 1", "3 5 1 0 0 1", "input:16: these numbers do not add up"),
        ("1 -1  0 1 -1\n", "1 -1  0 1\n", "input:18: expected a row of 5 integers"),
        ("1 -1  0 1 -1\n", "2 -1  0 1 -1\n", "input:18: a row starts with 0"),
        ("3 5 1 0 1 1", "0 9002 9000 0 0 0", "input:16: more columns than the limit"),
        ("1  1  0 0  0\n1 -1", "1  0  0 0  0\n1 -1", "input:15: S1 has no first instance"),
        ("WRITE", "WRIT", "input:25: expected DOMAIN or"),
        ("</body>", "", "input:38: <body> is not closed"),
        ("</OpenScop>", "", "<OpenScop> is not closed"),
        ("1\ni\nB", "2\ni j\nB", "input:15: S1 names 2 iterators"),
        ("0 -1  0 0 0 2", "0 -1  0 1 0 2", "input:25: the first output of an access"),
        ("-1 0 0 3\n0  0  0", "-1 0 0 7\n0  0  0", r"input:52: the schedule runs S2\[.*more than once"),
    ],
)
def test_faults_get_their_line(old, new, message):
    assert old in SMOOTH
    with pytest.raises(SchedtreeError, match=message):
        document(SMOOTH.replace(old, new, 1)).region(0)


@pytest.mark.parametrize("file", external("SCHEDTREE_OPENSCOP", "**/*.scop"))
def test_each_sample_survives_a_round_trip_or_is_refused_for_a_reason(file):
    try:
        opened = document(file.read_bytes(), file.name)
        states = [State.of(opened, region) for region in range(len(opened.titles))]
    except SchedtreeError as error:
        assert re.search(
            "there is no <OpenScop>|has no statements|no first instance|nothing in it", str(error)
        )
        return
    for state in states:
        # The mark changes nothing but makes the writer work the scatterings out again.
        for text in (Session(state).export(), Session(state).apply("insert-mark /0 m").export()):
            again = State.of(document(text), state.region)
            assert diff_states(state, again).order.same
            assert all(touched(again.program, w).is_equal(touched(state.program, w)) for w in (False, True))
            assert [s.source_text for s in again.program.statements] == [
                s.source_text for s in state.program.statements
            ]
