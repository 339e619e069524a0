import islpy as isl
import pytest

import schedtree
from schedtree import SchedtreeError
from schedtree.model.ir.statements import Mode
from schedtree.model.support.isltools import union_of_maps
from support import external
from support.formats import CLEAN, SAMPLES, dependences, document, equal, touched, trace

SHAPES = CLEAN["pet"]


def test_statements_are_readable_and_kills_are_gone():
    program = schedtree.load(SAMPLES / "blur.scop").program
    texts = ["twice[i] = 2 * in[i];", "unused = in[i];", "out[i] += (twice[i - 1] + twice[i]) / 4;"]
    assert [statement.source_text for statement in program.statements] == texts
    assert [statement.span.line for statement in program.statements] == [6, 7, 10]
    assert {name for name, array in program.arrays.items() if not array.live_out} == {"twice", "unused"}
    assert {access.reduction for access in program.statements[2].accesses if access.array == "out"} == {"+"}


def test_only_the_last_update_of_a_live_counter_remains():
    tree = document(SHAPES).region(0).tree
    assert [name for name, _ in trace(tree, n=2)] == ["S_1", "S_2", "S_1", "S_2", "S_3"]
    assert trace(tree, n=0) == [("S_0", ())]


def test_a_whole_structure_overlaps_its_members_and_data_makes_a_write_uncertain():
    opened = schedtree.load(SAMPLES / "shapes.scop")
    flows = {(each.source, each.sink, each.array) for each in opened.dependences() if each.kind == "flow"}
    assert flows == {("S_1", "S_2", "q.x"), ("S_1", "S_2", "q.y"), ("S_2", "S_2", "count")}
    guarded = opened.program.by_name["S_2"]
    assert guarded.source_text == "if (q[i].x >= 1) count[bin[i]] += q[i].y[1] - (i - 1);"
    assert [(a.mode, a.exact) for a in guarded.accesses if a.writes] == [(Mode.MAY_WRITE, False)]
    assert opened.preview("reverse S_1.i").verdict.conservative


def test_the_export_is_a_tree_over_pet_s_statements_with_true_flags():
    opened = schedtree.load(SAMPLES / "blur.scop").apply("tile S_2.i sizes=8")
    schedule = isl.Schedule(opened.export())  # what `ppcg --load-schedule` calls
    assert equal(schedule.get_domain(), "[n] -> { S_0[0:n-1]; S_1[0:n-1]; S_2[1:n-3] }")
    assert schedule.get_root().child(0).child(0).child(0).band_member_get_coincident(0) is False


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("operation: +=", "operation: '**'", r"input:\d+: unknown operation '\*\*'"),
        ("S_1[i] -> p[(i)]", "S_2[i] -> p[(i)]", r"input:\d+: the index is for S_2"),
        ("S_1[i] : 0 <= i < n }'", "S_1[i] : 0 <= i <= n }'", "the schedule lacks instances of S_1"),
        ("read: 1", "read: 2", "0 or 1"),
        ("context: '", "contest: '", "the key 'context' is missing"),
    ],
)
def test_faults_get_their_line(old, new, message):
    assert old in SHAPES
    with pytest.raises(SchedtreeError, match=message):
        document(SHAPES.replace(old, new, 1))


@pytest.mark.parametrize("file", external("SCHEDTREE_PET", "**/*.scop"))
def test_each_model_in_pet_s_suite_loads(file):
    if file.stem == "invalid":
        with pytest.raises(SchedtreeError, match="no value of the parameters"):
            schedtree.load(file)
        return
    opened = schedtree.load(file)
    assert opened.verdict.legal and "kill" not in opened.code()


@pytest.mark.parametrize("file", external("SCHEDTREE_CORPORA", "pet/*.scop"))
@pytest.mark.parametrize("header", external("SCHEDTREE_POLYBENCH", "utilities/polybench.h"))
def test_our_c_front_end_finds_pet_s_dependences(file, header):
    (source,) = header.parents[1].glob(f"**/{file.stem}.c")
    ours = schedtree.load(source, [f"-I{header.parent}", "-DPOLYBENCH_USE_C99_PROTO"])
    theirs = schedtree.load(file)
    computing = [[s for s in each.program.statements if not s.implicit] for each in (ours, theirs)]
    renaming = union_of_maps(
        isl.Set.universe(a.domain.get_space()).identity().set_tuple_name(isl.dim_type.out, b.name)
        for a, b in zip(*computing, strict=True)
    )

    def respelled(value):
        """Our parameters are the macros, such as _PB_N for n."""
        text = str(value)
        for name in ours.program.parameters:
            text = text.replace(name, name.removeprefix("_PB_").lower())
        return type(value)(text)

    known = respelled(ours.program.valid_parameters).intersect(theirs.program.valid_parameters)
    if file.stem == "heat-3d":  # its loop is bounded by the constant itself, which pet expands
        known = known.intersect(isl.Set("[tsteps] -> { : tsteps = 500 }"))
    assert not known.is_empty() and not touched(theirs.program, writes=True).is_empty()
    for kind in ("flow", "anti", "output"):
        mine = respelled(dependences(ours, kind).apply_domain(renaming).apply_range(renaming))
        assert mine.intersect_params(known).is_equal(dependences(theirs, kind).intersect_params(known)), kind
