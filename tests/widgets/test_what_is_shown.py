"""Each control acts on what the user sees, and each view shows what it was asked for."""

import asyncio
import re
from base64 import b64decode

import pytest

import schedtree
from schedtree.model.session import rehearsal
from schedtree.widgets import (
    CodeView,
    CompilerView,
    DependenceGraph,
    Explorer,
    HistoryView,
    IterationSpace,
    MovesView,
    RunView,
    StepForm,
    Toolbar,
    TreeView,
    VerdictView,
)
from support import EXAMPLES
from support.pages import Page, many_nests
from support.widgets import press, steps, text, until

SMALL = {"sizes": ["n=9, m=9, p=9"], "compiler": ["gcc"], "flags": ["-O0"], "threads": [""]}


def views(name, *kinds):
    session = schedtree.load(EXAMPLES / name)
    return [kind(session) for kind in kinds]


def still(view):
    return view.snapshot()._repr_mimebundle_()


def test_verify_runs_the_preview_and_its_result_follows_the_step():
    toolbar, verdict, run = views("gemm.c", Toolbar, VerdictView, RunView)
    run.act("set", SMALL)
    toolbar.act("type", {"step": ["reverse S1.k"]})
    toolbar.act("run", "verify")
    assert "reverse S1.k" in text(verdict) and "differ" in text(verdict)
    assert toolbar.session.history[0].verification is None
    press(verdict, "force")
    assert toolbar.session.history[1].verification.ok is False


