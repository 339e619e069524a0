import pytest
import yaml

import schedtree
from schedtree import IllegalStep, SchedtreeError
from support import CASES, external
from support.formats import CLEAN, CONSTRAINTS, PROBLEM, SAMPLES, session, trace

DOMAIN = 'domain: "[n] -> { S[i] : 0 <= i < n; T[i] : 1 <= i < n }"\n'
FUSED = """child:
  schedule: "[{ S[i] -> [(i)]; T[i] -> [(i)] }]"
  child: { sequence: [ { filter: "{ S[i] }" }, { filter: "{ T[i] }" } ] }
"""


@pytest.fixture
def use(tmp_path):
    def apply(program, other, region=0):
        (tmp_path / "other").write_text(other)
        return session(program, region).apply(f"use-tree {tmp_path / 'other'}", force=True)

    return apply


@pytest.mark.parametrize(
    "other",
    [
        DOMAIN + FUSED,
        (DOMAIN + FUSED).replace("S[", "S_2[").replace("T[", "S_10["),
        "{ S[i] -> [i, 0]; T[i] -> [i, 1] }",
        "{ S[i] -> [i]; T[i] -> [i, 1] }",
        session(PROBLEM).apply("fuse S.i T.i").export("openscop"),
    ],
    ids=["tree", "other names", "map", "short vector", "openscop"],
)
def test_the_same_schedule_in_each_form(use, other):
    opened = use(PROBLEM, other)
    assert opened.verdict.legal
    assert trace(opened.tree, n=3) == [("S", (0,)), ("S", (1,)), ("T", (1,)), ("S", (2,)), ("T", (2,))]


@pytest.mark.parametrize(
    ("other", "kind"),
    [
        ("{ S[i] -> [i, 1]; T[i] -> [i, 0] }", "order"),
        ("{ S[i] -> [i]; T[i] -> [i] }", "unordered"),
        ("{ S[i] -> [0, i] }", "dropped"),
        ("{ S[i] -> [0, i]; T[i] -> [1, i] : i < 5 }", "dropped"),
        ("{ S[i] -> [0, i]; T[i] -> [1, i]; T[3] -> [2, 0] }", "repeated"),
        ("{ S[i] -> [0, i]; T[i] -> [1, t] : t >= i }", "repeated"),
        (DOMAIN.replace("1 <= i", "2 <= i") + FUSED, "dropped"),
        (DOMAIN.replace("1 <= i", "0 <= i") + FUSED, "added"),
        (
            DOMAIN.replace(" }", "; U[] }")
            + FUSED.replace("[(i)] }", "[(i)]; U[] -> [(0)] }").replace("T[i] }", "T[i]; U[] }"),
            "added",
        ),
        (DOMAIN + FUSED.replace('"{ S[i] }"', '"{ S[i]; T[4] }"'), "repeated"),
        (DOMAIN + FUSED.replace("sequence", "set"), "unordered"),
    ],
)
def test_a_wrong_schedule_is_illegal(use, other, kind):
    assert kind in [violation.kind for violation in use(PROBLEM, other).verdict.violations]


def test_a_map_can_be_typed():
    assert session(PROBLEM).apply('use-tree "{ S[i] -> [0, -i]; T[i] -> [1, i] }"').verdict.legal


def test_an_edited_jscop_is_checked_against_its_original():
    opened = schedtree.load(CASES / "chain.jscop")
    with pytest.raises(IllegalStep) as refusal:
        opened.apply(f"use-tree {CASES / 'chain_reversed.jscop'}")
    witness = refusal.value.verdict.witness
    assert (witness.source.values, witness.element, witness.sink.values) == ((0,), "MemRef_v[1]", (1,))


