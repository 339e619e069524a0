"""Steps that make no sense are refused in plain words, and those that change the instances say so."""

import re

import islpy as isl
import pytest

import schedtree
from support import EXAMPLES
from support.kernels import load_region, refused

TREE = """{ domain: "{ S[i, j] : 0 <= i, j < 8 }", child: { schedule: "[{ S[i, j] -> [i] }, { S[i, j] -> [j] }]" } }"""


@pytest.fixture(scope="module")
def gemm():
    return schedtree.load(EXAMPLES / "gemm.c")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("", "expected a step"),
        ("tiel i", "did you mean tile"),
        ("tile", "tile needs LOOPS; usage: tile LOOPS…"),
        ("tile q", "there is no loop 'q'; the loops are S0.i, S0.j, S1.k"),
        ("tile S7.i", "there is no statement S7; the statements are S0, S1"),
        ("tile S0.k", "there is no loop k around S0; its loops are S0.i, S0.j"),
        ("tile /0/5", "the band at /0 has no child 5"),
        ("tile /0:1", "has no member 1"),
        ("tile /x", "is not a path"),
        ("tile @hot", "there is no mark @hot"),
        ("tile /0/0/0", "is a sequence, not a loop"),
        ("tile i i", "named twice"),
        ("tile i sizes=0", "sizes: has to be at least 1"),
        ("tile i sizes=1/2", "expected a whole number, got '1/2'"),
        ("tile i size=4", "has no argument size"),
        ("tile i sizes=4 sizes=8", "given twice"),
        ('tile "i', "no closing quotation"),
        ("reverse i j", "'j' is one argument too many"),
        ("scale i factor=0", "would erase the loop's order"),
        ("shift i by=i*i", "i is not a loop or parameter that can be used here"),
        ("shift j by=i*i", "expected an affine expression"),
        ("fuse i j", "is inside"),
        ("distribute k", "nothing would be left"),
        ("unroll k", "no constant bounds its length"),
        ("unroll k factor=5000", "at most 1024"),
        ("isolate k", "tile it first"),
        ("split i at=0", "would fall in one part"),
        ("rename i for", "not a keyword"),
        ("rename i k", "called k already"),
        ("delete /", "cannot be removed alone"),
        ("insert-mark i 'a\"b'", "without quotes"),
        ('insert-band i "[{ S0[i, j] -> [(i)] }]"', "has no value for S1"),
        ('insert-guard j "{ [a, b] : a > b }"', "1 loop is around it"),
        ('insert-extension j "{ [] -> X[] }"', "maps from 0 loop values"),
        ('insert-filter i "{ S0[i, j] } junk"', "unexpected text 'junk'"),
        ('insert-filter i "{ S0[i, j] : i < q }"', "unknown name"),
        ("graft i 'domain: 5'", "expected a set"),
        ("graft i missing.yaml", "cannot read it"),
        ("privatize k C", "reads a value of C that it has not written"),
        ("privatize i Z", "there is no array Z"),
        ('remap A "{ A[i, j] -> [i] }"', "would share a place"),
        ('pack k B layout="{ B[i, j] -> [i] : i < 4 }"', "a place to every used element"),
        ('assume "q > 0"', "unknown name"),
        ('assume "n > n"', "no parameter values would be left"),
        ("assume pure f", "not a function with possible side effects"),
        ("region 3", "there is no region 3"),
    ],
)
def test_message(gemm, step, message):
    with pytest.raises(schedtree.SchedtreeError, match=re.escape(message)) as caught:
        gemm.apply(step, force=True)
    assert "isl reports" not in str(caught.value)
    assert len(gemm.history) == 1


def test_an_ambiguous_name_lists_the_candidates():
    with pytest.raises(schedtree.SchedtreeError, match=r"i is ambiguous; it could be S0\.i, S1\.i"):
        schedtree.load(EXAMPLES / "jacobi.c").tile("i")


def test_nested_unrolling_counts_against_one_limit(tmp_path):
    session = load_region(tmp_path, "for (int i = 0; i < 40; i++) for (int j = 0; j < 40; j++) A[i][j] = 0;")
    with pytest.raises(schedtree.SchedtreeError, match="1600 copies; the limit is 1024"):
        session.unroll("i").unroll("j")


CHAIN = "for (int i = 1; i < n; i++) u[i] = u[i - 1];"


@pytest.mark.parametrize(
    ("step", "kind", "instance"),
    [
        ('insert-filter i "{ S0[i] : i != 3 }"', "dropped", "S0[i=3]"),
        ('insert-sequence i "{ S0[i] : i <= 2 }" "{ S0[i] : i >= 2 }"', "repeated", "S0[i=2]"),
        ('insert-set i "{ S0[i] : i < 2 }" "{ S0[i] : i >= 2 }"', "unordered", "S0[i=1]"),
        ("cut i", "unordered", "S0[i=1]"),
        ('insert-context S0 "{ [i] : i < 5 }"', "context", "S0[i=5]"),
        ('insert-expansion S0 "{ T[i] -> S0[i] }" "{ S0[i] -> T[i] : i > 1 }"', "dropped", "S0[i=1]"),
        ('insert-extension S0 "{ [i] -> S0[1] }"', "repeated", "S0[i=1]"),
        (
            """graft / 'domain: "[n] -> { S0[i] : 0 <= i < n }"\\nchild: { schedule: "[{ S0[i] -> [i] }]" }'""",
            "added",
            "S0[i=0]",
        ),
    ],
)
def test_changed_instances_are_named(tmp_path, step, kind, instance):
    verdict = refused(load_region(tmp_path, CHAIN), step).verdict
    assert (verdict.violation.kind, str(verdict.witness.source)) == (kind, instance)


@pytest.mark.parametrize(
    ("step", "doubt"),
    [
        ('intersect-domain "{ S0[i] : i != 3 }"', "drops instances, such as S0[i=3]"),
        ('insert-guard /0 "{ [] : n > 9 }"', "a guard keeps instances from running"),
        ("""graft-after /0 'domain: "{ Log[] }"'""", "adds Log, whose accesses are not known"),
    ],
)
def test_changing_instances_on_purpose_leaves_the_rest_checked(tmp_path, step, doubt):
    session = load_region(tmp_path, CHAIN).apply(step)
    assert session.verdict.legal is None and doubt in session.verdict.summary
    assert refused(session, "reverse i").verdict.witness.kind == "flow"


def test_a_group_does_not_hide_dependences(tmp_path):
    session = load_region(tmp_path, CHAIN).group("S0", "G")
    assert session.verdict.legal
    assert str(refused(session, "reverse S0.i").verdict.witness.source) == "S0[i=1]"


def test_an_extension_that_is_in_the_way_is_named():
    session = schedtree.Session(isl.Schedule(TREE)).apply("split-band j")
    session.apply("graft-before /0 'extension: \"{ [] -> Start[] }\"'")
    with pytest.raises(schedtree.SchedtreeError, match="the extension at /0 is in the way"):
        session.apply("group j G")
