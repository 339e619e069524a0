"""The host that keeps the service in another process, and whose session survives that process.

After each change the working process forks a spare that only waits. To cancel, or after a crash, the working
process is replaced by a copy of the spare, so nothing is replayed. If both are gone, `rebuild` makes a new one.
"""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from .. import limits
from ..support.channel import Channel, Disconnected
from ..support.errors import SchedtreeError
from ..support.processes import ChildProcess

if TYPE_CHECKING:
    from .answers import OpenedFile, Snapshot
    from .jobs import Job
    from .requests import Request
    from .service import Service

R = TypeVar("R")
ServiceProcess: TypeAlias = ChildProcess["Service"]

_GRACE_SECONDS = 0.1  # for a question that nobody waits for any more
_EXIT_SECONDS = 2  # for the root process to end the others


class ProcessLost(SchedtreeError):
    """A crash or a time-out."""


class RootProcess(ServiceProcess):
    """The first process, which has the model imported and no file open. All others descend from it."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        self._scratch = ""
        with suppress(OSError):
            self._scratch = tempfile.mkdtemp(prefix="schedtree-")
        with theirs:
            # -P: a stranger's modules in the working directory are not imported.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno()), self._scratch],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        super().__init__(Channel(ours), self._process.pid)

    def kill(self) -> None:
        """End it with all its descendants."""
        if self._process.returncode is not None:
            return
        was_alive = self.is_alive
        self._channel.socket.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS if was_alive else 0)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)


class RemoteHost:
    """A `Host` that keeps isl out of this process, so nothing here waits for it or crashes with it."""

    rebuild: Callable[[ServiceProcess], Awaitable[None]]  # makes a new process hold the session again

    def __init__(self, root: RootProcess) -> None:
        self.root = root
        self.working: ServiceProcess | None = None
        self.spare: ServiceProcess | None = None
        self._lock = asyncio.Lock()
        self._abandoned: asyncio.Task[None] | None = None

    async def open(self, request: Request[OpenedFile], job: Job) -> OpenedFile:
        """Open a file in a new process. The old session stays if that fails."""
        async with self._lock:
            await self._wait_for_abandoned()
            return (await self._start(lambda child: child.call_async(request, job.report)))[1]

    async def change(self, request: Request[Snapshot]) -> Snapshot:
        async with self._lock:
            child = await self._working_process()
            try:
                snapshot = await _guarded(child.call_async(request), limits.STEP_SECONDS)
                await self._commit(child)
            except (asyncio.CancelledError, ProcessLost):
                child.kill()
                raise
            return snapshot

    async def ask(self, request: Request[R], seconds: float | None = None) -> R:
        async with self._lock:
            child = await self._working_process()
            call = asyncio.create_task(child.call_async(request))
            try:
                return await _guarded(asyncio.shield(call), seconds or limits.VIEW_SECONDS)
            except (asyncio.CancelledError, ProcessLost):
                self._abandoned = asyncio.create_task(_abandon(child, call))
                raise

    async def ask_root(self, request: Request[R]) -> R:
        """Answer a request that needs no open file."""
        async with self._lock:
            child = await _guarded(self.root.clone())
        try:
            return await _guarded(child.call_async(request))
        finally:
            child.kill()

    async def run_apart(self, request: Request[R], job: Job) -> R:
        async with self._lock:
            child = await _guarded((await self._working_process()).clone())
        return await _guarded(job.run_in(child, request))

    def close(self) -> None:
        """End every process."""
        self.drop_session()
        self.root.kill()

    def drop_session(self) -> None:
        for child in self.working, self.spare:
            if child:
                child.kill()
        self.working = self.spare = None

    async def _start(self, load: Callable[[ServiceProcess], Awaitable[R]]) -> tuple[ServiceProcess, R]:
        """Make a new process the working one, once `load` has given it a session."""
        if not self.root.is_alive:  # without it, nothing would end the others
            self.close()
            self.root = RootProcess()
        child = await _guarded(self.root.clone())
        try:
            answer = await _guarded(load(child))
            await self._commit(child)
        except BaseException:
            child.kill()
            raise
        return child, answer

    async def _commit(self, child: ServiceProcess) -> None:
        spare = await _guarded(child.clone())
        if self.working is child:
            self.working = None
        self.drop_session()
        self.working, self.spare = child, spare

    async def _wait_for_abandoned(self) -> None:
        if self._abandoned:
            await asyncio.shield(self._abandoned)
            self._abandoned = None

    async def _working_process(self) -> ServiceProcess:
        await self._wait_for_abandoned()
        if self.working and self.working.is_alive and self.root.is_alive:
            return self.working
        with suppress(Disconnected):
            if self.spare and self.root.is_alive:
                replaced, self.working = self.working, await self.spare.clone()
                if replaced:
                    replaced.kill()
                return self.working
        return (await self._start(self.rebuild))[0]


async def _guarded(work: Awaitable[R], seconds: float | None = None) -> R:
    try:
        async with asyncio.timeout(seconds):
            return await work
    except Disconnected:
        raise ProcessLost("isl's process crashed or was killed; your steps are intact") from None
    except TimeoutError:
        raise ProcessLost(
            f"isl took longer than {seconds:g} s and was stopped; your steps are intact"
        ) from None


async def _abandon(child: ServiceProcess, call: asyncio.Task[R]) -> None:
    """Keep the process, with all that it has worked out, if it answers soon."""
    try:
        await asyncio.wait_for(call, _GRACE_SECONDS)
    except SchedtreeError:
        pass
    except (Disconnected, TimeoutError):
        child.kill()
