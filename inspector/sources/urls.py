"""The URL of a database server, which holds a password and may hold options of our own."""

import re
from collections.abc import Mapping
from urllib.parse import unquote, unquote_plus

from inspector.errors import Refusal

_URL = re.compile(r"([^:]+)://(?:([^/?#@]*)@)?([^/?#@]+)(?:/([^?#@]*))?(?:\?([^#@]*))?")
# A password with a slash and no @ after it would pass for a port.
_HOST = re.compile(r"(\[[^\]]+\]|[^:]+)(:\d{1,5})?")
_SECRET_OPTION = re.compile("password|secret|token|authmechanismproperties", re.IGNORECASE)


class ServerUrl:
    """A database server's URL, whose password is never shown.

    `own` has the default of each option that the driver is not to see.
    """

    def __init__(self, text: str, kind: str, own: Mapping[str, str]) -> None:
        parts = _URL.fullmatch(text) if text.isprintable() else None
        if not parts or not all(map(_HOST.fullmatch, parts[3].split(","))):
            raise Refusal(
                f"That is not a valid {kind} address.",
                "Write SCHEME://user:password@host:port/database."
                " In a password, write @ as %40 and / as %2F.",
            )
        scheme, login, hosts, path, query = (part or "" for part in parts.groups())
        user, _, password = login.partition(":")
        pairs = [option.partition("=")[::2] for option in query.split("&") if option]
        chosen = {name: unquote_plus(value) for name, value in pairs if name in own}
        self.options = {**own, **chosen}
        self.database = unquote(path)
        ours = "&".join(f"{name}={value}" for name, value in sorted(pairs) if name in own)
        theirs = "&".join(f"{name}={value}" for name, value in pairs if name not in own)
        scheme = scheme.lower()
        self.label = f"{scheme}://{user and f'{user}@'}{hosts}/{path}{ours and f'?{ours}'}"
        self.for_driver = f"{scheme}://{login and f'{login}@'}{hosts}/{path}?{theirs}".rstrip("?")
        secrets = [password, *(value for name, value in pairs if _SECRET_OPTION.search(name))]
        self._secrets = {spelled for s in secrets for spelled in (s, unquote(s)) if spelled}

    def safe(self, said: object) -> str:
        """Return what a driver or a server said, on one line and without a password."""
        text = str(said)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return " ".join(text.split()).rstrip(".")
