"""Loading, exporting and running small C files."""

import subprocess

import islpy as isl

import schedtree

STRICT = ["-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas"]
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def function(region, arguments="int n, double *restrict A", before="", after="", top=""):
    return f"{top}\nvoid kernel({arguments})\n{{\n{before}\n#pragma scop\n{region}\n#pragma endscop\n{after}\n}}\n"


def load(folder, text, *cflags, scop=0):
    path = folder / "kernel.c"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return schedtree.load(path, cflags=list(cflags), scop=scop)


def accesses(statement):
    """By mode, within the domain."""
    found = {}
    for access in statement.accesses:
        relation = isl.UnionMap.from_map(access.relation.intersect_domain(statement.domain))
        found[access.mode.value] = found.get(access.mode.value, isl.UnionMap("{ }")).union(relation)
    return found


def has_access(statement, mode, relation):
    """Whether that is all that the statement accesses in this mode."""
    expected = isl.UnionMap(relation).intersect_domain(isl.UnionSet.from_set(statement.domain))
    return accesses(statement).get(mode, isl.UnionMap("{ }")).is_equal(expected)


def output_of(folder, text, *flags):
    """What a program prints."""
    source, binary = folder / "program.c", folder / "program"
    source.write_bytes(text.encode("utf-8", "surrogateescape"))
    built = subprocess.run(["gcc", source, *flags, "-lm", "-o", binary], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    ran = subprocess.run([binary], capture_output=True, text=True, timeout=60)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout + ran.stderr


def announcing(exported):
    """An export that prints a `!` whenever a run-time test fails."""
    assert exported.count("} else {\n") == 1
    return exported.replace("} else {\n", "} else {\n__builtin_putchar('!');\n")
