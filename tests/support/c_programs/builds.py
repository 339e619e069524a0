"""Compiles and runs batches of originals and exports, and compares what they compute."""

import os
import shutil
import signal
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

from support.c_programs.program import HEADER, INCLUDED, MARKER, prelude

HERE = Path(__file__).parent
CLANG = "clang-19"
_CHECKED = "-fsanitize=address,undefined -fno-sanitize-recover=all -fopenmp"
GCC_SANITIZED = f"gcc -O0 {_CHECKED}"
CLANG_SANITIZED = f"{CLANG} -O0 {_CHECKED} -fno-sanitize=function"  # the harness calls through one type
RACE_CHECKED = f"{CLANG} -O0 -fsanitize=thread -fopenmp"
CONTRACTING = f"{CLANG} -O3 -march=native"
_OPTIMIZED = ["-O2", "-O3 -march=native -fopenmp", "-O2 -fopenmp-simd"]
_OPTIMIZED += ["-O3 -march=native", "-O2 -fopenmp", "-O3 -march=native -fopenmp-simd"]
# Other macro values than the programs were loaded with. Seven, so that each meets every optimized build.
_MACROS = [
    "",
    "-DNB=7 -DWIDTH=30 -DOTHER",
    "-DNB=2+3",
    "",
    "-DSTEP=3 -DOTHER",
    "-DNB=3",
    "-DSTEP=1+1 -DWIDTH=24+6",
]
LINKED = ["harness.o", "-Wl,--wrap=exit", "-lm"]
_TWO_THREADS = """
int omp_get_thread_num(void);
void on_two_threads(void (*work)(int)) {
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
  work(omp_get_thread_num());
#else
  work(0), work(1);
#endif
}
"""


class Finding(NamedTuple):
    trial: object
    command: str  # the compiler and its flags
    kind: str
    detail: str = ""


@cache
def environment():
    # Archer tells the thread sanitizer how OpenMP synchronizes. Without it, every parallel loop looks like a race.
    archer = subprocess.check_output([CLANG, "-print-file-name=libarcher.so"], text=True).strip()
    return {
        "OMP_NUM_THREADS": "3",
        "OMP_WAIT_POLICY": "passive",
        "OMP_TOOL_LIBRARIES": archer,
        "ASAN_OPTIONS": "detect_leaks=0:symbolize=0",
        "TSAN_OPTIONS": "ignore_noninstrumented_modules=1:halt_on_error=1:symbolize=0",
    }


def prepare(folder):
    """Put into `folder` what every batch needs."""
    for name, text in {"types.h": HEADER, **INCLUDED}.items():
        (folder / name).write_text(text)
    for name in "harness.c", "kernel.h":
        shutil.copy(HERE / name, folder)
    subprocess.run(["gcc", "-O2", "-c", "harness.c"], cwd=folder, check=True)


def macros_for(batch):
    return _MACROS[batch % len(_MACROS)]


def builds_for(trial, batch):
    """A sanitized build, then one optimized build by each compiler, or three for a vectorized loop.

    Any three neighbours in `_OPTIMIZED` hold both levels and all three ways to treat OpenMP.
    """
    turns = range(batch, batch + (3 if trial.took("vectorize") or "omp simd" in trial.program.region else 1))
    builds = [CLANG_SANITIZED if batch % 5 == 4 else GCC_SANITIZED]
    if trial.program.uses_contraction:
        builds.append(CONTRACTING)  # not gcc, which ignores the pragmas and contracts across statements
    else:
        builds += [f"gcc {_OPTIMIZED[turn % 6]}" for turn in turns]
    builds += [f"{CLANG} {_OPTIMIZED[(turn + 1) % 6]}" for turn in turns]
    if trial.took("parallel") or trial.program.uses_openmp:
        builds.append(RACE_CHECKED)
    if trial.program.is_cpp:
        builds = [
            b.replace("gcc", "g++ -std=gnu++20").replace("clang-19", "clang++-19 -std=gnu++20")
            for b in builds
        ]
    return list(dict.fromkeys(builds))


def table_of(functions):
    """The C that lists `functions`, pairs of a name and a trial, for the harness."""
    rows = [
        # With narrow rows, V[i][j] would be undefined in the original too.
        f'{{"{name}", (void (*)()){name}, {not trial.took("assume no-alias"):d}, '
        f"{'V[' not in trial.program.region:d}, {trial.program.is_shared:d}}},\n"
        for name, trial in functions
    ]
    table = f'#include "kernel.h"\n{_TWO_THREADS}const struct entry entries[] = {{\n{"".join(rows)}{{0}}}};\n'
    return f'extern "C" {{\n{table}}}\n' if functions[0][1].program.is_cpp else table


