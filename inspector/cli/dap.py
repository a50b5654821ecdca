"""`inspector dap`."""

import click

from inspector.cli.options import reveal_option


@click.command("dap")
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

    serve()
