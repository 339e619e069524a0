"""Opening, saving, exporting, reloading and resuming."""

import os

import schedtree
from schedtree.model.session.journal import unfinished
from support import EXAMPLES
from support.terminal import GEMM, HEAT, running


async def reloaded(user, text):
    await user.until(lambda: text in user.message)
    await user.settle()


async def test_a_saved_script_replays_to_the_exported_c(start, gemm, tmp_path):
    async with start(gemm) as user:
        await user.type("t", "enter")
        await user.type("S", "enter")
        await user.type("x", "enter")
        await user.type("x", "ctrl+y")
        assert "gemm.c*" not in user.screen
    exported = (tmp_path / "gemm.out.c").read_text()
    assert "i_t" in exported and exported == user.app.clipboard
    assert schedtree.load(tmp_path / "gemm.sched").export("c") == exported
    assert unfinished(str(gemm)) == []


async def test_every_kind_is_exported(own_root, heat, tmp_path):
    async with running(own_root, heat) as user:
        count = len(user.main.file.opened.kinds)
        for number in range(count):
            await user.type("x", *["down"] * number, "enter")
            assert user.message.startswith(" ✓ wrote"), user.message
    assert len(list(tmp_path.glob("heat.*"))) == count + 1 > 10
    assert (tmp_path / "heat.png").read_bytes().startswith(b"\x89PNG")


async def test_nothing_is_overwritten_or_exported_illegal_unasked(start, heat, tmp_path):
    theirs = tmp_path / "mine.st"
    theirs.write_text("precious")
    async with start(heat) as user:
        await user.type("x", "ctrl+u", *"mine.st", "enter")
        assert "mine.st is there already" in user.screen
        await user.press("enter")
        assert theirs.read_text() == "precious" and "Write to this file" in user.screen
        await user.type("", "ctrl+u", *"mine.st", "enter")
        await user.press("down", "enter")
        assert theirs.read_text().startswith("domain:")
        await user.step("!reverse t")
        await user.type("x", "enter")
        assert "Illegal state" in user.screen and not (tmp_path / "heat.out.c").exists()
        await user.press("down", "enter")
        assert "t--" in (tmp_path / "heat.out.c").read_text()
        await user.type("S", "ctrl+u", *"no/such/a.sched", "enter")
        assert "cannot write it" in user.message and "heat.c*" in user.screen


async def test_steps_on_several_regions_go_into_one_file(start, tmp_path):
    (tmp_path / "two.c").write_text(GEMM + GEMM.replace("gemm", "other"))
    async with start(tmp_path / "two.c") as user:
        await user.step("tile i sizes=5")
        await user.press("R", "down", "enter")
        assert "region 1" in user.bars.title_bar.text and "i_t" not in user.board.code.text
        await user.step("tile i sizes=7")
        await user.type("x", "enter")
    first, second = (tmp_path / "two.out.c").read_text().split("void other")
    assert "5 * i_t" in first and "7 * i_t" in second


async def test_the_next_start_offers_the_whole_history(start, gemm):
    async with start(gemm) as user:
        await user.step("reverse i", "reverse j")
        await user.press("u")
        await user.step("tile i")
        await user.press("u")
        before = user.main.bench.steps, user.main.bench.point, user.board.code.text
    async with start(gemm) as user:
        assert "Resume 3 steps" in user.screen
        await user.press("escape")
        assert user.steps == []
    async with start(gemm) as user:
        await user.press("enter")
        assert (user.main.bench.steps, user.main.bench.point, user.board.code.text) == before
    assert len(unfinished(str(gemm))) == 1 and sorted(os.listdir()) == [".state", "gemm.c"]
    async with start(gemm) as user:
        await user.press("G", "enter")
    assert unfinished(str(gemm)) == []


async def test_a_branch_that_the_saved_script_lacks_is_unsaved(start, gemm):
    async with start(gemm) as user:
        await user.step("reverse i")
        await user.press("u")
        await user.step("reverse j")
        await user.type("S", "enter")
        await user.press("u")
        assert "gemm.c*" not in user.screen
        await user.type("3gj", "enter")
        assert "gemm.c*" in user.screen
    (journal,) = unfinished(str(gemm))
    assert (journal.steps, journal.current) == ([(0, "reverse i"), (0, "reverse j")], 1)


async def test_a_journal_that_cannot_be_written_is_reported(start, gemm, monkeypatch):
    monkeypatch.setenv("SCHEDTREE_STATE", str(gemm / "under a file"))
    async with start(gemm) as user:
        await user.step("reverse i")
        assert "cannot keep the journal" in user.message and user.steps == ["reverse i"]
    assert user.main.file.farewell.endswith("\nreverse i")


