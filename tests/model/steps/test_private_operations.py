"""The operations of isl_schedule_node_private.h against isl's own functions."""

import random

import islpy as isl
import pytest

import schedtree
from schedtree.model.support.isltools import sets_of
from schedtree.model.tree.reader import read_yaml
from support import CASES, EXAMPLES, external
from support.isl_private import Oracle, assert_same_tree, call, needs_private_symbols

pytestmark = needs_private_symbols
OWN_TREES = [EXAMPLES / "tree.yaml", CASES / "full_tiles.yaml", CASES / "insert_under_sequence.yaml"]
TREES = [
    *(pytest.param(path, id=path.name) for path in OWN_TREES),
    *external("SCHEDTREE_ISL", "codegen/**/*.st"),
]


def shapes(instances):
    """Such as ("S", ["x0", "x1"]) for each statement with a flat space."""
    flat = (s for s in sets_of(instances) if not s.is_wrapping())
    return [(s.get_tuple_name() or "", [f"x{i}" for i in range(s.n_dim())]) for s in flat]


def union(pieces):
    return f"{{ {'; '.join(pieces)} }}"


def upper_half(instances):
    return union(f"{name}[{', '.join(dims)}] : {(dims or ['2'])[0]} >= 2" for name, dims in shapes(instances))


class Case:
    def __init__(self, path):
        self.session, self.isl, self.rng = schedtree.load(path), Oracle(), random.Random(path.name)
        self.root = self.session.node()
        inner = [c for c in self.root.walk() if c.parent and not c.is_branch and not c.instances.is_empty()]
        self.nodes = self.rng.sample(inner, min(3, len(inner)))
        self.leaf = self.rng.choice([c for c in inner if c.kind == "leaf"] or self.root.leaves)

    def agree(self, expected, verb, *arguments):
        """Where isl gives a tree, so does the step, unless no code could be generated from it."""
        try:
            getattr(self.session, verb)(*arguments, force=True)
        except schedtree.SchedtreeError as error:
            unusable = ("has no value for", "loops are around it", "loop is around it", "cannot be unrolled")
            assert expected is None or any(cause in str(error) for cause in unusable)
            return
        assert expected is not None
        assert_same_tree(self.session.tree, expected)
        self.session.undo()


@pytest.fixture(params=TREES)
def case(request):
    return Case(request.param)


def test_get_and_graft_tree(case):
    for target in case.nodes:
        source = case.rng.choice(
            [c for c in target.walk() if not c.is_branch and c.schedule_depth == target.schedule_depth]
        )
        case.agree(case.isl.apply("graft_tree", target, case.isl.subtree(source)), "graft", target, source)


def test_gist(case):
    for node in case.nodes:
        for context in (node.instances, node.instances.intersect(isl.UnionSet(upper_half(node.instances)))):
            case.agree(
                case.isl.apply("gist", node, case.isl.read("union_set", context)), "gist", node, context
            )


def expansion_of(instances):
    pairs = [
        (f"{name}[{', '.join(dims)}]", f"New_{name}[{', '.join([*dims, 'e'])}]")
        for name, dims in shapes(instances)
    ]
    contraction = union(f"{new} -> {old}" for old, new in pairs)
    expansion = union(f"{old} -> {new} : 0 <= e < 3" for old, new in pairs)
    order = union(f"{new} -> [(-e)]" for _, new in pairs)
    return (
        contraction,
        expansion,
        f'domain: "{isl.UnionMap(expansion).range()}"\nchild:\n  schedule: "[{order}]"',
    )


def test_insert_expansion(case):
    contraction, expansion, _ = expansion_of(case.leaf.instances)
    arguments = case.isl.read("union_pw_multi_aff", contraction), case.isl.read("union_map", expansion)
    expected = case.isl.apply("insert_expansion", case.leaf, *arguments)
    case.agree(expected, "insert_expansion", case.leaf, contraction, expansion)


def test_insert_extension(case):
    outer = ", ".join(f"c{i}" for i in range(case.leaf.schedule_depth))
    extension = f"{{ [{outer}] -> Extra[{outer}] }}"
    expected = case.isl.apply("insert_extension", case.leaf, case.isl.read("union_map", extension))
    case.agree(expected, "insert_extension", case.leaf, extension)


def test_expand(case):
    for node in case.nodes:
        contraction, _, text = expansion_of(node.instances)
        inner = schedtree.Cursor(read_yaml(text))
        domain = case.isl.read("union_set", inner.instances)
        arguments = case.isl.read("union_pw_multi_aff", contraction), domain, case.isl.subtree(inner.child())
        case.agree(case.isl.apply("expand", node, *arguments), "expand", node, contraction, text)


def test_pullback_of_one_node(case):
    for node in case.nodes:
        moved = (
            f"{name}[{', '.join(dims)}] -> {name}[{', '.join(f'{x} + 1' for x in dims)}]"
            for name, dims in shapes(node.instances)
        )
        function = union(moved)
        expected = case.isl.apply(
            "pullback_union_pw_multi_aff", node, case.isl.read("union_pw_multi_aff", function)
        )
        case.agree(expected, "pullback", node, function)


def test_pullback_of_the_whole_tree(case):
    function = union(
        f"T{name}[{', '.join(dims[::-1])}] -> {name}[{', '.join(dims)}]"
        for name, dims in shapes(case.root.instances)
    )
    schedule = call("schedule_node_get_schedule", case.isl.node(case.root))
    schedule = call(
        "schedule_pullback_union_pw_multi_aff", schedule, case.isl.read("union_pw_multi_aff", function)
    )
    expected = case.isl.tree(call("schedule_get_root", schedule)) if schedule else None
    case.agree(expected, "pullback", case.root, function)


def test_intersect_domain(case):
    kept = upper_half(case.root.instances)
    expected = case.isl.apply("domain_intersect_domain", case.root, case.isl.read("union_set", kept))
    case.agree(expected, "intersect_domain", kept)


def test_gist_params(case):
    context = case.root.instances.params().intersect(case.session.program.context).remove_divs()
    context = case.session.program.context if context.is_empty() else context
    expected = case.isl.apply("domain_gist_params", case.root, case.isl.read("set", context))
    case.agree(expected, "gist_params", context)
