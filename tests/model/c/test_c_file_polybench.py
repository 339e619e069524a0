"""PolyBench/C as distributed, after random legal steps, also at sizes that it was not loaded with."""

import random
import re
import subprocess

import pytest

import schedtree
from support import external
from support.c_files import STRICT
from support.c_programs.steps import transform

KERNELS = [
    parameter
    for parameter in external("SCHEDTREE_POLYBENCH", "*/**/*.c")
    if not parameter.values[0] or parameter.values[0].stem == parameter.values[0].parent.name
]
SIZES = [["-DMINI_DATASET"], ["-DSMALL_DATASET", "-DPOLYBENCH_USE_C99_PROTO", "-DPOLYBENCH_PADDING_FACTOR=3"]]


def noisy(text):
    """PolyBench's own data is so regular that it can hide a wrong order, and it prints two decimals."""
    text = text.replace("DATA_PRINTF_MODIFIER", '"%a ", (double)').replace("(double),", "(double)")
    arrays = re.findall(r"POLYBENCH_\dD_ARRAY_DECL ?\((\w+), ?DATA_TYPE", text[text.index("int main") :])
    noise = "".join(
        f"for (size_t at = 0; at < sizeof *{array} / sizeof(DATA_TYPE); at++)"
        f" ((DATA_TYPE *){array})[at] += (DATA_TYPE)(at * 2654435761u % 997) / 499;\n"
        for array in arrays
    )
    return text.replace("polybench_start_instruments;", noise)


def dump(folder, text, path, utilities, flags):
    (folder / "k.c").write_text(noisy(text))
    command = [
        "gcc",
        "-O1",
        "-fopenmp",
        "-DPOLYBENCH_DUMP_ARRAYS",
        *flags,
        "-I",
        utilities,
        "-I",
        path.parent,
    ]
    subprocess.run(
        [*command, folder / "k.c", utilities / "polybench.c", "-lm", "-o", folder / "k"], check=True
    )
    threads = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    return subprocess.run([folder / "k"], capture_output=True, check=True, env=threads).stderr.replace(
        b"-nan", b"nan"
    )


def warnings(text, path, utilities):
    command = ["gcc", "-fsyntax-only", "-fopenmp", *STRICT, "-I", utilities, "-I", path.parent, "-xc", "-"]
    return set(
        re.findall(r"error: (.*)", subprocess.run(command, input=text, capture_output=True, text=True).stderr)
    )


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("path", KERNELS)
def test_output_is_the_originals(tmp_path, path, seed):
    utilities = next(folder / "utilities" for folder in path.parents if (folder / "utilities").is_dir())
    session = schedtree.load(path, cflags=[f"-I{utilities}"])
    steps = transform(session, random.Random(f"{path.stem}{seed}"), 4)
    original, exported = path.read_text(), session.export("c")
    assert steps and warnings(exported, path, utilities) <= warnings(original, path, utilities)
    head, _, tail = exported.rpartition("} else {\n")
    trapping = f"{head}}} else {{\n__builtin_trap();\n{tail}"  # so that it is the rewritten branch that runs
    for flags in SIZES:
        expected = dump(tmp_path, original, path, utilities, flags)
        assert dump(tmp_path, trapping, path, utilities, flags) == expected, steps
