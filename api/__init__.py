"""An interactive explorer for isl schedule trees.

Names are imported when first used, so that the terminal app starts without waiting for isl.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .model.support.readable import ShownAsHtml as _ShownAsHtml

if TYPE_CHECKING:
    from . import widgets as widgets
    from .model.analysis.cost.results import Estimate as Estimate
    from .model.analysis.dataflow import Dependence as Dependence
    from .model.analysis.facts import LoopFacts as LoopFacts
    from .model.analysis.verdict import IllegalStep as IllegalStep
    from .model.analysis.verdict import Verdict as Verdict
    from .model.analysis.witness import Witness as Witness
    from .model.c.survey.results import SurveyedLoop as SurveyedLoop
    from .model.measure.compiled import CompiledRegion as CompiledRegion
    from .model.measure.results import Timing as Timing
    from .model.measure.results import Tuning as Tuning
    from .model.measure.results import Verification as Verification
    from .model.measure.settings import Watch as Watch
    from .model.measure.shares import loops as loops
    from .model.session.loading import load as load
    from .model.session.session import Session as Session
    from .model.steps.moves import Move as Move
    from .model.steps.registry import step as step
    from .model.steps.state import State as State
    from .model.support.errors import SchedtreeError as SchedtreeError
    from .model.tree.cursor import Cursor as Cursor
    from .model.tree.cursor import Loop as Loop

_HOMES = {
    "CompiledRegion": "model.measure.compiled",
    "Cursor": "model.tree.cursor",
    "Dependence": "model.analysis.dataflow",
    "Estimate": "model.analysis.cost.results",
    "IllegalStep": "model.analysis.verdict",
    "Loop": "model.tree.cursor",
    "LoopFacts": "model.analysis.facts",
    "Move": "model.steps.moves",
    "SchedtreeError": "model.support.errors",
    "Session": "model.session.session",
    "State": "model.steps.state",
    "SurveyedLoop": "model.c.survey.results",
    "Timing": "model.measure.results",
    "Tuning": "model.measure.results",
    "Verification": "model.measure.results",
    "Watch": "model.measure.settings",
    "Verdict": "model.analysis.verdict",
    "Witness": "model.analysis.witness",
    "load": "model.session.loading",
    "loops": "model.measure.shares",
    "step": "model.steps.registry",
}


def _html_of(value: object) -> str:
    from .model.views.display import html_of

    return html_of(value)


_ShownAsHtml.render = _html_of


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext schedtree` adds the `%%scop` cell magic."""
    from .model.session.cell_magic import ScopMagic

    shell.register_magics(ScopMagic)


if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name == "widgets":
            return import_module(".widgets", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "step":  # so that a step named like a member of Session is refused where it is declared
            import_module(".model.session.session", __name__)
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)

    def __dir__():
        return [*_HOMES, "widgets"]
