"""The entry point. It imports next to nothing before Ctrl-C is set to end the process without a traceback."""

import atexit
import gc
import signal
import sys


def main() -> None:
    # Python's own handler would also wait for isl to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make many objects and next to no garbage, and what is left at the end needs no collecting.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from .cli import cli

    cli(prog_name="schedtree")
