import islpy as isl
import pytest

from schedtree import SchedtreeError
from support import external
from support.formats import CONSTRAINTS, MAP, document, equal, session, trace


def test_a_map_keeps_its_spelling_context_and_loop_types():
    program = document(MAP).region(0)
    assert program.origin.options.is_equal(isl.UnionMap("{ [i, d] -> atomic[x] }"))
    assert program.context.is_equal(isl.Set("[n] -> { : n > 0 }"))
    assert program.tree.child.members[0].loop_type == "atomic"
    assert trace(program.tree, n=2) == [("a", (0,)), ("a", (1,)), ("b", (0,)), ("b", (1,))]
    assert not program.notes


def test_an_option_for_part_of_a_loop_is_noted():
    program = document(MAP.replace("atomic[x]", "unroll[0] : i < 2")).region(0)
    assert program.tree.child.members[0].loop_type == "default"
    assert "AST options" in program.notes[0]


def test_short_vectors_are_padded_for_the_tree_and_for_isl():
    opened = session("{ c[] -> [2]; a[i] -> [1, i] : 0 <= i < 2; b[] -> [0] }")
    assert [name for name, _ in trace(opened.tree)] == ["b", "a", "a", "c"]
    ast = opened.export("ast")
    assert ast.index("b()") < ast.index("a(") < ast.index("c()")


def test_an_instance_that_runs_twice_gets_a_coordinate_for_each_run():
    program = document("{ sync[] -> [i, 1] : 0 <= i <= 1; a[i] -> [i, 0] : 0 <= i <= 1 }").region(0)
    assert trace(program.tree) == [("a", (0,)), ("sync", (0,)), ("a", (1,)), ("sync", (1,))]
    assert "more than once" in program.notes[0]


def test_constraints_give_dependences_and_options():
    opened = session(CONSTRAINTS + "proximity: { A[i, j] -> A[i, j + 1] }\n")
    origin = opened.program.origin
    assert origin.options == {"schedule_whole_component": 0, "schedule_max_coefficient": 4}
    constraints = isl.ScheduleConstraints.read_from_str(isl.DEFAULT_CONTEXT, origin.constraints)
    assert equal(constraints.get_proximity(), "{ A[i, j] -> A[i, j + 1] }")
    assert opened.preview('insert-band /0 "[{ A[i, j] -> [(i)] }]"').verdict.legal is True
    assert opened.preview('insert-band /0 "[{ A[i, j] -> [(j)] }]"').verdict.legal is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MAP + "{ }", "input:4: unexpected text"),
        (MAP.replace("n > 0", "m > 0"), "input:2: unknown name"),
        (MAP.replace("n > 0", "false"), "input:2: no value"),
        (
            CONSTRAINTS.replace("schedule-max-coefficient=4", "on-error=2"),
            "input:1: --on-error=2 is not an option",
        ),
        (CONSTRAINTS + "proximty: { }", "input:4: unknown key"),
        (CONSTRAINTS.replace("A[i + 1, j - 1]", "A[i]"), "input:3: A has 2 coordinates"),
    ],
)
def test_faults_get_their_line(text, message):
    with pytest.raises(SchedtreeError, match=message):
        document(text)


@pytest.mark.parametrize("file", external("SCHEDTREE_ISL", "codegen/**/*.in"))
def test_the_tree_of_each_map_in_isl_s_suite_has_its_order(file):
    from schedtree.model.tree.cursor import Cursor

    program = document(file.read_bytes()).region(0)
    given = program.origin.schedule
    ours = Cursor(program.tree).subtree_schedule
    if not given.is_single_valued():
        assert "more than once" in program.notes[0]
        return
    assert ours.domain().is_equal(given.domain())
    assert given.lex_lt_union_map(given).is_subset(ours.lex_lt_union_map(ours))
