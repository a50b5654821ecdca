"""Seeing a model's request where it leaves: in httpx, httpx2, requests, aiohttp and botocore.

A watcher is shown each POST of a JSON object. It lets that pass the seal, changed or not, or
answers it. A request that it leaves alone is for the seal to judge.
"""

import asyncio
import contextlib
import copy
import datetime
import functools
import io
import json
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...protocol.calls import HttpRequest, HttpResponse
from ...protocol.rows import Json
from ..seal.passes import passing
from ..seal.patching import when_imported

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
    """Show the watcher each request of this process. Returns the undoing."""
    _install()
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


def keep_to_watched_clients() -> None:
    """Have Gemini's async client use httpx. A request of aiohttp can be seen, but not answered."""
    when_imported("google.genai._api_client", lambda api: setattr(api, "has_aiohttp", False))


@functools.cache
def _install() -> None:
    when_imported("httpx", _wrap_httpx)
    when_imported("httpx2", _wrap_httpx)
    when_imported("requests", _wrap_requests)
    when_imported("botocore.endpoint", _wrap_botocore)


def _route(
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
        with _going_out():
            return send_copy(http._replace(body=other))

    return _watchers[-1](Leaving(http, keys, send))


def _released(route: Route) -> Route:
    return route.hold() if route.hold else route


@contextlib.contextmanager
def _going_out(route: Route | None = None) -> Iterator[None]:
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


def _with_path(url: object, http: HttpRequest) -> str:
    return urlsplit(str(url))._replace(path=http.path).geturl()


def _encoded(http: HttpRequest) -> bytes:
    return json.dumps(http.body).encode()


def _headers_of(response: HttpResponse) -> dict[str, str]:
    # OpenAI's and Anthropic's clients would wait, and ask again for the same recorded error.
    return {"content-type": response.content_type, "x-should-retry": "false"}


def _kept(status: int, headers: Mapping[str, str], data: bytes) -> HttpResponse:
    return HttpResponse(status, headers.get("content-type", ""), data)


class _Tee:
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


def _wrap_httpx(httpx: Any) -> None:
    real_send, real_asend = httpx.Client.send, httpx.AsyncClient.send

    class TeedStream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, stream: Any, tee: _Tee) -> None:
            self._stream, self._tee = stream, tee

        def __iter__(self) -> Iterator[bytes]:
            return self._tee.through(self._stream)

        async def __aiter__(self) -> AsyncIterator[bytes]:
            pieces = aiter(self._stream)
            while True:
                with self._tee.reading():
                    piece = await anext(pieces, None)
                if piece is None:
                    break
                self._tee.pieces.append(piece)
                yield piece
            self._tee.end()

        def close(self) -> None:
            with self._tee.reading():
                self._stream.close()
            self._tee.end()

        async def aclose(self) -> None:
            with self._tee.reading():
                await self._stream.aclose()
            self._tee.end()

    def route_of(request: Any, send: Callable[[Any], Any]) -> Route | None:
        content = request.content if isinstance(request.stream, httpx.ByteStream) else None
        url, headers = str(request.url), request.headers
        return _route(
            request.method, url, headers, content, lambda http: kept(send(edited(request, http)))
        )

    def edited(request: Any, http: HttpRequest | None) -> Any:
        if http is None:
            return request
        headers = [each for each in request.headers.raw if each[0].lower() != b"content-length"]
        url, extensions = _with_path(request.url, http), request.extensions
        return httpx.Request(
            "POST", url, headers=headers, content=_encoded(http), extensions=extensions
        )

    def kept(response: Any) -> HttpResponse:
        return _kept(response.status_code, response.headers, response.content)

    def answered(request: Any, given: HttpResponse, route: Route) -> Any:
        route.done(given, None)
        headers = _headers_of(given)
        response = httpx.Response(
            given.status, headers=headers, content=given.data, request=request
        )
        response.elapsed = datetime.timedelta()
        return response

    def teed(response: Any, route: Route) -> Any:
        def decoded(raw: bytes) -> HttpResponse:
            return kept(httpx.Response(response.status_code, headers=response.headers, content=raw))

        if response.is_closed:
            route.done(kept(response), None)
        else:
            response.stream = TeedStream(response.stream, _Tee(route, decoded))
        return response

    @functools.wraps(real_send)
    def send(client: Any, request: Any, **options: Any) -> Any:
        whole = {**options, "stream": False}
        if not (route := route_of(request, lambda other: real_send(client, other, **whole))):
            return real_send(client, request, **options)
        if given := (route := _released(route)).response:
            return answered(request, given, route)
        with _going_out(route):
            response = real_send(client, edited(request, route.request), **options)
        return teed(response, route)

    @functools.wraps(real_asend)
    async def asend(client: Any, request: Any, **options: Any) -> Any:
        def send_copy(other: Any) -> Any:
            sending = real_asend(client, other, **{**options, "stream": False})
            return asyncio.run_coroutine_threadsafe(sending, loop).result()

        if not (route := route_of(request, send_copy)):
            return await real_asend(client, request, **options)
        if route.hold:
            loop = asyncio.get_running_loop()
            route = await asyncio.to_thread(route.hold)
        if route.response:
            return answered(request, route.response, route)
        with _going_out(route):
            response = await real_asend(client, edited(request, route.request), **options)
        return teed(response, route)

    httpx.Client.send, httpx.AsyncClient.send = send, asend


