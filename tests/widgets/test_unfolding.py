"""`reschedule` and `use-tree` unfold into ordinary steps in the widget's history."""

import asyncio

from schedtree.widgets import Explorer, HistoryView
from support import EXAMPLES
from support.lab import PATIENCE
from support.pages import Page

TILED = 'use-tree "{ S0[t, x] -> [floor(t/4), floor((t + x)/4), t, t + x] }"'
STEPS = ["skew x t factor=1", "tile t x sizes=4"]


def taken(explorer):
    return [str(call) for call in explorer.session.history.current.calls]


def test_a_tree_unfolds_while_the_kernel_goes_on():
    async def scenario():
        explorer = Explorer(EXAMPLES / "heat.c")
        history = HistoryView(explorer.session)
        explorer.toolbar.act("enter", {"step": [TILED]})
        async with asyncio.timeout(PATIENCE):
            while not all(step in Page(history.html).text for step in STEPS):
                await asyncio.sleep(0.01)
        assert taken(explorer) == STEPS and explorer.session.history[1].call.verb == "use-tree"

    asyncio.run(scenario())


def test_without_a_kernel_it_unfolds_at_once_and_a_cell_s_step_does_not():
    explorer = Explorer(EXAMPLES / "heat.c")
    explorer.session.apply(TILED)
    assert len(explorer.session.history) == 2
    explorer.session.undo()
    explorer.toolbar.act("enter", {"step": [TILED]})
    assert taken(explorer) == STEPS