def _code(name, trial):
    text = trial.program.function
    if name.startswith("exported"):
        text = trial.exported.replace(MARKER, "__atomic_store_n(&fell_back, 1, __ATOMIC_RELAXED);")
    return text.replace("void kernel(", f"void {name}(")


def _results(functions, command, folder):
    """By name, the hash of each call, or else a text that says what went wrong."""
    head = prelude("".join(trial.program.function for _, trial in functions), functions[0][1].program.is_cpp)
    code = "".join(f'#line 1 "{name}"\n{_code(name, trial)}' for name, trial in functions)
    flag = 'extern "C" int fell_back;' if functions[0][1].program.is_cpp else "extern int fell_back;"
    (folder / "batch.c").write_text(f'{head}{flag}\n{code}#line 1 "table"\n{table_of(functions)}')
    arguments = [*command.split(), "-w", "-pipe", "batch.c", *LINKED, "-o", "batch"]
    built = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    if not built.returncode:
        return _run([name for name, _ in functions], folder)
    if len(functions) == 1:
        return {functions[0][0]: f"does not compile\n{built.stderr[:1000]}"}
    # The messages mostly name the culprits. If they do not, halving finds them.
    named = [function for function in functions if f"{function[0]}:" in built.stderr][:1]
    first = named or functions[: len(functions) // 2]
    rest = [function for function in functions if function not in first]
    return _results(first, command, folder) | _results(rest, command, folder)


def _run(names, folder):
    """A function that crashes or hangs ends the process, which then starts again at the next one."""
    results = {}
    while len(results) < len(names):
        arguments = [folder / "batch", str(len(results))]
        ran = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment())
        *finished, unfinished = ran.stdout.split("\n")
        results |= {name: hashes for name, *hashes in map(str.split, finished)}
        if ran.returncode:
            assert unfinished, f"the harness failed outside a kernel: {ran.stderr}"
            hangs = -ran.returncode in (signal.SIGPROF, signal.SIGALRM)
            kind = "hangs" if hangs else "races" if "data race" in ran.stderr else "crashes"
            results[unfinished.split()[0]] = f"{kind}\nstatus {ran.returncode}\n{ran.stderr[:1000]}"
    return results


def _plain(result):
    return result if isinstance(result, str) else [each.rstrip("!") for each in result]


def compare(trials, builds, macros, folder):
    """The findings, at most one for each trial, and the counts of what ran. `builds` is by seed.

    The first build of a trial is sanitized, and gives the reference. The original is compiled again only
    where its result depends on the build, or to tell a compiler's fault from schedtree's.
    """
    findings, counts, references = {}, Counter(), {}
    commands = dict.fromkeys(
        [each[0] for each in builds.values()] + [c for each in builds.values() for c in each]
    )
    for build in commands:
        command = f"{build} {macros}".strip()
        chosen = [trial for trial in trials if build in builds[trial.seed] and trial.seed not in findings]
        originals = [t for t in chosen if t.seed not in references or t.program.depends_on_build]
        functions = [(f"original{t.seed}", t) for t in originals] + [(f"exported{t.seed}", t) for t in chosen]
        results = _results(functions, command, folder) if functions else {}
        counts["build", build] += len(chosen)
        for trial in chosen:
            original, found = f"original{trial.seed}", results[f"exported{trial.seed}"]
            if trial.seed not in references:
                references[trial.seed] = results[original]
                counts.update(_branches(trial, found))
            expected = results.get(original, references[trial.seed])
            if isinstance(expected, str):
                findings[trial.seed] = Finding(trial, command, "the original fails", expected)
            elif _plain(found) != expected:
                if (
                    original not in results
                    and _results([(original, trial)], command, folder)[original] != expected
                ):
                    findings[trial.seed] = Finding(trial, command, "the original depends on the build")
                else:
                    kind, _, detail = found.partition("\n") if isinstance(found, str) else ("differs", "", "")
                    findings[trial.seed] = Finding(trial, command, f"the export {kind}", detail)
    return list(findings.values()), counts


def _branches(trial, hashes):
    """Which code the calls ran: the first three have separate arrays and real sizes, three later ones overlap."""
    if isinstance(hashes, str) or not trial.program.is_marked:
        return
    if MARKER not in trial.exported.partition("Transformed by")[2]:
        return  # the first statement kept its text, and the marker with it
    for kind, calls in ("ordinary", hashes[:3]), ("overlapping", hashes[7:10]):
        for each in calls:
            if each != "skipped":
                yield "call", f"{kind}, {'original' if each.endswith('!') else 'rewritten'} branch"
    if not all(each.endswith("!") for each in hashes[:3]):
        yield from (("ran rewritten", name) for name in ("all", *trial.program.constructs))
