"""Small random loop nests, and random uses of every step on them."""

from schedtree.model.steps.registry import find_step
from schedtree.model.steps.selectors import all_loops, selector
from schedtree.model.support.isltools import sets_of
from schedtree.model.tree.writer import to_yaml

SIZE = 40  # of each array dimension; subscripts are offset into the middle
PARAMETERS = (
    "int n, unsigned A[restrict 40], unsigned B[restrict 40], unsigned M[restrict][40], unsigned *out"
)


def random_region(rng):
    """Statements of C over n, the arrays A, B and M, and the scalar s."""
    budget = [rng.randint(1, 4)]

    def subscript(counters):
        terms = rng.sample(counters, min(len(counters), rng.choice([1, 1, 1, 1, 2, 0])))
        return " + ".join([*terms, str(10 + rng.choice([0, 0, 0, 1, -1, 2]))])

    def element(counters):
        array = rng.choice("AABBMMMs")
        return array + "".join(f"[{subscript(counters)}]" for _ in range({"M": 2, "s": 0}.get(array, 1)))

    def statement(counters):
        budget[0] -= 1
        if counters and rng.random() < 0.12:
            return f"{{ s = {element(counters).replace('s', '1')} + 1; {element(counters)} = s * 3; }}"
        reads = [f"{rng.randint(2, 9)} * {element(counters)}" for _ in range(rng.randint(0, 2))]
        text = (
            f"{element(counters)} {rng.choice(['=', '=', '+='])} {' + '.join([*reads, *counters[-1:], '1'])};"
        )
        conditions = [f"{c} {test}" for c in counters for test in (">= 1", "% 2 == 0", "!= 2")]
        return f"if ({rng.choice(conditions)}) {text}" if conditions and rng.random() < 0.12 else text

    def loop(counters):
        name = "ijk"[len(counters)]
        low, high = rng.choice(["0", "0", "1", "-1", *counters]), rng.choice(["n", "n", "3", *counters[:1]])
        head = rng.choice(
            [f"{name} = {low}; {name} <= {high}; {name}++"] * 5
            + [
                f"{name} = {high}; {name} >= {low}; {name}--",
                f"{name} = {low}; {name} <= {high} + 1; {name} += 2",
            ]
        )
        return f"for (int {head}) {{\n{block([*counters, name])}\n}}"

    def block(counters):
        items = []
        while not items or (budget[0] > 0 and rng.random() < 0.6):
            nests = rng.random() < (0.95, 0.7, 0.2, 0)[len(counters)]
            items.append(loop(counters) if nests else statement(counters))
        return "\n".join(items)

    return block([])


def kernel(name, region):
    return f"void {name}({PARAMETERS})\n{{\nunsigned s = 7;\n#pragma scop\n{region}\n#pragma endscop\n*out = s;\n}}\n"


