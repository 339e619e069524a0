"""The widgets in a real JupyterLab, and the exported page, in headless Chromium."""

import re

from playwright.sync_api import expect

import schedtree
from support import EXAMPLES
from support.lab import chromium, jupyterlab, wait_until

STUCK_IN_ISL = """
from unittest.mock import patch
import islpy

def stuck(*_):
    open("stuck", "w").close()
    islpy.Set("{ [i, j, k] : 0 <= i, j, k < 1000000000 }").count_val()

with patch("schedtree.model.steps.call.Call.apply", stuck):
    s.reschedule()
"""
OWN_STEP_STUCK = """
@schedtree.step
def endless(state: schedtree.State) -> schedtree.State:
    "Never ends."
    stuck()

s.apply("endless")
"""
CELLS = [
    f"import schedtree\ns = schedtree.load({str(EXAMPLES / 'gemm.c')!r})\nschedtree.widgets.Explorer(s)",
    "print([str(call) for call in s.history.current.calls])",
    "s.rename('k', 'from_a_cell');",
    STUCK_IN_ISL,
    "s",
    OWN_STEP_STUCK,
]


def test_the_explorer(tmp_path):
    with chromium() as browser, jupyterlab(browser, tmp_path) as lab:
        page = lab.open("explorer.ipynb", CELLS)
        explorer = lab.run(0)
        code = explorer.locator(".st-lines, .st-diff")

        # A click on a node selects its lines and its moves.
        explorer.locator('.st-tree .node[data-at="/0/0/0/1/0"]').click()
        expect(code.locator(".st-on")).to_have_text([re.compile("int k = 0"), re.compile("alpha")])
        explorer.get_by_role("button", name="tile S1.k sizes=32").click()
        expect(code).to_contain_text("32 * k_t")

        # The code follows the slider while it is held, and Apply takes one step.
        track = explorer.get_by_label("sizes k slider")
        track.hover()
        page.mouse.down()
        box = track.bounding_box()
        page.mouse.move(box["x"] + box["width"] + 20, box["y"] + box["height"] / 2, steps=20)
        expect(code).to_contain_text("256 * k_t")
        page.mouse.up()
        explorer.locator("form").get_by_role("button", name="Apply").click()
        expect(explorer.locator(".st-lines")).to_contain_text("256 * k_t")
        expect(lab.run(1)).to_contain_text("['tile S1.k sizes=256']")

        explorer.get_by_role("button", name="Undo").click()
        expect(code).not_to_contain_text("k_t")

        # Typing is not disturbed by the answers to earlier keys.
        prompt = explorer.get_by_label("Step", exact=True)
        prompt.press_sequentially("interchange S0.i S0.j")
        prompt.press("Enter")
        expect(explorer.locator(".st-lines > div").first).to_contain_text("int j = 0")
        expect(prompt).to_have_value("")

        lab.run(2)
        expect(code).to_contain_text("from_a_cell")

        picture = explorer.locator(".st-tree svg")
        width = picture.bounding_box()["width"]
        explorer.get_by_title("Zoom in").first.click()
        assert picture.bounding_box()["width"] > 1.2 * width

        # A double click folds, even if the answer to its first half arrives during the second.
        picture.locator('.node[data-at="/0/0/0"]').click()
        page.mouse.down(click_count=2)
        expect(explorer.locator(".st-crumbs code")).to_have_text("/0/0/0")
        page.mouse.up(click_count=2)
        expect(picture).to_contain_text("5 more")

        explorer.get_by_role("tab", name="Iteration space").click()
        explorer.get_by_label("Execution order").fill("0")
        expect(explorer.locator(".st-plots figure").last.locator("circle:not(.st-later)")).to_have_count(1)

        explorer.get_by_label("m", exact=True).fill("5000")
        expect(explorer.locator(".st-plots")).to_contain_text("only a corner")

        explorer.get_by_role("tab", name="History").click()
        expect(explorer.locator(".st-script")).to_contain_text("from_a_cell")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        explorer.get_by_role("button", name="Copy").click()
        expect(explorer.get_by_role("button", name="Copied")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied.partition("#:")[0].endswith("rename k from_a_cell\n")

        # An interrupt ends a step that is inside isl, and the session is still there.
        for cell in 3, 5:
            (lab.folder / "stuck").unlink(missing_ok=True)
            output = lab.start(cell)
            wait_until((lab.folder / "stuck").exists)
            lab.command("notebook:interrupt-kernel")
            expect(output).to_contain_text("KeyboardInterrupt")
        expect(lab.run(4)).to_contain_text("rename k from_a_cell")
        expect(code).to_contain_text("from_a_cell")
        assert lab.foreign_requests == []


def test_the_exported_page_steps_through_the_script(tmp_path):
    schedtree.load(EXAMPLES / "heat.sched").save(tmp_path / "heat.html")
    with chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "heat.html").as_uri())
        shown = page.locator("section:visible")
        expect(shown).to_contain_text("load heat.c")
        page.keyboard.press("ArrowRight")
        expect(shown.locator('[data-sign="+"]').last).to_contain_text("u[x - t]")
        page.get_by_role("link", name="parallel x_t").click()
        expect(shown).to_contain_text("omp parallel for")
        expect(page.get_by_role("button", name="Next")).to_be_disabled()
