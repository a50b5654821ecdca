"""`--header`, which every command that names a database takes."""

import click

from inspector.sources.server.headers import parse_headers

_KEPT = "inspector.headers"


def _keep(ctx: click.Context, param: click.Parameter, typed: tuple[str, ...]) -> None:
    ctx.meta[_KEPT] = parse_headers(typed)


header_option = click.option(
    "--header",
    metavar="NAME=VALUE",
    multiple=True,
    expose_value=False,
    callback=_keep,
    help="Send this to the Agent Server that DB names. Repeatable.",
)


def given_headers() -> dict[str, str]:
    headers: dict[str, str] = click.get_current_context().meta.get(_KEPT, {})
    return headers