class _TeedRaw:
    """Stands for a response of urllib3, from which requests and botocore read a stream."""

    def __init__(self, raw: Any, route: Route) -> None:
        self._raw = raw
        self._tee = _Tee(route, functools.partial(_kept, raw.status, raw.headers))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._raw, name)

    def stream(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        return self._tee.through(self._raw.stream(*args, **kwargs))

    def read(self, amt: int | None = None, *args: Any, **kwargs: Any) -> bytes:
        with self._tee.reading():
            piece: bytes = self._raw.read(amt, *args, **kwargs)
        self._tee.pieces.append(piece)
        if amt is None or (amt and not piece):
            self._tee.end()
        return piece

    def readinto(self, buffer: Any) -> int:
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def close(self) -> None:
        self._raw.close()
        self._tee.end()


def _raw_response(given: HttpResponse) -> Any:
    from urllib3 import HTTPResponse

    data = io.BytesIO(given.data)
    return HTTPResponse(data, _headers_of(given), given.status, preload_content=False)


def _wrap_requests(requests: Any) -> None:
    real_send = requests.Session.send

    def edited(request: Any, http: HttpRequest | None) -> Any:
        if http is None:
            return request
        request = request.copy()
        request.url, request.body = _with_path(request.url, http), _encoded(http)
        request.prepare_content_length(request.body)
        return request

    def kept(response: Any) -> HttpResponse:
        return _kept(response.status_code, response.headers, response.content)

    @functools.wraps(real_send)
    def send(session: Any, request: Any, **options: Any) -> Any:
        def send_copy(http: HttpRequest) -> HttpResponse:
            return kept(real_send(session, edited(request, http), **options))

        route = _route(request.method, request.url, request.headers, request.body, send_copy)
        if not route:
            return real_send(session, request, **options)
        if given := (route := _released(route)).response:
            route.done(given, None)
            return requests.adapters.HTTPAdapter().build_response(request, _raw_response(given))
        with _going_out(route):
            response = real_send(session, edited(request, route.request), **options)
        if options.get("stream"):
            response.raw = _TeedRaw(response.raw, route)
        else:
            route.done(kept(response), None)
        return response

    requests.Session.send = send


def _wrap_botocore(endpoints: Any) -> None:
    """`make_request` comes before signing, so a changed request is signed anew."""
    real_make = endpoints.Endpoint.make_request

    def edited(request: Json, http: HttpRequest | None) -> Json:
        if http is None:
            return request
        own = {name: copy.copy(request[name]) for name in ("headers", "context")}
        place = {"url": _with_path(request["url"], http), "url_path": http.path}
        return {**request, **own, **place, "body": _encoded(http)}

    def parsed(response: Any, operation: Any) -> tuple[Any, Any]:
        parser = endpoints.parsers.create_parser(operation.metadata["protocol"])
        fields = endpoints.convert_to_response_dict(response, operation)
        return response, parser.parse(fields, operation.output_shape)

    def kept(response: Any) -> HttpResponse:
        return _kept(response.status_code, response.headers, response.content)

    @functools.wraps(real_make)
    def make_request(endpoint: Any, operation: Any, request: Json) -> Any:
        def send_copy(http: HttpRequest) -> HttpResponse:
            return kept(real_make(endpoint, operation, edited(request, http))[0])

        url, headers = request["url"], request["headers"]
        if not (route := _route(request["method"], url, headers, request["body"], send_copy)):
            return real_make(endpoint, operation, request)
        if given := (route := _released(route)).response:
            route.done(given, None)
            raw = _raw_response(given)
            make_response = sys.modules["botocore.awsrequest"].AWSResponse
            return parsed(make_response(url, given.status, raw.headers, raw), operation)
        with _going_out(route):
            response, fields = real_make(endpoint, operation, edited(request, route.request))
        streams = operation.has_streaming_output or operation.has_event_stream_output
        if streams and response.status_code < HTTPStatus.MULTIPLE_CHOICES:
            response.raw = _TeedRaw(response.raw, route)
            teed = parsed(response, operation)[1]
            return response, {**teed, "ResponseMetadata": fields["ResponseMetadata"]}
        route.done(kept(response), None)
        return response, fields

    endpoints.Endpoint.make_request = make_request
