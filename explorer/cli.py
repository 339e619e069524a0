"""The `schedtree` command. Each subcommand is a module of `commands`, imported only when it is run."""

import os
from importlib import import_module

import click

from ..model.support.errors import SchedtreeError

_COMMANDS = (
    "open",
    "loops",
    "show",
    "replay",
    "moves",
    "deps",
    "diff",
    "explain",
    "polly",
    "cost",
    "verify",
    "time",
    "tune",
    "sweep",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f".commands.{cmd_name}", __package__).command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args and args[0] in (*_COMMANDS, "-h", "--help", "--version")
        return super().parse_args(ctx, args if named else ["open", *args])

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except SchedtreeError as error:
            click.echo(str(error), err=True)
            ctx.exit(error.exit_status)
        except BrokenPipeError:  # click ends quietly
            raise
        except OSError as error:  # such as a full disk behind standard output
            click.echo(str(error), err=True)
            os._exit(SchedtreeError.exit_status)  # Python would try to write the rest again


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="schedtree", message="schedtree %(version)s")
def cli() -> None:
    """Explore and transform isl schedule trees.

    `schedtree FILE` opens the terminal app. FILE is a program in any supported format, a script with a
    `load` line, or - for standard input.

    Exit status: 0 done, 1 illegal or results differ, 2 bad input or usage.
    """
