"""Real Polly 19: export a program's regions, and build the program again from edited ones."""

import os
import shutil
import subprocess

import pytest

POLLY_IS_MISSING = not (shutil.which("opt-19") and shutil.which("clang-19")) and not os.environ.get("CI")
needs_polly = pytest.mark.skipif(POLLY_IS_MISSING, reason="needs clang-19, llvm-19 and libpolly-19-dev")

# Debian keeps each release in a folder of its own.
NEWEST_CLANG = shutil.which("clang-22") or shutil.which("/usr/lib/llvm-22/bin/clang")
CLANGS = [
    pytest.param("clang-19", marks=needs_polly, id="19"),
    pytest.param(
        NEWEST_CLANG, marks=pytest.mark.skipif(not NEWEST_CLANG, reason="needs clang-22 with Polly"), id="22"
    ),
]


def run(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr.partition("PLEASE submit")[0][-2000:]
    return done


class Polly:
    """`flags` go to clang, `options` to opt, and `others` are further files to link."""

    def __init__(self, source, folder, flags=(), options=(), others=(), llvm_names=True):
        self.folder, self.ir, self.others = folder, folder / "canonical.ll", (*flags, *others)
        plain = ("-O0", "-Xclang", "-disable-O0-optnone", "-fno-discard-value-names", "-ffp-contract=off")
        run("clang-19", *plain, *flags, "-S", "-emit-llvm", source, "-o", folder / "plain.ll")
        run("opt-19", "-polly-canonicalize", folder / "plain.ll", "-S", "-o", self.ir)
        self.options = (f"-polly-use-llvm-names={int(llvm_names)}", "-polly-process-unprofitable", *options)
        self.options += (f"-polly-import-jscop-dir={folder}",)

    def printed(self, *passes):
        return run("opt-19", self.ir, *self.options, *passes, "-disable-output").stdout

    def export(self):
        self.printed("-polly-export-jscop")
        return sorted(self.folder.glob("*.jscop"))

    def imported(self, *options):
        """Polly's AST for the files `*.jscop.new`, and what the program built from them prints."""
        reading = ("-polly-import-jscop-postfix=new", "-polly-import-jscop", *options)
        built = self.folder / "new.ll"
        run("opt-19", self.ir, *self.options, *reading, "-polly-codegen", "-S", "-o", built)
        assert "polly.start" in built.read_text()
        return self.printed(*reading, "-polly-print-ast"), self.output(built)

    def output(self, ir=None):
        run("clang-19", "-w", ir or self.ir, *self.others, "-lm", "-o", self.folder / "program")
        done = run(self.folder / "program")
        return done.stdout + done.stderr