class Chooser:
    """Each method named after a step gives arguments for it, or raises IndexError if the tree has no place."""

    def __init__(self, rng, state, folder):
        self.rng, self.state, self.folder = rng, state, folder

    def step(self, verb):
        own = getattr(self, verb.replace("-", "_"), None)
        return f"{verb} {own() if own else self.by_declaration(find_step(verb))}"

    def by_declaration(self, step):
        """For a step without a method here: one of its candidates, or arguments of the declared kinds."""
        if step.candidates:
            return self.pick(*step.candidates(self.state, self.any_loop()))
        kinds = {
            "loop": self.loop,
            "band": self.loop,
            "node": self.node,
            "name": self.fresh,
            "array": lambda: self.array_below(self.state.root),
            "statements": lambda: self.pick(*self.state.root.statements),
            "isl": lambda: self.halves(self.state.root)[0],
        }
        words = []
        for parameter in (each for each in step.parameters if each.is_required):
            kind = parameter.kind
            word = kinds[kind.name]() if kind.name in kinds else self.pick(*kind.choices or "1234")
            words.append(f"{parameter.name}={word}" if parameter.is_option else word)
        return " ".join(words)

    def pick(self, *options):
        return self.rng.choice(options)

    def any_loop(self):
        return self.pick(*all_loops(self.state.root))

    def loop(self):
        return selector(self.any_loop())

    def chain(self, least=2):
        inner = self.pick(*(p for p in all_loops(self.state.root) if p.depth >= least - 1))
        count = self.rng.randint(least, min(3, inner.depth + 1))
        return self.rng.sample([*inner.outer_loops, inner], count)

    def loops(self, least=2, most=3):
        return " ".join(map(selector, self.chain(least)[:most]))

    def any_node(self, *kinds):
        return self.pick(*(c for c in self.state.root.walk() if not kinds or c.kind in kinds))

    def node(self):
        return self.any_node().path

    def inner_node(self):
        return self.pick(*(c for c in self.state.root.walk() if c.parent and not c.is_branch))

    def spaces(self, cursor):
        """Such as ("S0[x0, x1]", ["x0", "x1"]) for each statement that gets to a node."""
        shapes = [
            (s.get_tuple_name(), [f"x{i}" for i in range(s.n_dim())]) for s in sets_of(cursor.instances)
        ]
        return [(f"{name}[{', '.join(dims)}]", dims) for name, dims in shapes]

    def halves(self, cursor):
        cuts = [(space, self.pick(*dims, "0"), self.pick(0, 1, 2)) for space, dims in self.spaces(cursor)]
        gap = self.pick(0, 0, 0, 0, 1, -1)
        low = "; ".join(f"{space} : {x} < {at}" for space, x, at in cuts)
        return (
            f'"{{ {low} }}"',
            f'"{{ {"; ".join(f"{space} : {x} >= {at + gap}" for space, x, at in cuts)} }}"',
        )

    def outer(self, cursor):
        return [f"c{i}" for i in range(cursor.schedule_depth)]

    def fresh(self):
        return f"X{self.rng.randrange(10**6)}"

    def array_below(self, cursor):
        """Not those of copies: copies of copies have too many dimensions to enumerate."""
        statements = {s.name: s for s in self.state.program.statements if not s.implicit}
        return self.pick(
            *(a.array for s in cursor.statements if s in statements for a in statements[s].accesses)
        )

    reverse = parallel = vectorize = remove_loop = sink = split_band = merge_bands = loop
    cut = delete = gist = reschedule = node
    reorder = wavefront = loops

    def interchange(self):
        return self.loops(2, 2)

    def skew(self):
        return f"{self.interchange()} factor={self.pick(1, 1, 2, -1)}"

    def shift(self):
        loop = self.any_loop()
        only = self.pick("", f" only={self.pick(*loop.cursor.statements)}")
        return f"{selector(loop)} by={self.pick(1, 2, -1, 'n')}{only}"

    def scale(self):
        return f"{self.loop()} factor={self.pick(2, -1, 3)}"

    def scale_down(self):
        return f"{self.loop()} factor={self.pick(1, 2, 3)}"

    mod = scale_down

    def set_members(self):
        a, b = self.chain()[:2]
        return f'{selector(a)} {selector(b)} to="{a.name} + {b.name}, {self.pick(a.name, f"{a.name} - {b.name}")}"'

    def tile(self):
        return f"{self.loops(1)} sizes={self.pick(2, 3)}{self.pick('', '', '', ' inner=2')}"

    def diamond(self):
        return f"{self.interchange()} size=3"

    def isolate(self):
        return selector(self.pick(*(p for p in all_loops(self.state.root) if p.member.tile_loop)))

    def unroll(self):
        return f"{self.loop()}{self.pick(' factor=2', ' factor=3', '')}"

    def unroll_jam(self):
        return f"{self.loop()} factor=2"

    def fuse(self):
        a = self.any_loop()
        b = self.pick(*(p for p in all_loops(self.state.root) if p.depth == a.depth and p != a))
        return f"{selector(a)} {selector(b)}"

    def distribute(self):
        loop = self.pick(*(p for p in all_loops(self.state.root) if len(p.cursor.leaves) > 1))
        return selector(loop) + self.pick("", f" first={self.pick(*loop.cursor.statements)}")

    def arrange(self):
        branches = self.any_node("sequence", "set").children
        return " ".join(branch.path for branch in self.rng.sample(branches, min(3, len(branches))))

    def embed(self):
        loop = self.pick(*(p for p in all_loops(self.state.root) if p.cursor.parent.is_branch))
        at = self.pick(0, -1, "n", "n+1", *(p.name for p in loop.outer_loops))
        into = self.pick("", *[f" into={selector(loop)}"] * 3)
        return f"{self.pick(*loop.cursor.parent.siblings).path}{into} at={at}"

    def split(self):
        loop = self.any_loop()
        return f"{selector(loop)} at={self.pick(1, 2, 'n/2', *(p.name for p in loop.outer_loops))}"

    def peel(self):
        return f"{self.loop()} {self.pick('first=1', 'last=1', 'first=2 last=1')}"

    def rename(self):
        return f"{self.loop()} {self.pick('row', 'col', 'n', 's', 'j')}"

    def set_loop_type(self):
        return f"{self.loop()} {self.pick('atomic', 'separate', 'default')}"

    def set_options(self):
        band = self.any_node("band")
        members = [f"m{i}" for i in range(len(band.loops))]
        outer = ", ".join(self.outer(band))
        isolated = f"isolate[[{outer}] -> [{', '.join(members)}]] : 1 <= {self.pick(*members)} <= 2"
        return f'{band.path} "{{ {self.pick(isolated, "separate[x]")} }}"'

    def privatize(self):
        loop = self.any_loop()
        return f"{selector(loop)} {self.pick('s', self.array_below(loop.cursor))}"

    def pack(self):
        node = self.inner_node()
        array = self.array_below(node)
        return f"{node.path} {array}" + (' layout="{ M[a, b] -> [b, a] }" pad=1' if array == "M" else "")

    def recompute(self):
        node, statements = self.inner_node(), self.state.program.statements
        writes = {
            (s.name in node.statements, a.array) for s in statements for a in s.accesses or () if a.writes
        }
        arrays = sorted(array for is_below, array in writes if not is_below and (True, array) not in writes)
        return f"{node.path} {self.pick(*arrays)}"

    def remap(self):
        return self.pick(
            'M "{ M[a, b] -> [b, a] }"',
            'M "{ M[a, b] -> [floor(a/2), b, a mod 2] }" pad=2',
            'A "{ A[a] -> [a mod 2] }"',
            'B "{ B[a] -> [30 - a] }"',
        )

    def assume(self):
        return self.pick('"n >= 2"', "no-alias")

    def region(self):
        return "0"

    def use_tree(self):
        path = self.folder / f"{self.fresh()}.yaml"
        path.write_text(to_yaml(self.pick(self.state.program.tree, self.state.tree)))
        return str(path)

    def insert_band(self):
        node = self.inner_node()
        values = (
            f"{space} -> [({self.pick(*dims, '0', *(f'-{x}' for x in dims))})]"
            for space, dims in self.spaces(node)
        )
        return f'{node.path} "[{{ {"; ".join(values)} }}]"'

    def insert_filter(self):
        node = self.inner_node()
        return f"{node.path} {self.halves(node)[1]}"

    order_before = order_after = insert_filter

    def insert_sequence(self):
        node = self.inner_node()
        return f"{node.path} {' '.join(self.halves(node)[:: self.pick(1, 1, -1)])}"

    insert_set = insert_sequence

    def insert_mark(self):
        return f"{self.node()} {self.fresh()}"

    def insert_guard(self):
        node = self.inner_node()
        outer = self.outer(node)
        return f'{node.path} "{{ [{", ".join(outer)}] : {self.pick(*outer, "n")} >= {self.pick(-9, 1, 3)} }}"'

    insert_context = insert_guard

    def _expansion(self, node):
        (space, dims), new = self.pick(*self.spaces(node)), self.fresh()
        return space, f"{new}[{', '.join([*dims, 'e'])}]"

    def insert_expansion(self):
        leaf = self.any_node("leaf")
        old, new = self._expansion(leaf)
        return f'{leaf.path} "{{ {new} -> {old} }}" "{{ {old} -> {new} : 0 <= e < 2 }}"'

    def expand(self):
        leaf = self.any_node("leaf")
        old, new = self._expansion(leaf)
        return f"""{leaf.path} "{{ {new} -> {old} }}" 'domain: "{{ {new} : 0 <= e < 2 }}"'"""

    def _extension(self, node):
        outer = ", ".join(self.outer(node))
        return f"{{ [{outer}] -> {self.fresh()}[{outer}] }}"

    def insert_extension(self):
        leaf = self.any_node("leaf")
        return f'{leaf.path} "{self._extension(leaf)}"'

    def graft_before(self):
        node = self.inner_node()
        return f"""{node.path} 'extension: "{self._extension(node)}"'"""

    graft_after = graft_before

    def group(self):
        return f"{self.node()} {self.fresh()}"

    def graft(self):
        node = self.inner_node()
        return f"{node.path} {self.pick(*node.walk()).path}"

    def splice(self):
        return self.pick(
            *(c for c in self.state.root.walk() if c.is_branch and c.child().kind == c.parent.kind)
        ).path

    def move(self):
        return f"{self.any_node('filter').path} to={self.pick(0, 1)}"

    def pullback(self):
        pieces = (
            f"{self.fresh()}[{', '.join(dims[::-1])}] -> {space.replace('x0', 'x0 + 1')}"
            for space, dims in self.spaces(self.state.root)
        )
        return f'/ "{{ {"; ".join(pieces)} }}"'

    def intersect_domain(self):
        return self.halves(self.state.root)[1]

    def gist_params(self):
        return '"[n] -> { : n >= 2 }"'
