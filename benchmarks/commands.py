"""Each command as a user runs it. The reference is a Python process that only imports islpy."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import Row, pipeline, timed

EXAMPLES = Path(__file__).parents[1] / "examples"
SCHEDTREE = Path(sys.executable).with_name("schedtree")


def best(*command: object, runs: int = 3) -> float:
    words = list(map(str, command))
    return min(timed(subprocess.run, words, capture_output=True, check=True)[0] for _ in range(runs))


def measure() -> list[Row]:
    floor, script = best(sys.executable, "-c", "import islpy"), EXAMPLES / "gemm.sched"
    with tempfile.TemporaryDirectory() as folder:
        large = pipeline(Path(folder), 1000)
        times = {
            "replay tree.sched": best(SCHEDTREE, "replay", EXAMPLES / "tree.sched"),
            **{f"{name} gemm.sched": best(SCHEDTREE, name, script) for name in ("show", "moves", "deps")},
            "diff gemm.c gemm.c": best(SCHEDTREE, "diff", EXAMPLES / "gemm.c", EXAMPLES / "gemm.c"),
            **{
                f"replay gemm.sched --emit {kind}": best(SCHEDTREE, "replay", script, "--emit", kind)
                for kind in ("c", "svg", "html")
            },
            **{
                f"{name}, 1,000 statements": best(SCHEDTREE, name, large, runs=1)
                for name in ("show", "replay", "deps")
            },
        }
    return [(f"schedtree {what}", seconds, floor) for what, seconds in times.items()]
