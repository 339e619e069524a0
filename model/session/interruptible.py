"""Work in a forked child. isl holds the GIL and ignores signals, so only a whole process can be stopped."""

from __future__ import annotations

import io
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any, Generic, TypeVar

from ..steps.call import Call
from ..steps.state import State
from ..support.errors import SchedtreeError
from ..support.memo import memo
from ..tree.nodes import Band

T = TypeVar("T")
Report = Callable[[str], None]

_TIME_TO_CLEAN_UP = 2.0  # seconds
_PR_SET_PDEATHSIG = 1


class Job(Generic[T]):
    """Starts at once. `work` is given a function to report progress with; its result has to pickle.

    Parts of `state` come back as themselves, not as copies, so what is known about them stays known.
    If it `cleans_up` after a KeyboardInterrupt, cancelling gives it time for that.
    """

    def __init__(self, work: Callable[[Report], T], state: State, cleans_up: bool = False) -> None:
        from multiprocessing import Pipe

        self.progress = ""
        self._shared = {id(part): part for part in _parts(state)}
        self._outcome: tuple[str, Any] | None = None
        self._pipe, childs_end = Pipe(duplex=False)
        self._cleans_up = cleans_up
        # An early interrupt would let the child unwind into its copy of the caller.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._pid = os.fork()
            if self._pid == 0:
                self._serve(work, childs_end.send_bytes)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        childs_end.close()

    def fileno(self) -> int:
        """Readable when `receive` would not wait."""
        return self._pipe.fileno()

    def receive(self) -> bool:
        """Wait for the next report or the end. True at the end."""
        try:
            reader = _Reader(io.BytesIO(self._pipe.recv_bytes()))
            reader.shared = self._shared
            kind, value = reader.load()
        except (EOFError, OSError):
            kind, value = "error", SchedtreeError("the work ended without a result; the session is unchanged")
        if kind == "progress":
            self.progress = value
        else:
            self._outcome = kind, value
        return self._outcome is not None

    def result(self) -> T:
        """Waits for it. The child is gone afterwards, even after a KeyboardInterrupt."""
        try:
            while self._outcome is None:
                self.receive()
        finally:
            self.cancel()
        kind, value = self._outcome
        if kind == "error":
            raise value
        result: T = value
        return result

    def cancel(self) -> None:
        if self._pipe.closed:
            return
        try:
            if self._cleans_up and self._outcome is None:
                os.kill(self._pid, signal.SIGINT)
                while self._pipe.poll(_TIME_TO_CLEAN_UP) and not self.receive():
                    pass
        finally:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            self._pipe.close()

    def _serve(self, work: Callable[[Report], T], write: Callable[[bytes], None]) -> None:
        def send(kind: str, value: object) -> None:
            buffer = io.BytesIO()
            writer = _Writer(buffer)
            writer.shared = self._shared
            writer.dump((kind, value))
            write(buffer.getvalue())

        try:
            end_with_parent()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGINT, _interrupt_once)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            send("result", work(lambda text: send("progress", text)))
        except KeyboardInterrupt:
            send("error", SchedtreeError("interrupted; the session is unchanged"))
        except SchedtreeError as error:
            send("error", error)
        except Exception:
            send("error", RuntimeError(traceback.format_exc()))
        finally:
            os._exit(0)


def end_with_parent() -> None:
    """So that a child does not outlive a process that is killed."""
    if sys.platform == "linux":
        import_module("ctypes").CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def apply_interruptibly(call: Call, state: State) -> State:
    """As `call.apply`. At a prompt or in a notebook, a step that can take long runs in a child."""
    if not (is_slow(call, state) and hasattr(sys, "ps1")):
        return _finished(state).get(replace(call, force=False)) or call.apply(state)
    return keep(call, state, step_job(call, state).result())


def is_slow(call: Call, state: State) -> bool:
    return call.step.slow and replace(call, force=False) not in _finished(state)


def step_job(call: Call, state: State) -> Job[State]:
    return Job(lambda _: call.apply(state), state)


def keep(call: Call, state: State, result: State) -> State:
    """Taking this step from this state then costs nothing."""
    _finished(state)[replace(call, force=False)] = result
    return result


@memo
def _finished(state: State) -> dict[Call, State]:
    return {}


def _interrupt_once(*_: object) -> None:
    """Jupyter signals the whole process group, and then `cancel` would interrupt the cleaning up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt


def _parts(state: State) -> list[object]:
    nodes = [cursor.node for cursor in state.root.walk()]
    members = [member for node in nodes if isinstance(node, Band) for member in node.members]
    sets = [vars(node)["instances"] for node in nodes if "instances" in vars(node)]
    return [state.document, state.program, *state.others, *nodes, *members, *sets]


class _Writer(pickle.Pickler):
    """After a fork, an object has the same `id` in both processes."""

    shared: dict[int, object]

    def persistent_id(self, value: object) -> int | None:
        return id(value) if id(value) in self.shared else None


class _Reader(pickle.Unpickler):
    shared: dict[int, object]

    def persistent_load(self, key: int) -> object:
        return self.shared[key]
