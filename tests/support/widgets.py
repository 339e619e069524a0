"""Using the kernel's half of the widgets as a browser would."""

import asyncio

from .lab import PATIENCE
from .pages import Page


def text(pane):
    return Page(pane.html).text


def press(pane, action):
    """The first button that does this."""
    found = next(a for tag, a in Page(pane.html).elements if tag == "button" and a.get("data-do") == action)
    pane.act(action, found.get("data-value"))


def steps(session):
    return [str(call) for call in session.history.current.calls]


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.01)