async def test_a_changed_source_is_reloaded_and_no_step_is_lost(start, gemm):
    async with start(gemm) as user:
        await user.step("reverse i", "unroll k factor=2")
        gemm.write_text(GEMM.replace("= 0;\n      for", "= 42;\n      for"))
        await reloaded(user, "reloaded")
        assert "= 42" in user.board.code.text and "i--" in user.board.code.text
        gemm.write_text(GEMM.replace("{", "{ @", 1))
        await reloaded(user, "not reloaded")
        assert "= 42" in user.board.code.text
        gemm.write_text(GEMM.replace("k", "p"))
        await reloaded(user, "no longer apply")
        assert user.steps == ["reverse i"]
        gemm.write_text(GEMM)
        await reloaded(user, "reloaded")
        assert user.steps == ["reverse i", "unroll k factor=2"] and user.main.bench.point == 2
    assert [len(journal.steps) for journal in unfinished(str(gemm))] == [2]


async def test_a_script_is_stepped_through_and_followed_as_it_changes(start, gemm, tmp_path):
    script = tmp_path / "a.sched"
    script.write_text("load gemm.c\nreverse i\nreverse j\nreverse k\nparallel i\n")
    async with start(script) as user:
        assert "a.sched:4: cannot reverse k" in user.message and user.steps == ["reverse i", "reverse j"]
        await user.press("u", "u", "U")
        assert user.main.bench.point == 1
        script.write_text("load gemm.c\nreverse i\ntile j\n")
        await reloaded(user, "reloaded")
        assert user.main.bench.steps == [(0, "reverse i"), (1, "reverse j"), (1, "tile j")]
        assert user.main.bench.point == 3


async def test_the_picker_offers_local_files_and_examples(own_root, gemm, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "bad.yaml").write_text("domain: 5\n")
    async with running(own_root, None) as user:
        assert "in this folder" in user.screen and "heat.sched" in user.screen
        await user.type("sub", "enter", "enter")
        await user.until(lambda: "sub/bad.yaml:1" in user.screen)
        await user.type("gemm", "enter")
        assert user.main.file.name == "gemm.c"
        await user.step("reverse i")
        await user.type("oheat.s", "enter")
        assert os.path.samefile(user.main.file.name, EXAMPLES / "heat.sched") and user.steps
    assert len(unfinished("gemm.c")) == 1


async def test_a_reload_and_a_resume_find_their_function_after_another_is_put_before_it(start, gemm):
    async with start(gemm) as user:
        await user.step("reverse S0.i")
        code = user.board.code.text
        gemm.write_text(HEAT + GEMM)
        await reloaded(user, "reloaded")
        assert (user.bench.snapshot.region, user.board.code.text) == (1, code)
    gemm.write_text(HEAT + HEAT.replace("heat", "again") + GEMM)
    async with start(gemm) as user:
        await user.press("enter")
        assert (user.bench.snapshot.region, user.board.code.text) == (2, code)


async def test_a_file_named_with_a_function_is_watched(start, gemm):
    gemm.write_text(HEAT + GEMM)
    async with start(f"{gemm}:gemm") as user:
        assert user.bench.snapshot.region == 1
        gemm.write_text(HEAT + GEMM.replace("[j] = 0", "[j] = 42"))
        await reloaded(user, "reloaded")
        assert "= 42" in user.board.code.text


async def test_the_picker_searches_below_the_folder_and_takes_flags(own_root, tmp_path):
    for folder in "stencils/adi", "utilities":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "utilities" / "sizes.h").write_text("#define ZERO FIRST\n")
    (tmp_path / "stencils/adi/adi.c").write_text(
        "#include <sizes.h>\n" + GEMM.replace("[j] = 0", "[j] = ZERO")
    )
    (tmp_path / "stencils" / "wave.cpp").write_text(HEAT)
    async with running(own_root, None) as user:
        await user.type("wve")
        assert "stencils/wave.cpp" in user.screen and "for (int t = 0" in user.screen
        await user.type("", "ctrl+u", *"stencils/a", "tab")
        assert user.app.screen.field.value == "stencils/adi/"
        await user.type("", "ctrl+u", *"adi.c", "enter")
        await user.until(lambda: "stencils/adi/adi.c -I utilities/" in user.screen)
        await user.type(" -D FIRST=0", "enter")
        assert "ZERO" in user.board.code.text
    async with running(own_root, None) as user:
        assert "recent -I" in user.screen
        await user.press("enter")
        assert "ZERO" in user.board.code.text


async def test_a_look_at_another_region_is_nothing_to_undo_or_save(start, gemm):
    gemm.write_text(GEMM + HEAT)
    async with start(gemm, (100, 40)) as user:
        assert "gemm.c gemm()" in user.bars.title_bar.text
        await user.type("5Gkk", "enter")
        assert "gemm.c heat()" in user.bars.title_bar.text and user.board.active is user.board.outline
        await user.press("u")
        assert "heat()" in user.bars.title_bar.text and "nothing to undo in this region" in user.message
        await user.press("R", "up", "enter", "R", "down", "enter", "R", "up", "enter")
        assert user.bench.point == 0 and user.board.history.text == "0 ◉ start\n"
    assert unfinished(str(gemm)) == []
