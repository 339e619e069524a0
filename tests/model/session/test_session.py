import pickle
import shutil

import islpy as isl
import pytest

import schedtree
from schedtree.model.analysis import check
from schedtree.model.c.emit import code
from schedtree.model.tree.writer import to_yaml
from support import EXAMPLES
from support.kernels import load_region

SCRIPTS = sorted(EXAMPLES.glob("*.sched"))


@pytest.fixture
def gemm():
    return schedtree.load(EXAMPLES / "gemm.c")


def described(state):
    return to_yaml(state.tree, loop_names=True), state.code.text, str(state.verdict)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_examples_replay_and_their_states_pickle(script):
    session = schedtree.load(script)
    assert session.verdict.legal is (None if script.stem == "tree" else True)
    assert len(session.history) > 3
    assert described(pickle.loads(pickle.dumps(session.state))) == described(session.state)


def test_a_step_after_an_undo_starts_a_branch(gemm):
    tiled = gemm.tile("i").state
    assert gemm.undo() and not gemm.undo()
    reversed_ = gemm.reverse("i").state
    assert not gemm.redo()
    assert [point.step for point in gemm.history[0].children] == ["tile i", "reverse i"]
    assert gemm.jump(1).state is tiled
    assert gemm.undo() and gemm.redo() and gemm.state is tiled
    assert gemm.jump(2).state is reversed_


def test_every_point_exports_as_a_script_that_replays(gemm, tmp_path):
    gemm.distribute("i").apply("!reverse k").insert_mark("S1.i", "hot #1 'x'", force=True).undo()
    gemm.jump(1).tile("S1.i", "S1.j", sizes=(4, 8)).graft("S0.j", 'mark: "m"\nchild: { leaf }')
    (tmp_path / "deep").mkdir()
    for point in gemm.history.points:
        path = tmp_path / "deep" / "point.sched"
        path.write_text(gemm.script(point.number, directory=path.parent))
        assert described(schedtree.load(path).state) == described(point.state)


def test_amend_replays_the_later_steps_on_a_branch(gemm):
    gemm.tile("i", sizes=8).parallel("i_t").amend(1, "tile i sizes=64")
    assert [str(call) for call in gemm.history.current.calls] == ["tile i sizes=64", "parallel i_t"]
    assert len(gemm.history) == 5
    with pytest.raises(schedtree.SchedtreeError, match="no loop 'i_t'"):
        gemm.amend(3, "reverse i")
    assert len(gemm.history) == 5 and gemm.history.current.number == 4


def test_listeners_hear_of_each_change(gemm):
    seen = []
    stop = gemm.listen(lambda: seen.append(gemm.history.current.number))
    gemm.tile("i").undo()
    stop()
    gemm.redo()
    assert seen == [1, 0]


def test_moves_are_steps_with_their_true_verdicts(gemm):
    moves = gemm.moves()
    assert {"interchange", "tile", "skew", "shift", "reverse", "distribute", "parallel"} <= {
        m.step.split()[0] for m in moves
    }
    assert {move.legal for move in moves} == {True, False}
    for move in moves:
        assert schedtree.load(EXAMPLES / "gemm.c").apply(move.step, force=True).verdict.legal == move.legal
    assert {move.step for move in gemm.moves("k")} < {move.step for move in moves}


def test_a_session_from_islpy_objects():
    schedule = isl.Schedule('{ domain: "{ S[i] : 0 < i < 9 }", child: { schedule: "[{ S[i] -> [(i)] }]" } }')
    assert schedtree.Session(schedule).reverse("i").verdict.legal is None
    session = schedtree.Session(
        schedule, reads=isl.UnionMap("{ S[i] -> A[i - 1] }"), writes="{ S[i] -> A[i] }"
    )
    assert session.verdict.legal and session.preview("reverse i").verdict.witness.element == "A[1]"
    assert session.schedule.get_map().is_equal(schedule.get_map())


def test_names_follow_loops_through_fusion_and_distribution(tmp_path):
    session = load_region(
        tmp_path, "for (int a = 0; a < n; a++) u[a] = 0; for (int b = 0; b < n; b++) v[b] = b;"
    )
    session.fuse("a", "b").tile("S1.b")
    assert session.node("S1.b_t") == session.node("S0.a_t")
    assert "v[a] = a;" in session.code()
    assert "v[b] = b;" in session.distribute("a_t").code()


def test_find(gemm):
    assert [c.path for c in gemm.find(kind="leaf", array="B")] == [gemm.node("S1").path]
    assert [loop.name for c in gemm.find(kind="band", statement="S0") for loop in c.loops] == ["i", "j"]


def test_work_follows_the_edit(tmp_path, monkeypatch):
    """Other nests are neither checked nor generated again, and undo does no work at all."""
    session = load_region(tmp_path, "for (int i = 1; i < n; i++) u[i] += u[i - 1];\n" * 30)
    session.code()
    calls = []
    for module, name in ((code, "generate"), (check, "top_scope")):
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *args, real=real, name=name: calls.append(name) or real(*args)
        )
    session.tile("S17.i").code()
    assert calls == ["top_scope", "generate"]
    session.undo()
    assert session.code() and session.verdict.legal and session.redo() and session.code()
    assert len(calls) == 2


def test_steps_on_several_regions_go_into_one_file():
    text = schedtree.load(EXAMPLES / "norms.sched").export("c")
    assert "reduction(+: sum)" in text and "  st_simd\n" in text


def test_an_illegal_region_blocks_the_export_from_another():
    session = schedtree.load(EXAMPLES / "norms.c").apply("!parallel i").region(1)
    with pytest.raises(schedtree.IllegalStep, match="region 0 is illegal"):
        session.export("c")
    assert "omp parallel" in session.export("c", force=True)


def test_a_refusal_crosses_processes(gemm):
    with pytest.raises(schedtree.IllegalStep) as caught:
        gemm.parallel("k")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), str(copy.verdict)) == (str(caught.value), str(caught.value.verdict))


def test_save_follows_the_extension_and_a_failure_leaves_the_file(gemm, tmp_path):
    shutil.copy(EXAMPLES / "gemm.c", tmp_path / "out.c")
    gemm.save(tmp_path / "out.st")
    assert isl.Schedule((tmp_path / "out.st").read_text()).get_domain().is_equal(gemm.program.instances)
    with pytest.raises(schedtree.IllegalStep):
        gemm.apply("!reverse k").save(tmp_path / "out.c")
    assert (tmp_path / "out.c").read_bytes() == (EXAMPLES / "gemm.c").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.c", "out.st"]
