"""`--header`, which every command that names a database takes."""

import click

from inspector.errors import Refusal

_KEPT = "inspector.headers"


class _Header(click.types.StringParamType):
    envvar_list_splitter = "\n"


def _keep(ctx: click.Context, param: click.Parameter, typed: tuple[str, ...]) -> None:
    pairs = [text.partition("=") for text in typed if text.strip()]
    if not all(equals for _, equals, _ in pairs):
        # What was typed may be a key, so it is not repeated.
        raise Refusal("A header has no `=`.", "Write --header NAME=VALUE.")
    ctx.meta[_KEPT] = {name: value for name, _, value in pairs}


header_option = click.option(
    "--header",
    metavar="NAME=VALUE",
    type=_Header(),
    multiple=True,
    expose_value=False,
    callback=_keep,
    envvar="INSPECTOR_HEADERS",
    help="Send this to the Agent Server that DB names. Repeatable.",
)


def given_headers() -> dict[str, str]:
    headers: dict[str, str] = click.get_current_context().meta.get(_KEPT, {})
    return headers
