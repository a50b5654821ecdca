"""`inspector dap`."""

import click

from inspector.cli.headers import given_headers, header_option
from inspector.cli.options import reveal_option
from inspector.sources.server.headers import hand_down


@click.command("dap")
@header_option
@reveal_option
def command() -> None:
    """Serve an editor, by the Debug Adapter Protocol.

    The editor starts it, and talks to it on standard input and output. Its launch request names
    the database, and may have thread, at, graph, python and allowRun.

    \b
    Example:
      inspector dap
    """
    from inspector.dap.adapter import serve

    hand_down(given_headers())
    serve()
