"""Edits of a typed step, and the lists of timings."""

import pytest

from schedtree import SchedtreeError
from schedtree.model.measure.results import Measurement, Timing
from schedtree.model.views.step_text import alternatives, nudged
from schedtree.model.views.trials import share_list


@pytest.mark.parametrize(
    ("before", "direction", "after"),
    [
        ("tile S0.i S1.j2 sizes=3^2,8", 1, "tile S0.i S1.j2 sizes=64^,8"),
        ("^tile /0/1 sizes=24", -1, "tile /0/1 sizes=16^"),
        ("tile i sizes=1^", -1, "tile i sizes=1^"),
        ("shift i by=-1^", 1, "shift i by=0^"),
        ("shift i by=n-1^", 1, "shift i by=n-2^"),
        ("reverse S0.i^", 1, "reverse S0.i^"),
    ],
)
def test_nudging(before, direction, after):
    assert nudged(before.replace("^", ""), before.index("^"), direction) == (
        after.replace("^", ""),
        after.index("^"),
    )


def test_alternatives_multiply_and_leave_quoted_text_alone():
    assert alternatives("tile i j sizes=8,8|4 inner=1|2|") == [
        f"tile i j sizes={sizes} inner={inner}" for sizes in ("8,8", "4") for inner in "12"
    ]
    assert alternatives('insert-mark i "a=1|2"') == ['insert-mark i "a=1|2"']
    with pytest.raises(SchedtreeError, match="limit"):
        alternatives("tile" + " a=1|2|3|4" * 30)


def test_shares_of_a_gain_add_up():
    timings = [
        Timing(Measurement((8,)), Measurement((seconds,)), {"n": 5}, "cc") for seconds in (8, 2, 4, 0.5)
    ]
    rows = share_list(0, "abc", timings).rows
    assert [row.measured.split()[:2] for row in rows] == [
        ["50%", "4.00×"],
        ["-25%", "2.00×"],
        ["75%", "16.00×"],
    ]
