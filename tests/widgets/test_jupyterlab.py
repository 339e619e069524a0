"""The widgets in a real JupyterLab, and the exported page, in headless Chromium and Firefox."""

import re
import subprocess

from playwright.sync_api import expect

import schedtree
from support import EXAMPLES
from support.lab import PATIENCE, browsers, jupyterlab, wait_until
from support.running import processes_naming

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
# Like PolyBench's adi, it has too many nodes for a picture.
SWEEPS = "".join(
    f"for (int i = 1; i < n; i++) {{ U{k}[0][i] = 1; for (int j = 1; j < n; j++) U{k}[j][i] += U{k}[j - 1][i]; }}"
    for k in range(8)
)
DECLARED = ", ".join(f"double U{k}[restrict n][n]" for k in range(8))
ON_A_LAPTOP = "import schedtree\nt = schedtree.load('sweeps.c')\nschedtree.widgets.Explorer(t)"


def test_the_explorer(tmp_path):
    """One test, as a server and each page take seconds to start."""
    with browsers() as launch, jupyterlab(launch("chromium"), tmp_path) as lab:
        (lab.folder / "sweeps.c").write_text(
            f"#define ARRAYS {DECLARED}\nvoid f(int n, ARRAYS) {{ {SWEEPS} }}\n"
        )
        lab.open("explorer.ipynb", [*CELLS, ON_A_LAPTOP])
        explore(lab, lab.run(0))
        lab.page.set_viewport_size({"width": 1280, "height": 720})
        explorer = lab.run(len(CELLS))
        follow_the_main_path(lab, explorer)
        click_twice_and_paste(lab, explorer)
        copy_without_the_clipboard_api(lab, explorer)
        download(lab, explorer)
        run_the_cell_again(lab, explorer, len(CELLS))
        assert lab.foreign_requests == []
        lab.page.close()

        lab.browser = launch("firefox")
        lab.open("firefox.ipynb", [ON_A_LAPTOP], size=(1280, 720))
        explorer = lab.run(0)
        follow_the_main_path(lab, explorer)
        copy_without_the_clipboard_api(lab, explorer)


def explore(lab, explorer):
    page, code = lab.page, explorer.locator(".st-lines, .st-diff")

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

    ringed = r"^1: S\d\[i=0, j=0(, k=0)?\]$"
    expect(explorer.locator(".st-player output")).to_have_text(re.compile(ringed))
    plot = explorer.locator(".st-plots svg").last
    width = plot.bounding_box()["width"]
    explorer.locator(".st-player").get_by_title("Zoom in").click()
    assert plot.bounding_box()["width"] > 1.2 * width

    explorer.get_by_label("m", exact=True).fill("5000")
    expect(explorer.locator(".st-plots")).to_contain_text("only a corner")

    explorer.get_by_role("tab", name="History").click()
    expect(explorer.locator(".st-script")).to_contain_text("from_a_cell")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    explorer.get_by_role("button", name="Copy", exact=True).click()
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


def follow_the_main_path(lab, explorer):
    """On a small screen: select, preview, take steps by keys alone, and resize."""
    page, prompt = lab.page, explorer.get_by_label("Step", exact=True)
    path, script = explorer.locator(".st-crumbs code"), explorer.locator(".st-script")
    expect(explorer.locator(".st-outline")).to_contain_text("serial, carries U0")
    explorer.locator(".st-lines > div").first.click()
    page.keyboard.press("ArrowDown")
    expect(path).to_have_text("/0/0/0/0")

    prompt.fill("reverse S15.i")
    changed = explorer.locator('[data-sign="+"]').first
    expect(changed).to_contain_text("i--")
    explorer.locator(".st-toolbar").evaluate("element => element.scrollIntoView()")
    for part in prompt, changed, explorer.locator(".st-outline .new"), explorer.get_by_role("status").first:
        expect(part).to_be_in_viewport(ratio=0.3)
    expect(explorer.get_by_role("tab", name="Steps")).to_be_in_viewport()

    # No key waits for the kernel.
    prompt.press("Enter")
    page.keyboard.press("Enter")
    page.keyboard.type("reverse S1.i")
    expect(explorer.get_by_role("status").first).to_contain_text("legalreverse S1.i")
    expect(prompt).to_have_value("reverse S1.i")
    explorer.get_by_role("button", name="Dismiss").click()
    explorer.get_by_role("button", name="parallel S14.i").click()
    page.keyboard.press("Enter")
    expect(explorer.locator(".st-lines")).to_contain_text("omp parallel for")
    explorer.get_by_role("tab", name="History").click()
    expect(script).to_contain_text(re.compile(r"sweeps.c\nreverse S15.i\nparallel S14.i\n#:"))

    tree, handle = explorer.locator(".st-outline"), explorer.get_by_label("Width of the tree")
    width, box = tree.bounding_box()["width"], handle.bounding_box()
    handle.hover()
    page.mouse.down()
    page.mouse.move(box["x"] + 60, box["y"] + 20, steps=2)
    page.mouse.up()
    wait_until(lambda: tree.bounding_box()["width"] > width + 40)


