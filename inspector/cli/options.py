"""The arguments and options that commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from inspector.cli.headers import given_headers, header_option
from inspector.cli.output import notice
from inspector.errors import Refusal
from inspector.history import STATUSES, History, find_history
from inspector.sources import open_source, parse_address
from inspector.storage import Database, SqliteAddress
from inspector.values.secrets import reveal

F = TypeVar("F", bound=Callable[..., Any])

REF_HELP = "a checkpoint id, its short form, a step number, head or head~N"


def open_for_command(target: str) -> Database:
    """Open a database, and close it when the command ends."""
    address = parse_address(target, given_headers())
    db = click.get_current_context().with_resource(open_source(address))
    for text in db.notices():
        notice(text)
    return db


def open_thread(target: str, thread: str) -> History:
    """Open the thread that the arguments DB and THREAD name."""
    return find_history(open_for_command(target), thread)


def _complete_file(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def complete_thread(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    target = ctx.params.get("target")
    try:
        # A key press should not call a server.
        if not target or not isinstance(address := parse_address(target), SqliteAddress):
            return []
        with address.open() as db:
            threads = [key.thread for key in db.thread_keys(contains=typed, limit=200)]
    except Refusal:
        return []
    return [thread for thread in threads if thread.startswith(typed) and thread.isprintable()]


def database_argument(command: F) -> F:
    argument = click.argument("target", metavar="DB", shell_complete=_complete_file)
    return argument(header_option(command))


thread_argument = click.argument("thread", shell_complete=complete_thread)
allow_option = click.option(
    "--allow",
    metavar="WHAT",
    multiple=True,
    help="Let sealed code use this host, file, folder or program, or all. Repeatable.",
)
at_option = click.option("--at", metavar="REF", help=f"The checkpoint: {REF_HELP}.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
internal_option = click.option("--internal", is_flag=True, help="Include LangGraph's own channels.")
reveal_option = click.option(
    "--reveal",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, param, on: reveal(on),
    help="Show secrets, which are otherwise masked.",
)


def filter_options(command: F) -> F:
    """Add `--status` to a command, and `--match`, `--where` and `--since` for `Filter.of`."""
    options = (
        click.option(
            "--status", type=click.Choice(STATUSES), help="Only threads with this status."
        ),
        click.option(
            "--match",
            default="",
            metavar="TEXT",
            help="Only threads with this in their id, title, error or metadata.",
        ),
        click.option(
            "--where", multiple=True, metavar="KEY=VALUE", help="Only threads with this metadata."
        ),
        click.option(
            "--since", metavar="WHEN", help="Only threads updated since: 2h, 3d, 2026-05-01."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def output_options(command: F) -> F:
    """Add `--json`, which is passed as `as_json`, and `--reveal` to a command."""
    return json_option(reveal_option(command))
