"""Small C regions for tests."""

import pytest

import schedtree

ARRAYS = "double A[n][n], double B[n][n], double C[n][n], double u[n], double v[n], double w[n]"


def load_region(folder, region, locals=""):
    path = folder / "kernel.c"
    path.write_text(
        f"void kernel(int n, {ARRAYS})\n{{\n{locals}\n#pragma scop\n{region}\n#pragma endscop\n}}\n"
    )
    return schedtree.load(path)


def refused(session, step):
    """The refusal of an illegal step, which has to leave the session as it was."""
    before = session.history.current
    with pytest.raises(schedtree.IllegalStep) as caught:
        session.apply(step)
    assert session.history.current is before
    return caught.value
