"""The `inspector` command."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from inspector.cli.streams import prepare_streams
from inspector.errors import Refusal, suggest
from inspector.signals import orderly_exit

SECTIONS = {
    "Debug on the screen": ("open", "demo", "record"),
    "Read": ("threads", "history", "show", "diff", "store", "export"),
    "Investigate": ("why", "problems", "blame", "eval", "search", "compare", "stats", "calls"),
    "Run": ("fork", "resume", "run", "verify"),
    "Serve an editor or a coding agent": ("dap", "mcp"),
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
            with _logged(ctx):
                return super().invoke(ctx)
        except Refusal as refusal:
            from inspector.cli.output import refuse

            refuse(refusal)
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(130)


@contextmanager
def _logged(ctx: click.Context) -> Iterator[None]:
    if not (file := ctx.params["debug_log"]):
        yield
        return
    from inspector import debug_log

    debug_log.start(file)
    try:
        yield
    except click.exceptions.Exit as ending:
        debug_log.log.debug("%s exits with %d", ctx.invoked_subcommand, ending.exit_code)
        raise
    except BaseException as error:
        debug_log.log.debug("%s does not finish", ctx.invoked_subcommand)
        debug_log.note_exception(error)
        raise
    debug_log.log.debug("%s exits with 0", ctx.invoked_subcommand)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="langgraph-inspector", prog_name="inspector")
@click.option(
    "--debug-log",
    metavar="FILE",
    envvar="INSPECTOR_DEBUG_LOG",
    help="Add to a log for a bug report. It holds no value, address or secret.",
)
def cli(debug_log: str | None) -> None:
    """A time-travel debugger for LangGraph checkpoint databases.

    \b
    Examples:
      inspector demo
      inspector open state.db
    """


def main() -> None:
    # Reading makes many objects and few cycles, so the collector's usual pace is wasted on it.
    gc.set_threshold(50_000)
    prepare_streams()
    with orderly_exit():
        try:
            # On Windows, click would expand `*` and `$x` in expressions and values.
            cli(prog_name="inspector", windows_expand_args=False)
        finally:
            sys.stdout.flush()  # While a failure can still set the exit status.
