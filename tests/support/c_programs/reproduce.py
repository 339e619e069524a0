"""Makes a finding small, and saves it as a folder that stands alone."""

import shutil
from dataclasses import replace

from support.c_programs.builds import HERE, LINKED, compare, environment, table_of
from support.c_programs.program import HEADER, INCLUDED
from support.c_programs.steps import trial_of


def shrunk(finding, folder):
    """The finding without each step and statement that it does not need."""

    def smaller(program, steps):
        trial = trial_of(finding.trial.seed, program, folder, steps)
        found = compare([trial], {trial.seed: [finding.command]}, "", folder)[0] if trial.exported else []
        return found[0] if found and found[0].kind == finding.kind else finding

    for at in reversed(range(len(finding.trial.steps))):
        steps = finding.trial.steps
        finding = smaller(finding.trial.program, steps[:at] + steps[at + 1 :])
    for statement in reversed(finding.trial.program.statements):
        program = finding.trial.program
        if program.region.count(statement) == 1 and program.region != statement:
            finding = smaller(
                replace(program, region=program.region.replace(statement, "")), finding.trial.steps
            )
    return finding


def save(finding, folder):
    """`sh run.sh` in the folder exports again, and fails if the two programs print different hashes."""
    trial = finding.trial
    settings = " ".join(f"{name}={value}" for name, value in environment().items())
    declaration = 'extern "C" void kernel();' if trial.program.is_cpp else "void kernel();"
    files = {
        "kernel.c": trial.program.text,
        "steps.sched": "".join(f"{step}\n" for step in trial.steps),
        "finding.txt": f"{finding.kind}\n{finding.command}\n{finding.detail}\n",
        "types.h": HEADER,
        **INCLUDED,
        "table.c": f"{declaration}\n{table_of([('kernel', trial)])}",
        "run.sh": f"""set -e
cd "$(dirname "$0")"
schedtree replay kernel.c {" ".join(trial.program.cflags)} -s steps.sched -o exported.c
gcc -O2 -c harness.c
for name in kernel exported; do
  {finding.command or "gcc"} -w $name.c table.c {" ".join(LINKED)} -o $name
  {settings.replace(":symbolize=0", "")} ./$name > $name.out
done
diff kernel.out exported.out
""",
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    for name in "harness.c", "kernel.h":
        shutil.copy(HERE / name, folder)
