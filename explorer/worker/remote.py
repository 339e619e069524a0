"""A session in another process, which survives that process.

After each change the process forks a spare that only waits. To cancel, or after a crash, the working process
is replaced by a copy of the spare, so nothing is replayed. If both are gone, `rebuild` makes a new one.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ...model import limits
from ...model.support.errors import SchedtreeError
from .child import Child, Died, Origin

_GRACE_SECONDS = 0.1  # for a question that nobody waits for any more


class Remote:
    rebuild: Callable[[Child], Awaitable[object]]

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.working: Child | None = None
        self.spare: Child | None = None
        self._lock = asyncio.Lock()
        self._abandoned: asyncio.Task[None] | None = None

    async def start(self, *arguments: object, progress: Callable[[str], None]) -> Any:
        """Open a file in a new process. The old session stays if that fails."""
        async with self._lock:
            await self._settled()
            child = await self._new_child()
            try:
                answer = await _guarded(child.call("open", *arguments, progress=progress), None)
                await self._commit(child)
            except BaseException:
                child.kill()
                raise
            return answer

    async def change(self, method: str, *arguments: object) -> Any:
        """If this is cancelled or fails, the session is as it was."""
        async with self._lock:
            child = await self._ready()
            try:
                answer = await _guarded(child.call(method, *arguments), limits.STEP_SECONDS)
                await self._commit(child)
            except (asyncio.CancelledError, Interrupted):
                child.kill()
                raise
            return answer

    async def ask(self, method: str, *arguments: object, seconds: float | None = None) -> Any:
        """A question, which changes nothing."""
        async with self._lock:
            child = await self._ready()
            call = asyncio.create_task(child.call(method, *arguments))
            try:
                return await _guarded(asyncio.shield(call), seconds or limits.VIEW_SECONDS)
            except (asyncio.CancelledError, Interrupted):
                self._abandoned = asyncio.create_task(_abandon(child, call))
                raise

    async def apart(
        self, method: str, *arguments: object, progress: Callable[[str], None], stop: asyncio.Event
    ) -> Any:
        """A long job, in a process of its own beside the session. After `stop` it answers with what it has."""
        async with self._lock:
            child = await _guarded((await self._ready()).clone(), None)
        stopping = asyncio.create_task(child.hang_up_on(stop))
        try:
            return await _guarded(child.call(method, *arguments, progress=progress), None)
        finally:
            stopping.cancel()
            child.kill()

    def close(self) -> None:
        """End every process."""
        self.drop_session()
        self.origin.kill()

    def drop_session(self) -> None:
        for child in self.working, self.spare:
            if child:
                child.kill()
        self.working = self.spare = None

    async def _commit(self, child: Child) -> None:
        spare = await _guarded(child.clone(), None)
        if self.working is child:
            self.working = None
        self.drop_session()
        self.working, self.spare = child, spare

    async def _settled(self) -> None:
        if self._abandoned:
            await asyncio.shield(self._abandoned)
            self._abandoned = None

    async def _ready(self) -> Child:
        await self._settled()
        if self.working and self.working.is_alive and self.origin.is_alive:
            return self.working
        with suppress(Died):
            if self.spare and self.origin.is_alive:
                replaced, self.working = self.working, await self.spare.clone()
                if replaced:
                    replaced.kill()
                return self.working
        child = await self._new_child()
        try:
            await _guarded(self.rebuild(child), None)
            await self._commit(child)
        except BaseException:
            child.kill()
            raise
        return child

    async def _new_child(self) -> Child:
        if not self.origin.is_alive:  # without it, nothing would end the others
            self.close()
            self.origin = Origin()
        child: Child = await _guarded(self.origin.clone(), None)
        return child


class Interrupted(SchedtreeError):
    """A crash or a time-out."""


async def _guarded(work: Awaitable[Any], seconds: float | None) -> Any:
    try:
        async with asyncio.timeout(seconds):
            return await work
    except Died:
        raise Interrupted("isl's process crashed or was killed; your steps are intact") from None
    except TimeoutError:
        raise Interrupted(
            f"isl took longer than {seconds:g} s and was stopped; your steps are intact"
        ) from None


async def _abandon(child: Child, call: asyncio.Task[Any]) -> None:
    try:
        await asyncio.wait_for(call, _GRACE_SECONDS)
    except SchedtreeError:
        pass
    except (Died, TimeoutError):
        child.kill()
