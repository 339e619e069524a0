"""JSCoP and Polly's logs, and round trips through the real Polly."""

import json
import re

import islpy as isl
import pytest

import schedtree
from schedtree import SchedtreeError
from schedtree.model.ir.statements import Mode
from support import CASES, external
from support.formats import CLEAN, SAMPLES, TREE, dependences, document, session, trace
from support.polly import Polly, needs_polly

CHAIN, LOG = CLEAN["jscop"], CLEAN["polly"]
ROW_SUMS, CLIP, CLIP_SCHEDULED, HISTOGRAM = range(4)


def test_a_log_lists_its_regions_and_trees():
    assert [title.split(",")[0] for title in document(LOG).titles] == [
        "row_sums",
        "clip",
        "clip",
        "histogram",
    ]
    scheduled = session(LOG, CLIP_SCHEDULED)
    assert scheduled.node("@1st level tiling - Points").kind == "mark"
    assert scheduled.program.has_accesses and "use-tree" in scheduled.program.notes[0]


def test_a_tree_without_its_region_has_no_accesses():
    opened = session(LOG[LOG.index("Calculated schedule:\ndomain") :])
    assert opened.verdict.legal is None and len(opened.loops()) == 4


def test_phi_storage_is_apart_from_the_scalar():
    opened = session(LOG, ROW_SUMS)
    flows = {(d.source, d.sink, d.array) for d in opened.dependences() if d.kind == "flow"}
    assert flows == {
        ("Stmt_for_cond_last", "Stmt_for_cond1", "MemRef_s_0 (phi)"),
        ("Stmt_for_inc", "Stmt_for_cond1", "MemRef_s_0 (phi)"),
        ("Stmt_for_cond1", "Stmt_for_inc", "MemRef_s_0"),
        ("Stmt_for_cond1", "Stmt_for_end", "MemRef_s_0"),
    }


@pytest.mark.parametrize("region", [ROW_SUMS, CLIP, HISTOGRAM])
def test_jscop_gives_the_may_writes_and_dependences_of_the_log(region):
    printed = session(LOG, region)
    exported = session(printed.export("jscop"))
    modes = [[a.mode for s in each.program.statements for a in s.accesses] for each in (printed, exported)]
    assert modes[0] == modes[1] and (Mode.MAY_WRITE in modes[0]) == (region != ROW_SUMS)
    assert dependences(printed).is_equal(dependences(exported))


def test_a_reduction_type_lets_the_loop_be_reordered_once_assumed():
    opened = session(LOG, HISTOGRAM)
    assert opened.preview("reverse i0").verdict.conservative
    assert opened.apply("assume reassociate").apply("reverse i0").verdict.legal


def test_a_file_alone_is_its_own_reference_and_goes_back_in_order():
    opened = schedtree.load(CASES / "chain_reversed.jscop")
    assert opened.verdict.legal and "reference order" in opened.program.notes[0]
    assert json.loads(opened.export()) == json.loads((CASES / "chain_reversed.jscop").read_text())


def test_tied_instances_keep_the_order_of_the_source():
    opened = session(CHAIN.replace("-> [i0]", "-> [floor(i0/10)]"))
    assert [i for _, (i,) in trace(opened.tree)] == list(range(50))
    assert opened.verdict.legal and "same time" in opened.program.notes[1]


def test_exported_schedules_are_total_and_of_one_length():
    opened = session(LOG, ROW_SUMS).apply("tile Stmt_for_inc.i1 sizes=4")
    statements = json.loads(opened.export())["statements"]
    schedules = [isl.Map(statement["schedule"]) for statement in statements]
    assert len({each.dim(isl.dim_type.out) for each in schedules}) == 1
    assert all(isl.Set(s["domain"]).is_subset(m.domain()) for s, m in zip(statements, schedules, strict=True))
    assert trace(session(opened.export()).tree, n=3, max_=6) == trace(opened.tree, n=3, max_=6)


@pytest.mark.parametrize(
    ("region", "step", "message"),
    [
        (CLIP, 'intersect-domain "{ Stmt_for_body3__TO__for_inc[i, j] : j < 3 }"', "the tree drops"),
        (CLIP, 'insert-guard /0 "{ [] : n > 5 }"', "the tree drops"),
        (CLIP, "graft-before /0 'domain: \"{ Extra[] }\"'", "added statement Extra"),
        (
            CLIP,
            'insert-band /0 "[m] -> [{ Stmt_for_body3__TO__for_inc[i, j] -> [(i + m)] }]"',
            "new parameter m",
        ),
        (CLIP, 'remap MemRef_A "{ MemRef_A[i, j] -> New[j, i] }"', "constant sizes"),
        (CLIP, 'remap MemRef_A "{ MemRef_A[i, j] -> MemRef_A[0, i, j] }"', "has 2 subscripts"),
        (CLIP, 'remap MemRef_A "{ MemRef_A[i, j] -> MemRef_A[i, j + 24] }"', "leaves its size of 24"),
    ],
)
def test_what_polly_cannot_take_is_refused(region, step, message):
    opened = session(LOG, region).apply(step)
    with pytest.raises(SchedtreeError, match=message):
        opened.export("jscop")


