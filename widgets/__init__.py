"""Jupyter widgets. All views of one session are linked: they share its state, selection and preview."""

from importlib.util import find_spec

from ..model.support.errors import SchedtreeError

if not (find_spec("anywidget") and find_spec("ipywidgets")):

    class MissingExtra(SchedtreeError, ImportError):
        """Either kind of `except` catches it."""

    raise MissingExtra('the widgets need the notebook extra: pip install "schedtree[notebook]"')

from .code import CodeView
from .compiler import CompilerView
from .dependences import DependenceGraph
from .explorer import Explorer
from .export import ExportView
from .facts import DetailsView
from .history import HistoryView, ScriptView
from .loops import LoopsView
from .running import RunView
from .space import IterationSpace
from .steps import MovesView, StepForm
from .toolbar import Toolbar
from .tree import TreeView
from .verdict import VerdictView

__all__ = [
    "CodeView",
    "CompilerView",
    "DependenceGraph",
    "DetailsView",
    "Explorer",
    "ExportView",
    "HistoryView",
    "IterationSpace",
    "LoopsView",
    "MovesView",
    "RunView",
    "ScriptView",
    "StepForm",
    "Toolbar",
    "TreeView",
    "VerdictView",
]
