"""Linked panes and navigation."""

import pytest

from schedtree.explorer.app import keys
from support import ROOT
from support.terminal import GEMM, LARGE, many_nests


def marked(pane):
    return [pane.lines[index].strip() for index in sorted(pane.linked)]


async def test_arrows_and_vi_keys_walk_the_tree(start, gemm):
    async with start(gemm) as user:
        await user.press("I")
        walk = [
            ("down", "/0/0:0"), ("j", "/0/0/0"), ("right", "/0/0/0/0"), ("J", "/0/0/0/1"), ("l", "/0/0/0/1/0:0"),
            ("K", "/0/0/0/0/0"), ("h", "/0/0/0/0"), ("left", "/0/0/0"), ("k", "/0/0:0"), ("g", "/"), ("h", "/"),
            ("G", "/0/0/0/1/0/0"), ("l", "/0/0/0/1/0/0"),
        ]  # fmt: skip
        for key, path in walk:
            user.send(key)
            await user.drain()
            assert user.bench.selection.path == path, key
        assert "/1 filter S1 /0 band k /0 leaf S1" in user.bars.title_bar.text


async def test_the_compact_tree_shows_the_schedule_and_keys_jump_between_loops(start, gemm):
    async with start(gemm, LARGE, steps=("tile i sizes=4", "parallel i_t")) as user:
        lines = [line.partition(" · ~")[0] for line in user.board.outline.text.splitlines()]
        assert lines[1:] == [
            "└ band i_t = ⌊i/4⌋ [parallel]",
            "  └ band i · parallel",
            "    └ band j · parallel",
            "      ├ leaf S0 · C[i][j] = 0;",
            "      └ band k · serial, sums into C: assume reassociate",
            "        └ leaf S1 · C[i][j] += A[i][k] * B[k][j];",
        ]
        for key, loop in zip("]]]][h", ["i", "j", "k", "k", "j", "i"], strict=True):
            await user.press(key)
            assert user.loop == loop
        await user.press("I")
        assert "filter S1" in user.screen and user.loop == "i"


async def test_leaves_that_share_a_line_are_selected_by_keys_and_clicks(start, gemm):
    gemm.write_text(GEMM.replace("C[i][j] = 0;", "C[i][j] = 0; C[i][j] += 1; C[i][j] *= 2;"))
    async with start(gemm, LARGE) as user:
        await user.type("jjl")
        assert "leaf S0, S1, S2 · C[i][j] += 1;" in user.screen
        await user.click("S2 · C")
        assert "leaf S0, S1, S2 · C[i][j] *= 2;" in user.screen


async def test_left_and_right_visit_each_loop_of_a_band(start, gemm):
    async with start(gemm, steps=("merge-bands i",)) as user:
        await user.press("l")
        assert (user.loop, user.bench.selection.path) == ("j", "/0:1")
        assert marked(user.board.code)[0].startswith("for (int j")
        await user.press("l", "h")
        assert user.loop == "j"
        await user.click("└ band i")
        assert user.loop == "i"
        await user.click("j · par")
        assert user.loop == "j"


async def test_nodes_and_lines_select_each_other(start, gemm):
    async with start(gemm, LARGE) as user:
        await user.click("band k")
        both = ["for (int k = 0; k < n; k++)", "C[i][j] += A[i][k] * B[k][j];"]
        assert marked(user.board.code) == marked(user.board.source) == both
        assert "Loop S1.k: not parallel" in user.screen and "S1[i, j, k] -> [(k)]" in user.screen
        await user.press("7")
        assert "Carried by S1.k" in user.screen and "flow S1 -> S1 on C, distance (0, 0, 1)" in user.screen
        await user.press("4", "k")
        assert user.bench.selection.path == "/0/0/0/0/0"
        await user.click("5     for (int j")
        assert user.loop == "j"
        await user.click("[5 Source]")
        await user.click("8 Plot")
        assert user.board.active is user.board.plot


async def test_long_lines_wrap_and_stay_linked(start, heat):
    async with start(heat, (50, 40), steps=("skew x t", "tile t x")) as user:
        code = user.board.code
        lines = [line[2:].strip(" │▌") for line in user.screen.split("[4 Code]")[1].splitlines()[1:]]
        assert code.count > len(code.lines)
        assert "".join("".join(lines[: code.count]).split()) == "".join(code.text.split())
        await user.press("4", "G")
        assert user.bench.frame.row(user.bench.selection).label.kind == "leaf"
        await user.press("g", "j")
        assert (user.loop, code.cursor, code.line) == ("t_t", 1, 0)


