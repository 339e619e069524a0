"""Chooses values for a region's integers among those that its code is right for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import islpy as isl

from ..c.harness.surroundings import Size
from ..support.errors import SchedtreeError
from ..support.isltools import PARAM, SET, value_of, with_parameters
from .settings import params_text

Sizes = dict[str, int]  # by name, in the order of the region's sizes

# Taken in turn for integers outside the model, such as a stride, a padding or a flag.
_SMALL_VALUES = {"option": (1, 2, 0, 1, 3), "divisor": (2, 3, 1)}


@dataclass(frozen=True)
class SizeSpace:
    sizes: tuple[Size, ...]
    valid: isl.Set

    def given(self, params: Mapping[str, int]) -> Sizes:
        """The sizes that the user chose, checked, and under their own names."""
        names = {name: size for size in self.sizes for name in (size.parameter, size.name)}
        chosen = {}
        for name, value in params.items():
            if name not in names:
                known = ", ".join(size.name for size in self.sizes)
                listed = f"the sizes are {known}" if known else "the region has none"
                raise SchedtreeError(f"there is no size {name}; {listed}")
            size = names[name]
            if _is_constant(size) and value != size.known:
                raise SchedtreeError(f"{name} is the constant {size.known}")
            if int(value) not in size.holds:
                raise SchedtreeError(
                    f"the type of {name} holds {size.holds[0]} to {size.holds[-1]}, not {value}"
                )
            chosen[size.name] = int(value)
        if self.within(chosen).is_empty():
            raise SchedtreeError(f"{params_text(chosen)} is ruled out: the code relies on {self.valid}")
        return chosen

    def near(self, wanted: Sequence[int], given: Mapping[str, int], keep_known: bool, turn: int = 0) -> Sizes:
        """Valid sizes. Those not given are as near as can be to the `wanted` values, taken one after the other.

        Another `turn` gives other values to the integers outside the model.
        """
        chosen = dict(given)
        for size in self.sizes:
            if size.known is not None and (keep_known or _is_constant(size) or not size.parameter):
                chosen.setdefault(size.name, size.known)
        for at, size in enumerate([s for s in self.sizes if s.name not in chosen and s.parameter]):
            value = min(wanted[at % len(wanted)], size.holds[-1] if size.known is None else size.known)
            chosen[size.name] = self._nearest(chosen, size, value)
        extents = [chosen[size.name] for size in self.sizes if size.name in chosen and size.role == "extent"]
        for at, size in enumerate([s for s in self.sizes if s.name not in chosen and s.role != "state"]):
            if size.role == "extent":  # the length of a row or the like, which has to be large enough
                value = max([*extents, *wanted])
            elif size.role == "limit":
                value = max(extents or wanted) // (2 if turn % 3 == 2 else 1)
            else:
                values = _SMALL_VALUES[size.role]
                value = values[(turn + at * ceil(turn / len(values))) % len(values)]
            chosen[size.name] = min(value, size.holds[-1])
        return {size.name: chosen[size.name] for size in self.sizes if size.name in chosen}

    def within(self, chosen: Mapping[str, int]) -> isl.Set:
        """The valid parameter values that agree with some sizes."""
        return with_parameters(
            self.valid, {s.parameter: chosen[s.name] for s in self.sizes if s.parameter and s.name in chosen}
        )

    def reachable(self, given: Mapping[str, int]) -> isl.Set:
        """The parameter values that `near` can come to. What the file fixes only ever gets smaller."""
        valid = self.valid
        for size in self.sizes:
            if size.parameter and size.name not in given:
                valid = valid.align_params(
                    isl.Space.create_from_names(valid.get_ctx(), set=[], params=[size.parameter]).params()
                )
                at = valid.find_dim_by_name(PARAM, size.parameter)
                least = size.known if size.known is not None and _is_constant(size) else size.holds[0]
                most = size.holds[-1] if size.known is None else size.known
                valid = valid.lower_bound_val(PARAM, at, value_of(least)).upper_bound_val(
                    PARAM, at, value_of(most)
                )
        return valid

    def _nearest(self, chosen: Mapping[str, int], size: Size, value: int) -> int:
        valid = self.within(chosen)
        if (at := valid.find_dim_by_name(PARAM, size.parameter or "")) < 0:
            return value
        line = valid.from_params().move_dims(SET, 0, PARAM, at, 1)
        line = line.project_out(PARAM, 0, line.dim(PARAM))
        below = line.lower_bound_val(SET, 0, value_of(min(value, 1))).upper_bound_val(SET, 0, value_of(value))
        above = line.lower_bound_val(SET, 0, value_of(value))
        for side, end in ((below, below.dim_max_val), (above, above.dim_min_val), (line, line.dim_max_val)):
            if not side.is_empty():
                return int(end(0).to_python())
        return value


def _is_constant(size: Size) -> bool:
    return not size.target and not size.macro_type
