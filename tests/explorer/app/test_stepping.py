"""Moves, the prompt, editing, the plot and the history."""

import schedtree
from support.terminal import HEAT, LARGE


async def move_to(user, step):
    user.send("m")
    await user.settle()
    await user.type("g" + "j" * [offer.step for offer in user.board.moves.offers].index(step))


async def test_a_single_key_previews_and_enter_takes(start, gemm):
    async with start(gemm) as user:
        await user.press("t")
        assert user.main.prompt_line.field.value == "tile S0.i S0.j sizes=32"
        await user.type("", "backspace", "backspace", "8")
        assert "+for (int i_t = 0; i_t <= floord(n - 1, 8)" in user.screen and "preview" in user.screen
        assert "+└ band i_t = ⌊i/8⌋" in user.screen and user.steps == []
        await user.press("escape")
        assert "i_t" not in user.screen
        await user.type("t", "enter")
        assert user.board.code.text == schedtree.load(gemm).apply("tile S0.i S0.j sizes=32").code()


async def test_keys_typed_at_once_keep_their_order(start, gemm):
    async with start(gemm) as user:
        user.send(*":reverse ix", "backspace", "enter", *":reverse j", "enter", "u", *":parallel i", "enter")
        await user.settle()
        assert user.main.bench.steps == [(0, "reverse i"), (1, "reverse j"), (1, "parallel i")]


async def test_moves_carry_the_model_s_verdicts_and_one_key_repairs(start, heat):
    async with start(heat) as user:
        offered = {offer.step: offer.verdict for offer in user.board.moves.offers}
        moves = schedtree.load(heat).moves("t")
        assert moves and all(offered[move.step] == move.verdict.word for move in moves)
        await move_to(user, "tile S0.t S0.x sizes=32,32")
        assert "distance (1, -1)" in user.screen and "heat.c:6" in user.screen and user.steps == []
        await user.press("a")
        assert user.steps == ["skew S0.x S0.t factor=1", "tile S0.t S0.x sizes=32,32"]
        assert "✓ legal" in user.bars.title_bar.text


async def test_a_refused_step_changes_nothing_unless_forced(start, heat):
    async with start(heat) as user:
        await user.step("interchange t x")
        assert "cannot interchange t, x" in user.screen and user.steps == []
        await user.press("!")
        assert user.steps == ["!interchange t x"]
        assert "✗ band x" in user.screen and "✗ illegal" in user.screen and "distance (1, -1)" in user.screen
        await user.step("tile nothing")
        assert "there is no loop 'nothing'" in user.screen


async def test_a_refusal_makes_room_once_the_user_moves_on(start, heat):
    async with start(heat) as user:
        await user.press("t")
        assert "a applies the repair" in user.screen
        await user.press("enter", "j")
        assert "cannot tile" in user.screen and "distance (1, -1)" not in user.screen
        await user.press("?")
        assert "distance (1, -1)" in user.screen
        await user.press("escape", "a")
        assert user.steps == ["skew S0.x S0.t factor=1", "tile S0.t S0.x sizes=32"]


async def test_long_statement_names_give_way_in_the_moves(start, heat):
    heat.write_text(HEAT.replace("u[x] =", "Stmt_for_body_12: u[x] ="))
    async with start(heat) as user:
        assert "✗ tile t x sizes=32,32" in user.screen
        await user.press("m")
        assert "tile Stmt_for_body_12.t sizes=32" in user.message


async def test_a_step_that_needs_arguments_opens_the_prompt(start, heat):
    async with start(heat) as user:
        await move_to(user, "split S0.t at=")
        await user.type("", "enter", "4", "enter")
        assert user.steps == ["split S0.t at=4"]


async def test_the_prompt_completes_and_recalls(start, gemm):
    async with start(gemm) as user:
        await user.type(":til", "tab", "tab")
        assert "S0.i  S0.j  S1.k" in user.screen and user.main.prompt_line.field.value == "tile S"
        await user.type("", "tab", "tab", "shift+tab", " ", "s", "tab", "4")
        assert user.main.prompt_line.field.value == "tile S0.i sizes=4"
        await user.press("enter")
        await user.type(":rev", "up")
        assert user.main.prompt_line.field.value == "tile S0.i sizes=4"
        await user.press("down")
        assert user.main.prompt_line.field.value == "rev"


