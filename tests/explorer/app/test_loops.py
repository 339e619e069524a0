"""The list of the file's loops."""

from support.kernels import THREE_FUNCTIONS


def selected(user):
    bench = user.main.bench
    row = bench.frame.row(bench.selection)
    return bench.snapshot.region, row.statements, row.loops[bench.selection.member]


async def test_choosing_a_loop_opens_its_region_and_selects_it(start, tmp_path):
    (tmp_path / "k.c").write_text(THREE_FUNCTIONS)
    async with start(tmp_path / "k.c") as user:
        await user.step("tile i sizes=4")
        await user.press("L")
        assert "5 loops: 4 in a tree, 3 parallel" in user.screen and "cannot return" in user.screen
        await user.type("find", "enter")
        assert "end it before this line" in user.screen and user.steps == ["tile i sizes=4"]
        await user.press("escape", "L")
        await user.type("smooth", "down", "down", "enter")
        assert selected(user) == (1, ("S2",), "j") and user.steps == ["tile i sizes=4", "region 1"]
        await user.press("L", "up", "enter")  # the list starts at the selected loop
        assert selected(user) == (1, ("S2",), "i") and len(user.steps) == 2
        await user.press("L")
        await user.type("clear", "enter")
        assert selected(user) == (0, ("S0",), "i") and "i_t" in user.board.code.text


async def test_a_line_selects_its_loop_and_a_reload_lists_anew(start, tmp_path):
    (tmp_path / "k.c").write_text(THREE_FUNCTIONS)
    async with start(f"{tmp_path}/k.c:8") as user:
        assert selected(user) == (1, ("S2",), "j")
        await user.press("L", "escape")
        (tmp_path / "k.c").write_text(THREE_FUNCTIONS.partition("int find")[0])
        await user.press("f5")
        await user.press("L")
        assert "4 loops: 4 in a tree" in user.screen
