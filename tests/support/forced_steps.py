"""Forces illegal steps, and asks `verify` about those that change what a plain driver prints.

    python -m support.forced_steps [COUNT [SEED]]

The plain driver shares nothing with schedtree's own: it calls the function with large arrays, and prints a
hash of them all.
"""

import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import schedtree
from schedtree.model.measure.results import CouldNotCheck
from schedtree.model.steps.selectors import all_loops, selector
from support import EXAMPLES

FILES = sorted([*EXAMPLES.glob("*.c"), *(Path(__file__).parents[1] / "cases").glob("*.c")])
TOP = """#include <stdio.h>
#include <string.h>
static double G[400], total;
static unsigned seen;
static void note(int i) { seen = seen * 31 + i; }
static unsigned remember(int i) { static unsigned all; return all = all * 7 + i; }
static void push(double *to, const double *from, int i) { to[i + 1] = from[i] / 2 + 1; }
void show(void) { for (int i = 0; i < 400; i++) printf("%a ", G[i]); printf("%a %u %u", total, seen, remember(0)); }
"""
STATEMENTS = [
    "A[i][j] = A[i - 1][j + 1] / 2 + B[i][j];",
    "B[i][j] = (A[i][j - 1] + B[i][j + 1]) / 3;",
    "A[i][j] = B[i + 1][j] - x[j];",
    "x[j] = x[j] / 2 + A[i][j];",
    "G[j] = G[j + 1] / 2 + B[i][j];",
    "total = total / 2 + A[i][j];",
    "k[j] = k[j - 1] ^ i;",
    "x[k[j] & 63] = i + j;",
    "memcpy(&B[i][j], &B[i - 1][j + 1], sizeof(double));",
    "memmove(x + j, x + j + 1, 2 * sizeof *x);",
    "note(i + 2 * j);",
    "remember(i - j);",
    "push(x, x, j);",
    "push(A[i], B[i - 1], j);",
    'if (j % 8 == 1) fprintf(stderr, "%d", i + j);',
    'if (A[i][j] < -2) printf("%d", j);',
    "if (A[i][j] > 120) B[i][j] = B[i - 1][j + 1];",
    "if (k[j] == 0) x[j] = x[j - 1] + i;",
    "if (k[j] == 177) total = i - j;",
    "if (j > 290) A[i][j] = A[i - 1][j + 1];",
    "if (mode) B[i][j] = B[i][j - mode] / 2;",
]
MAIN = """
#include <stdio.h>
#include <stdlib.h>
enum { PLAIN_COUNT = 1 << 18 };
#define PLAIN_ARRAY(T, name, value) T *name = malloc(PLAIN_COUNT * sizeof(T)); \\
  for (int at = 0; at < PLAIN_COUNT; at++) name[at] = value;
static void plain_hash(void *data, size_t size) {
  unsigned long hash = 0;
  for (size_t at = 0; at < PLAIN_COUNT * size / 4; at++) hash = hash * 1000003 + ((unsigned *)data)[at];
  printf("%%lx\\n", hash);
}
int main(void) { %s }
"""


@dataclass
class Case:
    source: str
    step: str
    answer: str  # differ, could not check, or same
    message: str


def generated(rng):
    def nest():
        body = " ".join(rng.sample(STATEMENTS, rng.choice([1, 1, 2])))
        return f"for (int i = 1; i < n; i++) for (int j = 1; j < m; j++) {{ {body} }}\n"

    arguments = "int n, int m, int mode, double A[restrict][400], double B[restrict][400], "
    arguments += "double *restrict x, int *restrict k"
    region = "".join(nest() for _ in range(rng.choice([1, 1, 2])))
    return f"{TOP}void kernel({arguments})\n{{\n#pragma scop\n{region}#pragma endscop\n}}\n"


def plain_main(source, name):
    """None if the function takes anything but numbers and arrays of them."""
    is_generated = source.startswith(TOP)
    head = re.search(rf"(\w+)\s+{name}\s*\((.*?)\)\s*\{{", source, re.DOTALL)
    lines, values, hashes = [], [], []
    for at, argument in enumerate(head[2].split(",")):
        kind = re.search(r"\b(int|float|double)\b", argument)
        if not kind or "**" in argument:
            return None
        if "*" in argument or "[" in argument:
            whole = "rand() % 180" if is_generated else "rand() % 30"
            value = whole if kind[1] == "int" else "rand() % 2600 / 20.0 - 5"
            lines.append(f"PLAIN_ARRAY({kind[1]}, p{at}, {value})")
            values.append(f"(void *)(p{at} + 4096)")
            hashes.append(f"plain_hash(p{at}, sizeof *p{at});")
        elif kind[1] == "int":
            values.append(str((70, 330, 1)[at] if is_generated else 41 + 2 * at))
        else:
            values.append("0.75")
    call = f"{name}({', '.join(values)})"
    call = f"{call};" if head[1] == "void" else f'printf("%a", (double){call});'
    return MAIN % " ".join([*lines, call, *hashes, "show();" if is_generated else ""])


def plain_output(folder, text):
    """None if it does not compile or run."""
    (folder / "plain.c").write_text(text)
    command = ["gcc", "-O0", "-w", "-fopenmp", folder / "plain.c", "-o", folder / "plain", "-lm"]
    if subprocess.run(command, capture_output=True).returncode:
        return None
    ran = subprocess.run([folder / "plain"], capture_output=True, env={"OMP_NUM_THREADS": "3"}, timeout=60)
    return None if ran.returncode else (ran.stdout, ran.stderr)


def random_step(rng, session):
    loops = [selector(loop) for loop in all_loops(session.state.root)]
    at = rng.randrange(len(loops))
    a, b = loops[at], rng.choice([loops[(at + 1) % len(loops)], rng.choice(loops)])
    size = rng.choice([2, 8, 32, 300])
    pairs = [f"interchange {a} {b}", f"fuse {a} {b}", f"tile {a} {b} sizes=4,{size}"]
    return rng.choice(
        [
            *pairs,
            *pairs,
            *(f"{verb} {a}" for verb in ("reverse", "distribute", "parallel")),
            f"unroll-jam {a} factor=2",
        ]
    )


def cases(folder, count, seed=0, settings=({"compiler": "gcc", "flags": "-O1"},)):
    rng, seen, found = random.Random(seed), set(), 0
    while found < count:
        source = rng.choice(FILES).read_text() if rng.random() < 0.4 else generated(rng)
        (folder / "kernel.c").write_text(source)
        session = schedtree.load(folder / "kernel.c")
        main = plain_main(source, session.program.name)
        for step in (random_step(rng, session.jump(0)) for _ in range(8 if main else 0)):
            try:
                if (source, step) in seen or session.apply(step, force=True).verdict.legal is not False:
                    continue
                exported = session.export("c", force=True)
            except schedtree.SchedtreeError:
                continue
            seen.add((source, step))
            before, after = (plain_output(folder, text + main) for text in (source, exported))
            if before and after and before != after:
                found += 1
                yield Case(source.removeprefix(TOP), step, *_answer(session, rng.choice(settings)))
            break


def _answer(session, settings):
    try:
        result = session.verify(**settings)
    except CouldNotCheck as error:
        return "could not check", str(error)
    return "same" if result.ok else "differ", str(result)


def main(count=300, seed=0):
    answers = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(Path(folder), count, seed, ({}, {"compiler": "gcc", "flags": "-O2"})):
            answers[case.answer] += 1
            if case.answer != "differ":
                print(case.source, case.step, case.message, dict(answers), sep="\n", flush=True)
    print(dict(answers))
    return answers["same"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
