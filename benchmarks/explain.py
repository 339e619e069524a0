"""How often `explain` finds loop steps alone, how many, and in how much CPU time.

    SCHEDTREE_POLYBENCH=… python benchmarks/explain.py [-v] isl | polly LOG… | random FIRST COUNT

Each script is replayed from its text, and its order is compared with the goal's by enumeration at small sizes.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import schedtree
from schedtree.model.steps.explanation.explain import explain
from schedtree.model.support.isltools import parameters_of

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support import explanations  # type: ignore[import-not-found]

Cases = Iterator[tuple[str, schedtree.Session]]


def isl_schedules() -> Cases:
    suite = Path(os.environ["SCHEDTREE_POLYBENCH"])
    for line in (suite / "utilities" / "benchmark_list").read_text().split():
        yield Path(line).stem, schedtree.load(suite / line, [f"-I{suite / 'utilities'}"]).apply("reschedule")


def polly_schedules(*logs: str) -> Cases:
    """Each region of the logs for which Polly computed a schedule."""
    for log in logs:
        for region, title in enumerate(schedtree.load(log).state.document.titles):
            session = schedtree.load(log, scop=region) if "as Polly scheduled" not in title else None
            try:
                if session:
                    session.apply(f"use-tree {log}", force=True)
                    yield f"{Path(log).stem}:{region}", session
            except schedtree.SchedtreeError as error:
                print(f"{Path(log).stem}:{region} is skipped: {str(error).splitlines()[0]}")


def random_sequences(first: str, count: str) -> Cases:
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(first), int(first) + int(count)):
            yield str(seed), explanations.random_session(seed, Path(folder))


def main(kind: str, *arguments: str, verbose: bool = False) -> None:
    makers = {"isl": isl_schedules, "polly": polly_schedules, "random": random_sequences}
    seconds, lengths, illegal, alone, wrong = [], [], [], 0, 0
    for name, session in makers[kind](*arguments):  # type: ignore[operator]
        start = time.process_time()
        found = explain(session.history[0].state, session.state)
        seconds.append(time.process_time() - start)
        lengths.append(len(found.steps))
        illegal.append(sum(call.force for call in found.calls) if session.verdict.legal else 0)
        alone += not found.raw_edits
        values = {p: 4 + i % 2 for i, p in enumerate(sorted(parameters_of(session.tree.instances)))}
        trees = explanations.replayed(found).tree, session.tree
        same = explanations.order_of(trees[0], values) == explanations.order_of(trees[1], values)
        wrong += not same
        if verbose or kind != "random" or found.raw_edits or not same or seconds[-1] > 2:
            print(
                f"{name}: {found.summary}, {illegal[-1]} illegal, {seconds[-1]:.2f} s{'' if same else ', WRONG'}"
            )
        if verbose:
            print(f"# from: {'; '.join(map(str, session.history.current.calls))}\n{found}\n")
    print(f"{alone} of {len(seconds)} as loop steps alone; {wrong} differ by enumeration")
    print(f"steps: median {median(lengths)}, mean {mean(lengths):.1f}, most {max(lengths)}")
    print(f"legal schedules with illegal states on the way: {sum(map(bool, illegal))}")
    print(
        f"CPU seconds: median {median(seconds):.2f}, most {max(seconds):.2f}, {sum(s > 2 for s in seconds)} over 2"
    )


if __name__ == "__main__":
    main(*(word for word in sys.argv[1:] if word != "-v"), verbose="-v" in sys.argv)
