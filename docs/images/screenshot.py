"""Drives the real app to make app.svg: `make screenshot`."""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))


async def picture() -> str:
    from schedtree.model.session.remote import RootProcess
    from support import EXAMPLES
    from support.terminal import running

    root = RootProcess()
    try:
        async with running(root, EXAMPLES / "heat.c", (150, 38)) as user:
            await user.step("skew x t", "tile t x sizes=32,256")
            await user.press("u", "u", "8", "e")
            await user.type("", "ctrl+u", *"n=11 steps=6", "enter")
            await user.press("escape", "t")
            await user.type("", "backspace", "backspace", *"3,3")
            return user.app.export_screenshot(title="schedtree heat.c")
    finally:
        root.kill()


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as os.environ["SCHEDTREE_STATE"]:
        svg = asyncio.run(picture())
    # With the reader's own fonts, the picture fetches nothing.
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    (HERE / "app.svg").write_text(svg.replace("Fira Code,", "Menlo, DejaVu Sans Mono, Consolas,"), "utf-8")
