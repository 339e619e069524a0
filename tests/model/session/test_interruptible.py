import os
import signal
import subprocess
import sys

import islpy as isl
import pytest

import schedtree
from schedtree.model.session.interruptible import Job
from support import EXAMPLES


@pytest.fixture
def session():
    return schedtree.load(EXAMPLES / "gemm.c").apply("distribute i")


def stay_inside_isl(report):
    report(str(os.getpid()))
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


@pytest.mark.parametrize("cleans_up", [False, True])
def test_cancelling_ends_a_child_that_is_inside_isl(session, cleans_up):
    job = Job(stay_inside_isl, session.state, cleans_up)
    job.receive()
    job.cancel()
    with pytest.raises(ProcessLookupError):
        os.kill(int(job.progress), 0)


def test_a_child_that_dies_is_one_message(session):
    with pytest.raises(schedtree.SchedtreeError, match="session is unchanged"):
        Job(lambda _: os.kill(os.getpid(), signal.SIGKILL), session.state).result()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can tie a child to its parent")
def test_the_child_does_not_outlive_a_killed_parent():
    program = """
import os, schedtree
from schedtree.model.session.interruptible import Job
job = Job(lambda report: (report(""), sum(range(10**18))), schedtree.Session('domain: "{ S[] }"').state)
job.receive()
os.kill(os.getpid(), 9)
"""
    # The output ends only when the child, which holds the pipe too, is gone.
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120).returncode == -9
