import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from pygraphviz import AGraph

import schedtree
from schedtree.model.views.dependence_graph import dependence_dot
from schedtree.model.views.folding import Hidden, drawn_nodes
from schedtree.model.views.graphs import tree_dot
from schedtree.model.views.layout import inline_svg
from schedtree.model.views.outline import frame_of
from support import EXAMPLES
from support.pages import MARK, STATEMENT, Page, awkward_session, many_nests


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.parametrize("name", ["gemm.sched", "tree.sched"])
def test_dot_has_the_trees_nodes_and_edges(name):
    session = schedtree.load(EXAMPLES / name)
    graph = AGraph(string=session.export("dot"))
    edges = {(a.attr["id"], b.attr["id"]) for a, b in graph.edges()}
    assert edges == {(c.parent.path, c.path) for c in session.node("/").walk() if c.parent}


def test_children_are_drawn_in_their_order():
    root = ElementTree.fromstring(many_nests(12).export("svg"))
    heights = [float(root.find(f".//*[@id='/0/{k}']/{{*}}text").get("y")) for k in range(12)]
    assert heights == sorted(heights)


def test_the_command_draws_with_no_graphviz_on_the_path_and_prints_nothing(tmp_path):
    command = [os.path.join(os.path.dirname(sys.executable), "schedtree"), "replay", EXAMPLES / "tree.sched"]
    done = subprocess.run(
        [*command, "-o", tmp_path / "a.png"], env={"PATH": ""}, capture_output=True, check=True
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert b"Fontconfig" not in done.stderr


def test_a_picture_of_an_illegal_state_says_so():
    session = schedtree.load(EXAMPLES / "heat.c").apply("!interchange t x")
    assert {session.verdict.summary, "✗ band"} <= set(texts(session.export("svg")))


@pytest.mark.parametrize(
    ("focus", "folded", "expected"),
    [
        ((0, 45), (), "/0/45/0"),
        ((0, 45), [(0, 45)], "+/0/45/0"),
        ((0, 0), (), "+/0/30"),
        ((0, 70), (), "+/0/59"),
    ],
)
def test_a_violation_is_marked_on_its_node_or_on_what_hides_it(focus, folded, expected):
    frame = frame_of(many_nests(100).apply("!reverse S45.i").state)
    graph = AGraph(string=tree_dot(tuple(drawn_nodes(frame, focus, folded)), frame.wrong))
    assert [node.attr["id"] for node in graph.nodes() if "✗" in node.attr["label"]] == [expected]


def test_a_picture_in_a_page_has_the_files_text_and_no_ids():
    session = awkward_session().insert_mark("i", "<!-- <g id=9><a> -->")
    inline = inline_svg(session.export("dot"))
    assert texts(inline) == texts(session.export("svg"))
    assert not Page(inline).values("id")
    assert {c.path for c in session.node("/").walk()} < set(Page(inline).values("data-at"))


def test_users_text_stays_text():
    session = awkward_session()
    shown = texts(session.export("svg"))
    assert MARK in shown
    assert any(STATEMENT.startswith(text.rstrip("…")) and "</script>" in text for text in shown)
    pages = [session.export("html"), session._repr_html_(), session.node("/0")._repr_html_()]
    pages += [session.diff()._repr_html_(), session.state._repr_html_()]
    for html in pages:
        assert "img" not in Page(html).tags
        assert MARK in Page(html).text
    assert STATEMENT in Page(pages[0]).text
    assert Page(pages[0]).tags.count("script") == 1


def test_bytes_that_are_not_text_still_give_valid_pictures(tmp_path):
    (tmp_path / "a.c").write_bytes(b"for (int i = 0; i < n; i++) A[i] = '\xe9' + '\x01';\n")
    session = schedtree.load(tmp_path / "a.c")
    assert any("\ufffd" in text for text in texts(session.export("svg").encode()))
    assert session._repr_html_().encode()


def test_the_page_has_each_step_and_refers_to_nothing_outside():
    session = schedtree.load(EXAMPLES / "heat.c").apply_all(["reverse x"], force=True)
    session.undo()
    page = Page(session.apply_all(["!interchange t x", "interchange t x"]).export("html"))
    assert page.tags.count("section") == page.tags.count("svg") == 3
    assert "reverse" not in page.text
    assert session.history[2].state.verdict.witness.lines[0] in page.text
    assert page.values("href") == ["#step-0", "#step-1", "#step-2"]
    assert not page.values("src")
    assert str(EXAMPLES) not in page.text


@pytest.mark.parametrize("focus", [(), (0, 0, 0), (0, 45, 0, 0), (0, 99)])
@pytest.mark.parametrize("room", [10, 200, 1000])
def test_every_node_is_drawn_or_counted_as_hidden(focus, room):
    frame = frame_of(many_nests(100).state)
    nodes = drawn_nodes(frame, focus, folded={(0, 31), (0, 1)}, room=room)
    rows = [node.positions for node in nodes if not isinstance(node, Hidden)]
    assert len(rows) + sum(node.count for node in nodes if isinstance(node, Hidden)) == len(frame.rows)
    assert focus in rows
    assert all(positions[:-1] in rows for positions in rows)
    assert (0, 31, 0) not in rows
    assert len(rows) < room + 40


def test_the_dependence_graph_marks_what_is_violated():
    session = schedtree.load(EXAMPLES / "blur.c").apply("!fuse Across.y Down.y")
    graph = AGraph(string=dependence_dot(session.state, ["Across", "Down", "Sharpen"]))
    marked = {(a, b): "✗" in graph.get_edge(a, b).attr["label"] for a, b in graph.edges()}
    assert marked == {("n0", "n1"): True, ("n1", "n2"): False}


def test_rich_display_shows_what_plain_text_does():
    session = schedtree.load(EXAMPLES / "heat.c").apply("!tile t x")
    assert session.code() in Page(session._repr_html_()).text
    assert "!tile t x" in Page(session._repr_html_()).text
    assert str(session.verdict.witness) in Page(session.verdict._repr_html_()).text
    moves = session.moves("x")
    assert Page(moves._repr_html_()).tags.count("tr") == len(moves) > 0
    assert all(move.step in Page(moves._repr_html_()).text for move in moves)


def test_rich_display_of_a_large_program_is_short():
    session = many_nests(100)
    for html in session._repr_html_(), session.node("/")._repr_html_(), session.moves()._repr_html_():
        assert Page(html).text.count("\n") < 200
        assert "…" in Page(html).text
