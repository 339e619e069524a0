"""Tunes kernels and times the result against gcc, clang and Polly. docs/tuning-results.md has the results.

python benchmarks/tune.py --polybench FOLDER [KERNEL…]     PolyBench/C 4.2
python benchmarks/tune.py [KERNEL…]                        the kernels in benchmarks/kernels
"""

import json
import statistics
from dataclasses import replace
from pathlib import Path

import click

import schedtree
from schedtree.model.measure.bench import open_bench
from schedtree.model.measure.settings import UNWATCHED, Settings
from schedtree.model.measure.subject import Subject

# With these, each original takes at least about a tenth of a second.
POLYBENCH = {
    "2mm": "NI=560 NJ=630 NK=770 NL=840",
    "3mm": "NI=480 NJ=540 NK=600 NL=660 NM=720",
    "adi": "TSTEPS=20 N=1000",
    "atax": "M=11400 N=12600",
    "bicg": "M=9500 N=10500",
    "cholesky": "N=1400",
    "correlation": "M=720 N=840",
    "covariance": "M=720 N=840",
    "deriche": "W=4096 H=2160",
    "doitgen": "NQ=140 NR=150 NP=160",
    "durbin": "N=20000",
    "fdtd-2d": "TMAX=200 NX=1000 NY=1200",
    "floyd-warshall": "N=900",
    "gemm": "NI=1000 NJ=1100 NK=1200",
    "gemver": "N=6000",
    "gesummv": "N=12000",
    "gramschmidt": "M=500 N=600",
    "heat-3d": "TSTEPS=100 N=120",
    "jacobi-1d": "TSTEPS=250 N=2000000",
    "jacobi-2d": "TSTEPS=200 N=1300",
    "lu": "N=1100",
    "ludcmp": "N=1100",
    "mvt": "N=6000",
    "nussinov": "N=1400",
    "seidel-2d": "TSTEPS=20 N=1400",
    "symm": "M=600 N=720",
    "syr2k": "M=600 N=720",
    "syrk": "M=800 N=960",
    "trisolv": "N=16000",
    "trmm": "M=700 N=840",
}
POLLY = "-mllvm -polly"


def peers(settings: Settings, gcc: str) -> dict[str, Settings]:
    """With several threads, the compilers that can use them are timed both with and without."""
    alone = replace(settings, threads=1)
    polly = {"Polly": POLLY, "Polly early": f"{POLLY} -mllvm -polly-position=early"}
    found = {"gcc": replace(alone, compiler=gcc), "clang": alone}
    found |= {name: replace(alone, flags=f"{settings.flags} {flags}") for name, flags in polly.items()}
    if settings.threads > 1:
        flags = {"gcc": f"-ftree-parallelize-loops={settings.threads}"}
        flags |= dict.fromkeys(polly, "-mllvm -polly-parallel -mllvm -polly-omp-backend=LLVM")
        for name, more in flags.items():
            threaded = replace(found[name], threads=settings.threads, flags=f"{found[name].flags} {more}")
            found[f"{name}, threads"] = threaded
    return found


def measure(session: schedtree.Session, budget: float, settings: Settings, gcc: str) -> dict[str, object]:
    subject = Subject(session.state)
    sizes = subject.space.near([1], {}, keep_known=True)
    original, seconds = subject.driver(subject.original, sizes), {}
    for name, peer in peers(settings, gcc).items():
        with open_bench(peer, UNWATCHED) as bench:
            seconds[name] = statistics.median(bench.time(bench.build(original), sizes, 3).seconds)
    found = session.tune(budget, compiler=settings.compiler, threads=settings.threads)
    tuned = found.timing.current.median if found.timing else seconds["clang"]
    return {
        "peers": seconds,
        "tuned": tuned,
        "tried": found.tried,
        "steps": found.steps,
        "notes": found.notes,
    }


@click.command()
@click.argument("kernels", nargs=-1)
@click.option("--polybench", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--budget", default=60.0, show_default=True)
@click.option("--threads", default=1, show_default=True)
@click.option("--clang", default="clang", show_default=True, help="It has to have Polly built in.")
@click.option("--gcc", default="gcc", show_default=True)
@click.option("--log", type=click.File("a"), help="Append a line of JSON for each kernel, with its script.")
def main(kernels, polybench, budget, threads, clang, gcc, log):
    settings, ratios = Settings(compiler=clang, threads=threads), []
    own = {path.stem: path for path in sorted(Path(__file__).with_name("kernels").glob("*.c"))}
    for name in kernels or (POLYBENCH if polybench else own):
        if polybench:
            macros = [*POLYBENCH[name].split(), "POLYBENCH_USE_RESTRICT", "POLYBENCH_USE_SCALAR_LB"]
            flags = [f"-I{polybench / 'utilities'}", *(f"-D{macro}" for macro in macros)]
            session = schedtree.load(next(polybench.rglob(f"{name}.c")), flags)
        else:
            session = schedtree.load(own[name])
        result = measure(session, budget, settings, gcc)
        times = {**result["peers"], "tuned": result["tuned"]}
        if not ratios:
            print(f"| Kernel | {' | '.join(times)} | Ratio |\n|---|{'--:|' * (len(times) + 1)}")
        ratios.append(min(result["peers"].values()) / result["tuned"])
        print(
            f"| {name} | {' | '.join(f'{t * 1e3:.1f}' for t in times.values())} | {ratios[-1]:.2f} |",
            flush=True,
        )
        if log:
            print(json.dumps({"kernel": name, **result}), file=log, flush=True)
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
