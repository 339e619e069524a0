"""No reader takes a write for certain where the statement may skip it."""

import json

import pytest

import schedtree
from schedtree import SchedtreeError
from schedtree.model.ir.statements import Mode
from support.formats import CLEAN, SAMPLES, session
from support.polly import Polly, needs_polly

HOLD = """\
domain: "{ S[i, j] : 0 <= i, j < 4; T[i, j] : 0 <= i, j < 4 }"
schedule: "{ S[i, j] -> [i, 0, j]; T[i, j] -> [i, 1, j] }"
reads: "{ S[i, j] -> a[i, j]; T[i, j] -> t[j] }"
writes: "{ S[i, j] -> t[j]; T[i, j] -> b[i, j] }"
statements:
  S: "BODY"
  T: b[i][j] = t[j];
"""


def write_modes(program):
    return [access.mode for s in program.statements for access in s.accesses if access.writes]


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("Stmt_loop", Mode.WRITE),
        ("Stmt_loop__TO__next", Mode.MAY_WRITE),
        ("Stmt2", Mode.MAY_WRITE),
        ("Stmt2b", Mode.WRITE),
        ("Stmt2_last", Mode.WRITE),
        ("S", Mode.MAY_WRITE),
    ],
)
def test_only_the_name_of_a_basic_block_makes_a_jscop_write_certain(name, mode):
    text = CLEAN["jscop"].replace("Stmt_loop", name)
    assert write_modes(session(text).program) == [mode]
    assert json.loads(session(text).export()) == json.loads(text)


def test_a_scalar_is_always_written():
    text = CLEAN["jscop"].replace("Stmt_loop", "Stmt2").replace("MemRef_v[1 + i0]", "MemRef1__phi[]")
    assert write_modes(session(text).program) == [Mode.WRITE]


@needs_polly
@pytest.mark.parametrize("llvm_names", [False, True])
def test_a_conditional_write_from_polly_is_not_privatized(tmp_path, llvm_names):
    main = SAMPLES / "polly_conditional_write_main.c"
    polly = Polly(SAMPLES / "polly_conditional_write.c", tmp_path, others=[main], llvm_names=llvm_names)
    (file,) = polly.export()
    held = "MemRef_t" if llvm_names else "MemRef1"
    opened = schedtree.load(file).apply(f"assume dead {held}")
    assert any("-polly-use-llvm-names" in note for note in opened.program.notes) != llvm_names
    with pytest.raises(SchedtreeError, match="flow dependence"):
        opened.apply(f"privatize i0 {held}")
    opened.apply("tile i0 sizes=8").save(f"{file}.new")
    assert polly.imported()[1] == polly.output() == "sum of b = 17928\n"


@needs_polly
@pytest.mark.parametrize("llvm_names", [False, True])
def test_what_jscop_makes_certain_polly_prints_as_certain(tmp_path, llvm_names):
    polly = Polly(SAMPLES / "kernels.c", tmp_path, llvm_names=llvm_names)
    log = session(polly.printed("-polly-print-scops")).state.document
    printed = {title.partition(",")[0]: log.region(i) for i, title in enumerate(log.titles)}
    pairs = {
        pair
        for file in polly.export()
        for pair in zip(
            write_modes(schedtree.load(file).program),
            write_modes(printed[file.name.partition("___")[0]]),
            strict=True,
        )
    }
    assert (Mode.WRITE, Mode.MAY_WRITE) not in pairs
    assert {(Mode.WRITE, Mode.WRITE), (Mode.MAY_WRITE, Mode.MAY_WRITE)} <= pairs


@pytest.mark.parametrize("format", ["problem", "openscop"])
@pytest.mark.parametrize(
    ("text", "is_certain"),
    [
        ("t[j] = a[i][j];", True),
        ("t[j] = a[i][j] > 0 && i ? a[i][j] : 0;", True),
        ("/* if? */ t[j] = a[i][j];", True),
        ("if (a[i][j] > 0) t[j] = a[i][j];", False),
        ("a[i][j] > 0 ? t[j] = a[i][j] : 0;", False),
        ("a[i][j] > 0 && (t[j] = a[i][j]);", False),
        ("t[j] == 0 || (t[j] = a[i][j]);", False),
    ],
)
def test_a_write_under_a_condition_in_the_text_is_a_may_write(format, text, is_certain):
    given = session(HOLD.replace("BODY", "BODY;")).export("openscop") if format == "openscop" else HOLD
    opened = session(given.replace("BODY;", "BODY").replace("BODY", text)).apply("assume dead t")
    assert write_modes(opened.program) == [Mode.WRITE if is_certain else Mode.MAY_WRITE, Mode.WRITE]
    if is_certain:
        assert opened.apply("privatize i t").verdict.legal
    else:
        with pytest.raises(SchedtreeError, match="flow dependence"):
            opened.apply("privatize i t")


PET_CALL = """\
context: '{ : }'
schedule: '{ domain: "{ S[] }" }'
statements:
- domain: '{ S[] }'
  body:
    type: expression
    expr:
      type: call
      name: f
      arguments:
      - type: op
        operation: '&'
        arguments:
        - {type: access, index: '{ S[] -> x[] }', read: 0, write: 1, RELATIONS}
"""


@pytest.mark.parametrize(
    ("relations", "mode"),
    [
        ("", Mode.MAY_WRITE),
        ("may_write: '{ S[] -> x[] }'", Mode.MAY_WRITE),
        ("must_write: '{ }'", Mode.MAY_WRITE),
        ("may_write: '{ S[] -> x[] }', must_write: '{ S[] -> x[] }'", Mode.WRITE),
    ],
)
def test_a_call_in_pet_surely_writes_only_what_must_write_lists(relations, mode):
    text = "indent: ''\n" + PET_CALL.replace("RELATIONS", relations)
    assert write_modes(session(text).program) == [mode]
