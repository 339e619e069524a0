"""Steps declared outside the built-in modules, and a built-in one added as a single file."""

import os
import random
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import schedtree
from schedtree.model.steps import registry
from schedtree.model.views.completion import complete, suggest
from schedtree.model.views.forms import form_of
from schedtree.model.views.links import search
from schedtree.model.views.offers import catalogue, offers_at
from schedtree.model.views.outline import frame_of
from support import EXAMPLES
from support.random_steps import Chooser

BLOCK = '''
import schedtree

@schedtree.step
def block(state: schedtree.State, loop: schedtree.Loop, size: int = 8) -> schedtree.State:
    """Tile one loop."""
    return schedtree.Session(state).tile(loop, sizes=size, force=True).state
'''


@pytest.fixture(autouse=True)
def forget_steps():
    known = set(registry.all_steps())
    yield
    for name in registry._steps.keys() - known:
        delattr(schedtree.Session, registry._steps.pop(name).python_name)
    registry._in_order.cache_clear()


def declare(source):
    exec(textwrap.dedent(source), {"__name__": "__main__", "schedtree": schedtree, "Path": Path})


def gemm():
    return schedtree.load(EXAMPLES / "gemm.c")


def run(program, folder):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
    command = [sys.executable, "-c", textwrap.dedent(program), str(EXAMPLES / "gemm.c"), str(folder)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
@pytest.mark.parametrize("call", ["", "()", "(rank=1)"])
def test_a_declared_step_is_everywhere(future, call, tmp_path):
    session = gemm()
    declare(future + BLOCK.replace("@schedtree.step", f"@schedtree.step{call}"))
    state, frame = session.state, frame_of(session.state)
    selection = search(frame, "S1.k")[0]
    assert "block S1.k" in [move.step for move in session.moves()]
    assert "block S1.k" in [offer.step for offer in offers_at(state, selection)]
    assert complete("blo", frame, selection, catalogue()) == (0, ["block"])
    assert suggest(frame, selection, catalogue()["block"]) == "block S1.k"
    assert [field.value for field in form_of(state, selection, "block S1.k").fields] == ["S1.k", "8"]
    assert Chooser(random.Random(0), state, None).step("block").startswith("block S")
    expected = gemm().tile("S1.k", sizes=4).code()
    assert gemm().apply("block S1.k 4").code() == gemm().apply("block S1.k size=4").code() == expected
    assert session.block("S1.k", size=4).code() == expected
    session.save(tmp_path / "own.sched")
    assert schedtree.load(tmp_path / "own.sched").code() == expected


def test_a_cell_that_is_run_again_replaces_its_step():
    declare(BLOCK)
    session = gemm().block("S1.k")
    session.undo()
    declare(BLOCK.replace("size: int = 8", "*, width: int = 2").replace("sizes=size", "sizes=width"))
    assert session.block("S1.k").code() == gemm().tile("S1.k", sizes=2).code()
    assert catalogue()["block"].usage == "block LOOP [width=2]"


def test_an_effect_brings_repairs():
    declare("""
        @schedtree.step(name="swap", effect="permute")
        def exchange(state, a: schedtree.Loop, b: schedtree.Loop):
            return schedtree.Session(state).interchange(a, b, force=True).state
    """)
    with pytest.raises(schedtree.IllegalStep) as refusal:
        schedtree.load(EXAMPLES / "heat.c").swap("t", "x")
    assert refusal.value.repairs == (("skew S0.x S0.t factor=1", "swap t x"),)


def test_a_path_in_an_option_is_relative_to_the_script(tmp_path):
    declare("""
        @schedtree.step
        def sized(state, *, file: Path):
            return schedtree.Session(state).tile("S1.k", sizes=int(file.read_text())).state
    """)
    (tmp_path / "size").write_text("4")
    (tmp_path / "own.sched").write_text("sized file=size\n")
    assert gemm().replay(tmp_path / "own.sched").code() == gemm().tile("S1.k", sizes=4).code()


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("tile(state)", "tile is a built-in step"),
        ("undo(state)", "Session.undo exists"),
        ("history(state)", "Session.history exists"),
        ("load(state)", "cannot be called 'load'"),
        ("own()", "has to be the state"),
        ("own(state, loop)", "loop needs an annotation"),
        ("own(state, x: float)", "a script cannot spell a float"),
        ("own(state, x: int | str)", "a script cannot spell a int | str"),
        ("own(state, x: 'Missing')", "'Missing' is not defined"),
        ("own(state, force: bool)", "cannot have the parameter force"),
    ],
)
def test_a_function_that_cannot_be_a_step(head, message):
    before = dict(registry.all_steps())
    with pytest.raises(schedtree.SchedtreeError, match=re.escape(message)):
        declare(f"@schedtree.step\ndef {head}: return state")
    assert registry.all_steps() == before


def test_a_step_that_returns_nothing():
    declare("@schedtree.step\ndef own(state): pass")
    with pytest.raises(schedtree.SchedtreeError, match="returned NoneType"):
        gemm().own()


def test_installed_steps_are_found_when_needed(tmp_path):
    (tmp_path / "blocking.py").write_text(BLOCK)
    info = tmp_path / "blocking-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: blocking\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[schedtree.steps]\na = not_there\nb = blocking\n")
    program = """
        import sys, schedtree
        session = schedtree.load(sys.argv[1]).tile("S0.j")
        assert "blocking" not in sys.modules
        print(session.block("S1.k").code())
        try:
            session.apply("other")
        except schedtree.SchedtreeError as error:
            print(error)
    """
    shown = run(program, tmp_path)
    assert gemm().tile("S0.j").tile("S1.k", sizes=8).code() in shown
    assert "the steps of not_there could not be loaded" in shown


def test_a_new_module_among_the_steps_is_found(tmp_path):
    (tmp_path / "idle.py").write_text(
        "from ..tree.cursor import Loop\nfrom .registry import step\n"
        "@step\ndef idle(state, loop: Loop): return state\n"
    )
    program = """
        import sys, schedtree.model.steps as package
        package.__path__.append(sys.argv[2])
        import schedtree
        print(schedtree.load(sys.argv[1]).idle("S1.k").history.current.step)
    """
    assert run(program, tmp_path) == "idle S1.k\n"
