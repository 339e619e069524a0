import re
from xml.etree import ElementTree

import pytest

import schedtree
from schedtree.model import limits
from schedtree.model.views.axes import default_axes
from schedtree.model.views.plot import plot_of
from schedtree.model.views.plot_svg import plot_svgs
from support import EXAMPLES
from support.brute_force import executions, order_key, surely_before, touches

CASES = {
    "original": ("heat.c", [], ["t", "x"]),
    "tiled too soon": ("heat.c", ["!tile t x sizes=3"], ["t", "x"]),
    "skewed and tiled": ("heat.c", ["skew x t", "tile t x sizes=2,3", "wavefront t_t x_t"], ["t", "x"]),
    "falsely parallel": ("heat.c", ["!parallel x"], ["t", "x"]),
    "reversed": ("heat.c", ["!reverse t"], ["t", "x"]),
    "split": ("heat.c", ["split x at=3"], ["/0", "/0/0/0/0"]),
    "two statements": ("jacobi.c", [], ["t", "S0.i", "S0.j"]),
    "fused too soon": ("jacobi.c", ["!fuse S0.i S1.i"], ["t", "i", "S1.j"]),
    "grouped": ("heat.c", ["group x Row"], ["t", "x"]),
}


def session_of(name, steps=()):
    return schedtree.load(EXAMPLES / name).apply_all(steps)


def instance_of(point):
    return point.statement, tuple(map(int, re.findall(r"=(-?\d+)", point.instance)))


def flows(program, values):
    """Each read with the last write before it, found by running through the original order."""
    times = {instance: order_key(time) for instance, time in executions(program.tree, values)}
    for uses in touches(program, set(times), values).values():
        writer = None
        for instance, writes in sorted(uses, key=lambda use: (times[use[0]], use[1])):
            if writes:
                writer = instance
            elif writer:
                yield writer, instance


@pytest.mark.parametrize("case", CASES)
def test_order_and_arrows_agree_with_brute_force(case):
    name, steps, loops = CASES[case]
    session, values = session_of(name, steps), {"steps": 3, "n": 6}
    plot = plot_of(session.state, loops, values)
    times = dict(executions(session.tree, values))
    assert [instance_of(p) for p in plot.points] == sorted(times, key=lambda i: order_key(times[i]))
    assert [p.times for p in plot.points] == [(n,) for n in range(len(times))]
    drawn = {
        (instance_of(plot.points[a.source]), instance_of(plot.points[a.sink])): a.violated
        for a in plot.arrows
        if a.kind == "flow"
    }
    assert drawn == {(a, b): not surely_before(times[a], times[b]) for a, b in flows(session.program, values)}
    assert any(arrow.violated for arrow in plot.arrows) == (session.verdict.legal is False)


