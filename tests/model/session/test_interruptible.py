import asyncio
import itertools
import operator
import os
import pickle
import signal
import subprocess
import sys

import islpy as isl
import pytest

import schedtree
from schedtree.model.session import jobs, rehearsal
from schedtree.model.session.jobs import Job
from schedtree.model.session.rehearsal import Rehearser
from schedtree.model.steps.call import Call
from schedtree.model.support.processes import PARENT, ChildProcess
from schedtree.model.views.frame_change import FrameChange
from schedtree.model.views.outline import frame_of
from support import EXAMPLES


@pytest.fixture
def session():
    return schedtree.load(EXAMPLES / "gemm.c").apply("distribute i")


@pytest.fixture
def at_a_prompt(session, monkeypatch):
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    monkeypatch.setattr(rehearsal, "QUICK_SECONDS", 120)


@pytest.fixture(params=["quick", "slow"])
def pace(request, monkeypatch):
    """Whether steps pass their rehearsal."""
    if request.param == "slow":
        monkeypatch.setattr(Rehearser, "rehearse", lambda *_, **__: None)


def stay_inside_isl():
    PARENT.report(str(os.getpid()))
    isl.Set("{ [i, j, k] : 0 <= i, j, k < 1000000000 }").count_val()


def test_reschedule_at_a_prompt_gives_the_same_tree_and_shares_the_rest(session, monkeypatch):
    expected, before = session.preview("reschedule /0/1/0").code.text, session.state
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    forks = []
    monkeypatch.setattr(os, "fork", lambda fork=os.fork: forks.append(1) or fork())
    assert session.reschedule("/0/1/0").code() == expected
    assert forks == [1]
    assert session.program is before.program
    assert session.node("/0/0").node is before.root.descend((0, 0)).node
    with pytest.raises(schedtree.SchedtreeError, match="no child 7"):
        session.reschedule("/7")


@pytest.mark.parametrize("group", ["moves", "run"])
def test_cancelling_ends_a_child_that_is_inside_isl(group, monkeypatch):
    monkeypatch.setattr(jobs, "_CLEAN_UP_SECONDS", 0.05)

    async def scenario():
        job = Job(group, "counting", lambda _: task.cancel())
        task = asyncio.create_task(job.run_in(ChildProcess.fork(stay_inside_isl), operator.call))
        await asyncio.wait([task])
        return job

    job = asyncio.run(scenario())
    with pytest.raises(ProcessLookupError):
        os.kill(int(job.progress), 0)


def test_a_child_that_dies_is_one_message(session, at_a_prompt, monkeypatch):
    monkeypatch.setattr(Call, "apply", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(schedtree.SchedtreeError, match="session is unchanged"):
        session.reverse("S1.k")


def test_an_interrupt_ends_any_step_and_the_session_goes_on(
    session, at_a_prompt, monkeypatch, tmp_path, pace
):
    def stuck(*_):
        (tmp_path / str(os.getpid())).touch()
        os.kill(os.getppid(), signal.SIGINT)
        isl.Set("{ [i, j, k] : 0 <= i, j, k < 1000000000 }").count_val()

    before = session.state
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Call, "apply", stuck)
        session.tile("S0.i")
    (child,) = tmp_path.iterdir()
    with pytest.raises(ProcessLookupError):
        os.kill(int(child.name), 0)
    assert session.state is before
    assert "i_t" in session.tile("S0.i").code()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can tie a child to its parent")
def test_the_child_does_not_outlive_a_killed_parent():
    program = """
import operator, os
from schedtree.model.support.processes import PARENT, ChildProcess
child = ChildProcess.fork(lambda: (PARENT.report(""), sum(range(10**18))))
child.call(operator.call, progress=lambda _: os.kill(os.getpid(), 9))
"""
    # The output ends only when the child, which holds the pipe too, is gone.
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120).returncode == -9


def outcomes(session, steps):
    """For each step, the code and the verdict after it, or its error."""
    found = []
    for step in steps:
        try:
            found.append((session.apply(step).code(), str(session.verdict)))
        except schedtree.SchedtreeError as error:
            found.append((type(error), str(error), error.refusal))
    return found


def test_steps_at_a_prompt_end_as_they_do_in_a_script(monkeypatch, pace):
    steps = ["tile t x", "skew x t", "tile t x", "reverse nothing", "!reverse t_t", "unroll x factor=2"]
    expected = outcomes(schedtree.load(EXAMPLES / "heat.c"), steps)
    assert expected[0][0] is schedtree.IllegalStep and "illegal" in expected[4][1]
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    assert outcomes(schedtree.load(EXAMPLES / "heat.c"), steps) == expected


def test_quick_steps_share_one_child(session, at_a_prompt, monkeypatch):
    forks = []
    monkeypatch.setattr(os, "fork", lambda fork=os.fork: forks.append(1) or fork())
    session.tile("S0.i").reverse("S1.j").undo()
    session.parallel("S1.j").preview("reverse S1.k")
    assert forks == [1]


def test_a_step_that_takes_too_long_for_a_rehearsal_is_still_taken(session, at_a_prompt, monkeypatch):
    apply = Call.apply

    def slow_at_first(call, state):
        if sys.stdout is not own_output:  # a rehearsal is silent
            signal.pause()
        return apply(call, state)

    own_output = sys.stdout
    monkeypatch.setattr(rehearsal, "QUICK_SECONDS", 0.05)
    monkeypatch.setattr(Call, "apply", slow_at_first)
    assert "i_t" in session.tile("S0.i").code()


def test_a_file_that_a_step_names_is_read_anew(session, at_a_prompt, pace, tmp_path):
    for size in 5, 7:
        schedtree.load(EXAMPLES / "gemm.c").tile("i", sizes=size).save(tmp_path / "a.st", "isl")
        assert f"{size} * " in session.preview(f"use-tree {tmp_path / 'a.st'}").code.text


def test_the_waiting_child_holds_no_pipe_open(session, at_a_prompt):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as cat:
        session.tile("S0.i")
        cat.stdin.close()
        assert cat.wait(120) == 0


@pytest.mark.parametrize("name", ["gemm.sched", "heat.sched", "blur.sched"])
def test_a_frame_that_is_sent_as_a_change_arrives_whole(name):
    frames = [frame_of(point.state) for point in schedtree.load(EXAMPLES / name).history.points]
    for old, new in itertools.product(frames, repeat=2):
        assert pickle.loads(pickle.dumps(FrameChange.between(old, new))).applied_to(old) == new