@pytest.mark.parametrize(
    ("schedule", "kind"),
    [("[0]", "unordered"), ("[i0] : i0 > 0", "dropped"), ("[t] : i0 <= t <= i0 + 1", "repeated")],
)
def test_a_jscop_that_ties_drops_or_repeats_instances_is_illegal(use, schedule, kind):
    opened = use(CLEAN["jscop"], CLEAN["jscop"].replace("-> [i0]", f"-> {schedule}"))
    assert kind in [violation.kind for violation in opened.verdict.violations]


def test_an_openscop_that_repeats_instances_is_illegal(use):
    opened = use(CLEAN["openscop"], CLEAN["openscop"].replace("-1 0 0 3\n0  0  0", "-1 0 0 7\n0  0  0"))
    assert "repeated" in [violation.kind for violation in opened.verdict.violations]


def test_pluto_s_tile_iterators_are_matched_by_name(use):
    tiled = """
domain: "[n] -> { S[zT, i] : 0 <= i < n and 2zT <= i <= 2zT + 1;
                  T[zT, i] : 1 <= i < n and 2zT <= i <= 2zT + 1 }"
schedule: "{ S[zT, i] -> [zT, 0, i]; T[zT, i] -> [zT, 1, i] }"
"""
    opened = use(PROBLEM, session(tiled).export("openscop"))
    assert opened.verdict.legal
    assert "".join(f"{name}{i}" for name, (i,) in trace(opened.tree, n=4)) == "S0S1T1S2S3T2T3"


@pytest.mark.parametrize(
    ("program", "other", "message"),
    [
        (PROBLEM, "{ U[i] -> [i] }", "no statement U; it has S, T"),
        (PROBLEM, "{ S[i, j] -> [i] }", "is for S with 2 coordinates"),
        (PROBLEM, DOMAIN.replace("S[i]", "S[i, j]"), "S has 1 coordinates"),
        (PROBLEM, DOMAIN.replace("[n]", "[N]").replace("< n", "< N"), "no parameter N; it has n"),
        (PROBLEM, 'domain: "{ X[] }"', "the file schedules X, but the program has S, T"),
        (PROBLEM, CONSTRAINTS, "no schedule"),
        (CLEAN["jscop"], CLEAN["jscop"].replace("1 + i0", "2 + i0"), "also changes what Stmt_loop writes"),
        (CLEAN["polly"], CLEAN["polly"], "no schedule in it is for this region"),
    ],
)
def test_a_file_for_another_program_is_refused(use, program, other, message):
    with pytest.raises(SchedtreeError, match=message):
        use(program, other)


def test_the_tree_for_this_region_is_picked_from_a_log(use):
    opened = use(CLEAN["polly"], CLEAN["polly"], region=1)
    assert opened.verdict.legal and len(opened.loops()) == 4


def test_ppcg_may_leave_out_dead_code_and_nothing_else(use):
    model, saved = (SAMPLES / "blur.scop").read_text(), (SAMPLES / "blur.ppcg.yaml").read_text()
    opened = use(model, saved)
    assert opened.verdict.legal and "S_1 whose results nothing uses" in opened.program.notes[-1]
    assert use(model, saved.replace("0 <= i < n", "0 <= i < n - 2")).verdict.legal
    assert use(model, saved.replace("0 <= i < n", "0 <= i < n - 3")).verdict.violation.kind == "dropped"
    assert use(model, saved.replace("0 < i", "1 < i")).verdict.violation.kind == "dropped"


def test_pet_s_own_tree_with_its_kills_and_counters_is_legal(use):
    model = CLEAN["pet"]
    assert use(model, yaml.load(model, yaml.BaseLoader)["schedule"]).verdict.legal


@pytest.mark.parametrize("file", external("SCHEDTREE_CORPORA", "ppcg/*"))
def test_ppcg_s_gemm_is_legal_and_its_false_flag_is_not_exported(file):
    opened = schedtree.load(file.parents[1] / "pet" / "gemm.scop").apply(f"use-tree {file}")
    assert opened.verdict.legal and "coincident: [ 1, 1, 0 ]" in opened.export()
