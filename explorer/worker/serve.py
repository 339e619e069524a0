"""The main program of the app's processes. It takes a socket to the app, and a scratch folder.

The first process only forks. When its socket closes, however the app ended, it ends all the others.
"""

import os
import pickle
import select
import shutil
import signal
import socket
import sys
import tempfile
import traceback
from contextlib import suppress
from typing import Any

from ...model.analysis.verdict import IllegalStep
from ...model.support.errors import SchedtreeError
from .messages import LENGTH, Progress, Refusal, packed
from .service import Service


class Server:
    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.service = Service(lambda text: self.channel.sendall(packed(Progress(text))), self)

    def is_set(self) -> bool:
        """As the flag that stops a job: whether the app has hung up."""
        return bool(select.select([self.channel], [], [], 0)[0])

    def serve(self) -> None:
        """Until the app closes the channel."""
        with suppress(ConnectionError, EOFError):
            while True:
                head, descriptors, _, _ = socket.recv_fds(self.channel, 1, 1)
                if descriptors:
                    self._clone(socket.socket(fileno=descriptors[0]))
                    continue
                (size,) = LENGTH.unpack(head + self._read(LENGTH.size - 1))
                self.channel.sendall(packed(self._answer(*pickle.loads(self._read(size)))))

    def _clone(self, channel: socket.socket) -> None:
        """The copy says who it is and serves the new channel. It is an orphan only if this process dies."""
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if os.fork():
            channel.close()
            return
        try:
            self.channel.close()
            self.channel = channel
            channel.set_inheritable(False)
            channel.sendall(packed(os.getpid()))
            self.serve()
        finally:
            os._exit(0)

    def _read(self, size: int) -> bytes:
        data = self.channel.recv(size, socket.MSG_WAITALL)
        if len(data) < size:
            raise EOFError
        return data

    def _answer(self, method: str, arguments: tuple[Any, ...]) -> object:
        try:
            return getattr(self.service, method)(*arguments)
        except IllegalStep as error:
            return Refusal(str(error), True, error.repairs)
        except SchedtreeError as error:
            return Refusal(str(error))
        except Exception as error:  # the session is a value, so it is still sound
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{os.path.basename(place.filename)}:{place.lineno}"
            return Refusal(f"a fault in schedtree, at {where}: {type(error).__name__}: {error}")


def main() -> None:
    _, descriptor, scratch = sys.argv
    try:
        if scratch:  # so that a killed compiler leaves no files
            tempfile.tempdir = os.environ["TMPDIR"] = scratch
        Server(socket.socket(fileno=int(descriptor))).serve()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(os.getpid(), signal.SIGTERM)
        shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
