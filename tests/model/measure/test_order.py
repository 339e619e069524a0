import pytest

import schedtree
from support import EXAMPLES


def stencil():
    return schedtree.Session(
        '{ domain: "[n] -> { S[t, x] : 0 <= t < n and 0 < x < n }", '
        'child: { schedule: "[{ S[t, x] -> [(t)] }, { S[t, x] -> [(x)] }]" } }',
        reads="{ S[t, x] -> u[x - 1]; S[t, x] -> u[x + 1] }",
        writes="{ S[t, x] -> u[x] }",
    )


def test_a_legal_order_passes_without_a_compiler():
    session = stencil().apply("skew x t").apply("tile t x sizes=3").apply("unroll x factor=2")
    result = session.apply("wavefront t_t x_t").apply("parallel x_t").verify(compiler="no-such-cc")
    assert result.ok and "keeps the dependences" in result.summary


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("!interchange t x", "wrong at n=3: S[1, 1] runs before S[0, 2], which it depends on"),
        ("!parallel x", "wrong at n=3: S[0, 2] can run at the same time as S[0, 1], which it depends on"),
        ('!insert-filter /0 "{ S[t, x] : x < 2 }"', "wrong at n=3: S[0, 2] never runs"),
    ],
)
def test_a_wrong_order_is_named(step, fault):
    result = stencil().apply(step).verify()
    assert (result.ok, result.summary) == (False, fault)


def test_a_bare_tree_has_its_instances_checked():
    result = schedtree.load(EXAMPLES / "tree.sched").verify()
    assert result.ok and "no dependences are known" in result.summary


def test_too_many_instances_are_refused(monkeypatch):
    monkeypatch.setattr("schedtree.model.limits.TRACED_POINTS", 100)
    with pytest.raises(schedtree.SchedtreeError, match="than the limit of 100"):
        stencil().verify(params={"n": 10**9})


def test_there_is_nothing_to_time():
    with pytest.raises(schedtree.SchedtreeError, match="no C text"):
        stencil().time()
