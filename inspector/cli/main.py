"""The `inspector` command."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from inspector.errors import Refusal, suggest

SECTIONS = {
    "Debug on the screen": ("open", "demo"),
    "Read": ("threads", "history", "show", "diff", "store", "export"),
    "Investigate": ("problems", "blame", "eval", "search", "compare", "stats"),
    "Run": ("fork", "resume", "run", "verify"),
}
COMMANDS = [name for names in SECTIONS.values() for name in names]


class Commands(click.Group):
    """Imports only the command that is called, and turns a `Refusal` into exit status 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"inspector.cli.{cmd_name}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name = args[0]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            if any(mark in name for mark in "./="):  # An address, which may hold a password.
                ctx.fail("A command comes first. To look inside a database: inspector open DB")
            ctx.fail(f"There is no command {name!r}. {suggest(name, COMMANDS, most=20)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:8}", c.get_short_help_str(70)) for name, c in commands if c]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()  # So that a closed pipe fails here, where click keeps it quiet.
        except Refusal as refusal:
            from inspector.cli.output import refuse

            refuse(refusal)
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(130)
        return result


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="langgraph-inspector", prog_name="inspector")
def cli() -> None:
    """A time-travel debugger for LangGraph checkpoint databases.

    \b
    Examples:
      inspector demo
      inspector open state.db
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    cli(prog_name="inspector")
