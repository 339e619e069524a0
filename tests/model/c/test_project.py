"""The flags of a project's compilation database, and the compiler's own headers."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import schedtree
from schedtree.explorer.cli import cli
from schedtree.model.c.parse.project import flags_for

KERNEL = '#include "sizes.h"\nvoid f(double *a) {\n  for (int i = 0; i < SIZE; i += STEP) a[i] = i;\n}\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("src", "include", "build", "other"):
        Path(folder).mkdir()
    Path("src/k.c").write_text(KERNEL)
    Path("include/sizes.h").write_text("#define SIZE 64\n")


def database(flags, at="build/compile_commands.json", compiler="cc", file="../src/k.c"):
    entry = {"directory": os.path.abspath("build"), "file": file}
    if isinstance(flags, str):
        entry["command"] = f"{compiler} {flags} -o k.o -c {file}"
    else:
        entry["arguments"] = [compiler, *flags, "-c", file]
    Path(at).write_text(json.dumps([entry]))


def step_of(session):
    (statement,) = session.program.statements
    return statement.domain.get_stride(0).to_python()


def error_of(*arguments, **options):
    with pytest.raises(schedtree.SchedtreeError) as caught:
        schedtree.load(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    "at", ["build/compile_commands.json", "compile_commands.json", "src/compile_commands.json"]
)
@pytest.mark.parametrize(
    "flags",
    [
        "-I../include -DSTEP=2 -O2 -Wall -MD -MF k.d",
        "-isystem ../include '-DSTEP=(1 + 1)'",
        ["-iquote", "../include", "-D", "STEP=3", "-USTEP", "-Wp,-DSTEP=2"],
    ],
)
def test_a_database_is_found_around_the_file(at, flags):
    database(flags, at)
    session = schedtree.load("src/k.c")
    assert step_of(session) == 2
    assert f"read with the flags in {os.path.abspath(at)}" in session.notes


def test_the_nearest_wins_and_the_users_flags_win_over_it():
    database("-I../include -DSTEP=2 -std=c89")
    database("-I../include -DSTEP=3 -std=c89", "src/compile_commands.json")
    assert step_of(schedtree.load("src/k.c", ["-std=c99"])) == 3
    assert step_of(schedtree.load("src/k.c", ["-DSTEP=5"])) == 5
    assert "'sizes.h' file not found" in error_of("src/k.c", compile_commands="none")


def test_an_unlisted_file_gets_a_neighbours_flags_and_plain_flags_count_too():
    database("-I../include -DSTEP=2", file="../src/main.c")
    assert step_of(schedtree.load("src/k.c")) == 2
    Path("src/compile_flags.txt").write_text("-I\r\n../include\r\n\r\n-DSTEP=4\r\n")
    assert step_of(schedtree.load("src/k.c")) == 4


def test_a_named_database_goes_into_scripts_that_work_from_another_folder(monkeypatch):
    database("-I../include -DSTEP=2", "other/my flags.json")
    schedtree.load("src/k.c", compile_commands="other/my flags.json").reverse("i").save("build/k.sched")
    assert "--compile-commands=../other/my flags.json" in Path("build/k.sched").read_text()
    arguments = ["loops", "src", "--json", "--compile-commands", "other/my flags.json"]
    assert json.loads(CliRunner().invoke(cli, arguments).stdout)[0]["parallel"]
    monkeypatch.chdir("include")
    assert step_of(schedtree.load("../build/k.sched")) == 2


def test_a_script_of_format_1_is_read_without_it():
    Path("src/k.c").write_text(
        "void f(int *a) {\n#ifdef A\nfor (int j = 0; j < 4; j++) a[j] = 1;\n#endif\n"
        + "for (int i = 0; i < 8; i++) a[i] = 0; }"
    )
    database("-DA")
    Path("old.sched").write_text("load src/k.c\nreverse S0.i\n")
    assert [loop.loop.name for loop in schedtree.load("old.sched").loops()] == ["i"]


@pytest.mark.parametrize(
    ("flags", "condition"),
    [
        ("-funsigned-char", "(char)-1 > 0"),
        ("-fshort-enums", "sizeof(enum e { A }) == 1"),
        ("-ffast-math", "__FAST_MATH__"),
        ("-fopenmp", "_OPENMP"),
        ("--target=aarch64-linux-gnu -march=armv8.2-a -mavx2", "__aarch64__"),
        ("-target x86_64-linux-gnu -mavx2 -mindirect-branch=thunk -march=nonsense -fipa-pta", "__AVX2__"),
        ("-include ../include/sizes.h", "SIZE == 64"),
        ("-I../include -Xclang -include-pch -Xclang x.pch -Xclang -include -Xclang sizes.h", "SIZE == 64"),
        ("@flags.rsp @missing.rsp '-DMAIL=\"a@b\"'", "INNER == 7 && sizeof MAIL == 4"),
    ],
)
def test_flags_that_affect_parsing(flags, condition):
    Path("build/flags.rsp").write_text("-Wall\n@inner.rsp\n")
    Path("build/inner.rsp").write_text('"-DINNER=(3 + 4)"')
    check = f'_Static_assert({condition}, "");'
    Path("src/k.c").write_text(f"void f(int *a) {{ {check}\n  for (int i = 0; i < 8; i++) a[i] = 0; }}")
    assert error_of("src/k.c")
    database(flags)
    assert schedtree.load("src/k.c").loops()[0].parallel


def test_nothing_that_the_database_names_is_run_loaded_or_written():
    Path("build/cc").write_text("#!/bin/sh\ntouch $0.ran\n")
    Path("build/cc").chmod(0o755)
    others = (
        "-fplugin=./x.so -Xclang -load -Xclang x.so -mllvm -max=1 -B. -wrapper ./cc --config x -MF k.d -MD"
    )
    database(f"-I../include -DSTEP=2 {others} -save-temps -fmodules", compiler=os.path.abspath("build/cc"))
    before = sorted(Path().rglob("*"))
    flags = flags_for("src/k.c", ())
    assert (flags.arguments, flags.parser_only) == (("-I", os.path.abspath("build") + "/../include"), ())
    assert step_of(schedtree.load("src/k.c")) == 2 and sorted(Path().rglob("*")) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"directory": "."\n,}]', "compile_commands.json:2:"),
        ("{}", "not a list of commands"),
        ('[{"file": "k.c"}]', "entry 1: it needs `directory`"),
        (
            '[{"directory": ".", "file": "../src/k.c", "command": "cc @pipe ../src/k.c"}]',
            "not a regular file",
        ),
        (
            '[{"directory": ".", "file": "../src/k.c", "command": "cc -include pipe ../src/k.c"}]',
            "regular file",
        ),
        ('[{"directory": ".", "file": "../src/k.c", "command": "cc @self ../src/k.c"}]', "limit of 64"),
    ],
)
def test_a_bad_database_is_refused_with_its_place(text, message):
    os.mkfifo("build/pipe")
    Path("build/self").write_text("@self @self")
    Path("build/compile_commands.json").write_text(text)
    assert message in error_of("src/k.c")
    assert "no compile_commands.json" in error_of("src/k.c", compile_commands="other")


def test_without_strict_aliasing_different_types_may_overlap():
    Path("src/k.c").write_text(
        "void f(int *a, float *b, long *p) { for (int i = 0; i < 8; i++) a[i] = b[p[i]]; }"
    )
    database("-fno-strict-aliasing -fstrict-aliasing")
    assert schedtree.loops("src/k.c")[0].parallel
    database("-fno-strict-aliasing")
    assert "may overlap" in schedtree.loops("src/k.c")[0].reason


def test_verify_compiles_with_the_projects_flags():
    database("-I../include -DSTEP=2 -fopenmp -ffast-math")
    assert schedtree.load("src/k.c").reverse("i").verify().ok


def test_the_compilers_own_headers_are_found():
    Path("src/k.c").write_text(
        "#include <omp.h>\n#include <stdatomic.h>\nvoid f(double *a, atomic_int *done) {\n  omp_lock_t lock;\n"
        "  for (int i = 0; i < 8; i++) a[i] = 0;\n  atomic_fetch_add(done, 1);\n}\n"
    )
    subprocess.run(["cc", "-fsyntax-only", "src/k.c"], check=True)
    assert schedtree.load("src/k.c").notes == ()


def test_headers_are_where_cc_has_them_but_no_compiler_comes_from_the_working_folder(monkeypatch):
    Path("src/k.c").write_text(KERNEL.replace('"sizes.h"', "<sizes.h>"))
    Path("cc").write_text("#!/bin/sh\ntouch $0.ran\n")
    Path("cc").chmod(0o755)
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    monkeypatch.setenv("CC", "./cc")
    assert "'sizes.h' file not found" in error_of("src/k.c", ["-DSTEP=2"]) and not Path("cc.ran").exists()
    monkeypatch.setenv("CC", f"gcc -isystem {os.path.abspath('include')}")
    assert step_of(schedtree.load("src/k.c", ["-DSTEP=2"])) == 2
