"""Why a step or an export was refused, as plain data that front ends lay out in their own way."""

from typing import NamedTuple


class OfferedRepair(NamedTuple):
    """Legal steps to take in place of a refused one."""

    steps: tuple[str, ...]
    advice: str  # the same in words, such as `try first: skew x t factor=1`
    note: str = ""  # what the user should know before taking them


class Refusal(NamedTuple):
    reason: str  # what was attempted, and why that is illegal
    details: tuple[str, ...] = ()  # the witness, and remarks on it
    repairs: tuple[OfferedRepair, ...] = ()
    assumption: str = ""  # one that would make the step legal; only the user can know whether it holds

    def __str__(self) -> str:
        return "\n  ".join(self.lines())

    def lines(self, *, with_advice: bool = True) -> list[str]:
        """A front end that has a button for each repair leaves the advice out."""
        lines = [self.reason, *self.details]
        for number, repair in enumerate(self.repairs):
            if repair.note:
                lines.append(repair.note)
            if with_advice:
                lines.append(f"or {repair.advice}" if number else repair.advice)
        return [*lines, self.assumption] if self.assumption else lines
