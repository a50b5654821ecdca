"""`inspector open`."""

from typing import Any

import click

from inspector.cli.options import at_option, complete_thread, database_argument, reveal_option
from inspector.tui.launch import Options, open_screen


@click.command("open")
@database_argument
@click.option("--thread", metavar="T", shell_complete=complete_thread, help="Start on this thread.")
@at_option
@click.option("--graph", help="file.py:name, module:name, or a name in langgraph.json.")
@click.option("--python", metavar="PATH", help="The interpreter that runs the graph.")
@click.option("--into", metavar="DB", help="Store forks in this database.")
@click.option("--write", is_flag=True, help="Allow forks to be stored on a PostgreSQL server.")
@click.option(
    "--theme",
    type=click.Choice(["dark", "light"]),
    default="dark",
    envvar="INSPECTOR_THEME",
    show_envvar=True,
)
@reveal_option
def command(target: str, **options: Any) -> None:
    """Open the debugger on a database.

    No code is loaded or run until you ask for it. Press ? for the keys.

    \b
    Example:
      inspector open state.db --thread refund-4812
    """
    open_screen(target, Options(**options))
