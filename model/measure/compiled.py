"""A state as a Python function on NumPy arrays."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, nullcontext

from ..steps.state import State
from .bench import open_bench
from .given_data import DataRunner, build_runner
from .library import CheckedData, RegionLibrary
from .settings import UNWATCHED, Settings, Watch
from .subject import Subject
from .threads import for_timing

_CURRENT = 1  # the library's version that is the state


class CompiledRegion:
    """Call it with the region's variables by name. Arrays change in place.

    It returns the numbers that the region assigns as a dict, or None if there are none. Where subscripts cannot be
    proved to stay inside the arrays, each call is first tried on copies, unless `trust_subscripts` is set.
    """

    def __init__(self, state: State, settings: Settings, watch: Watch, trust_subscripts: bool) -> None:
        self._settings, self._is_trusted = for_timing(settings, state), trust_subscripts
        self._name = state.program.name
        self._runner: bytes | None = None  # the program for trials, once one was needed
        with open_bench(self._settings, watch) as bench:
            self._library = RegionLibrary(Subject(state), bench)
        arguments = self._library.arguments.values()
        self._results = [each.name for each in arguments if each.is_result and not each.rank]
        is_reentrant = all(each.variable.scope == "function" for each in arguments)
        self._turn: AbstractContextManager[object] = nullcontext() if is_reentrant else threading.Lock()

    def __call__(self, /, **values: object) -> dict[str, object] | None:
        with self._turn:
            data = self._library.check({**self._settings.params, **values})
            if not (data.is_in_bounds or self._is_trusted):
                self._try_out(data)
            self._library.run(data, _CURRENT)
        return {name: data.arrays[name].item() for name in self._results} or None

    def __repr__(self) -> str:
        library = self._library
        arguments = (
            f"{name}: {library.types[name]}" + (f"[{', '.join(':' * each.rank)}]" if each.rank else "")
            for name, each in library.arguments.items()
            if each.default is None or not each.is_written  # the others are the region's own temporaries
        )
        return f"<compiled {self._name}({', '.join(arguments)})>"

    def _try_out(self, data: CheckedData) -> None:
        with open_bench(self._settings, UNWATCHED) as bench:
            self._runner = self._runner or build_runner(self._library, bench).read_bytes()
            program = bench.folder / "trial"
            program.write_bytes(self._runner)
            program.chmod(0o700)
            DataRunner(self._library, bench, data, program).try_out(_CURRENT)
