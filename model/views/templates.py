"""Starting points for the nodes that are hardest to type. Each goes around a subtree's YAML, and is valid as it is."""

from itertools import count

import islpy as isl

from ..steps.state import State
from ..support.isltools import isl_errors
from ..tree.cursor import Cursor
from .data import Template


def templates_at(state: State, cursor: Cursor) -> dict[str, Template]:
    """By the kind of node. There are none for the root and for a sequence's filters, which nothing can go above."""
    if cursor.parent is None or cursor.is_branch:
        return {}
    with isl_errors("cannot write the templates"):
        statements = cursor.instances.universe().drop_unused_params()
        same = statements.identity()
    taken = {name for each in state.root.walk() for name in each.names_below}
    name = next(name for number in count() if (name := f"Extra{number or ''}") not in taken)
    outer = ", ".join(f"c{depth}" for depth in range(cursor.schedule_depth))
    expansion = f"""\
# The expansion maps each instance to those that replace it below; the contraction maps them back.
contraction: "{isl.UnionPwMultiAff.from_union_map(same)}"
expansion: "{same}"
"""
    extension = f"""\
# The extension maps the values of the outer loops to new instances; a filter places them.
extension: "{{ [{outer}] -> {name}[{outer}] }}"
child:
  sequence:
  - filter: "{{ {name}[{outer}] }}"
  - filter: "{statements}"
"""
    return {"expansion": Template(expansion, ""), "extension": Template(extension, "    ")}
