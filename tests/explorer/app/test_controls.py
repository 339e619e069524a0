"""The mouse, the palette, the help, and what the prompt and the hot keys assume."""

from schedtree.model import limits
from schedtree.model.views.history import way_to


async def test_a_refusal_is_repaired_undone_and_saved_by_mouse_alone(start, heat, tmp_path):
    async with start(heat) as user:
        assert "F tune" in user.screen
        for text in "tile  u undo", "Enter go", "apply the repair":
            await user.click(text)
        assert user.steps == ["skew S0.x S0.t factor=1", "tile S0.t S0.x sizes=32"]
        await user.click("undo  ")
        await user.click("? help")
        await user.click("Esc close")
        await user.click("^P all")
        await user.type("save")
        await user.click("save the steps", times=2)
        await user.click("Enter write")
        assert "load heat.c\nskew S0.x S0.t factor=1\n#" in (tmp_path / "heat.sched").read_text()


async def test_the_palette_runs_commands_pane_keys_and_steps(start, gemm):
    async with start(gemm) as user:
        await user.type("", "ctrl+p", *"full isl", "enter")
        assert "filter S0" in user.screen
        await user.type("", "ctrl+p", *"fold or unfold", "enter")
        assert "⊞ band i" in user.screen
        await user.type("", "ctrl+p", *"peel:", "enter")
        assert user.typed.startswith("peel S0.i")


async def test_the_help_is_searched(start, gemm):
    async with start(gemm) as user:
        await user.press("?")
        await user.type("diamonds")
        assert "diamond TIME SPACE" in user.screen and "undo" not in user.screen


async def test_an_error_keeps_the_prompt_open_for_the_correction(start, gemm):
    async with start(gemm) as user:
        await user.step("reverse q")
        assert user.typed == "reverse q" and "there is no loop 'q'" in user.screen
        await user.type("", "backspace", "i", "enter")
        assert user.steps == ["reverse i"] and user.typed is None
        for keys in "Orepeats=x", "/zzz", "8ezzz":
            await user.type(keys, "enter")
            assert user.typed.endswith(keys[-3:])
            await user.press("escape")


async def test_a_step_without_a_selector_is_about_the_selection(start, gemm):
    async with start(gemm) as user:
        await user.press("j")
        await user.step("gist", 'gist "{ S0[i, j]; S1[i, j, k] }"', "tile sizes=4", "parallel")
        assert [step.split()[1] for step in user.steps] == ["/0/0", "/0/0", "S0.j", "S0.j"]


async def test_the_cursor_goes_with_the_statement_that_a_step_names(start, gemm):
    async with start(gemm) as user:
        await user.press("j")
        await user.step("interchange S1.j S1.k")
        assert (user.loop, user.bench.frame.row(user.bench.selection).statements) == ("j", ("S1",))
        await user.step("reverse S0.j")
        assert user.bench.frame.row(user.bench.selection).statements == ("S0",)
        await user.step("tile k")
        assert user.loop == "k"


async def test_hot_keys_propose_moves_that_are_listed(start, gemm):
    async with start(gemm) as user:
        for _ in "ijk":
            listed = [offer.step for offer in user.board.moves.offers]
            await user.press("i")
            assert user.typed in listed
            await user.press("escape", "t")
            assert f"{user.typed},32" in listed
            await user.press("escape", "]")


async def test_the_same_step_from_the_same_point_makes_no_second_branch(start, heat):
    async with start(heat) as user:
        await user.type("t", "enter")
        await user.press("a", "u", "u")
        await user.type("t", "enter")
        await user.press("a")
        assert way_to(user.bench.entries, user.bench.point) == [0, 1, 2] and len(user.steps) == 2
        await user.step("!reverse t")
        await user.press("u")
        await user.step("reverse t")
        assert user.bench.point == 2 and "cannot reverse" in user.message


async def test_after_a_time_out_the_moves_are_not_said_to_be_none(start, gemm, monkeypatch):
    async with start(gemm) as user:
        monkeypatch.setattr(limits, "VIEW_SECONDS", 1e-6)
        await user.press("j")
        assert "not listed" in user.screen and "no step applies" not in user.screen


async def test_the_plot_of_a_refusal_opens_at_its_witness(start, heat):
    async with start(heat) as user:
        await user.step("!tile t x")
        await user.press("8")
        assert "S0[t=0, x=32]" in user.message and "⇙" in user.screen and " 32 " in user.screen
