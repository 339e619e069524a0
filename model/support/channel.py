"""Pickled messages over a socket, between a process and one that it started."""

from __future__ import annotations

import io
import pickle
import select
import socket
import struct
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from typing import TypeAlias, TypeVar

T = TypeVar("T")

# Work on a channel that pauses when the socket is not ready, and yields the event that it waits for.
# `Channel.wait` and `Channel.wait_async` run it, so the protocol is written once for both.
Exchange: TypeAlias = Generator[int, None, T]

_LENGTH = struct.Struct("!Q")  # before each message
_CHECK_MILLISECONDS = 50


class Disconnected(Exception):
    """The process at the other end is gone."""


class Channel:
    """One end of a connection.

    `shared` holds, by `id`, objects that existed before the fork. They arrive as themselves, not as copies.
    """

    def __init__(self, end: socket.socket, shared: Mapping[int, object] | None = None) -> None:
        end.setblocking(False)
        self.socket, self._shared = end, shared

    @property
    def is_open(self) -> bool:
        """False once the other end has hung up, and all that it sent has been read."""
        try:
            return bool(self.socket.recv(1, socket.MSG_PEEK))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def send(self, message: object) -> Exchange[None]:
        buffer = io.BytesIO()
        (_SharingPickler(buffer, self._shared) if self._shared else pickle.Pickler(buffer)).dump(message)
        data = memoryview(_LENGTH.pack(buffer.tell()) + buffer.getvalue())
        while data:
            try:
                data = data[self.socket.send(data) :]
            except BlockingIOError:
                yield select.POLLOUT
            except OSError:
                raise Disconnected from None

    def send_socket(self, other: socket.socket) -> None:
        """Hand over a socket, which `receive` returns at the other end."""
        try:
            socket.send_fds(self.socket, [b"\0"], [other.fileno()])
        except OSError:
            raise Disconnected from None

    def receive(self) -> Exchange[object]:
        yield select.POLLIN
        try:
            first_byte, descriptors, _, _ = socket.recv_fds(self.socket, 1, 1)
        except OSError:
            raise Disconnected from None
        if descriptors:
            return socket.socket(fileno=descriptors[0])
        (size,) = _LENGTH.unpack(first_byte + (yield from self._read(_LENGTH.size - 1)))
        return _SharingUnpickler(io.BytesIO((yield from self._read(size))), self._shared or {}).load()

    def drain(self) -> Exchange[None]:
        """Discard all that arrives until the other end is gone."""
        with suppress(Disconnected):
            while True:
                yield from self._read(1)

    def wait(
        self, exchange: Exchange[T], seconds: float | None = None, check: Callable[[], None] | None = None
    ) -> T:
        """Block until `exchange` ends, or raise TimeoutError. `check` is called meanwhile, and may raise."""
        started, poll = time.monotonic(), select.poll()
        try:
            while True:
                poll.register(self.socket, next(exchange))
                while not poll.poll(_CHECK_MILLISECONDS if check or seconds is not None else None):
                    if check:
                        check()
                    if seconds is not None and time.monotonic() - started >= seconds:
                        raise TimeoutError
        except StopIteration as end:
            result: T = end.value
            return result

    async def wait_async(self, exchange: Exchange[T]) -> T:
        """As `wait`, while the event loop goes on."""
        import asyncio  # slow to import, and the commands have no event loop

        loop, descriptor = asyncio.get_running_loop(), self.socket.fileno()
        if descriptor < 0:
            raise Disconnected
        try:
            while True:
                is_reading, ready = next(exchange) == select.POLLIN, asyncio.Event()
                (loop.add_reader if is_reading else loop.add_writer)(descriptor, ready.set)
                try:
                    await ready.wait()
                finally:
                    (loop.remove_reader if is_reading else loop.remove_writer)(descriptor)
        except StopIteration as end:
            result: T = end.value
            return result

    def _read(self, size: int) -> Exchange[bytearray]:
        data = bytearray()
        while len(data) < size:
            try:
                more = self.socket.recv(size - len(data))
            except BlockingIOError:
                yield select.POLLIN
                continue
            except OSError:
                more = b""
            if not more:
                raise Disconnected
            data += more
        return data


class _SharingPickler(pickle.Pickler):
    """After a fork, an object has the same `id` in both processes."""

    def __init__(self, stream: io.BytesIO, shared: Mapping[int, object]) -> None:
        super().__init__(stream)
        self._shared = shared

    def persistent_id(self, value: object) -> int | None:
        return id(value) if id(value) in self._shared else None


class _SharingUnpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, shared: Mapping[int, object]) -> None:
        super().__init__(stream)
        self._shared = shared

    def persistent_load(self, key: int) -> object:
        return self._shared[key]
