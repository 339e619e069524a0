"""Turns a step into a method of `Session`. Type checkers read these methods from typed_steps.pyi."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..steps.call import Call
from ..steps.declaration import Step, spell
from ..steps.selectors import require_of_tree
from ..support.errors import SchedtreeError


def add_method(owner: type, step: Step) -> None:
    """Give the class a method that takes the step, in place of that of an earlier step of the same name."""
    name = step.python_name
    is_member = name in vars(owner) or name in owner.__annotations__
    if is_member and not hasattr(vars(owner).get(name), "step"):
        raise SchedtreeError(f"a step cannot be called {step.name!r}: {owner.__name__}.{name} exists")
    setattr(owner, name, _method(step))


def _method(step: Step) -> Callable[..., object]:
    def method(self: Any, *words: object, force: bool = False, **options: object) -> object:
        # Words can be given by name too, as Python allows.
        for parameter in [p for p in step.parameters if not p.is_option][len(words) :]:
            if options.get(parameter.python_name) is None:
                break
            words += (options.pop(parameter.python_name),)
        require_of_tree(self.tree, *words, *options.values())
        named = tuple(
            (key.removesuffix("_").replace("_", "-"), spell(value))
            for key, value in options.items()
            if value is not None
        )
        call = Call(step.name, tuple(spell(word) for word in words if word is not None), named)
        return self.apply(call.located(Path()), force=force)

    method.__name__ = step.python_name
    method.__doc__ = f"{step.usage}\n\n{step.description}"
    vars(method).update(__signature__=_signature(step), step=step)
    return method


def _signature(step: Step) -> inspect.Signature:
    declared = list(inspect.signature(step.function).parameters.values())
    own = (p.replace(annotation=p.empty) for p in declared[1:])
    force = inspect.Parameter("force", inspect.Parameter.KEYWORD_ONLY, default=False)
    return inspect.Signature([declared[0].replace(name="self", annotation=force.empty), *own, force])