def test_positions_and_tiles_are_those_of_the_skewed_loops():
    plot = plot_of(session_of("heat.c", ["skew x t", "tile t x sizes=2,3"]).state)
    assert plot.axes == ("t", "x")
    tiles, shades = {}, {}
    for point in plot.points:
        t, x = instance_of(point)[1]
        assert point.position == (t, x + t)
        assert tiles.setdefault((t // 2, (x + t) // 3), point.tile) == point.tile
        shades[t // 2, (x + t) // 3] = point.shade
    assert plot.tiles == len(tiles) > 4
    assert all(
        shades.get(near) != shade for (a, b), shade in shades.items() for near in [(a + 1, b), (a, b + 1)]
    )


def test_a_loop_that_counts_down_is_placed_by_its_variable():
    plot = plot_of(session_of("trisolve.c").state, ["i", "j"], {"n": 4})
    assert [point.position for point in plot.points] == [(2, 3), (1, 3), (1, 2), (0, 3), (0, 2), (0, 1)]
    assert "S0, S2" in plot.notes[0]


def test_tiles_of_a_tree_from_a_file():
    session = schedtree.Session(session_of("heat.c", ["skew x t", "tile t x sizes=4"]).export("isl"))
    plot = plot_of(session.state)
    assert plot.tiles == len({(t // 4, x // 4) for t, x in (point.position for point in plot.points)}) > 1
    assert "accesses are not known" in plot.notes[-1]


def test_a_violation_along_a_hidden_loop_is_a_ring():
    plot = plot_of(session_of("gemm.c", ["!reverse k"]).state, ["i", "j"], {"n": 2, "m": 2, "p": 3})
    assert {len(point.times) for point in plot.points if point.statement == "S1"} == {3}
    assert {arrow.source == arrow.sink for arrow in plot.arrows if arrow.violated} == {True}


def test_a_huge_domain_shows_a_corner_and_says_so():
    plot = plot_of(session_of("heat.c").state, parameters={"n": 10**9, "steps": 10**9})
    assert plot.instances == limits.PLOTTED_INSTANCES
    assert plot.bounds == [(0, 49), (1, 50)]
    assert "only a corner" in plot.notes[0]
    assert "only a corner" in plot_svgs([plot])[0]


@pytest.mark.parametrize("constraints", ["i >= 0 and j >= 0", "i + j = 100000 and i, j >= 0", "true"])
def test_unbounded_and_thin_domains(constraints):
    tree = f'domain: "{{ S[i, j] : {constraints} }}"\nchild:\n  schedule: "[{{ S[i, j] -> [(i)] }}]"'
    assert 0 < plot_of(schedtree.Session(tree).state, limit=100).instances <= 100


def test_arrows_are_limited(tmp_path):
    (tmp_path / "a.c").write_text("for (int i = 0; i < n; i++) x[y[i]] += 1;")
    plot = plot_of(schedtree.load(tmp_path / "a.c").state, parameters={"n": 400})
    assert len(plot.arrows) <= limits.PLOTTED_DEPENDENCES
    assert any("dependent pairs" in note for note in plot.notes)


def test_default_parameters_obey_the_context_and_reach_the_witness():
    tree = 'domain: "[n] -> { S[i] : 0 <= i < n }"\nchild:\n  schedule: "[{ S[i] -> [(i)] }]"'
    state = schedtree.Session(tree, context="[n] -> { : n >= 20 and n mod 7 = 0 }").state
    assert plot_of(state).parameters == {"n": 21}
    with pytest.raises(schedtree.SchedtreeError, match="rules out n=8"):
        plot_of(state, parameters={"n": 8})
    assert any(arrow.violated for arrow in plot_of(session_of("heat.c", ["!tile t x sizes=16"]).state).arrows)


def test_default_axes_follow_the_node_and_skip_tile_loops():
    session = session_of("gemm.c", ["distribute S1.i", "tile S1.j S1.k sizes=4"])
    assert default_axes(session.state) == ["S1.j", "S1.k"]
    assert default_axes(session.state, session.node("S0")) == ["S0.i", "S0.j"]


@pytest.mark.parametrize(
    ("loops", "message"),
    [(["t", "t"], "only one axis"), (["q"], "no loop 'q'"), (["t", "x", "t", "x"], "three")],
)
def test_bad_axes(loops, message):
    with pytest.raises(schedtree.SchedtreeError, match=message):
        plot_of(session_of("heat.c").state, loops)


@pytest.mark.parametrize("loops", [["t"], ["t", "i"], ["t", "i", "S0.j"]])
@pytest.mark.parametrize("n", [0, 3, 7])
def test_svg_has_every_point_inside_its_frame(loops, n):
    plot = plot_of(session_of("jacobi.c", ["!fuse S0.i S1.i"]).state, loops, {"n": n, "steps": 3})
    for colour, arrows in ("tile", "order"), ("order", "violated"), ("statement", "all"):
        root = ElementTree.fromstring(plot_svgs([plot], colour, arrows)[0])
        _, _, width, height = map(float, root.get("viewBox").split())
        centres = [(float(c.get("cx")), float(c.get("cy"))) for c in root.findall("{*}circle")]
        assert len(centres) == len(plot.points)
        assert all(0 < x < width and 0 < y < height for x, y in centres)
    assert (root.find("*[@data-arrows='violated']") is not None) == (n == 7)


def assert_shows_its_witness(state):
    plot, witness = plot_of(state, limit=1000), state.verdict.witness
    assert {witness.source.statement, witness.sink.statement} <= {point.statement for point in plot.points}
    assert any(arrow.violated and arrow.source == plot.focus for arrow in plot.arrows)
    return plot


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.c")))
def test_every_refused_move_of_an_example_has_a_red_arrow_at_the_focus(name):
    session = session_of(name)
    refused = [move.step for move in session.moves() if move.legal is False]
    assert refused
    for step in refused:
        assert_shows_its_witness(session.preview(step))


def test_the_plot_is_centred_on_the_witness():
    state = session_of("heat.c").preview("tile t x sizes=1000")
    plot = assert_shows_its_witness(state)
    low, high = plot.bounds[1]
    assert str(state.verdict.witness.source) in plot.points[plot.focus].instances
    assert low + 4 < 1000 < high - 4 and high - low < 16
    assert_shows_its_witness(session_of("jacobi.c").preview("tile S0.t S0.i sizes=4"))


@pytest.mark.parametrize("size", [2, 5, 32, 4096])
@pytest.mark.parametrize(("name", "first", "loops"), [("heat.c", ["skew x t"], "t x"), ("gemm.c", [], "i j")])
def test_several_tiles_show_whatever_their_size(name, first, loops, size):
    plot = plot_of(session_of(name, [*first, f"tile {loops} sizes={size}"]).state, limit=1000)
    assert plot.tiles == len({(a // size, b // size) for a, b in (p.position for p in plot.points)}) >= 4
