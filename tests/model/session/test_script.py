import os
import random
import re
import shutil
from contextlib import suppress

import pytest

import schedtree
from schedtree.model.session.script import Script
from schedtree.model.steps.registry import all_steps
from support import EXAMPLES

CLEAN = "load gemm.c\ndistribute S1.i\ntile S1.i S1.k sizes=4,8\n"


@pytest.fixture
def folder(tmp_path):
    shutil.copy(EXAMPLES / "gemm.c", tmp_path)
    return tmp_path


def load(folder, text, name="steps.sched"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return schedtree.load(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace("4,8", "4, 8"),
        CLEAN.replace("sizes=", "sizes = "),
        "# it's a comment\n\n" + CLEAN.replace("\n", "   # why\n  \n  "),
    ],
)
@pytest.mark.parametrize("name", ["steps.sched", "steps.txt"])
def test_as_people_save_it(folder, text, name):
    assert load(folder, text, name).code() == load(folder, CLEAN).code()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("load gemm.c\n\ntile q\n", "steps.sched:3: cannot tile q: there is no loop 'q'"),
        ("load gemm.c\nparallel k\n", "steps.sched:2: cannot parallel k: iterations of k depend"),
        ("tile i\n", "no `load` line"),
        ("tile i\nload gemm.c\n", "steps.sched:2: `load` has to be the first line"),
        ("load\n", "steps.sched:1: `load` needs a file"),
        ("load missing.c\n", "missing.c: cannot read it"),
        ("load gemm.c -fplugin=evil.so\n", "steps.sched:1: '-fplugin=evil.so' is not a flag"),
        ("load gemm.c -D\n", "-D needs a value"),
        ("load gemm.c --scop x\n", "--scop takes a region's number"),
        ("load gemm.c\ntile i\0\n", "steps.sched:2: the line holds the character"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_errors_have_their_place(folder, text, message):
    with pytest.raises(schedtree.SchedtreeError, match=re.escape(message)):
        load(folder, text)


def test_a_script_cannot_make_the_reader_wait(folder):
    os.mkfifo(folder / "pipe.c")
    with pytest.raises(schedtree.SchedtreeError, match="not a regular file"):
        load(folder, "load pipe.c\n")


def test_paths_are_relative_to_the_script(folder, monkeypatch):
    (folder / "my headers").mkdir()
    (folder / "my headers" / "size.h").write_text("#define LAST (N - 1)\n")
    (folder / "k.c").write_text(
        '#include "size.h"\nint a[9];\nvoid f(void) {\n#pragma scop\n'
        "for (int i = 0; i < LAST; i++) a[i] = 0;\n#pragma endscop\n}\n"
    )
    (folder / "other.yaml").write_text('schedule: "[{ S0[i] -> [(-i)] }]"')
    monkeypatch.chdir("/")
    session = load(folder, 'load k.c -I "my headers" -D N=9\ngraft i other.yaml\n')
    (folder / "out").mkdir()
    session.save(folder / "out" / "again.sched")
    saved = (folder / "out" / "again.sched").read_text()
    assert saved.startswith('load ../k.c "-I../my headers" -DN=9\ngraft i ../other.yaml\n#: format 2')
    assert schedtree.load(folder / "out" / "again.sched").code() == session.code()


def test_steps_before_a_failing_line_stay(folder):
    (folder / "more.sched").write_text("distribute i\ntile q\n")
    session = schedtree.load(folder / "gemm.c")
    with pytest.raises(schedtree.SchedtreeError):
        session.replay(folder / "more.sched")
    assert session.history.current.step == "distribute i"


def test_mangled_steps_are_refused_or_taken(folder):
    """Seeded fuzzing: nothing but our own error, and nothing written."""
    rng = random.Random(1)
    lines = [step.example[-1] for step in all_steps().values() if step.example]
    pieces = [
        *(word for line in lines for word in re.findall(r"\w+|\W", line)),
        "S0",
        "S1",
        "k",
        "C",
        "9" * 30,
        "é",
        "\\",
    ]
    session = schedtree.load(folder / "gemm.c")
    for _ in range(int(os.environ.get("SCHEDTREE_FUZZ", "1500"))):
        tokens = re.findall(r"\w+|\W", rng.choice(lines).replace("S[", "S0["))
        for _ in range(rng.randint(0, 3)):
            at = rng.randrange(1, len(tokens) + 1)
            tokens[at : at + rng.randint(0, 1)] = rng.choice([[], [rng.choice(pieces)]])
        print("".join(tokens))
        with suppress(schedtree.SchedtreeError):
            session.apply("".join(tokens), force=rng.random() < 0.5)
            assert str(session.verdict) and session.code() is not None
        if len(session.history.current.calls) > 2:
            session.jump(0)
    assert len(session.history) > 100
    assert [path.name for path in folder.iterdir()] == ["gemm.c"]


@pytest.mark.parametrize("name", [os.fsdecode(b"caf\xe9.c"), "two\nlines.c"])
def test_a_script_stays_readable_if_it_cannot_name_its_program(folder, name):
    shutil.copy(folder / "gemm.c", folder / name)
    session = schedtree.load(folder / name).apply("distribute S1.i")
    (folder / "saved.sched").write_bytes(os.fsencode(session.export("script")))
    assert [str(call) for call, _ in Script.read(folder / "saved.sched").steps] == ["distribute S1.i"]
