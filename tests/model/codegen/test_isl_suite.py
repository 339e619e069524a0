"""isl's own test inputs, with the code and the schedules that its authors expect."""

import re
import subprocess

import islpy as isl
import pytest

import schedtree
from schedtree.model.tree.reader import read_yaml
from support import external
from support.isl_private import assert_same_tree

# islpy's isl prints these differently from the expected text.
OTHER_TEXT = {"wak1-0", "wak2-0", "wak2-1", "redundant", "shift2"}


def trace(code, session, folder):
    """What C code in isl's style runs, for many values of the parameters."""
    context = session.program.context.align_params(session.tree.instances.get_space())
    names = context.get_var_names(isl.dim_type.param)
    allowed = (
        isl.AstBuild.from_context(isl.Set.universe(context.get_space())).expr_from_set(context).to_C_str()
    )
    code = re.sub(
        r"^( *)(\w+)\((.*)\);$", r'\1note("\2", (int[]){\3}, sizeof((int[]){\3}));', code, flags=re.M
    )
    (folder / "trace.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n"
        "int min(int a, int b) { return a < b ? a : b; }\nint max(int a, int b) { return a > b ? a : b; }\n"
        "int floord(int a, int b) { return a < 0 ? -((-a + b - 1) / b) : a / b; }\n"
        'void note(char *s, int *v, int n) { while (n -= 4, n >= 0) printf("%d ", *v++); puts(s); }\n'
        f"int main(void) {{ for (int round = 0; round < {400 if names else 1}; round++) {{\n"
        + "".join(
            f"int {name} = round % 2 ? rand() % 12 - 2 : rand() % 4 * 32 + rand() % 3;\n" for name in names
        )
        + f"if ({allowed}) {{\n{code}}}}}}}\n"
    )
    subprocess.run(["cc", "-w", "trace.c", "-o", "trace"], cwd=folder, check=True)
    return subprocess.run([folder / "trace"], capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    "path", [*external("SCHEDTREE_ISL", "codegen/**/*.st"), *external("SCHEDTREE_ISL", "codegen/**/*.in")]
)
def test_generated_code(path, tmp_path):
    session = schedtree.load(path)
    # isl's own folder has the output in X.c; a copy may call it X.expected.
    answer = next(file for file in map(path.with_suffix, (".expected", ".c")) if file.exists())
    ours, expected = session.export("ast"), answer.read_text()
    if path.stem in OTHER_TEXT:
        assert trace(ours, session, tmp_path) == trace(expected, session, tmp_path) != b""
    else:
        assert ours == expected
    assert len(session.state.code.lines) == session.code().count("\n")


@pytest.mark.parametrize("path", external("SCHEDTREE_ISL", "schedule/*.sc"))
def test_scheduler(path):
    session = schedtree.load(path).reschedule()
    expected = path.with_suffix(".st").read_text()
    assert session.verdict.legal
    assert_same_tree(read_yaml(session.export("isl")), read_yaml(expected))
    assert isl.Schedule(session.export("isl")).plain_is_equal(isl.Schedule(expected))
