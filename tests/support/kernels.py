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


THREE_FUNCTIONS = """void clear(int n, double *a) {
  for (int i = 0; i < n; i++) a[i] = 0;
}
void smooth(int n, double a[n][n]) {
  for (int i = 0; i < n; i++) a[0][i] = 1;
  double half = 0.5;
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i][j] = half * a[i - 1][j];
}
int find(int n, double *a) {
  for (int i = 0; i < n; i++) if (a[i] > 0) return i;
  return -1;
}
"""
