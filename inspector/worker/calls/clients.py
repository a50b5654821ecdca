"""Putting httpx, httpx2, requests, aiohttp and botocore on the wire."""

import asyncio
import contextlib
import copy
import datetime
import functools
import io
import json
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from ...protocol.calls import HttpRequest, HttpResponse
from ...protocol.rows import Json
from ..seal.patching import when_imported
from .wire import Route, Tee, going_out, released, route_for


@functools.cache
def wrap_clients() -> None:
    """Have each of these clients ask the wire's watcher, once it is imported."""
    when_imported("httpx", _wrap_httpx)
    when_imported("httpx2", _wrap_httpx)
    when_imported("requests", _wrap_requests)
    when_imported("aiohttp", _wrap_aiohttp)
    when_imported("botocore.endpoint", _wrap_botocore)


def keep_to_watched_clients() -> None:
    """Have Gemini's async client use httpx. A request of aiohttp can be seen, but not answered."""
    when_imported("google.genai._api_client", lambda api: setattr(api, "has_aiohttp", False))


def _with_path(url: object, http: HttpRequest) -> str:
    return urlsplit(str(url))._replace(path=http.path).geturl()


def _encoded(http: HttpRequest) -> bytes:
    return json.dumps(http.body).encode()


def _headers_of(response: HttpResponse) -> dict[str, str]:
    # OpenAI's and Anthropic's clients would wait, and ask again for the same recorded error.
    return {"content-type": response.content_type, "x-should-retry": "false"}


def _kept(status: int, headers: Mapping[str, str], data: bytes) -> HttpResponse:
    wait = headers.get("retry-after", "")
    seconds = float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None
    return HttpResponse(status, headers.get("content-type", ""), data, seconds)


def _wrap_httpx(httpx: Any) -> None:
    real_send, real_asend = httpx.Client.send, httpx.AsyncClient.send

    class TeedStream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, stream: Any, tee: Tee) -> None:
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
        return route_for(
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
            response.stream = TeedStream(response.stream, Tee(route, decoded))
        return response

    @functools.wraps(real_send)
    def send(client: Any, request: Any, **options: Any) -> Any:
        whole = {**options, "stream": False}
        if not (route := route_of(request, lambda other: real_send(client, other, **whole))):
            return real_send(client, request, **options)
        if given := (route := released(route)).response:
            return answered(request, given, route)
        with going_out(route):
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
        with going_out(route):
            response = await real_asend(client, edited(request, route.request), **options)
        return teed(response, route)

    httpx.Client.send, httpx.AsyncClient.send = send, asend


class _TeedRaw:
    """Stands for a response of urllib3, from which requests and botocore read a stream."""

    def __init__(self, raw: Any, route: Route) -> None:
        self._raw = raw
        self._tee = Tee(route, functools.partial(_kept, raw.status, raw.headers))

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

        route = route_for(request.method, request.url, request.headers, request.body, send_copy)
        if not route:
            return real_send(session, request, **options)
        if given := (route := released(route)).response:
            route.done(given, None)
            return requests.adapters.HTTPAdapter().build_response(request, _raw_response(given))
        with going_out(route):
            response = real_send(session, edited(request, route.request), **options)
        if options.get("stream"):
            response.raw = _TeedRaw(response.raw, route)
        else:
            route.done(kept(response), None)
        return response

    requests.Session.send = send


class _TeedReader:
    """Stands for the reader from which aiohttp's response is read."""

    def __init__(self, reader: Any, tee: Tee) -> None:
        self._reader, self._tee = reader, tee

    def __getattr__(self, name: str) -> Any:
        if name.startswith("iter_"):  # These read through the methods below.
            return functools.partial(getattr(type(self._reader), name), self)
        found = getattr(self._reader, name)
        return functools.partial(self._read, found) if name.startswith("read") else found

    def __aiter__(self) -> Any:
        return type(self._reader).__aiter__(self)

    async def _read(self, method: Any, *args: Any, **kwargs: Any) -> Any:
        with self._tee.reading():
            piece = await method(*args, **kwargs)
        self._tee.pieces.append(piece[0] if isinstance(piece, tuple) else piece)
        if self._reader.at_eof():
            self._tee.end()
        return piece


def _wrap_aiohttp(aiohttp: Any) -> None:
    real_request = aiohttp.ClientSession._request

    def edited(url: Any, options: Json, http: HttpRequest | None) -> tuple[Any, Json]:
        if http is None:
            return url, options
        body = {"json": http.body} if options.get("json") else {"data": _encoded(http)}
        return _with_path(url, http), {**options, **body}

    @functools.wraps(real_request)
    async def request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        async def send(http: HttpRequest) -> HttpResponse:
            url, changed = edited(str_or_url, options, http)
            response = await real_request(session, method, url, **changed)
            return _kept(response.status, response.headers, await response.read())

        loop, content = asyncio.get_running_loop(), options.get("data")
        with contextlib.suppress(TypeError, ValueError):  # The session may know more types.
            content = content or json.dumps(options.get("json"))
        route = route_for(
            method.upper(),
            str(str_or_url),
            dict(options.get("headers") or {}),
            content,
            lambda http: asyncio.run_coroutine_threadsafe(send(http), loop).result(),
        )
        if not route:
            return await real_request(session, method, str_or_url, **options)
        route = await asyncio.to_thread(route.hold) if route.hold else route
        with going_out(route):
            if route.response:
                raise RuntimeError("aiohttp cannot be given a recorded reply.")
            url, changed = edited(str_or_url, options, route.request)
            response = await real_request(session, method, url, **changed)
        tee = Tee(route, functools.partial(_kept, response.status, response.headers))
        response.content = _TeedReader(response.content, tee)
        return response

    aiohttp.ClientSession._request = request


def _wrap_botocore(endpoints: Any) -> None:
    """Watch the requests of Amazon's client.

    `make_request` comes before signing, so a changed request is signed anew.
    """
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
        if not (route := route_for(request["method"], url, headers, request["body"], send_copy)):
            return real_make(endpoint, operation, request)
        if given := (route := released(route)).response:
            route.done(given, None)
            raw = _raw_response(given)
            make_response = sys.modules["botocore.awsrequest"].AWSResponse
            return parsed(make_response(url, given.status, raw.headers, raw), operation)
        with going_out(route):
            response, fields = real_make(endpoint, operation, edited(request, route.request))
        streams = operation.has_streaming_output or operation.has_event_stream_output
        if streams and response.status_code < HTTPStatus.MULTIPLE_CHOICES:
            response.raw = _TeedRaw(response.raw, route)
            teed = parsed(response, operation)[1]
            return response, {**teed, "ResponseMetadata": fields["ResponseMetadata"]}
        route.done(kept(response), None)
        return response, fields

    endpoints.Endpoint.make_request = make_request
