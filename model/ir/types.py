"""The types of values, as far as analysis and code generation need to know them."""

from dataclasses import dataclass
from typing import Literal

TypeKind = Literal["integer", "real", "complex", "pointer", "aggregate", "unknown"]


@dataclass(frozen=True)
class ValueType:
    """An aggregate is an array, a struct, a union, a vector, or anything else that is no single number."""

    kind: TypeKind
    spelling: str = ""  # as the source language writes it; empty if no code has to name it
    bits: int = 0  # 0 if not known; 1 for a truth value
    signed: bool = False
    volatile: bool = False  # also `_Atomic`: something outside the program can see each access

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "real")

    @property
    def fits_int(self) -> bool:
        """Whether a 32-bit `int` holds every value of this integer type."""
        return self.bits - self.signed < 32


UNKNOWN_TYPE = ValueType("unknown")
INT = ValueType("integer", "int", 32, signed=True)
INDEX = ValueType("integer")  # of a subscript that a step made, which takes the type of the loop variables
