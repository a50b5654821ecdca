"""The address of an Agent Server."""

import re
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from inspector.errors import Refusal, Remedy
from inspector.sources.server.headers import KEY_VARIABLE, headers_of_environment
from inspector.storage import Address, Database

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")


class ServerAddress(Address):
    keeps_types = False

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        try:
            parts = urlsplit(url)
            port = f":{parts.port}" if parts.port else ""
        except ValueError:  # Its message repeats the address, password and all.
            raise _invalid() from None
        if not parts.hostname or "@" in parts.path or not url.isprintable():
            raise _invalid()
        if parts.query or parts.fragment:
            raise Refusal(
                "An Agent Server's address has no ? or # in it.",
                "From a link to Studio, take what follows baseUrl=.",
            )
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        self.name = f"{host}{port}"
        self.label = self.identity = f"{parts.scheme}://{self.name}{parts.path.rstrip('/')}"
        given = headers_of_environment()
        if parts.username or parts.password:
            login = unquote(f"{parts.username}:{parts.password or ''}")
            given["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        given |= {name.strip().lower(): value for name, value in headers.items()}
        self.headers = {name: value.strip() for name, value in given.items() if value.strip()}
        for name, value in self.headers.items():
            if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
                raise Refusal(
                    f"A header, or {KEY_VARIABLE}, has a character that HTTP does not allow.",
                    "Look for a line break, a space in its name, or a letter outside ASCII.",
                    Remedy("header", "NAME=VALUE"),
                )

    def open(self) -> Database:
        from inspector.sources.server.database import ServerDatabase

        return ServerDatabase(self)


def _invalid() -> Refusal:
    return Refusal(
        "That is not a valid address of an Agent Server.",
        "Write it like http://127.0.0.1:2024. In a password, write @ as %40 and / as %2F.",
    )
