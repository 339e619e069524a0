"""Every step as a method. Type checkers read methods.pyi, which `make generated` writes from the registry."""

import inspect
from collections.abc import Callable
from pathlib import Path

from ..steps.call import Call
from ..steps.registry import Step, all_steps, spell


class StepMethods:
    """The base of Session."""

    def apply(self, step: str | Call, *, force: bool = False) -> object:
        raise NotImplementedError

    def _require_current(self, *values: object) -> None:
        raise NotImplementedError


def _method(step: Step) -> Callable[..., object]:
    def method(self: StepMethods, *words: object, force: bool = False, **options: object) -> object:
        # Words can be given by name too, as Python allows.
        unfilled = [p.python_name for p in step.parameters if not p.is_option][len(words) :]
        words += tuple(options.pop(name) for name in unfilled if name in options)
        self._require_current(*words, *options.values())
        named = tuple(
            (key.replace("_", "-"), spell(value)) for key, value in options.items() if value is not None
        )
        call = Call(step.name, tuple(spell(word) for word in words if word is not None), named)
        return self.apply(call.located(Path()), force=force)

    method.__name__ = step.python_name
    method.__doc__ = f"{step.usage}\n\n{step.description}"
    method.__signature__ = _signature(step)  # type: ignore[attr-defined]
    return method


def _signature(step: Step) -> inspect.Signature:
    declared = list(inspect.signature(step.function).parameters.values())
    own = (p.replace(annotation=p.empty) for p in declared[1:])
    force = inspect.Parameter("force", inspect.Parameter.KEYWORD_ONLY, default=False)
    return inspect.Signature([declared[0].replace(name="self", annotation=force.empty), *own, force])


for _step in all_steps().values():
    setattr(StepMethods, _step.python_name, _method(_step))