async def test_yank_and_graft(start, heat):
    async with start(heat) as user:
        original = user.board.code.text
        await user.press("y")
        assert "schedule:" in user.app.clipboard
        await user.step("skew x t")
        assert user.board.code.text != original
        await user.type("P", "enter")
        assert user.steps[1].startswith("graft /0 ") and user.board.code.text == original


async def test_the_editor_shows_errors_in_place_and_keeps_the_draft(start, heat):
    async with start(heat) as user:
        await user.press("j", "E")
        await user.type("", "down", "end", *["left"] * 5, *" + ]")
        assert "line 2:" in user.screen and user.app.screen.area.wrong_line == 1
        await user.press("ctrl+s", "escape", "E")
        assert user.steps == [] and "(x) + ]" in user.screen
        await user.type("", "down", "end", *["left"] * 5, "backspace", "t")
        assert "✓ legal" in user.screen and user.app.screen.area.wrong_line is None
        await user.press("ctrl+s")
        assert user.board.code.text == schedtree.load(heat).apply("skew x t").code()


async def test_the_plot_shows_order_tiles_and_violations(start, heat):
    async with start(heat, LARGE) as user:
        await user.press("8", "e")
        await user.type("", "ctrl+u", *"t x m=2 n=6", "enter")
        assert [line.split() for line in user.board.plot.text.splitlines()[1:]] == [
            ["1", "2", "3", "4"],
            ["0", "0→", "1→", "2→", "3"],
            ["↓", "↙", "↓", "↙", "↓", "↙", "↓"],
            ["1", "4→", "5→", "6→", "7"],
        ]
        await user.step("!tile x sizes=2", "!interchange t x_t")
        await user.press("space", "+", "j", "h")
        assert all(text in user.board.plot.text for text in ("n=7 m=3", "⇙", "a→", "b→")), (
            user.board.plot.text
        )
        assert (
            "S0[t=1, x=1] runs as number 1" in user.message
            and "should run after S0[t=0, x=2]" in user.message
        )
        await user.type("e", "ctrl+u", *"n=x", "enter")
        assert "n: expected a whole number" in user.screen


async def test_history_branches_jumps_compares_and_amends(start, gemm):
    async with start(gemm, LARGE) as user:
        await user.step("reverse i")
        await user.press("u")
        await user.step("tile i sizes=4", "parallel i_t")
        assert user.board.history.text.splitlines() == [
            "0 ● start", "1 ├─○ reverse i", "2 ● tile i sizes=4", "3 ◉ parallel i_t"
        ]  # fmt: skip
        await user.type("3kk")
        assert "+for (int i = n - 1" in user.screen and user.main.bench.point == 3
        await user.press("=")
        assert "From point 1 to point 3" in user.screen and "the order differs" in user.screen
        await user.press("escape", "j", "e")
        await user.type("", "backspace", "9", "enter")
        assert user.main.bench.steps[3:] == [(0, "tile i sizes=9"), (4, "parallel i_t")]
        await user.type("gj", "enter")
        assert user.board.code.text == schedtree.load(gemm).apply("reverse i").code()


async def test_verify_and_time_run_beside_the_session(start, gemm):
    async with start(gemm, LARGE) as user:
        await user.type("On=12 repeats=1 flags=-O0", "enter")
        await user.type("r", "enter", "V", "T", "p", "enter")
        await user.press("escape")
        first, second = user.board.history.text.splitlines()[1:]
        assert "verified" in first and "×" in first and second == "2 ◉ parallel S0.i"
        await user.type("O", "ctrl+u", *"compiler=no-such-cc", "enter")
        await user.press("V")
        assert "no-such-cc" in user.message
        await user.step("!move S1 to=0")
        await user.type("O", "ctrl+u", *"flags=-O0", "enter")
        await user.press("V")
        assert "DIFFERS" in user.board.history.text and "C[" in user.message


async def test_escape_stops_the_tuner_which_reports_what_it_has(start, gemm):
    async with start(gemm) as user:
        await user.type("On=12 repeats=1 flags=-O0 budget=600", "enter")
        user.send("F")
        await user.until(lambda: "candidates" in user.bars.hint_bar.text)
        assert "Esc stops" in user.bars.hint_bar.text
        await user.press("escape")
        assert "interrupted" in user.message
        assert ("nothing faster" in user.message) == (user.steps == [])
        trials, row = user.board.trials.chosen
        assert "candidates" in trials.title and "×" in row.measured
        await user.press("0")
        previewed = user.bench.preview.frame.code
        await user.press("enter")
        assert user.bench.taken == list(row.steps) and user.bench.frame.code == previewed
