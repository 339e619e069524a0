"""The app's end of one process."""

from __future__ import annotations

import asyncio
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .messages import LENGTH, Progress, Refusal, Refused, packed


class Died(Exception):
    """The process is gone."""


class Child:
    def __init__(self, channel: socket.socket, pid: int = 0) -> None:
        channel.setblocking(False)
        self._channel, self.pid = channel, pid

    @property
    def is_alive(self) -> bool:
        """Only meaningful between requests."""
        try:
            return bool(self._channel.recv(1, socket.MSG_PEEK))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    async def call(
        self, method: str, *arguments: object, progress: Callable[[str], None] | None = None
    ) -> Any:
        """Call a method of the process's `Service`."""
        try:
            await asyncio.get_running_loop().sock_sendall(self._channel, packed((method, arguments)))
        except OSError:
            raise Died from None
        while isinstance(answer := await self._receive(), Progress):
            if progress:
                progress(answer.text)
        if isinstance(answer, Refusal):
            raise Refused(answer)
        return answer

    async def clone(self) -> Child:
        """A copy of the idle process, with all that it has worked out."""
        ours, theirs = socket.socketpair()
        copy = Child(ours)
        try:
            with theirs:
                socket.send_fds(self._channel, [b"\0"], [theirs.fileno()])
            copy.pid = await copy._receive()
        except BaseException as error:
            copy.kill()
            raise Died if isinstance(error, OSError) else error from None
        return copy

    async def hang_up_on(self, event: asyncio.Event) -> None:
        """The process can still answer the call that it is in."""
        await event.wait()
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        if self.pid and self.is_alive:  # else its number might be another process's by now
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self._channel.close()

    async def _receive(self) -> Any:
        (size,) = LENGTH.unpack(await self._read(LENGTH.size))
        return pickle.loads(await self._read(size))

    async def _read(self, size: int) -> bytearray:
        data = bytearray()
        with suppress(OSError):
            while len(data) < size and (
                more := await asyncio.get_running_loop().sock_recv(self._channel, size - len(data))
            ):
                data += more
        if len(data) < size:
            raise Died
        return data


class Origin(Child):
    """The first process, which has the model imported and no file open. All others descend from it."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        self._scratch = ""
        with suppress(OSError):
            self._scratch = tempfile.mkdtemp(prefix="schedtree-")
        with theirs:
            # -P: a stranger's modules in the working directory are not imported.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.serve", str(theirs.fileno()), self._scratch],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        super().__init__(ours, self._process.pid)

    def kill(self) -> None:
        """With all its descendants."""
        if self._process.returncode is not None:
            return
        was_alive = self.is_alive
        self._channel.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2 * was_alive)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)
