import pickle

import pytest

from schedtree.model.formats.statement_parser import parse_statement
from schedtree.model.ir.expressions import Branch, FunctionCall, MacroUse, Opaque, Operation, Reference
from support.c_files import function, load

ARGUMENTS = "int n, float *restrict y, double (*restrict A)[8], int *restrict at"
TOP = "#include <math.h>\n#define TWICE(x) ((x) + (x))\n#define N 4"


def statement(folder, text):
    region = f"for (int i = 0; i < n; i++) for (int j = 0; j < 8; j++) {text}"
    return load(folder, function(region, ARGUMENTS, top=TOP)).program.statements[0]


def test_nodes_have_types_and_source_spans(tmp_path):
    found = statement(tmp_path, "y[j] = y[j] /* old */ + A[i][j] * 2;")
    target, value = found.assignment.operands
    assert (target.type.spelling, value.operator, value.bare.type.spelling) == ("float", "convert", "double")
    source = (tmp_path / "kernel.c").read_text()
    for node in found.body.walk():
        assert node.extent is None or source[node.extent.start : node.extent.stop] == str(node)
    assert [str(each) for each in found.references] == ["y[j]", "y[j]", "A[i][j]"]


def test_a_macro_keeps_its_text_and_shows_its_meaning(tmp_path):
    value = statement(tmp_path, "A[i][j] = TWICE(A[i][0]);").assignment.operands[1]
    assert isinstance(value, MacroUse) and str(value) == "TWICE(A[i][0])"
    assert value.bare.operator == "+" and all(side.bare.accesses for side in value.bare.operands)


@pytest.mark.parametrize(
    ("text", "operator"),
    [
        ("y[j] += A[i][j];", "+"),
        ("y[j] = y[j] + A[i][j];", "+"),
        ("y[j] = A[i][j] * (y[ j ]);", "*"),
        ("y[at[i] + N] = y[at[i] + N] - 1;", "+"),
        ("y[j] = A[i][j] - y[j];", None),
        ("y[j] = y[at[j]] + 1;", None),
        ("at[j] += A[i][j];", None),
    ],
)
def test_both_spellings_of_an_update_are_reductions(tmp_path, text, operator):
    assert {a.reduction for a in statement(tmp_path, text).accesses if a.writes} == {operator}


@pytest.mark.parametrize("text", ["y[j] += A[i][j];", "y[j] = y[j] + A[i][j];"])
def test_both_spellings_run_in_parallel(tmp_path, text):
    region = f"for (int i = 0; i < n; i++) for (int j = 0; j < 8; j++) {text}"
    session = load(tmp_path, function(region, ARGUMENTS)).apply("assume reassociate").apply("parallel i")
    assert session.verify(params={"n": 40}).ok


def test_a_long_sum_pickles_and_prints(tmp_path):
    text = f"A[i][j] = {' + '.join(['y[j]'] * 900)};"
    assert pickle.loads(pickle.dumps(statement(tmp_path, text))).source_text == text


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("a = b * (c + 1.5e-3) /* d */;", {Operation}),
        ("if (a > 0) { b = sqrt( a ); } else b++;", {Branch, FunctionCall}),
        ("while (a) a--;", {Opaque}),
        ("a = (b;", {Opaque}),
        ("a = " + "(" * 500 + "b" + ")" * 500 + ";", {Opaque}),
    ],
)
def test_text_without_types_parses_and_prints_as_written(text, kinds):
    tree = parse_statement([text])
    assert str(tree) == text and kinds <= {type(node) for node in tree.walk()}


def test_operators_bind_as_in_c():
    (assignment,) = parse_statement([Reference.of("x"), " = a - b - c * d < e ? f : g;"]).operands
    choice = assignment.operands[1]
    difference = choice.operands[0].operands[0]
    assert [str(side) for side in difference.operands] == ["a - b", "c * d"] and choice.operator == "?:"
