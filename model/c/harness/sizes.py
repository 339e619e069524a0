"""Chooses values for a region's sizes among those that its code is right for."""

from collections.abc import Mapping
from dataclasses import dataclass

import islpy as isl

from ...measure.settings import params_text
from ...support.errors import SchedtreeError
from ...support.isltools import PARAM, SET, value_of
from .surroundings import Size

Sizes = dict[str, int]  # a value for each size, in their order


@dataclass(frozen=True)
class SizeSpace:
    sizes: tuple[Size, ...]
    valid: isl.Set

    def given(self, params: Mapping[str, int]) -> dict[str, int]:
        """The sizes that the user chose, checked, and under their own names."""
        names = {name: size for size in self.sizes for name in (size.parameter, size.name)}
        chosen = {}
        for name, value in params.items():
            if name not in names:
                known = ", ".join(size.name for size in self.sizes)
                raise SchedtreeError(
                    f"there is no size {name}; "
                    + (f"the sizes are {known}" if known else "the region has none")
                )
            size = names[name]
            if not size.target and not size.macro_type and value != size.known:
                raise SchedtreeError(f"{name} is the constant {size.known}")
            chosen[size.name] = int(value)
        if self._within(chosen).is_empty():
            raise SchedtreeError(f"{params_text(chosen)} is ruled out: the code relies on {self.valid}")
        return chosen

    def near(self, wanted: list[int], given: Mapping[str, int], keep_known: bool) -> Sizes:
        """Valid sizes. Those not given are as near as can be to the `wanted` values, taken in turn."""
        chosen = dict(given)
        for size in self.sizes:
            if size.known is not None and (keep_known or not (size.target or size.macro_type)):
                chosen.setdefault(size.name, size.known)
        for turn, size in enumerate(s for s in self.sizes if s.name not in chosen and s.parameter):
            value = wanted[turn % len(wanted)]
            chosen[size.name] = self._nearest(
                chosen, size, value if size.known is None else min(value, size.known)
            )
        # The rest are lengths of rows and the like, which have to be large enough.
        largest = max([*chosen.values(), *wanted])
        return {size.name: chosen.get(size.name, largest) for size in self.sizes}

    def _within(self, chosen: Mapping[str, int]) -> isl.Set:
        valid = self.valid
        for size in self.sizes:
            if size.name in chosen and (at := valid.find_dim_by_name(PARAM, size.parameter or "")) >= 0:
                valid = valid.fix_val(PARAM, at, value_of(chosen[size.name]))
        return valid

    def _nearest(self, chosen: Mapping[str, int], size: Size, value: int) -> int:
        valid = self._within(chosen)
        if (at := valid.find_dim_by_name(PARAM, size.parameter or "")) < 0:
            return value
        line = valid.from_params().move_dims(SET, 0, PARAM, at, 1)
        line = line.project_out(PARAM, 0, line.dim(PARAM))
        below = line.intersect(isl.Set(f"{{ [x] : {min(value, 1)} <= x <= {value} }}"))
        above = line.intersect(isl.Set(f"{{ [x] : x >= {value} }}"))
        for side, end in ((below, below.dim_max_val), (above, above.dim_min_val), (line, line.dim_max_val)):
            if not side.is_empty():
                return int(end(0).to_python())
        return value
