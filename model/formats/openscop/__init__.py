"""OpenScop, the exchange format of Clan, Clay, Pluto and CLooG."""

from .reader import read_openscop
from .writer import write_openscop

__all__ = ["read_openscop", "write_openscop"]
