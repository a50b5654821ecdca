"""Seeing a model's request where it leaves, whichever HTTP client sends it.

A watcher is shown each POST of a JSON object. It lets that pass the seal, changed or not, or
answers it. A request that it leaves alone is for the seal to judge.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...protocol.calls import HttpRequest, HttpResponse
from ...protocol.rows import Json
from ..seal.passes import passing

_KEY_HEADER = re.compile(r"authorization|key|token", re.IGNORECASE)


class Leaving(NamedTuple):
    """A request that is about to leave."""

    http: HttpRequest
    keys: list[str]
    """The credentials in its headers, which an error may quote."""
    send_copy: Callable[[Json], HttpResponse]
    """Send it with another body, and wait. Any thread may, but an async client's event loop."""


class Route(NamedTuple):
    """What is to become of a request."""

    done: Callable[[HttpResponse | None, BaseException | None], None]
    """Called once: when the response has been read, or with what was raised."""
    request: HttpRequest | None = None
    """To send in its place."""
    response: HttpResponse | None = None
    """To hand to the client. Then nothing is sent."""
    hold: "Callable[[], Route] | None" = None
    """Blocks, and returns the route to take. It runs outside an async client's event loop."""


WireWatcher = Callable[[Leaving], Route | None]


class _Unsent(BaseException):
    """Carries a request out of the client that made it. No retry catches it."""


_watchers: list[WireWatcher] = []
_dry: ContextVar[bool] = ContextVar("sends_nothing", default=False)
_routed: ContextVar[bool] = ContextVar("is_routed", default=False)


def watch_wire(watcher: WireWatcher) -> Callable[[], None]:
    """Show the watcher each request of the wrapped clients. Returns the undoing."""
    _watchers.append(watcher)
    return lambda: _watchers.remove(watcher)


def unsent_request(make: Callable[[], object]) -> HttpRequest | None:
    """Return the first request that a function makes, at which it is stopped."""
    token = _dry.set(True)
    try:
        make()
    except _Unsent as unsent:
        request: HttpRequest | None = unsent.args[0]
        return request
    except Exception:
        return None
    finally:
        _dry.reset(token)
    return None


def route_for(
    method: str | None,
    url: str,
    headers: Mapping[str, Any],
    content: object,
    send_copy: Callable[[HttpRequest], HttpResponse],
) -> Route | None:
    """Ask the watcher about a request, but not about a redirect or a client inside a client."""
    if not _watchers or _routed.get():
        return None
    body = None
    if method == "POST" and isinstance(content, bytes | str) and content[:1] in ("{", b"{"):
        with contextlib.suppress(ValueError, RecursionError):
            body = json.loads(content)
    http = HttpRequest(urlsplit(url).path, body) if body else None
    if _dry.get():
        raise _Unsent(http)
    if http is None:
        return None
    keys = [str(headers[name]).rpartition(" ")[2] for name in headers if _KEY_HEADER.search(name)]

    def send(other: Json) -> HttpResponse:
        with going_out():
            return send_copy(http._replace(body=other))

    return _watchers[-1](Leaving(http, keys, send))


def released(route: Route) -> Route:
    """Wait as long as a request is held, and return its route."""
    return route.hold() if route.hold else route


@contextlib.contextmanager
def going_out(route: Route | None = None) -> Iterator[None]:
    """Give the request that is sent inside the seal's pass, and tell the route of a failure."""
    token = _routed.set(True)
    try:
        with passing():
            yield
    except BaseException as error:
        if route:
            route.done(None, error)
        raise
    finally:
        _routed.reset(token)


class Tee:
    """Collects a response as its client reads it, and reports it once."""

    def __init__(self, route: Route, whole: Callable[[bytes], HttpResponse]) -> None:
        self._done: Any = route.done
        self._whole = whole
        self.pieces: list[bytes] = []

    def through(self, source: Iterable[bytes]) -> Iterator[bytes]:
        pieces = iter(source)
        while True:
            with self.reading():
                piece = next(pieces, None)
            if piece is None:
                break
            self.pieces.append(piece)
            yield piece
        self.end()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """HTTP/2 and TLS also write while they read."""
        try:
            with passing():
                yield
        except BaseException as error:
            self.end(error)
            raise

    def end(self, error: BaseException | None = None) -> None:
        done, self._done = self._done, None
        if done is None:
            return
        try:
            response = None if error else self._whole(b"".join(self.pieces))
        except Exception as undecodable:  # It was compressed, and its reader stopped half way.
            response, error = None, undecodable
        done(response, error)
