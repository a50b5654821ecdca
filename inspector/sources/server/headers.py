"""The headers that the user gives for an Agent Server."""

import os
from collections.abc import Iterable, Mapping

from inspector.errors import Refusal

KEY_VARIABLE = "INSPECTOR_API_KEY"
HEADERS_VARIABLE = "INSPECTOR_HEADERS"


def parse_headers(lines: Iterable[str]) -> dict[str, str]:
    pairs = [line.partition("=") for line in lines if line.strip()]
    if not all(equals for _, equals, _ in pairs):
        # What was typed may be a key, so it is not repeated.
        raise Refusal("A header has no `=`.", "Write NAME=VALUE.")
    return {name.strip().lower(): value for name, _, value in pairs}


def headers_of_environment() -> dict[str, str]:
    lines = os.environ.get(HEADERS_VARIABLE, "").splitlines()
    return {"x-api-key": os.environ.get(KEY_VARIABLE, ""), **parse_headers(lines)}


def hand_down(headers: Mapping[str, str]) -> None:
    """Set the headers for the addresses that this process and its children will open."""
    if headers:
        lines = [os.environ.get(HEADERS_VARIABLE, ""), *map("=".join, headers.items())]
        os.environ[HEADERS_VARIABLE] = "\n".join(lines)
