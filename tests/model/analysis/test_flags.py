import pytest

import schedtree
from schedtree.model.analysis.flags import false_claims

TREE = """
domain: "[n] -> { S[i, j] : 0 < i, j < n }"
child:
  schedule: "[{ S[i, j] -> [(i)] }, { S[i, j] -> [(j)] }]"
  permutable: 1
  coincident: [ 1, 1 ]
"""


def flags(session):
    band = session.schedule.get_root().child(0)
    return band.band_get_permutable(), [band.band_member_get_coincident(i) for i in range(2)]


def with_read(offset):
    return schedtree.Session(TREE, writes="{ S[i, j] -> A[i, j] }", reads=f"{{ S[i, j] -> A[{offset}] }}")


@pytest.mark.parametrize(
    ("offset", "truth", "false"),
    [
        ("i, j", (True, [True, True]), 0),
        ("i, j - 1", (True, [True, False]), 1),
        ("i - 1, j + 1", (False, [False, False]), 3),
    ],
)
def test_claims_are_checked_and_exports_are_true(offset, truth, false):
    session = with_read(offset)
    assert len(false_claims(session.program, session.node("/0"))) == false
    assert flags(session) == truth


@pytest.mark.parametrize("step", ["skew i j", "scale j factor=-1", "mod i factor=4", "shift j by=i"])
def test_claims_that_cannot_be_checked_go_when_the_loops_change(step):
    assert flags(schedtree.Session(TREE)) == (True, [True, True])
    assert flags(schedtree.Session(TREE).apply(step)) == (False, [False, False])