def click_twice_and_paste(lab, explorer):
    prompt, script = explorer.get_by_label("Step", exact=True), explorer.locator(".st-script")
    prompt.fill("reverse S1.j")
    explorer.get_by_role("button", name="Apply anyway").dblclick()
    expect(script).to_contain_text("!reverse S1.j")
    explorer.get_by_role("button", name="Undo").click()
    expect(script).not_to_contain_text("reverse S1.j")
    lab.page.evaluate("navigator.clipboard.writeText('# two steps\\r\\ndistribute S3.i\\r\\ntile S3.i S3.j')")
    prompt.press("Control+v")
    expect(explorer.locator(".st-offer")).to_contain_text("2 lines pasted")
    prompt.press("Enter")
    expect(script).to_contain_text(re.compile(r"parallel S14.i\ndistribute S3.i\ntile S3.i S3.j\n"))


def copy_without_the_clipboard_api(lab, explorer):
    """As on a server that is reached by plain HTTP."""
    page = lab.page
    page.evaluate("Object.defineProperty(navigator, 'clipboard', { value: undefined })")
    explorer.get_by_role("button", name="Export…").click()
    explorer.locator(".st-page:visible", has_text="Download").get_by_role("button", name="Copy").click()
    expect(explorer.get_by_role("button", name="Copied")).to_be_visible()
    page.evaluate("document.body.appendChild(document.createElement('textarea')).id = 'pasted'")
    page.focus("#pasted")
    page.keyboard.press("Control+v")
    expect(page.locator("#pasted")).to_have_value(
        re.compile(r"^#define ARRAYS.*omp parallel for.*\}\n$", re.S)
    )
    page.evaluate("document.querySelector('#pasted').remove()")


def download(lab, explorer):
    with lab.page.expect_download() as file:
        explorer.get_by_role("button", name="Download").click()
    assert file.value.suggested_filename == "sweeps.out.c"
    file.value.save_as(saved := lab.folder / "saved.c")
    assert "i_t" in saved.read_text()
    link = ["gcc", "-shared", "-fPIC", "-Wl,--no-undefined", saved, "-o", saved.with_suffix(".so")]
    subprocess.run(link, check=True)


def run_the_cell_again(lab, explorer, index):
    """That ends its run, and its steps are offered back."""
    compiler = lab.folder / "endless-cc"
    compiler.write_text(f'#!/bin/sh\ntouch "$0.began"\nsleep {PATIENCE}\n')
    compiler.chmod(0o700)
    explorer.get_by_role("tab", name="Run").click()
    explorer.get_by_label("compiler", exact=True).fill(str(compiler))
    explorer.get_by_role("button", name="Time").last.click()
    wait_until(compiler.with_suffix(".began").exists)
    lab.run(index)
    assert processes_naming(compiler) == []

    expect(explorer.locator(".st-offer")).to_contain_text("5 steps from before")
    explorer.get_by_role("button", name="Restore").click()
    expect(explorer.locator(".st-lines")).to_contain_text("i_t")
    explorer.get_by_role("tab", name="History").click()
    explorer.get_by_role("button", name="To a cell").click()
    cell = lab.page.locator(".jp-Cell").nth(index + 1)
    expect(cell).to_contain_text("t.jump(0)t.apply('reverse S15.i')")
    expect(lab.run(index + 1)).to_contain_text("tile S3.i S3.j")


def test_the_exported_page_steps_through_the_script(tmp_path):
    schedtree.load(EXAMPLES / "heat.sched").save(tmp_path / "heat.html")
    with browsers() as launch:
        page = launch("chromium").new_page()
        page.goto((tmp_path / "heat.html").as_uri())
        shown = page.locator("section:visible")
        expect(shown).to_contain_text("load heat.c")
        expect(shown).to_contain_text("a stencil has to be skewed first")
        page.keyboard.press("ArrowRight")
        expect(shown).to_contain_text("tile t x alone is refused")
        expect(shown.locator('[data-sign="+"]').last).to_contain_text("u[x - t]")
        page.get_by_role("link", name="parallel x_t").click()
        expect(shown).to_contain_text("omp parallel for")
        expect(page.get_by_role("button", name="Next")).to_be_disabled()

        for width, media in (390, "screen"), (1024, "screen"), (700, "print"):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(media=media)
            for part in shown.last.locator(".panes > *").all():
                assert part.bounding_box()["width"] > 0.9 * width
                assert part.evaluate(
                    "e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight"
                )
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        expect(shown).to_have_count(5)
