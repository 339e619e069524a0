"""Compares random kernels with their exports after random legal steps, under gcc's sanitizers.

For a long run: PYTHONPATH=tests python -m support.c_compare FIRST_SEED COUNT
"""

import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import schedtree
from support.c_files import SANITIZED
from support.c_programs import PRELUDE, SIGNATURE, Generator
from support.random_steps import Chooser

BATCH = 25
SECONDS_FOR_ONE = 20
_REORDERING = ("reverse", "interchange", "parallel", "fuse", "distribute", "vectorize")

_VERBS = ["tile", "tile", "skew", "shift", "split", "peel", "unroll-jam", "fuse", "distribute", "reschedule"]
_VERBS += ["wavefront", "isolate", "vectorize", "pack", "pack", "pack"]

HARNESS = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
unsigned trace, table[600];
int limit;
static unsigned *kept;
unsigned note(unsigned x) { table[x % 7] += trace; if (kept) *kept += 1; return trace = trace * 31 + x; }
void poke(unsigned *p) { p[1] += p[0] + trace++; kept = p; }
typedef void Kernel SIGNATURE;
enum { ORDINARY, OVERLAPPING, NARROW };
static unsigned long long hash;
static void mix(const void *data, size_t size) {
  for (size_t at = 0; at < size / 4; at++) hash = hash * 1099511628211u + ((const unsigned *)data)[at];
}
#define UNCHECKED __attribute__((no_sanitize("address", "undefined"), optimize("O2")))
UNCHECKED static void scan(unsigned *data, size_t count, int fills) {
  unsigned long long h = hash;
  for (size_t at = 0; at < count; at++)
    if (fills) data[at] = (h = h * 6364136223846793005u + 1) >> 40; else h = h * 1099511628211u + data[at];
  hash = h;
}
static unsigned long long call(Kernel *kernel, int n, int m, int kind, int variant) {
  enum { COUNT = 10 };
  static const size_t sizes[COUNT] = {600, 600, 24 * WIDTH, 576, 576, 13 * 576, 24 * 15, 24, 576, 8};
  static unsigned *memory[COUNT];
  unsigned *rows[24];
  int pick[600];
  hash = 17 + variant;
  for (int at = 0; at < COUNT; at++) {
    if (!memory[at]) memory[at] = malloc(4 * sizes[at]);
    scan(memory[at], sizes[at], 1);
  }
  scan(table, 600, 1);
  for (int at = 0; at < 600; at++) pick[at] = (at * 5 + variant) % 7;
  unsigned *A = memory[0], *B = memory[1], *M = memory[2], *V = memory[3], *F = memory[4], *G = memory[5];
  struct grid g = {m, 3, memory[7]};
  for (int at = 0; at < 24; at++) rows[at] = memory[8] + 24 * at;
  if (kind == OVERLAPPING) {
    if (variant % 2) A = table; else A = G + variant;
    B = variant % 2 ? A : G + 1, M = G + 2, V = G + variant, F = G + 3, g.data = A + 1;
    for (int at = 0; at < 24; at++) rows[at] = A + at / 2;
  }
  trace = 5, limit = n, kept = 0;
  int ld = kind == NARROW ? 2 + variant % 3 : 24;
  kernel(n, m, n < 0 ? 0 : n, m < 0 ? 0 : m, ld, A, B, (void *)M, (void *)V, F, G, pick,
         (void *)memory[6], &g, rows, memory[9]);
  for (int at = 0; at < COUNT; at++) scan(memory[at], sizes[at], 0);
  scan(table, 600, 0), mix(&trace, 4), mix(&g.sum, 4);
  return hash;
}
static void compare(int seed, Kernel *original, Kernel *exported, int may_overlap, int may_be_narrow) {
  static const int calls[][3] = {{6, 5, ORDINARY}, {7, 7, ORDINARY}, {3, 6, ORDINARY}, {1, 2, ORDINARY},
    {0, 3, ORDINARY}, {4, 0, ORDINARY}, {-1, -1, ORDINARY}, {6, 5, OVERLAPPING}, {4, 7, OVERLAPPING},
    {2, 1, OVERLAPPING}, {6, 6, NARROW}, {3, 4, NARROW}};
  printf("%d", seed), fflush(stdout);
  for (int at = 0; at < (may_be_narrow ? 12 : 10); at++) {
    if (calls[at][2] == OVERLAPPING && !may_overlap) { printf(" skipped"); continue; }
    unsigned long long expected = call(original, calls[at][0], calls[at][1], calls[at][2], at);
    fell_back = 0;
    unsigned long long found = call(exported, calls[at][0], calls[at][1], calls[at][2], at);
    printf(" %s", found != expected ? "differs" : fell_back ? "original" : "rewritten");
  }
  puts("");
}
""".replace("SIGNATURE", SIGNATURE)


def transform(session, rng, count):
    """Apply up to `count` random steps that are called legal, and give them."""
    steps = []
    for _ in range(3 * count):
        with suppress(IndexError, schedtree.SchedtreeError):  # the tree has no place for it, or it is illegal
            step = _random_step(session, rng)
            session.apply(step)
            steps.append(step)
        if len(steps) == count:
            break
    return steps


def _random_step(session, rng):
    chooser, draw = Chooser(rng, session.state, None), rng.random()
    if draw < 0.5:
        legal = [move.step for move in session.moves(chooser.loop()) if move.legal]
        # Those that reorder come first, for they are the ones that a wrong model gets wrong.
        bold = [step for step in legal if step.split()[0] in _REORDERING]
        return rng.choice(bold if bold and draw < 0.4 else legal)
    if draw < 0.75:
        verb = rng.choice(_VERBS)
        return (
            f"pack {chooser.inner_node().path} {rng.choice([*session.program.arrays])}"
            if verb == "pack"
            else chooser.step(verb)
        )
    if draw < 0.85:
        return f"privatize {chooser.loop()} {rng.choice([*session.program.arrays])}"
    name, array = rng.choice([*session.program.arrays.items()])
    layouts = {1: ["[a] -> [floor(a/4), a mod 4]", "[a] -> [600 - a]"], 2: ["[a, b] -> [b, a]"]}
    return f'remap {name} "{{ {name}{rng.choice(layouts.get(array.rank, []))} }}"'


def _assumes_no_alias(seed):
    return seed % 4 == 3


def exported_kernel(seed, folder):
    """The kernel, its export under another name, and the steps."""
    rng = random.Random(seed)
    kernel = Generator(rng).kernel(f"kernel{seed}")
    path = folder / f"{seed}.c"
    path.write_text(PRELUDE + kernel)
    session = schedtree.load(path)
    if rng.random() < 0.1:
        session.apply("assume reassociate")
    if _assumes_no_alias(seed):
        session.apply("assume no-alias")
    steps = transform(session, rng, rng.randint(0, 4))
    try:
        exported = session.export("c")
    except schedtree.SchedtreeError as error:
        raise AssertionError(f"{steps}: {error}") from error
    assert exported.startswith(PRELUDE)
    exported = exported[len(PRELUDE) :].replace(f"void kernel{seed}(", f"void exported{seed}(")
    return kernel, exported.replace("/* original */", "fell_back = 1;"), steps


def compare(kernels, folder, flags=()):
    """For each seed, what ran in each call: `rewritten`, `original` or `differs`. Else what went wrong."""
    # With narrow rows, V[i][j] would be undefined in the original too.
    narrow = {seed: "V[" not in kernel.split("scop")[1] for seed, (kernel, _, _) in kernels.items()}
    calls = [
        f"if (first <= {seed}) compare({seed}, kernel{seed}, exported{seed}, "
        f"{not _assumes_no_alias(seed):d}, {narrow[seed]:d});"
        for seed in kernels
    ]
    code = "".join(kernel + exported for kernel, exported, _ in kernels.values())
    main = f"int main(int count, char **words) {{ int first = atoi(words[1]);\n{chr(10).join(calls)}\n}}\n"
    source, binary = folder / "batch.c", folder / "batch"
    source.write_text(f"{PRELUDE}static int fell_back;\n{code}{HARNESS}{main}")
    built = subprocess.run(
        ["gcc", "-w", "-fopenmp", *SANITIZED, *flags, source, "-o", binary], capture_output=True, text=True
    )
    if built.returncode:
        if len(kernels) == 1:
            return dict.fromkeys(kernels, built.stderr[:1000])
        return {seed: compare({seed: kernel}, folder, flags)[seed] for seed, kernel in kernels.items()}
    results = {}
    environment = {**os.environ, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    while pending := [seed for seed in kernels if seed not in results]:
        ran = subprocess.run(
            [binary, str(pending[0])], capture_output=True, text=True, env=environment, timeout=300
        )
        lines = [line.split() for line in ran.stdout.splitlines()]
        results |= {int(seed): outcomes for seed, *outcomes in lines}
        if ran.returncode:
            results[int(lines[-1][0])] = ran.stderr[:1000]
    return results


def flags_for(batch):
    """Other macro values than the kernels were loaded with, and the optimizer on, which heeds the hints."""
    return [[], ["-DNB=7", "-DWIDTH=30"], ["-O2", "-ftree-vectorize", "-DNB=3"], [], ["-DSTEP=3"]][batch % 5]


def is_failure(result):
    return isinstance(result, str) or "differs" in result


def _exported_batch(seeds, folder, totals):
    """In a child process, because isl cannot be interrupted and a few random steps take it minutes."""
    kernels, pool = {}, multiprocessing.Pool(1)
    for seed in seeds:
        try:
            kernels[seed] = pool.apply_async(exported_kernel, (seed, folder)).get(SECONDS_FOR_ONE)
        except multiprocessing.TimeoutError:
            totals["given up"] += 1
            print(f"seed {seed}: given up")
            pool.terminate()
            pool = multiprocessing.Pool(1)
        except Exception as error:
            totals["failed"] += 1
            print(f"seed {seed}: {error!r}")
    pool.terminate()
    return kernels


def _long_run(first, count):
    totals = Counter()
    for start in range(first, first + count, BATCH):
        with tempfile.TemporaryDirectory() as name:
            kernels = _exported_batch(range(start, min(start + BATCH, first + count)), Path(name), totals)
            flags = flags_for(start // BATCH)
            for seed, result in compare(kernels, Path(name), flags).items():
                totals.update(["programs", *(step.split()[0] for step in kernels[seed][2])])
                if is_failure(result):
                    totals["failed"] += 1
                    print(f"seed {seed}: {flags} {kernels[seed][2]} {result}")
                elif "-DSTEP=3" not in flags:
                    totals.update(f"ordinary call: {outcome}" for outcome in result[:3])
                    totals.update(f"overlapping call: {outcome}" for outcome in result[7:10])
        print(f"from seed {start}: {dict(sorted(totals.items()))}", flush=True)
    return totals["failed"]


if __name__ == "__main__":
    sys.exit(bool(_long_run(int(sys.argv[1]), int(sys.argv[2]))))
