"""The result of tuning without a budget. Front ends unpickle it, so importing this loads no isl."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..analysis.cost.results import rough_speedup, rough_time
from ..measure.results import Tuning
from ..measure.settings import params_text
from ..support.words import plural


@dataclass(frozen=True)
class TuningEstimates:
    before: float  # seconds
    after: float
    params: Mapping[str, int]


@dataclass(frozen=True, kw_only=True)
class EstimatedTuning(Tuning):
    """The cost model's choice. It has no `timing`."""

    estimates: TuningEstimates

    @property
    def summary(self) -> str:
        before, after = self.estimates.before, self.estimates.after
        how = f"at {params_text(self.estimates.params)} ({plural(self.tried, 'candidate')}; nothing was run)"
        if not self.steps:
            return f"the cost model sees nothing clearly faster {how}"
        return f"estimated {rough_speedup(before, after)}: {rough_time(after)} against {rough_time(before)}, {how}"
