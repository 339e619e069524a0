"""The main screens as text. After a change on purpose, run with SCHEDTREE_SNAPSHOTS=write and read the diff."""

import os
from pathlib import Path

import pytest

from support.terminal import LARGE, SMALL

SNAPSHOTS = Path(__file__).parent / "snapshots"
SCREENS = {
    "start": [],
    "preview": ["j", "s"],
    "refusal": ["escape", "k", "t", "enter"],
    "plot": ["a", "u", "t", *["backspace"] * 2, "4", "enter", "8"],
    "history": ["6", "3", "k"],
    "comparison": ["="],
    "dependences": ["escape", "escape", "7"],
    "editor": ["escape", "E"],
    "export": ["escape", "x"],
    "help": ["escape", "?"],
}


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=lambda size: f"{size[0]}x{size[1]}")
async def test_the_main_screens(start, heat, size):
    screens = []
    async with start(heat, size) as user:
        # Estimates differ between machines. There are none for a size that the program lacks.
        await user.bench.set_run_options("absent=1")
        await user.press("I", "I", "escape")
        for name, keys in list(SCREENS.items())[: None if size == SMALL else 5]:
            await user.press(*keys)
            screens.append(f"=== {name}\n{user.screen}")
    file = SNAPSHOTS / f"{size[0]}x{size[1]}.txt"
    if os.environ.get("SCHEDTREE_SNAPSHOTS") == "write":
        file.write_text("".join(screens), "utf-8")
    assert "".join(screens) == file.read_text("utf-8")
