"""What a program from pet remembers of the model, to understand PPCG's schedules for it."""

from dataclasses import dataclass

import islpy as isl


@dataclass(frozen=True, eq=False)
class PetInput:
    callers: frozenset[str]  # the statements that call a function, which PPCG never removes
    idle: isl.UnionSet  # kills, assumptions and updates of counters
