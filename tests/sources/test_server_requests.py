"""Keys, errors, timeouts and retries, against small servers on loopback."""

import json
import os
import socket
import threading
from base64 import b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from inspector import api
from inspector.errors import Refusal
from inspector.sources import parse_address
from inspector.sources.server import client
from tests.support.dap import Editor, Refused
from tests.test_mcp import served

KEY = "lsv2-very-secret"
NO_THREADS = 200, {}, b"[]"
SILENCE, HANG_UP = "silence", "hang up"


@pytest.fixture
def serve(monkeypatch):
    """A server that gives these answers in turn, and then the last. It keeps what it is sent."""
    monkeypatch.setattr(client, "RESTS", (0, 0, 0))
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            answers, asked = self.server.answers, self.server.asked
            answer = answers[min(len(asked), len(answers) - 1)]
            asked.append({name.lower(): value for name, value in self.headers.items()})
            if answer == SILENCE:
                over.wait()
            elif answer != HANG_UP:
                status, headers, body = answer
                self.send_response(status)
                for name, value in {**headers, "content-length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ExitStack() as stack:

        def start(*answers):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.answers, server.asked = answers or [NO_THREADS], []
            server.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start
        over.set()


def sent(server, name):
    values = {headers.get(name) for headers in server.asked}
    server.asked.clear()
    return values


def test_only_a_key_that_is_given_for_it_is_sent(serve, inspector):
    server = serve()
    others = dict.fromkeys(("LANGSMITH_API_KEY", "LANGGRAPH_API_KEY", "LANGCHAIN_API_KEY"), KEY)
    assert inspector("threads", server.url, "--json", env=others).json == []
    assert sent(server, "x-api-key") == {None}
    inspector("threads", server.url, env={"INSPECTOR_API_KEY": KEY})
    assert sent(server, "x-api-key") == {KEY}
    inspector("threads", server.url, "--header", f"Authorization=Bearer {KEY}==")
    assert sent(server, "authorization") == {f"Bearer {KEY}=="}
    inspector("threads", server.url, "--header=B=3", env={"INSPECTOR_HEADERS": "a=1\nb=2"})
    assert (server.asked[0]["a"], sent(server, "b")) == ("1", {"3"})
    said = inspector("show", server.url.replace("//", f"//me:{KEY}@"), "latest").stderr
    assert sent(server, "authorization") == {f"Basic {b64encode(f'me:{KEY}'.encode()).decode()}"}
    assert f"{server.url} has no threads" in said


async def test_a_header_reaches_every_front_end(serve, inspector, monkeypatch):
    server, header = serve(), f"--header=x-team={KEY}"
    assert "needs a terminal" in inspector("open", server.url, header).stderr
    assert sent(server, "x-team") == {KEY}
    api.open(server.url, headers={"x-team": KEY}).close()
    assert sent(server, "x-team") == {KEY}

    monkeypatch.setenv("INSPECTOR_API_KEY", KEY)
    async with served(server.url, header) as (ask, _):
        server.asked.clear()
        await ask("threads")
    assert (server.asked[0]["x-api-key"], sent(server, "x-team")) == (KEY, {KEY})

    editor = Editor(header, env=os.environ)
    try:
        with pytest.raises(Refused, match="no threads"):
            editor.start({"database": server.url})
    finally:
        editor.close()
    assert (server.asked[0]["x-api-key"], sent(server, "x-team")) == (KEY, {KEY})


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_key_follows_no_redirect_and_no_proxy(serve, inspector, status):
    elsewhere = serve()
    server = serve((status, {"location": f"{elsewhere.url}/threads/search?key={KEY}"}, b""))
    env = {"INSPECTOR_API_KEY": KEY, "http_proxy": elsewhere.url, "no_proxy": "", "NO_PROXY": ""}
    refused = inspector("threads", server.url, env=env)
    assert f"redirects to {elsewhere.url}" in refused.stderr
    assert KEY not in refused.stderr
    assert (refused.status, len(server.asked), elsewhere.asked) == (2, 1, [])


@pytest.mark.parametrize(
    ("answer", "cause", "attempts"),
    [
        ((401, {}, json.dumps({"detail": f"Bad key {KEY}"}).encode()), "401: Bad key ***", 1),
        ((404, {}, b"{}"), "is not an Agent Server", 1),
        ((500, {}, b"Internal \x1b[2J Error"), "answered 500: Internal", 1),
        ((200, {}, b"<html>"), "does not answer as an Agent Server does", 1),
        ((200, {}, b'[{"thread_id": 1}]'), "does not answer as an Agent Server does", 1),
        ((503, {}, b"<html>"), "Try again later", 4),
        ((429, {"retry-after": "3600"}, b""), "answered 429", 1),
        (HANG_UP, "No connection", 4),
        (SILENCE, "did not answer in time", 1),
    ],
)
def test_what_goes_wrong_is_said(serve, inspector, monkeypatch, answer, cause, attempts):
    if answer == SILENCE:
        monkeypatch.setattr(client, "ANSWER_SECONDS", 0.5)
    server = serve(answer)
    refused = inspector("threads", server.url, env={"INSPECTOR_API_KEY": KEY})
    assert cause in refused.stderr
    assert KEY not in refused.stderr
    assert "\x1b" not in refused.stderr
    assert (refused.status, len(server.asked)) == (2, attempts)


def test_a_question_is_asked_again_and_a_change_is_not(serve, inspector):
    server = serve((429, {"retry-after": "0"}, b""), HANG_UP, NO_THREADS)
    assert inspector("threads", server.url, "--json").json == []
    busy = serve((503, {}, b""))
    with pytest.raises(Refusal, match="503"):
        client.Client(parse_address(busy.url)).change("POST", "/threads/x/copy", {})
    assert len(busy.asked) == 1


def test_a_bad_address_or_header_is_refused_and_not_repeated(serve, inspector):
    server = serve()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        for words, cause in [
            ([f"http://me:{KEY}@{place}"], "No connection"),
            ([f"http://me:{KEY}/x@{place}"], "not a valid address"),
            ([f"{server.url}?key={KEY}"], "has no ? or #"),
            ([server.url, "--header", KEY], "has no `=`"),
            ([server.url, "--header", f"a={KEY}\r\nb: c"], "HTTP does not allow"),
        ]:
            refused = inspector("threads", *words)
            assert (refused.status, cause in refused.stderr) == (2, True), refused.stderr
            assert KEY not in refused.stderr
    assert server.asked == []