def test_a_parallel_loop_is_timed_on_threads(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    history, run = views("gemm.c", HistoryView, RunView)
    run.session.parallel("S0.i")
    run.act("set", SMALL)
    run.act("run", "time")
    assert "× on 2 threads" in text(history)


def test_an_order_that_cannot_be_checked_is_not_called_verified():
    history, run = views("tree.yaml", HistoryView, RunView)
    run.session.reverse("i")
    run.act("run", "verify")
    assert "order not checked" in text(history) and "verified" not in text(history)


def test_errors_of_runs_name_no_flags():
    (run,) = views("gemm.c", RunView)
    run.act("set", SMALL | {"compiler": ["no-such-cc"]})
    run.act("run", "time")
    assert "name another compiler" in text(run) and "--" not in text(run)


@pytest.mark.parametrize(
    ("action", "value"), [("repair", "skew x t"), ("force", "reverse t"), ("apply", "skew x t")]
)
def test_a_second_click_in_the_same_state_is_dropped(action, value):
    (verdict,) = views("heat.c", VerdictView)
    for _ in range(2):
        verdict.act(action, value, point=0)
    assert len(steps(verdict.session)) == 1


@pytest.mark.parametrize("line", ["tile i j size=8", "skew j i 2"])
def test_the_form_does_not_take_what_it_only_half_understood(line):
    toolbar, form = views("gemm.c", Toolbar, StepForm)
    toolbar.act("type", {"step": [line]})
    form.act("submit", {})
    assert steps(form.session) == [] and "usage" in form.linked.problem


def test_what_is_typed_during_a_slow_step_is_previewed_after_it(monkeypatch):
    monkeypatch.setattr(rehearsal.Rehearser, "rehearse", lambda *_, **__: None)

    async def scenario():
        toolbar, verdict = views("heat.c", Toolbar, VerdictView)
        toolbar.act("enter", {"step": ["skew x t"]})
        toolbar.act("type", {"step": ["tile t x"]})
        await until(lambda: "legaltile t x" in text(verdict))
        assert steps(toolbar.session) == ["skew x t"]
        assert "tile t x" in Page(toolbar.html).values("data-value")

    asyncio.run(scenario())


def test_redo_follows_the_branch_that_was_just_left():
    toolbar, history = views("gemm.c", Toolbar, HistoryView)
    toolbar.session.reverse("i").jump(0).reverse("j")
    for point in "1", "0":
        history.act("jump", point)
    toolbar.act("redo")
    assert steps(toolbar.session) == ["reverse i"]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (IterationSpace, {"color": "tile"}, "it is spelled colour"),
        (IterationSpace, {"before": "s"}, "before: expected a state"),
        (DependenceGraph, {"cflags": ["-DN=1"]}, "cflags: only for a path"),
        (DependenceGraph, {"array": "v"}, "array: expected one of u"),
        (Explorer, {"width": 3}, "there is no option width"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(kind, options, message):
    with pytest.raises(schedtree.SchedtreeError, match=message):
        kind(schedtree.load(EXAMPLES / "heat.c"), **options)


def test_options_are_heeded(tmp_path):
    (tmp_path / "k.c").write_text("for (int i = 9; i < n; i++) A[i] = FROM[i - 7];")
    assert "distance (7)" in text(DependenceGraph(tmp_path / "k.c", cflags=["-DFROM=A"]))
    session = schedtree.load(EXAMPLES / "heat.c")
    assert "Before" in text(IterationSpace(session.preview("skew x t"), before=session))


def test_snapshots_show_what_the_view_does_and_let_the_page_show_through():
    session = schedtree.load(EXAMPLES / "heat.c").skew("x", "t")
    assert "#pragma scop" in Page(still(CodeView(session, show_source=True))["text/html"]).text
    for view in Explorer(session), IterationSpace(session), DependenceGraph(session):
        (source,) = Page(still(view)["text/html"]).values("src")
        picture = b64decode(source.partition(",")[2]).decode()
        assert "currentColor" in picture and not re.search('fill="(white|black)"', picture)
    assert "x = x + t" in still(TreeView(session))["image/svg+xml"]


def test_a_plot_names_each_instance_and_a_skewed_axis():
    page = Page(IterationSpace(EXAMPLES / "gemm.c", ["S1.i", "S1.j"], {"n": 1, "m": 1, "p": 2}).html)
    assert page.values("data-instances") == ["S1[i=0, j=0, k=0]|S1[i=0, j=0, k=1]"]
    assert "x + t" in text(IterationSpace(schedtree.load(EXAMPLES / "heat.c").skew("x", "t")))


def test_the_tree_is_an_outline_where_its_picture_does_not_fit():
    (tree,) = views("gemm.c", TreeView)
    assert "svg" in Page(tree.html).tags
    tree.act("room", [300, 100])
    assert "svg" not in Page(tree.html).tags and "filter" not in text(tree)
    for key, path in (
        ("Down", "/0/0:0"),
        ("Down", "/0/0/0/0/0"),
        ("Right", "/0/0/0/1/0:0"),
        ("Left", "/0/0:0"),
    ):
        tree.act("walk", f"Arrow{key}")
        assert tree.marks[-1] == path
    press(tree, "compact")
    assert "filter" in text(tree)
    assert "+/0/30" in Page(TreeView(many_nests(100)).html).values("data-at")


def test_the_dependence_graph_is_whole_until_it_is_filtered():
    graph = DependenceGraph(many_nests(12))
    assert len([at for at in Page(graph.html).values("data-at") if at.startswith("+")]) == 12
    assert Page(graph.html).values("class").count("st-dependence") == len(graph.session.dependences())
    graph.act("highlight", "+S3")
    assert Page(graph.html).values("class").count("edge chosen") == 1 and "1 of S3" in text(graph)
    graph.act("set", {"scope": ["selected"], "kind": ["output"], "array": ["A0"], "statement": [""]})
    assert "1 of 12 statements; only output dependences on A0" in still(graph)["image/svg+xml"]
    assert "0 in all" in text(DependenceGraph(graph.session, kind="flow"))


def test_estimates_and_the_compilers_remarks():
    moves, verdict, compiler = views("gemm.c", MovesView, VerdictView, CompilerView)
    moves.session.distribute("S1.i")
    moves.act("select", moves.session.node("S1.j").path)
    press(moves, "order")
    assert "faster" in text(moves)
    moves.act("choose_move", "interchange S1.j S1.k")
    assert "faster" in text(verdict)
    moves.act("choose_move", "interchange S1.j S1.k")
    moves.act("select", moves.session.vectorize("S1.j").loop("S1.j").loop.path)
    press(compiler, "compile")
    assert "S1.j ✓ vectorized" in text(compiler)
