"""Times Tadashi on one file, in a process of its own: it brings its own isl and clang.

Reads {"file", "flags", "steps"} as JSON and prints the seconds as JSON. A step is a kind and the number
of its loop, counted in source order.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from tadashi import TrEnum
from tadashi.apps import Simple
from tadashi.node_type import NodeType

STEPS = {
    "tile": (TrEnum.TILE_1D, 32),
    "tile two": (TrEnum.TILE_2D, 32, 32),
    "interchange": (TrEnum.INTERCHANGE,),
    "parallel": (TrEnum.SET_PARALLEL, 2),
    "shift": (TrEnum.FULL_SHIFT_VAL, 1),
}


def measure(file, flags, steps, output):
    loads, verdicts, wholes = [], [], []
    for _ in range(4):
        start = time.perf_counter()
        app = Simple(source=file, compiler_options=flags)
        loads.append(time.perf_counter() - start)
    for kind, number in steps:
        app.reset_scops()
        node = [n for n in app.scops[0].schedule_tree if n.node_type == NodeType.BAND][number]
        start = time.perf_counter()
        node.transform(*STEPS[kind])
        verdicts.append(time.perf_counter() - start)
        app.translator.generate_code(file, output, flags)
        wholes.append(time.perf_counter() - start)
    return {"load": loads[1:], "verdict": verdicts, "step": wholes}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(**json.load(sys.stdin), output=Path(folder) / "out.c")))
