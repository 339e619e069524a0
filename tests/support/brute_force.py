"""Verdicts and execution orders by enumerating instances one at a time, with none of the product's analyses."""

import operator
from collections import Counter, defaultdict
from itertools import combinations

import islpy as isl

from schedtree.model.codegen import syntax

SET = isl.dim_type.set


def fixed(values):
    return isl.Set(
        f"[{', '.join(values)}] -> {{ : {' and '.join(f'{n} = {v}' for n, v in values.items())} }}"
    )


def points(union, values):
    """(name, coordinates) of each point, at these parameter values."""
    found = []

    def note(point):
        space = point.get_space()
        coordinates = tuple(point.get_coordinate_val(SET, i).to_python() for i in range(space.dim(SET)))
        found.append((space.get_tuple_name(SET) or "", coordinates))

    union.intersect_params(fixed(values)).project_out_all_params().foreach_point(note)
    return found


def table(relation, instances, values):
    """What a relation maps each of some instances to."""
    found = defaultdict(list)
    parts = []
    relation.intersect_domain(as_set(instances)).foreach_map(parts.append)
    for part in parts:
        source, target = (part.get_tuple_name(side) or "" for side in (isl.dim_type.in_, isl.dim_type.out))
        split = part.dim(isl.dim_type.in_)
        for _, both in points(isl.UnionSet.from_set(part.wrap().flatten()), values):
            if (source, both[:split]) in instances:
                found[source, both[:split]].append((target, both[split:]))
    return found


def as_set(instances):
    """A box around the instances, to keep enumeration finite."""
    rows = defaultdict(list)
    for name, coordinates in instances:
        rows[name].append(coordinates)
    ranges = {name: [f"{min(c)}:{max(c)}" for c in zip(*some, strict=True)] for name, some in rows.items()}
    return isl.UnionSet("{" + "; ".join(f"{name}[{', '.join(box)}]" for name, box in ranges.items()) + "}")


def executions(tree, values):
    """(instance, time) for each execution. A time is a tuple of (value, what orders by it)."""
    return list(_walk(tree.child, [(instance, ()) for instance in points(tree.instances, values)], values))


def _loop_values(time):
    return tuple(value for value, how in time if not isinstance(how, str))


def _walk(node, present, values):
    instances = {instance for instance, _ in present}
    if not present:
        return
    if node.kind == "leaf":
        yield from present
        return
    if node.kind in ("sequence", "set"):
        for position, child in enumerate(node.children):
            yield from _walk(child, [(i, (*time, (position, node.kind))) for i, time in present], values)
        return
    if node.kind == "band":
        for member in node.members:
            value = table(isl.UnionMap.from_union_pw_aff(member.schedule), instances, values)
            present = [(i, (*time, (value[i][0][1][0], member))) for i, time in present]
    elif node.kind == "filter":
        kept = set(points(node.instances.intersect(as_set(instances)), values))
        present = [(i, time) for i, time in present if i in kept]
    elif node.kind in ("guard", "context"):
        present = [(i, time) for i, time in present if _holds(node.condition, _loop_values(time), values)]
    elif node.kind == "expansion":
        expanded = table(node.expansion, instances, values)
        present = [(new, time) for i, time in present for new in expanded[i]]
    elif node.kind == "extension":
        times = {("", _loop_values(time)): time for _, time in present}
        added = table(node.extension, times, values)
        present = present + [(new, times[outer]) for outer, some in added.items() for new in some]
    yield from _walk(node.child, present, values)


def _holds(condition, outer, values):
    condition = condition.intersect_params(fixed(values))
    here = condition if condition.is_params() else condition.intersect(isl.Set(f"{{ {list(outer)} }}"))
    return not here.is_empty()


def surely_before(a, b):
    for (x, how), (y, _) in zip(a, b, strict=False):
        if x != y:
            return x < y and how != "set" and not (hasattr(how, "tags") and how.tags.is_concurrent)
    return False


def order_key(time):
    return tuple(value for value, _ in time)


def touches(program, instances, values, sums=False):
    """For each element, (instance, whether it writes). With `sums`, the target of `+=` has "adds" for that."""
    found = defaultdict(set)
    for statement in program.statements:
        assignment = statement.assignment
        added = assignment.target.accesses if sums and assignment and assignment.operator == "+=" else ()
        for position, access in enumerate(statement.accesses):
            for instance, elements in table(
                isl.UnionMap.from_map(access.relation), instances, values
            ).items():
                for element in elements:
                    found[element].add((instance, "adds" if position in added else access.writes))
    return found


def is_legal(program, tree, values, sums=False):
    """Whether the tree runs the program's instances, each once, with every conflicting pair in order.

    `sums` says that the data are integers, so that additions to an element may change places.
    """
    wanted = set(points(program.instances, values))
    reference = {i: order_key(time) for i, time in executions(program.tree, values) if i in wanted}
    runs = [(i, time) for i, time in executions(tree, values) if i[0] in program.by_name]
    return Counter(i for i, _ in runs) == Counter(wanted) and keeps_order(
        program, reference, dict(runs), values, sums
    )


def keeps_order(program, reference, times, values, sums=False):
    for users in touches(program, set(times), values, sums).values():
        for (a, a_writes), (b, b_writes) in combinations(sorted(users, key=lambda u: reference[u[0]]), 2):
            conflicts = (a_writes or b_writes) and not a_writes == b_writes == "adds"
            if a != b and conflicts and not surely_before(times[a], times[b]):
                return False
    return True


_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "neg": operator.neg,
    "/": lambda a, b: int(a / b),
    "%": lambda a, b: a - b * int(a / b),
    "floord": operator.floordiv,
    "min": min,
    "max": max,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "&&": lambda a, b: a and b,
    "||": lambda a, b: a or b,
    "?:": lambda a, b, c: b if a else c,
}


def evaluate(expression, variables):
    if isinstance(expression, syntax.Op):
        return _OPERATORS[expression.op](*(evaluate(arg, variables) for arg in expression.args))
    return variables[expression] if isinstance(expression, str) else expression


def interpret(block, variables):
    """The instances that generated code runs, in order."""
    for item in block:
        if isinstance(item, syntax.Run):
            yield item.name, tuple(evaluate(c, variables) for c in item.coordinates)
        elif isinstance(item, syntax.If):
            yield from interpret(item.then if evaluate(item.test, variables) else item.otherwise, variables)
        elif isinstance(item, syntax.For):
            inner = {**variables, item.variable: evaluate(item.start, variables)}
            while item.test is None or evaluate(item.test, inner):
                yield from interpret(item.body, inner)
                inner[item.variable] += item.step
                if item.test is None:
                    break
        else:
            yield from interpret(item.body, variables)
