"""`inspector open`."""

import sys
from datetime import UTC, datetime
from typing import Any

import click

from inspector.cli.headers import given_headers, header_option
from inspector.cli.options import allow_option, at_option, complete_thread, reveal_option
from inspector.cli.output import print_table
from inspector.errors import Refusal
from inspector.history.wording import age
from inspector.sources import parse_address
from inspector.storage import Address
from inspector.tui.launch import Options, open_screen, rest_the_collector


@click.command("open")
@click.argument("target", metavar="[DB]", required=False, type=click.Path(readable=False))
@click.option("--thread", metavar="T", shell_complete=complete_thread, help="Start on this thread.")
@at_option
@click.option("--graph", help="file.py:name, module:name, or a name in langgraph.json.")
@click.option("--python", metavar="PATH", help="The interpreter that runs the graph.")
@allow_option
@click.option("--into", metavar="DB", help="Store forks in this database.")
@click.option("--write", is_flag=True, help="Allow forks on a PostgreSQL or Agent Server.")
@click.option(
    "--theme",
    type=click.Choice(["dark", "light"]),
    default="dark",
    envvar="INSPECTOR_THEME",
    show_envvar=True,
)
@header_option
@reveal_option
def command(target: str | None, **options: Any) -> None:
    """Open the debugger on a database.

    Without DB, it looks in and under this folder for what `langgraph dev`, `inspector record` or
    a SQLite saver has stored.

    No code is loaded or run until you ask for it. Press ? for the keys.

    \b
    Examples:
      inspector open
      inspector open state.db --thread refund-4812
    """
    rest_the_collector()
    source = _find_source() if target is None else parse_address(target, given_headers())
    open_screen(source, Options(**options))


def _find_source() -> Address:
    from inspector.sources.discovery import find_sources

    found = find_sources()
    if not found:
        raise Refusal(
            "No runs were found in or under this folder.",
            "Run your graph under `langgraph dev`, or as `inspector record -- python app.py`."
            " Or name its database: `inspector open DB`. `inspector demo` has runs to try.",
        )
    if len(found) == 1:
        return found[0].address
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        labels = ", ".join(source.address.label for source in found)
        raise Refusal(f"There are several sources here: {labels}.", "Name one: inspector open DB")
    rows = [
        (str(number), source.address.label, source.kind, _age(source.written))
        for number, source in enumerate(found, 1)
    ]
    print_table(("", "source", "kind", "written"), rows)
    return found[click.prompt("Open", 1, type=click.IntRange(1, len(found))) - 1].address


def _age(written: float) -> str:
    return age(datetime.fromtimestamp(written, UTC).isoformat())
