"""Verifying, timing and tuning for the app, with the options as the user typed them."""

from collections.abc import Callable

from ...model.measure.settings import Flag, Settings, Watch, parse_number, parse_settings
from ...model.steps.call import split_words
from ...model.steps.state import State
from .messages import Outcome

_NAMES = ("compiler", "flags", "threads", "repeats", "timeout", "memory", "budget")
_BUDGET_SECONDS = "60"


def run_job(job: str, state: State, options: str, progress: Callable[[str], None], stop: Flag) -> Outcome:
    settings, budget = read_options(options)
    watch = Watch(lambda text, fraction: progress(f"{fraction:.0%} {text}"), stop)
    if job == "verify":
        from ...model.measure.verify import verify

        verification = verify(state, settings, watch)
        return Outcome(verification.ok, str(verification), "verified" if verification.ok else "DIFFERS")
    if job == "time":
        from ...model.measure.timing import time_state

        timing = time_state(state, settings, watch)
        return Outcome(True, str(timing), f"{timing.speedup:.2f}×")
    from ...model.tune.tune import tune

    tuning = tune(state, budget, settings, watch)
    return Outcome(True, str(tuning), f"{tuning.timing.speedup:.2f}×" if tuning.timing else "", tuning.steps)


def read_options(text: str) -> tuple[Settings, int]:
    """The settings, and the seconds for tuning. A name that is no setting is a size."""
    typed = {"params": ""}
    for word in split_words(text):
        name, _, value = word.partition("=")
        if name in _NAMES:
            typed[name] = value
        else:
            typed["params"] += f" {word}"
    budget = parse_number("budget", typed.pop("budget", _BUDGET_SECONDS))
    return parse_settings(typed), budget
