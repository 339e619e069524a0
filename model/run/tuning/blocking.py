"""The decisions for loops that are in their final order: tiles, jams, vectors, buffers and threads."""

from ...analysis.unrolling import iterations
from ...steps.selectors import find_loop, selector
from ...tree.cursor import Loop
from ...tree.nodes import PARALLEL, VECTORIZE
from .draft import Draft
from .ordering import neighbours
from .profile import Profile, accumulates, facts, is_serial, is_still, strides

_JAMS = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16)
_TILES = (0, 16, 32, 48, 64, 96, 128, 192, 256, 512)
_ROW_PARTS = (0, 128, 256, 512, 1024, 2048)
_REGISTER_ROWS = (8, 16, 24, 32, 40, 48, 64, 128)
_MOST_COPIES = 48
_MOST_LINES = 160


class Block:
    """The innermost loops around some hot statements, up to three of them."""

    def __init__(self, draft: Draft, profile: Profile, statement: str, key: str) -> None:
        self.draft, self.statement, self.key = draft, statement, key
        self.group = neighbours(draft, profile, statement)
        pairs = zip(draft.names(statement), draft.loops(statement), strict=True)
        # Tile loops, and loops that were unrolled for another statement, have no strides of their own.
        rolled = [name for name, loop in pairs if loop.member.loop_type != "unroll"]
        self.moves = {name: strides(draft.state, name, self.group) for name in rolled}
        *self.outer, self.inner = [name for name in rolled[:-1] if self.moves[name]][-2:] + rolled[-1:]
        self.outer = [name for name in self.outer if not self._is_jammed(name)]
        self.is_serial = is_serial(draft.state, self.inner, self.moves[self.inner])

    def shape(self, may_tile: bool) -> None:
        """`rows` keeps the innermost loop long. `registers` cuts it to a few vectors, which a sum stays in."""
        draft, outer = self.draft, self.outer
        sums = len(outer) == 2 and accumulates(self.moves[outer[1]]) and not accumulates(self.moves[outer[0]])
        shapes = ["rows", *["registers"] * (sums and not self.is_serial and may_tile), "plain"]
        shape = draft.choose(f"{self.key} shape", shapes if may_tile else shapes[::-1]) if outer else "plain"
        key = f"{self.key} {shape}"
        if shape == "registers":
            self._tile(key, (128, 128), draft.choose_size(f"{key} row", 32, _REGISTER_ROWS))
            self._pack(key)
            self._jam(key, {outer[0]: 4, outer[1]: 1})
            draft.take(f"isolate {self.inner}")
        elif shape == "rows":
            reusing = [name for name in outer if any(map(is_still, self.moves[name]))]
            if may_tile:
                usual = (128, 48) if len(reusing) == 2 else (0,) * len(outer)
                self._tile(key, usual, draft.choose_size(f"{key} row", 0, _ROW_PARTS))
                self._pack(key)
            # From four scalar sums on, compilers tend to put them in one vector, which takes slow gathers.
            usual_jam = 2 if not may_tile else 3 if self.is_serial else 4
            self._jam(key, {name: usual_jam if name in (reusing or outer[-1:]) else 1 for name in outer})

    def vectorize(self) -> None:
        """A loop with dependences is first parted, by statements or around the few iterations that have them."""
        draft, inner = self.draft, self.inner
        if len(self.group) > 1 and draft.allows(f"distribute {inner}"):
            is_parallel = bool(facts(draft.state, inner).parallel)
            is_mixed = (
                len({accumulates([s for s in self.moves[inner] if s.statement == n]) for n in self.group}) > 1
            )
            if draft.choose(f"{self.key} apart", (not is_parallel and is_mixed, is_parallel or not is_mixed)):
                self._part()
        before = draft.position
        for statement in self.group:
            loop = self._own(statement)
            if VECTORIZE not in find_loop(draft.state.tree, loop).member.tags and not draft.take(
                f"vectorize {loop}"
            ):
                if not self.is_serial and self._split_and_vectorize(statement, loop):
                    break
        if draft.position is not before and not draft.choose(f"{self.key} vectorize", (True, False)):
            draft.position = before

    def _tile(self, key: str, usual: tuple[int, ...], row: int) -> None:
        draft = self.draft
        free = [name for name in self.outer if not find_loop(draft.state.tree, name).member.tile_loop]
        sizes = {
            name: draft.choose_size(f"{key} tile {at}", usual[at], _TILES) for at, name in enumerate(free)
        }
        sizes[self.inner] = row
        names = [name for name in sizes if sizes[name]]
        # With the outermost loop's tiles last, what that loop reuses stays in the cache for all of them.
        turned = len(names) > 1 and draft.choose_size(f"{key} turned", 1, (0, 1))
        while names:
            for order in (names[1:] + names[:1], names) if turned else (names,):
                if draft.take(f"tile {' '.join(order)} sizes={','.join(str(sizes[n]) for n in order)}"):
                    return
            names = names[1:]

    def _pack(self, key: str) -> None:
        """What the outermost point loop reads again and again, and no statement here writes."""
        draft, top = self.draft, self.outer[0]
        if len(self.outer) == 2 and find_loop(draft.state.tree, self.outer[1]).member.tile_loop:
            reused = sorted(
                {s.array for s in self.moves[top] if is_still(s)}
                - {s.array for s in self.moves[top] if not is_still(s)}
            )
            if reused and draft.choose_size(f"{key} pack", 0, (0, 1)):
                for array in reused:
                    draft.take(f"pack {top} {array}")

    def _jam(self, key: str, usual: dict[str, int]) -> None:
        draft, copies = self.draft, 1
        statements = len(find_loop(draft.state.tree, self.inner).cursor.statements)
        for at, (name, factor) in enumerate(usual.items()):
            factor = draft.choose_size(f"{key} jam {at}", factor, _JAMS)
            if factor == 1 or copies * factor > min(_MOST_COPIES, _MOST_LINES // statements):
                continue
            jam = f"unroll-jam {name} factor={factor}"
            # Skewed by 2, neighbouring rows of a stencil that works in place no longer wait for each other.
            may_skew = name == self.outer[-1] and self.is_serial
            if draft.take(jam) or (may_skew and draft.take(f"skew {self.inner} {name} factor=2", jam)):
                copies *= factor

    def _split_and_vectorize(self, statement: str, loop: str) -> bool:
        """Cut out the iterations that match one stride of an outer loop, if the others are then independent."""
        draft, before = self.draft, self.draft.position
        for name in reversed([name for name in self.moves if self.moves[name]][:-1]):
            outer = find_loop(draft.state.tree, name)
            stride = outer.values.range().as_set().get_stride(outer.depth).max(1).to_python()
            if draft.take(f"split {loop} at={outer.name}+{stride}"):
                last = self._own(statement)
                is_short = iterations(draft.state.program, find_loop(draft.state.tree, loop)) is not None
                if draft.take(f"vectorize {last}") and (
                    is_short or draft.take(f"split {loop} at={outer.name}", f"vectorize {loop}")
                ):
                    self._part()  # statements with different bounds would each need a test in a shared loop
                    return True
            draft.position = before
        return False

    def _part(self) -> None:
        for statement in self.group[:-1]:
            self.draft.take(f"distribute {self._own(statement)} first={self._up_to(statement)}")

    def _own(self, statement: str) -> str:
        """The statement's innermost loop that is not unrolled."""
        pairs = zip(self.draft.names(statement), self.draft.loops(statement), strict=True)
        return [name for name, loop in pairs if loop.member.loop_type != "unroll"][-1]

    def _up_to(self, statement: str) -> str:
        inside = find_loop(self.draft.state.tree, self._own(statement)).cursor.statements
        return ",".join(inside[: inside.index(statement) + 1])

    def _is_jammed(self, name: str) -> bool:
        own = find_loop(self.draft.state.tree, name).name
        loops = self.draft.loops(self.statement)
        return any(loop.member.loop_type == "unroll" and loop.member.tile_loop == own for loop in loops)


def parallelize(draft: Draft, statement: str, key: str) -> None:
    """One of the outermost loops that allow it."""
    loops: list[Loop] = draft.loops(statement)
    if not any(PARALLEL in loop.member.tags for loop in loops):
        rolled = [loop for loop in loops if loop.member.loop_type != "unroll"]
        steps = [f"parallel {selector(loop)}" for loop in rolled[:-1] or rolled]
        legal = [step for step in steps if draft.allows(step)][:2]
        if legal and (chosen := draft.choose(f"{key} parallel", range(len(legal) + 1))) < len(legal):
            draft.take(legal[chosen])
