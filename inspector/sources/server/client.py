"""Requests to one Agent Server. Whatever goes wrong is a `Refusal` that holds no key."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

import httpx
import msgspec

from inspector.errors import Refusal, Remedy
from inspector.sources.server.headers import KEY_VARIABLE
from inspector.storage.database import MAX_BYTES
from inspector.values import one_line

if TYPE_CHECKING:
    from inspector.sources.server.address import ServerAddress

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10.0
ANSWER_SECONDS = 60.0
RESTS = (0.25, 1.0, 3.0)
"""Seconds before each further attempt, unless the server says how long."""
_LONGEST_REST = 30
_AT_ONCE = 6
_BUSY = (429, 502, 503, 504)
_SHORTEST_SECRET = 4


class ServerSaid(Refusal):
    """The server was reached and took the key, but could not do this one thing."""

    def __init__(self, cause: str, status: int) -> None:
        super().__init__(cause, "Its log may say more.")
        self.status = status


class NotAllowed(Refusal):
    pass


class Client:
    def __init__(self, address: "ServerAddress") -> None:
        self._label, self._headers = address.label, address.headers
        is_encrypted = address.label.startswith("https:")
        try:
            self._http = httpx.Client(
                base_url=address.label,
                headers=address.headers,
                timeout=httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS),
                follow_redirects=False,
                trust_env=is_encrypted,  # A proxy would see the key of a plain request.
                verify=is_encrypted,  # Loading certificates is slow, and nothing redirects.
            )
        except (httpx.InvalidURL, ValueError, OSError, ImportError) as error:
            raise Refusal(f"{self._label} cannot be asked: {self._safe(error)}.") from None

    def read(self, path: str, kind: type[T], body: Any = None) -> T:
        """Send a request that is safe to repeat, and return its answer.

        With a body it is a POST.
        """
        return self._call("GET" if body is None else "POST", path, kind, body, RESTS)

    def change(self, method: str, path: str, body: Any = None) -> Any:
        """Sent only once: an attempt that seemed to fail may have been carried out."""
        return self._call(method, path, object, body, ())

    def pages(self, path: str, kind: type[list[T]], body: dict[str, Any], size: int) -> Iterator[T]:
        for offset in count(0, size):
            page = self.read(path, kind, {**body, "limit": size, "offset": offset})
            yield from page
            if len(page) < size:
                return

    def _call(self, method: str, path: str, kind: type[T], body: Any, rests: Iterable[float]) -> T:
        for rest in (*rests, None):
            try:
                response, data = self._send(method, path, body)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                is_passing = isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError)
                if rest is None or not is_passing or isinstance(error, httpx.ConnectError):
                    raise self._unreached(error) from None
            else:
                if rest is None or response.status_code not in _BUSY:
                    break
                asked = response.headers.get("retry-after", "")
                rest = int(asked) if asked.isdecimal() else rest
                if rest > _LONGEST_REST:
                    break
            time.sleep(rest)
        if not response.is_success:
            raise self._refusal(response, data)
        try:
            return msgspec.json.decode(data or b"null", type=kind)
        except (ValueError, RecursionError) as error:
            raise Refusal(
                f"{self._label} does not answer as an Agent Server does ({self._safe(error)}).",
                "Give the address of its API, such as the one that `langgraph dev` prints.",
            ) from None

    def _send(self, method: str, path: str, body: Any) -> tuple[httpx.Response, bytearray]:
        data = bytearray()
        with self._http.stream(method, path, json=body) as response:
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    raise Refusal(
                        f"An answer of {self._label} is above the limit of {MAX_BYTES >> 20} MB."
                    )
        return response, data

    def _unreached(self, error: Exception) -> Refusal:
        if isinstance(error, httpx.TimeoutException):
            return Refusal(f"{self._label} did not answer in time.", "Try again, or see its log.")
        return Refusal(
            f"No connection to {self._label} ({self._safe(error)}).",
            "Check the server and the address, and try again.",
        )

    def _refusal(self, response: httpx.Response, data: bytearray) -> Refusal:
        status = response.status_code
        if 300 <= status < 400:
            target = response.headers.get("location", "").partition("?")[0]
            return Refusal(
                f"{self._label} redirects to {self._safe(target)}, and no redirect is followed.",
                "If you trust that server, name its address.",
            )
        said = f"{self._label} answered {status}: {self._safe(_detail(data)).rstrip('.') or '…'}."
        if status in (401, 403):
            advice = "Check the key" if self._headers else "Give it a key"
            return NotAllowed(
                said, f"{advice}, in {KEY_VARIABLE} or a header.", Remedy("header", "NAME=VALUE")
            )
        return Refusal(said, "Try again later.") if status in _BUSY else ServerSaid(said, status)

    def _safe(self, said: object) -> str:
        """Return what a server said, without the header values that it may have repeated."""
        text = str(said)
        for secret in (word for value in self._headers.values() for word in value.split()[-1:]):
            text = text.replace(secret, "***") if len(secret) >= _SHORTEST_SECRET else text
        return one_line(text, 200)

    def close(self) -> None:
        self._http.close()


def _detail(data: bytearray) -> str:
    try:
        return str(msgspec.json.decode(data)["detail"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return "" if data.lstrip().startswith(b"<") else data[:10_000].decode(errors="replace")


def side_by_side(ask: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Ask for several items at once, and yield the results in order.

    An error drops the requests that have not begun.
    """
    pool = ThreadPoolExecutor(_AT_ONCE, "agent-server")
    try:
        yield from pool.map(ask, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
