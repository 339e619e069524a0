"""Random sequences of loop steps to explain, and a check of an explanation by enumeration."""

import random

import schedtree

from . import brute_force
from .random_steps import Chooser, kernel, random_region

LOOP_STEPS = (
    *("interchange", "reorder", "skew", "shift", "reverse", "scale", "wavefront", "tile", "unroll"),
    *("unroll-jam", "fuse", "distribute", "split", "peel", "move", "parallel", "vectorize", "isolate"),
)


def random_session(seed, folder, most_steps=5):
    """A random program after one to `most_steps` random loop steps, legal or not."""
    rng = random.Random(seed)
    path = folder / f"random{seed}.c"
    path.write_text(kernel("f", random_region(rng)))
    session = schedtree.load(path)
    wanted = rng.randint(1, most_steps)
    for _ in range(40):
        if len(session.history) <= wanted:
            try:
                session.apply(Chooser(rng, session.state, folder).step(rng.choice(LOOP_STEPS)), force=True)
            except (IndexError, schedtree.SchedtreeError):  # the tree has no place for that step
                continue
    return session


def order_of(tree, values):
    """The instances as they run at these sizes. Ties go by the statement's number, then by coordinates."""

    def key(run):
        (name, coordinates), time = run
        return brute_force.order_key(time), len(name), name, coordinates

    return [instance for instance, _ in sorted(brute_force.executions(tree, values), key=key)]


def replayed(explanation):
    """The state that the explanation's text leads to, as a script in a new session."""
    session = schedtree.Session(explanation.start)
    for line in str(explanation).splitlines():
        if not line.startswith("#"):
            session.apply(line)
    return session.state
