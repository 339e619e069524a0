"""The list of the file's loops."""

import asyncio

import schedtree
from schedtree.widgets import Explorer, LoopsView
from support import EXAMPLES
from support.kernels import THREE_FUNCTIONS
from support.lab import PATIENCE
from support.pages import Page


def test_a_click_opens_the_region_and_selects_the_loop(tmp_path):
    (tmp_path / "k.c").write_text(THREE_FUNCTIONS)

    async def until(condition):
        async with asyncio.timeout(PATIENCE):
            while not condition():
                await asyncio.sleep(0.01)

    async def use():
        explorer = Explorer(tmp_path / "k.c")
        view, session = explorer.loops, explorer.session
        assert view.browser.job is None  # nothing is surveyed until the tab is shown
        explorer.page = "Loops"
        await until(lambda: "5 loops: 4 in a tree, 3 parallel" in Page(view.html).text)
        buttons = [attributes for tag, attributes in Page(view.html).elements if tag == "button"]
        assert ["disabled" in each for each in buttons] == [False, False, False, False, True]
        assert view.marks == ["0"] and "a[i - 1][j]" in Page(view.html).text
        view.act("open", buttons[3]["data-value"])
        await until(lambda: view.marks == ["3"])
        assert session.state.region == 1 and explorer.tree.marks[0] == session.node("S2.j").path

    asyncio.run(use())


def test_without_an_event_loop_and_for_another_format():
    assert "in a tree" in Page(LoopsView(EXAMPLES / "gemm.c").html).text
    session = schedtree.Session('{ domain: "{ S[i] : 0 <= i < 9 }" }')
    assert "Only a C file" in Page(LoopsView(session).html).text
