"""Makes candidates in a child process, because isl cannot be interrupted and some trees take it minutes."""

from __future__ import annotations

import os
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

from ..measure.settings import Watch
from ..session.interruptible import end_with_parent
from ..support.errors import SchedtreeError

Owner = TypeVar("Owner")
Argument = TypeVar("Argument")
Reply = TypeVar("Reply")


class Planner(Generic[Owner]):
    """Calls an object's methods in a copy of this process, which keeps its caches from one call to the next."""

    def __init__(self, owner: Owner, watch: Watch) -> None:
        self._owner, self._watch = owner, watch
        self._child: tuple[int, Connection] | None = None

    def call(self, seconds: float, method: Callable[[Owner, Argument], Reply], argument: Argument) -> Reply:
        _, pipe = self._child = self._child or self._fork()
        try:
            pipe.send((seconds, method, argument))
            while not pipe.poll(0.05):
                self._watch.check()
            reply: Reply | Exception = pipe.recv()
        except (EOFError, ConnectionError):
            self.close()
            raise SchedtreeError(f"isl gave no code within {seconds:.3g} s") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        if self._child:
            (process, pipe), self._child = self._child, None
            os.kill(process, signal.SIGKILL)
            with suppress(ChildProcessError):
                os.waitpid(process, 0)
            pipe.close()

    def _fork(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            process = os.fork()  # other threads' locks do not matter: the child only computes
        if process:
            theirs.close()
            return process, ours
        try:
            ours.close()
            self._serve(theirs)
        finally:
            os._exit(0)

    def _serve(self, pipe: Connection) -> None:
        """The timer ends this process even inside isl."""
        end_with_parent()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        while True:
            seconds, method, argument = pipe.recv()
            signal.setitimer(signal.ITIMER_PROF, seconds)
            try:
                reply = method(self._owner, argument)
            except SchedtreeError as error:  # a subclass can hold what does not pickle
                reply = SchedtreeError(str(error))
            except Exception as error:  # one candidate's fault must not cost the whole search
                reply = SchedtreeError(f"internal error: {error!r}")
            signal.setitimer(signal.ITIMER_PROF, 0)
            pipe.send(reply)
