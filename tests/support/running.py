"""Helpers for the tests that compile and run regions."""

import time
from pathlib import Path

QUICK = {"compiler": "gcc", "flags": "-O0"}
# Compilers leave it walking down the columns, one slow division after another.
COLUMNS = """void smooth(int n, float in[n][n], float out[n][n])
{
  float state;
#pragma scop
  for (int x = 0; x < n; x++) {
    state = 0;
    for (int y = 0; y < n; y++) {
      state = state / 3 + in[y][x];
      out[y][x] = state;
    }
  }
#pragma endscop
}
"""


def processes_naming(text):
    """Those with the text in their command line, after a moment for them to end."""
    for _ in range(100):
        if not (found := processes_now(text)):
            break
        time.sleep(0.05)
    return found


def processes_now(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            line = path.read_bytes().decode(errors="replace")
        except OSError:
            continue
        found += [line] * (str(text) in line)
    return found
