"""A line on the terminal that shows how far a command has come."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


@contextmanager
def progress_line() -> Iterator[Callable[[str, float], None] | None]:
    """Gives a function of a text and a fraction, or None if standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    try:
        yield _show_progress
    finally:
        click.echo("\r\x1b[K", err=True, nl=False)


def _show_progress(text: str, fraction: float) -> None:
    width = shutil.get_terminal_size().columns - 1
    click.echo(f"\r\x1b[K{f'{fraction:4.0%} {text}'[:width]}", err=True, nl=False)