async def test_c_copies_the_pane_and_z_zooms_it(start, gemm):
    async with start(gemm) as user:
        await user.press("5", "c", "z")
        assert user.app.clipboard == GEMM and "band i" not in user.screen.partition("\n")[2]
        await user.press("escape")
        assert "└ band i" in user.screen


async def test_search_finds_statements_kinds_and_marks(start, gemm):
    async with start(gemm, steps=("insert-mark S1.k hot",)) as user:
        for text, label in (
            ("S1", "leaf S1"),
            ("sequence", "sequence"),
            ("@hot", "mark hot"),
            ("B", "leaf S1"),
        ):
            await user.type(f"/{text}", "enter")
            assert str(user.bench.frame.row(user.bench.selection).label).startswith(label)


async def test_a_pane_that_opens_scrolled_has_its_scrollbar_there(start, gemm):
    gemm.write_text("\n" * 200 + GEMM)
    async with start(gemm) as user:
        await user.press("5")
        assert "204   for (int i" in user.screen
        assert user.board.source.vertical_scrollbar.position == user.board.source.scroll_y > 190


async def test_folds_hide_rows_and_survive_a_step(start, gemm):
    async with start(gemm) as user:
        await user.type("Ijj ")
        assert "⊞ sequence" in user.screen and "filter S0" not in user.screen
        await user.step("tile S0.i sizes=4")
        assert "⊞ sequence" in user.screen
        await user.type("/k", "enter")
        assert user.loop == "k" and "⊞" not in user.screen


async def test_the_cursor_stays_on_its_loop(start, gemm):
    async with start(gemm) as user:
        await user.type("/k", "enter")
        paths = set()
        for step in "distribute S1.i", "interchange S1.j S1.k", "tile S1.i S1.k sizes=4":
            await user.step(step)
            assert user.loop == "k"
            paths.add(user.bench.selection.path)
        for key in "uuuU":
            await user.press(key)
            assert user.loop == "k"
        assert len(paths) > 1


async def test_search_goes_from_match_to_match(start, gemm):
    async with start(gemm) as user:
        await user.type("/C", "enter")
        assert (user.bench.selection.path, "1 of 2" in user.message) == ("/0/0/0/0/0", True)
        await user.press("n")
        assert user.bench.selection.path == "/0/0/0/1/0/0"
        await user.press("N")
        assert user.bench.selection.path == "/0/0/0/0/0"
        await user.type("/zzz", "enter")
        assert "nothing matches zzz" in user.screen


async def test_a_file_s_text_is_never_markup_or_escape_codes(start, tmp_path):
    file = tmp_path / "[red]a.c"
    file.write_bytes(GEMM.replace("{\n", "{ /* [b]x[/] \x1b[2J \xff */\n", 1).encode("latin-1"))
    async with start(file, LARGE, steps=("insert-mark S1.k '[red]hot[/]'",)) as user:
        for text in "[red]a.c", "mark [red]hot[/]", "[b]x[/] �[2J �", "C[i][j] += A[i][k]":
            assert text in user.screen
        await user.step("[/bold] i")
        assert "there is no step '[/bold]'" in user.screen
        assert "\x1b" not in user.screen


@pytest.mark.parametrize("plain", [False, True])
async def test_themes_and_no_color(start, heat, monkeypatch, plain):
    if plain:
        monkeypatch.setenv("NO_COLOR", "1")

    def colours():
        styles = [s.style for line in user.app.screen._compositor.render_strips() for s in line if s.style]
        return {c for s in styles for c in (s.color, s.bgcolor) if c and not c.is_default}

    async with start(heat) as user:
        dark = colours()
        await user.press("ctrl+t")
        assert (not dark and not colours()) if plain else len(dark & colours()) <= 2 < len(dark)
        assert all(sign in user.screen for sign in "▶▌✓✗┏")


async def test_a_long_program_scrolls(start, tmp_path):
    (tmp_path / "long.c").write_text(many_nests(60))
    async with start(tmp_path / "long.c") as user:
        await user.type("/S59.j", "enter")
        await user.type("p", "enter")
        assert user.steps == ["parallel S59.j"]
        assert "▌  #pragma omp parallel for" in user.screen and "leaf S59" in user.screen
        await user.type("gZ")
        assert user.board.outline.count == 61
        await user.type("ZIjZ")
        assert user.board.outline.count == 62


def test_the_manual_names_every_key():
    manual = (ROOT / "docs" / "app.md").read_text()
    every = [*keys.ANYWHERE, *(key for own in keys.OWN.values() for key in own)]
    assert [key.shown for key in every if key.shown and f"`{key.shown.split()[0]}`" not in manual] == []
