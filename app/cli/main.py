"""The `ballotbank` command."""

import sys
from importlib import import_module

import typer

from app.cli.exits import LEGEND, errors_as_exits

# By heading in the help: each command, and its file in app.cli.commands.
_COMMANDS = {
    "Operate": {"serve": "service", "worker": "service", "migrate": "store"},
}


def build(only: str | None = None) -> typer.Typer:
    """If `only` names a command, no other is imported, so that each starts as fast as it can."""
    cli = typer.Typer(
        help="Measure whether a verifier helps or harms a self-consistency vote.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    cli.callback()(lambda: None)
    known = any(only in commands for commands in _COMMANDS.values())
    for heading, commands in _COMMANDS.items():
        for name, file in commands.items():
            if name == only or not known:
                function = getattr(import_module(f"app.cli.commands.{file}"), name.replace("-", "_"))
                cli.command(name, rich_help_panel=heading, epilog=LEGEND)(errors_as_exits()(function))
    return cli


def main() -> None:
    build(next(iter(sys.argv[1:]), None))(prog_name="ballotbank")
