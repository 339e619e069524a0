"""Calls of the service's methods as values, which mypy checks and which need no isl to make.

`Request(SERVICE.offers, point, selection)` has the type `Request[tuple[Offer, ...]]`, and wrong arguments are
a type error. So a new request is just a new method of `Service`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, Generic, NamedTuple, ParamSpec, Protocol, TypeVar, cast

from .answers import Snapshot
from .jobs import Job

if TYPE_CHECKING:
    from .service import Service

Arguments = ParamSpec("Arguments")
R = TypeVar("R")
Answer_co = TypeVar("Answer_co", covariant=True)


class _MethodName(NamedTuple):
    name: str

    def __call__(self, service: Service, *arguments: object, **options: object) -> object:
        return getattr(service, self.name)(*arguments, **options)


class _MethodNames:
    def __getattr__(self, name: str) -> _MethodName:
        return _MethodName(name)


SERVICE = cast("type[Service]", _MethodNames())  # stands for the class, whose module imports isl


class Request(Generic[Answer_co]):
    """A method of the service with its arguments. Calling it with a service gives the answer."""

    def __init__(
        self,
        method: Callable[Concatenate[Service, Arguments], Answer_co],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> None:
        self._method: Callable[..., Answer_co] = method
        self._arguments, self._options = arguments, options

    def __call__(self, service: Service) -> Answer_co:
        return self._method(service, *self._arguments, **self._options)

    @property
    def key(self) -> object:
        """Equal for equal requests."""
        return self._method, self._arguments, *self._options.items()


class Host(Protocol):
    """Where the service runs: `RemoteHost` keeps it in another process, and `LocalHost` in this one."""

    async def ask(self, request: Request[R], seconds: float | None = None) -> R:
        """Answer a request that leaves the history as it is. `seconds` replaces the host's limit, if it has one."""

    async def change(self, request: Request[Snapshot]) -> Snapshot:
        """Change the history. If this is cancelled or fails, the session is as it was."""

    async def run_apart(self, request: Request[R], job: Job) -> R:
        """Answer a long request in a process of its own, so that the session stays free meanwhile."""
