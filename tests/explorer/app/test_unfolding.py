"""`reschedule` and `use-tree` unfold into ordinary steps in the history."""

import schedtree
from support import EXAMPLES


def unfolded(file):
    return list(map(str, schedtree.load(file).reschedule().explain().calls))


async def test_reschedule_unfolds_into_steps_that_can_be_undone_and_amended(start):
    file = EXAMPLES / "jacobi.c"
    *earlier, last = steps = unfolded(file)
    async with start(file) as user:
        await user.step("reschedule")
        assert user.steps == ["reschedule", *steps] and user.bench.taken == steps
        assert "unfolded into points 2 to" in user.message
        await user.press("u")
        assert user.bench.taken == earlier
        await user.press("U", "3", "e")
        await user.type("", "backspace", "3", "enter")
        assert last.endswith("factor=2") and user.bench.taken == [*earlier, f"{last[:-1]}3"]


async def test_steps_typed_ahead_go_on_from_reschedule(start, gemm):
    async with start(gemm) as user:
        user.send(*":reschedule", "enter", *":reverse i", "enter")
        await user.settle()
        assert user.bench.taken == ["reschedule", "reverse i"]
        assert user.steps == ["reschedule", "reverse i", *unfolded(gemm)]


async def test_a_given_step_stays_until_it_is_unfolded_by_a_key(start, heat):
    async with start(heat, steps=('!use-tree "{ S0[t, x] -> [x, t] }"',)) as user:
        assert len(user.steps) == 1
        await user.press("3", "w")
        assert user.bench.taken == ["!interchange t x"] and "illegal from step 1 on" in user.message
