"""Faults that users of other polyhedral tools have met, each with the right behaviour."""

import re

import islpy as isl
import pytest

import schedtree
from schedtree import IllegalStep, SchedtreeError
from support import CASES, brute_force
from support.kernels import load_region, refused


def case(name):
    return schedtree.load(CASES / name)


def ran(session, **values):
    return list(brute_force.interpret(session.state.code.syntax, values))


def test_no_dependences(tmp_path):
    case("no_dependences.c").save(tmp_path / "again.c")
    again = schedtree.load(tmp_path / "again.c")
    assert (again.verdict.legal, again.dependences(), again.loop("p").parallel) == (True, [], True)


def test_tile_arity():
    session = case("tile_arity.yaml")
    before = session.state
    with pytest.raises(SchedtreeError, match="2 sizes, but the band has 1 member"):
        session.apply("tile /0 sizes=8,8")
    assert session.state is before and len(session.history) == 1
    assert "r_t" in session.apply("tile /0 sizes=8").code()


def test_insert_under_sequence():
    session = case("insert_under_sequence.yaml").apply("insert-mark /0/1 drain")
    assert session.node("@drain").path == "/0/1/0"
    assert session.schedule.get_root().child(0).child(1).child(0).mark_get_id().get_name() == "drain"


def test_empty_band():
    session = case("empty_band.yaml")
    assert session.code() == "Once();\n"
    with pytest.raises(SchedtreeError, match="a band with no members"):
        session.apply("tile /0")


def test_parallel_follows_its_loop():
    session = case("parallel_then_interchange.c").parallel("c").interchange("r", "c")
    assert re.match(r"#pragma omp parallel for\nfor \(int c ", session.code())
    assert session.code().count("pragma") == 1
    refusal = refused(session, "skew c r factor=1")
    assert refusal.verdict.violation.kind == "parallel"
    assert refusal.repairs == (("parallel S0.c off=true", "skew c r factor=1"),)


def test_tile_needs_skew():
    session = case("tile_needs_skew.c")
    refusal = refused(session, "tile t x")
    witness = refusal.verdict.witness
    assert (witness.kind, witness.array, witness.distance) == ("flow", "u", (1, -1))
    assert witness.source.span.line == witness.sink.span.line == 6
    assert refusal.repairs == (("skew S0.x S0.t factor=1", "tile t x"),)
    assert session.apply_all(refusal.repairs[0]).verdict.legal


def test_fuse_needs_shift():
    session = case("fuse_needs_shift.c")
    refusal = refused(session, "fuse S0.k S1.k")
    assert (refusal.verdict.witness.kind, refusal.verdict.witness.array) == ("flow", "mid")
    assert refusal.repairs == (("shift S1.k by=2", "fuse S0.k S1.k"),)
    refused(session.shift("S1.k", by=1), "fuse S0.k S1.k")


def test_parity_guard():
    assert ran(case("parity_guard.c"), n=10) == [("S0", (k,)) for k in (1, 3, 5)]


def test_scalar_temp_wraparound():
    session = case("scalar_temp_wraparound.c")
    refusal = refused(session, "parallel k")
    assert "only anti and output dependences on tmp" in str(refusal)
    assert refusal.repairs[0] == ("privatize S0.k tmp", "parallel k")
    code = session.apply_all(refusal.repairs[0]).code()
    assert code.index("#pragma omp parallel for") < code.index("double tmp_p;")
    assert {each.dependence.kind for each in case("scalar_temp_wraparound.c").loop("k").carried} == {
        "anti",
        "output",
    }


def test_negative_tile_bounds():
    session = case("negative_tile_bounds.c").tile("k", sizes=7)
    assert ran(session, lo=-15, hi=20) == [("S0", (k,)) for k in range(-15, 21)]


def test_indirect_subscript():
    session = case("indirect_subscript.c")
    refusal = refused(session, "parallel k")
    assert refusal.verdict.conservative and "conservative" in str(refusal)
    assert session.loop("k").parallel is False


def test_write_only_source():
    (flow,) = (d for d in case("write_only_source.c").dependences() if (d.kind, d.source) == ("flow", "S0"))
    assert (flow.sink, flow.array, flow.source_span.line, flow.sink_span.line) == ("S1", "peak", 5, 7)
    assert flow.relation.is_equal(isl.Map("[n] -> { S0[r] -> S1[r, 0] : 0 <= r < n }"))


def test_legal_but_strided():
    session = case("legal_but_strided.c")
    assert {str(stride) for stride in session.loop("x").strides} == {"1 element"}
    session.interchange("y", "x")
    assert session.loops()[-1].loop.name == "y"
    assert {str(stride) for stride in session.loop("y").strides} == {"1 row"}


def test_diamond():
    session = case("diamond.c").set_members("t", "x", to="t + x, t - x")
    assert session.verdict.legal and session.loop("x").permutable_with_outer
    assert session.merge_bands("t").schedule.get_root().child(0).band_get_permutable()


def test_diamond_tiles_of_a_row_start_together():
    assert case("diamond.c").diamond("t", "x", size=8).parallel("x_t").verdict.legal


def test_full_tiles():
    session = case("full_tiles.yaml").tile("y", "x", sizes=(8, 8)).isolate("y", "x")
    assert sorted(ran(session)) == [("Px", (y, x)) for y in range(21) for x in range(19)]
    assert "y <= 8 * y_t + 7; y++)\n      for (int x = 8 * x_t; x <= 8 * x_t + 7; x++)" in session.code()
    option = session.node("y_t").isl.band_get_ast_isolate_option()
    assert option.count_val().to_python() == 4
    session.unroll_jam("y", factor=2).vectorize("x")
    assert len(set(ran(session))) == len(ran(session)) == 399


def test_a_step_on_an_anchored_subtree_is_explained():
    exported = case("full_tiles.yaml").tile("y", "x", sizes=8).isolate("y", "x").export("isl")
    with pytest.raises(SchedtreeError, match=r"isolate option of the band at /0 refers to .*set-options /0"):
        schedtree.Session(exported).apply("tile /0:0")


def test_split_strings():
    session = case("akg_split_strings.txt")
    assert session.verdict.legal is None
    assert isl.Schedule(session.export("isl")).get_domain().is_equal(isl.UnionSet("{ S_0[0:9]; S_1[0:9] }"))


ROWS = "for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) A[i][j] = A[i][j - 1] * 3 + 1;"


def test_a_parallel_tag_never_lands_on_a_carrying_loop(tmp_path):
    session = load_region(tmp_path, ROWS).parallel("i").interchange("i", "j")
    assert re.match(r"for \(int j .*\n *#pragma omp parallel for\n *for \(int i ", session.code())
    session.undo()
    assert refused(session, "skew i j").verdict.violation.kind == "parallel"


def test_an_illegal_step_is_not_forgotten_after_a_legal_one(tmp_path):
    session = load_region(tmp_path, ROWS + " for (int i = 0; i < n; i++) u[i] = 0;")
    session.apply("!reverse S0.j")
    refused(session, "reverse S1.i")
    assert session.apply("!reverse S1.i").verdict.legal is False
    with pytest.raises(IllegalStep):
        session.export("c")
    assert session.apply("reverse S0.j").verdict.legal


def test_the_inner_loop_of_a_diagonal_recurrence_is_parallel(tmp_path):
    region = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) A[i][j] = A[i - 1][j - 1] + 1;"
    assert load_region(tmp_path, region).parallel("j").verdict.legal
