import os
import subprocess
import sys
from dataclasses import replace

import pytest

from support.c_compare import describe, run_batch
from support.c_programs.builds import GCC_SANITIZED, RACE_CHECKED, compare, prepare
from support.c_programs.program import RandomProgram
from support.c_programs.reproduce import save
from support.c_programs.steps import Trial, trial_of

WRAPPING_COUNTERS = """\
for (size_t i = 0; i < z; i++) {
j = 0; while (j < n) {
for (unsigned char k = 4; k != 250; k -= 2) {
if (i < i) M[j + 2][2] = 1u + 4u * B[256 - k] + (unsigned)sizeof(k);
if (j != 2) B[k] = 1u + 8u * G[((0) * u + j + 1) * ld + j + 1] + 6u * M[(j + 2) % 3][i + 2] + j;
else B[k + 1] ^= 1u + 7u * A[k] + j;
}
for (int k = 0; k < n && 2 * k <= m + 3; k++) {
unsigned tmp = 1u + 5u * G[((0) * u + 3) * ld + k + 2] + i;
cells[(k) >> 1] = cells[(k) / 2];
tmp = 1u + 5u * B[k + 2] + (unsigned)sizeof(j) + ((k % 2 == 1) ? B[k + 1] : tmp);
A[10 - k] = 1u + 3u * tmp + j;
}
j++;}
}"""
PREFIX_SUM = "for (int i = 0; i < len; i++) P[i + 1] += P[i];"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    prepare(folder)
    return folder


def findings_of(trials, build, folder):
    return compare(trials, {trial.seed: [build] for trial in trials}, "", folder)[0]


def exported_as(seed, region):
    """A trial whose export is written by hand."""
    program = RandomProgram(PREFIX_SUM)
    return Trial(seed, program, exported=replace(program, region=region).function)


def test_the_largest_size_t_stays_out_of_generated_code(folder):
    steps = ['remap B "{ B[a] -> [floor(a/4), a mod 4] }"', "reverse B_out.e0"]
    trial = trial_of(0, RandomProgram(WRAPPING_COUNTERS), folder, steps)
    assert trial.exported, trial.refusal + trial.error
    assert findings_of([trial], GCC_SANITIZED, folder) == []


@pytest.mark.parametrize("first", [0, 50])
def test_random_kernels_compute_the_same_after_legal_steps(first):
    findings, counts = run_batch(range(first, first + 35))
    assert [describe(finding) for finding in findings] == []
    assert counts["transformed", "all"] >= 15
    assert counts["call", "ordinary, rewritten branch"] > 4 * counts["call", "ordinary, original branch"]
    assert counts["call", "overlapping, original branch"] > 0


def test_each_wrong_export_of_a_batch_is_found_and_no_other(folder):
    regions = ["A[600] = 0;", "for (int i = len - 1; i >= 0; i--) P[i + 1] += P[i];", "P = 0;", PREFIX_SUM]
    findings = findings_of([exported_as(*each) for each in enumerate(regions)], GCC_SANITIZED, folder)
    assert {finding.trial.seed: finding.kind for finding in findings} == {
        0: "the export crashes",
        1: "the export differs",
        2: "the export does not compile",
    }


def test_a_race_is_found_even_if_the_result_is_right(folder):
    loop = "\n#pragma omp parallel for{}\nfor (int i = 0; i < len; i++) t = 9;"
    trials = [
        exported_as(0, PREFIX_SUM + loop.format("")),
        exported_as(1, PREFIX_SUM + loop.format(" private(t)")),
    ]
    [finding] = findings_of(trials, RACE_CHECKED, folder)
    assert (finding.trial.seed, finding.kind) == (0, "the export races")


def test_a_saved_reproduction_runs_by_itself(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    [finding] = findings_of([exported_as(0, "P[0]++;")], "gcc", folder)
    save(finding, tmp_path)
    assert subprocess.run(["sh", tmp_path / "run.sh"]).returncode == 0  # it exports anew, and rightly
    assert len((tmp_path / "exported.out").read_text().split()) == 13
