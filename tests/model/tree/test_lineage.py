"""The shortcuts of `lineage.py` only save work: verdicts are the same without them."""

import random
from collections import Counter

import pytest

import schedtree
from schedtree.model.analysis import scope
from schedtree.model.analysis.facts import LoopFacts
from schedtree.model.steps.selectors import all_loops
from schedtree.model.tree import lineage
from support.random_steps import Chooser, kernel, random_region

PROGRAMS, STEPS = 25, 8
# The steps that record a lineage, and others that move loops and filters around them.
VERBS = ["tile", "skew", "reverse", "shift", "scale", "scale-down", "wavefront", "unroll-jam"]
VERBS += ["tile", "reverse", "interchange", "interchange", "parallel", "distribute", "fuse", "split"]
# For each shortcut, whether a result is more than what it gives when it knows nothing.
TOLD_SOMETHING = {
    "is_tied": lambda result, schedule, ties: result and not any(each is schedule for each in ties),
    "mirror_of": lambda result, schedule: result is not None,
    "is_coarse": lambda result, schedule: result,
    "order_sources": lambda result, schedule, ties: len(result) > 1,
    "simplest": lambda result, ties: not set(map(id, result)) >= set(map(id, ties)),
}


def outcome(state):
    violations = [(v.kind, v.path) for v in state.verdict.violations]
    facts = [LoopFacts(state.program, loop) for loop in all_loops(state.root)]
    return state.verdict.legal, violations, [(each.parallel, each.permutable_with_outer) for each in facts]


def explore(seed, folder):
    """Each step that was taken, with its outcome. Some illegal states are kept, to go on from them too."""
    rng = random.Random(seed)
    (folder / "p.c").write_text(kernel("kernel", random_region(rng)))
    session, taken = schedtree.load(folder / "p.c"), []
    for _ in range(STEPS):
        try:
            step = Chooser(rng, session.state, folder).step(rng.choice(VERBS))
            session.apply(step, force=True)
        except (IndexError, schedtree.SchedtreeError):
            continue
        taken.append((step, outcome(session.state)))
        if not session.verdict.legal and rng.random() < 0.7:
            session.undo()
    return taken


def run(folder, shortcuts):
    """The outcomes for all seeds, and how often each shortcut told the analysis something."""
    used = Counter()

    def counted(name):
        def call(*arguments):
            result = getattr(lineage, name)(*arguments)
            result = list(result) if name == "order_sources" else result
            used[name] += bool(TOLD_SOMETHING[name](result, *arguments))
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in TOLD_SOMETHING:
            patch.setattr(scope, name, counted(name))
        if not shortcuts:
            patch.setattr(lineage, "remember", lambda *_: None)
        return [explore(seed, folder) for seed in range(PROGRAMS)], +used


def test_verdicts_are_the_same_with_the_shortcuts_off_and_on(tmp_path):
    (on, used_on), (off, used_off) = run(tmp_path, shortcuts=True), run(tmp_path, shortcuts=False)
    assert on == off
    assert used_on.keys() == TOLD_SOMETHING.keys() and not used_off
    verdicts = Counter(legal for taken in on for _, (legal, _, _) in taken)
    assert verdicts[True] > PROGRAMS and verdicts[False] > PROGRAMS / 2