def test_only_a_region_from_polly_goes_back_to_it():
    with pytest.raises(SchedtreeError, match="only for a region that it exported"):
        session(TREE).export("jscop")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CHAIN.replace('"i64"', '"i64" "x": 1'), r"input:8:21: bad JSON: Expecting ','"),
        (CHAIN.replace('"read"', '"load"'), "input:17: the kind of an access"),
        (
            CHAIN.replace("Stmt_loop[i0] -> [i0]", "Stmt_lop[i0] -> [i0]"),
            "input:27: the schedule is for Stmt_lop",
        ),
        (CHAIN.replace('"domain"', '"domian"'), "input:14: the key 'domain' is missing"),
        (
            CHAIN.replace("-> [i0]", "-> [i0] : i0 < 49"),
            r"input:27: the schedule gives no time to Stmt_loop\[49\]",
        ),
        (LOG[: LOG.index("ReadAccess")], "the log ends in the middle"),
        (LOG.replace("ReadAccess", "warning: x", 1), r"input:\d+: expected an access"),
        (LOG[: LOG.index("Invalid Scop") + 14], "no valid region"),
    ],
)
def test_faults_get_their_line(text, message):
    with pytest.raises(SchedtreeError, match=message):
        document(text).region(0)


@pytest.mark.parametrize("file", external("SCHEDTREE_CORPORA", "polly/small/*.jscop"))
def test_both_forms_of_a_region_give_the_same_dependences(file):
    exported, printed = schedtree.load(file), schedtree.load(file.with_suffix(".scops.txt"))
    for kind in ("flow", "anti", "output"):
        assert dependences(exported, kind).is_equal(dependences(printed, kind))


@pytest.fixture(scope="module")
def polly(tmp_path_factory):
    return Polly(SAMPLES / "kernels.c", tmp_path_factory.mktemp("polly"))


def round_trip(polly, steps, *options):
    for file in polly.export():
        opened = schedtree.load(file).apply_all(steps.get(file.name.partition("___")[0], ()), force=True)
        opened.save(f"{file}.new", force=True)
    return polly.imported(*options)


@needs_polly
def test_polly_builds_the_transformed_loops(polly):
    steps = {
        "product": ["interchange i1 i2", "tile i0 i2 i1 sizes=5,7,11"],
        "row_sums": ["tile Stmt_for_inc.i1 sizes=13", "split Stmt_for_inc.i0 at=17"],
        "clip": ["skew i1 i0", "reverse i0"],
        "staged": ["interchange Stmt_for_body19.i0 Stmt_for_body19.i1", "fuse /0/0/0:0 /0/1/0:0"],
    }
    ast, output = round_trip(polly, steps)
    assert output == polly.output()
    assert all(f"{size} * c" in ast for size in (5, 7, 11, 13))
    assert re.search(r"Stmt_for_body19\(c[1-9], c0\)", ast) and "Stmt_for_body3__TO__for_inc(-c0, " in ast


@needs_polly
@pytest.mark.parametrize("place", ["MemRef_T[j, i]", "Packed[floor(j/4), i, j mod 4]", "Large[i, 400j]"])
def test_polly_takes_changed_accesses(polly, place):
    _, output = round_trip(polly, {"staged": [f'remap MemRef_T "{{ MemRef_T[i, j] -> {place} }}"']})
    assert output == polly.output()
    log = polly.printed("-polly-import-jscop-postfix=new", "-polly-print-import-jscop")
    assert len(set(re.findall("New access function .*", log))) == 2


@needs_polly
def test_polly_rejects_what_we_call_illegal(polly):
    with pytest.raises(AssertionError, match="changes the dependences"):
        round_trip(polly, {"product": ["reverse i2"]})


@needs_polly
def test_polly_s_own_schedules_are_legal(polly, tmp_path):
    (log := tmp_path / "log").write_text(polly.printed("-polly-print-scops", "-polly-print-opt-isl"))
    for name in ("product", "clip", "staged"):
        (file,) = (file for file in polly.export() if file.name.startswith(name))
        opened = schedtree.load(file).apply(f"use-tree {log}")
        assert opened.verdict.legal and opened.find(kind="mark")
        assert ("copy statements" in opened.program.notes[-1]) == (name == "product")


def favourite_steps(opened):
    """For each kind of step, the last legal move."""
    for verb in ("interchange", "distribute", "reverse", "fuse", "tile"):
        for move in [move for move in opened.moves() if move.legal and move.step.startswith(verb)][-1:]:
            opened.apply(move.step)


@needs_polly
@pytest.mark.parametrize("file", external("SCHEDTREE_POLYBENCH", "*/**/*.c"))
def test_polybench_through_polly(file, tmp_path):
    if file.parent.name == "utilities" or file.stem != file.parent.name:
        pytest.skip("not a kernel")
    utilities = next(parent for parent in file.parents if (parent / "utilities").exists()) / "utilities"
    flags = [f"-I{utilities}", "-DSMALL_DATASET"]
    flags += [f"-DPOLYBENCH_{name}" for name in ("USE_C99_PROTO", "USE_RESTRICT", "DUMP_ARRAYS")]
    options = ["-polly-only-func=kernel_", "-polly-dependences-computeout=0"]
    polly = Polly(file, tmp_path, flags, options, [utilities / "polybench.c"])
    sessions = {exported: schedtree.load(exported) for exported in polly.export()}
    for exported, opened in sessions.items():
        favourite_steps(opened)
        opened.save(f"{exported}.new")
    ast, output = polly.imported()
    assert output == polly.output()
    assert ("32 * c" in ast) == any(opened.loops() for opened in sessions.values())
    assert "32 * c" not in polly.printed("-polly-print-ast")
