"""The options with which isl is asked for a tree's code. Later ones serve where it fails or errs with earlier."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from ..tree.cursor import Cursor
from ..tree.nodes import Band, Domain, LoopType, Node

Tree = TypeVar("Tree", bound=Node)


@dataclass(frozen=True)
class BuildOptions:
    """One way to ask isl for code."""

    rest: LoopType = "atomic"  # for the partial tiles beside isolated ones
    isolates: bool = True
    loop_type: LoopType | None = None  # for all loops, in place of their own
    avoids_shortcuts: bool = False

    @property
    def isl_options(self) -> dict[str, int]:
        usual = {"ast_build_detect_min_max": 1, "ast_build_atomic_upper_bound": 1}
        cautious = {"ast_build_exploit_nested_bounds": 0, "ast_build_scale_strides": 0}
        return usual | cautious if self.avoids_shortcuts else usual

    def adjusted(self, node: Tree) -> Tree:
        """The tree without the requests that these options give up."""
        if self.isolates:
            return node
        result: Node = node.with_children(map(self.adjusted, node.children))
        if isinstance(result, Band):
            members = (
                replace(each, tags=each.tags.concurrent, loop_type=self.loop_type or each.loop_type)
                for each in result.members
            )
            result = replace(result, members=tuple(members), options=None)
        assert isinstance(result, type(node))
        return result

    def dropped_requests(self, tree: Domain) -> Iterator[str]:
        """Yield what `adjusted` takes from a tree, such as `unroll j`."""
        for cursor in () if self.isolates else Cursor(tree).walk():
            if isinstance(cursor.node, Band) and cursor.node.options is not None:
                yield "a band's AST build options"
            for member in (loop.member for loop in cursor.loops):
                if member.tags.isolate:
                    yield f"isolate {member.name}"
                if member.loop_type != "default" and self.loop_type not in (None, member.loop_type):
                    yield f"{member.loop_type} {member.name}"


BEST_FIRST = (
    BuildOptions(),
    BuildOptions(rest="default"),
    BuildOptions(isolates=False),
    BuildOptions(isolates=False, loop_type="default"),
    BuildOptions(isolates=False, loop_type="atomic", avoids_shortcuts=True),
    BuildOptions(isolates=False, loop_type="separate", avoids_shortcuts=True),
)
