"""Ways to ask isl for one tree's code, best first. A later one serves where isl fails or errs on the earlier."""

from dataclasses import dataclass, replace
from typing import TypeVar

from ..tree.nodes import Band, LoopType, Node

Tree = TypeVar("Tree", bound=Node)


@dataclass(frozen=True)
class Way:
    rest: LoopType = "atomic"  # for the partial tiles beside isolated ones
    isolates: bool = True
    loop_type: LoopType | None = None  # for all loops, in place of their own
    is_cautious: bool = False

    @property
    def options(self) -> dict[str, int]:
        usual = {"ast_build_detect_min_max": 1, "ast_build_atomic_upper_bound": 1}
        cautious = {"ast_build_exploit_nested_bounds": 0, "ast_build_scale_strides": 0}
        return usual | cautious if self.is_cautious else usual

    def adjusted(self, node: Tree) -> Tree:
        if self.isolates:
            return node
        result: Node = node.with_children(map(self.adjusted, node.children))
        if isinstance(result, Band):
            members = (
                replace(
                    each, tags=replace(each.tags, isolate=False), loop_type=self.loop_type or each.loop_type
                )
                for each in result.members
            )
            result = replace(result, members=tuple(members), options=None)
        assert isinstance(result, type(node))
        return result


WAYS = (
    Way(),
    Way(rest="default"),
    Way(isolates=False),
    Way(isolates=False, loop_type="default"),
    Way(isolates=False, loop_type="atomic", is_cautious=True),
    Way(isolates=False, loop_type="separate", is_cautious=True),
)
