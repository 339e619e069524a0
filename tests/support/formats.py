"""Small inputs in each format, and what reading them has to preserve."""

import islpy as isl

from schedtree import Session, State
from schedtree.model.steps.reading import read_data
from schedtree.model.support.isltools import NO_PAIRS, union_of_maps
from schedtree.model.tree.writer import to_yaml

from . import CASES, ROOT
from .brute_force import executions, order_key

SAMPLES = ROOT / "tests" / "model" / "formats" / "samples"

TREE = """\
domain: "[n] -> { A[i, j] : 0 <= i, j < n; B[i] : 0 <= i < n }"
child:
  schedule: "[n] -> [{ A[i, j] -> [(i)]; B[i] -> [(i)] }]"
  permutable: 1
  coincident: [ 0 ]
  child:
    sequence:
    - filter: "{ A[i, j] }"
      child:
        schedule: "[{ A[i, j] -> [(j)] }]"
        options: "{ separate[0] }"
    - filter: "{ B[i] }"
      child:
        mark: "last"
        child: { leaf }
"""

PROBLEM = """\
domain: "[n] -> { S[i] : 0 <= i < n; T[i] : 1 <= i < n }"
schedule: "{ S[i] -> [0, i]; T[i] -> [1, i] }"
reads: "{ S[i] -> a[i]; T[i] -> b[i]; T[i] -> b[i - 1] }"
writes: "{ S[i] -> b[i]; T[i] -> c[i] }"
context: "[n] -> { : n >= 2 }"
statements:
  S: b[i] = 2 * a[i];
  T: c[i] = b[i] - b[i-1] + i;
"""

MAP = """\
[n] -> { a[i] -> [i, 0] : 0 <= i < n; b[i] -> [i + 1, 1] : 0 <= i < n }
[n] -> { : n > 0 }
{ [i, d] -> atomic[x] }
"""

CONSTRAINTS = """\
# OPTIONS: --no-schedule-whole-component --schedule-max-coefficient=4
domain: { A[i, j] : 0 <= i, j < 8 }
validity: { A[i, j] -> A[i + 1, j - 1] }
"""

CLEAN = {
    "isl": TREE,
    "problem": PROBLEM,
    "isl-map": MAP,
    "isl-constraints": CONSTRAINTS,
    "jscop": (CASES / "chain.jscop").read_text(),
    "pet": (SAMPLES / "shapes.scop").read_text(),
    "openscop": (SAMPLES / "smooth.scop").read_text(),
    "polly": (SAMPLES / "polly.log").read_text(),
}


def document(text, name="input", format=None):
    return read_data(text if isinstance(text, bytes) else text.encode(), name, format=format)


def session(text, region=0):
    return Session(State.of(document(text), region))


def trace(tree, **sizes):
    """The instances in the order in which they run, by enumeration."""
    return [
        instance
        for instance, _ in sorted(executions(tree, sizes), key=lambda run: (order_key(run[1]), run[0]))
    ]


def touched(program, writes):
    return union_of_maps(
        access.relation.intersect_domain(statement.domain)
        for statement in program.statements
        for access in statement.accesses or ()
        if access.writes == writes
    )


def dependences(opened, kind=None):
    found = (each.relation for each in opened.dependences() if kind in (None, each.kind))
    return NO_PAIRS.union(union_of_maps(found)).intersect_params(opened.program.valid_parameters)


def meaning(program):
    """Everything that a reader gives, as comparable text."""
    statements = [
        (s.name, s.source_text, [(a.mode, a.exact, str(a.relation)) for a in s.accesses or ()])
        for s in program.statements
    ]
    return to_yaml(program.tree, loop_names=True), statements, str(program.context), str(program.validity)


def equal(union, text):
    return union.is_equal((isl.UnionMap if isinstance(union, isl.UnionMap) else isl.UnionSet)(text))
