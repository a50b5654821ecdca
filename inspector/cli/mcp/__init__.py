"""`inspector mcp`: the commands as tools for a coding agent."""

import os
from importlib.util import find_spec

import click

from inspector.cli.headers import given_headers
from inspector.cli.options import allow_option, database_argument
from inspector.errors import Refusal
from inspector.sources import open_database
from inspector.sources.server.headers import hand_down


@click.command("mcp")
@database_argument
@click.option(
    "--graph", metavar="GRAPH", help="file.py:name, module:name, or a name in langgraph.json."
)
@click.option("--python", metavar="PATH", help="The interpreter to run it in.")
@click.option(
    "--allow-run", is_flag=True, help="Also offer verify and resume, which run your nodes."
)
@allow_option
def command(
    target: str, graph: str | None, python: str | None, allow_run: bool, allow: tuple[str, ...]
) -> None:
    """Serve the Model Context Protocol on standard input and output.

    A coding agent can then read runs, ask who set a value, and check its own fix. Nothing is ever
    written to a server or in place.

    \b
    Example:
      inspector mcp state.db --allow-run
    """
    if not find_spec("mcp"):
        raise Refusal("The MCP server is an extra.", "Install the inspector with [mcp].")
    if target.startswith("saver:") and not allow_run:
        raise Refusal("Reading through a saver runs its code.", "Add --allow-run.")
    hand_down(given_headers())
    open_database(target).close()  # So that a wrong address fails now, and not at each call.
    from inspector.cli.mcp.server import make_server

    os.environ.pop("INSPECTOR_ALLOW", None)  # It was set for the user's own work, not an agent's.
    code = {"graph": graph, "python": python, "allow": list(allow)}
    make_server(target, code if allow_run else None).run()
