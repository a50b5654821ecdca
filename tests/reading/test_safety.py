"""Nothing in a database is run, obeyed by the terminal, or given away."""

import json
import os
import pickle
import re
import subprocess
import sys

import msgspec
import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel, Secret, SecretBytes, SecretStr

from inspector.values import to_json
from inspector.values.decode import decode
from tests.support.commands import INSPECTOR


def blobs_that_name(module, function, argument):
    """Each way in which LangGraph's own reader would call `module.function(argument)`."""
    payloads = {0: argument, 1: [argument], 2: {"path": argument}, 3: argument, 5: {"a": argument}}
    for code, payload in payloads.items():
        body = msgspec.msgpack.encode([module, function, payload, "__call__"])
        yield "msgpack", msgspec.msgpack.encode(msgspec.msgpack.Ext(code, body))
    for lc in (1, 2):
        call = {"lc": lc, "type": "constructor", "id": [module, function], "args": [argument]}
        yield "json", json.dumps(call).encode()
    yield "pickle", f"c{module}\n{function}\n(V{argument}\ntR.".encode()
    yield "pickle", f"(V{argument}\ni{module}\n{function}\n.".encode()


def test_no_blob_imports_or_calls_anything(tmp_path, monkeypatch):
    made = (tmp_path / "made").as_posix()
    (tmp_path / "planted.py").write_text("def run(path): pass")
    monkeypatch.syspath_prepend(tmp_path)
    for tag, blob in (
        *blobs_that_name("os", "mkdir", made),
        *blobs_that_name("planted", "run", made),
    ):
        assert made in json.dumps(to_json(decode(tag, blob)))
    assert not os.path.exists(made)
    assert "planted" not in sys.modules


def test_a_pickle_cannot_make_us_build_a_huge_value():
    nest = ["leaf"]
    for _ in range(60):
        nest = [nest, nest]
    assert "expands far beyond its size" in decode("pickle", pickle.dumps(nest)).reason
    assert "damaged" in decode("pickle", b"\x80\x04\x8e" + (1 << 50).to_bytes(8, "little")).reason
    nest = []
    nest.append(nest)
    assert decode("pickle", pickle.dumps(nest))[0].reason == "it contains itself"


def test_a_pickles_frames_are_not_trusted():
    payload = b"\x8e" + b"\x7f" * 8  # Read as an opcode, it asks for all memory.
    for length in range(14):
        frame = b"\x95" + length.to_bytes(8, "little")
        assert decode("pickle", b"\x80\x04" + frame + b"C\x09" + payload + b".") == payload


def on_a_terminal(*words):
    pty = pytest.importorskip("pty", reason="Windows has no such terminal")
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": ""}
    with subprocess.Popen([*INSPECTOR, *words], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        output = b""
        try:
            while chunk := os.read(ours, 1 << 16):
                output += chunk
        except OSError:  # How Linux says that the other end has closed.
            pass
    os.close(ours)
    return output.decode()


def test_escapes_and_markup_stay_text(sqlite):
    odd = "[bold]x\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e"

    class Odd(Exception):
        def __repr__(self):
            return odd

    def fail(_):
        raise Odd

    builder = StateGraph(dict).add_node(odd, lambda _: {odd: [odd * 20, {odd: odd}]})
    builder.add_node("ask" + odd, lambda _: interrupt(odd)).add_node("fail", fail)
    builder.add_edge(START, odd).add_edge(odd, "ask" + odd).add_edge(odd, "fail")
    with pytest.raises(Odd):
        sqlite.run(builder, {}, odd, **{odd: odd})
    for command, *rest in (
        ["threads"],
        ["threads", "--json"],
        ["history", odd],
        ["history", odd, "--full", "--internal"],
        ["show", odd + "unknown"],
    ):
        output = on_a_terminal(command, sqlite.target, *rest)
        assert "[bold]x" in output
        without_our_colours = re.sub(r"\x1b\[\d+m|\r\n", "", output)
        assert not re.search("[\x00-\x1f\x7f-\x9f]", without_our_colours)
        assert "--json" in rest or "\u202e" not in output


def test_a_row_stays_one_line_in_a_pipe(sqlite, inspector):
    sqlite.count_to(1, "two\nlines\tand a tab")
    _, row = inspector("threads", sqlite.target).stdout.splitlines()
    assert row.split("\t")[:2] == [r"two\nlines\tand a tab", "done"]


class Login(BaseModel):
    user: str
    password: SecretStr


def test_secrets_are_masked_until_revealed(recording, inspector):
    secret_config = {
        "openai_api_key": "hidden-1",
        "authToken": "hidden-2",
        "upstream": "jdbc:postgresql://app:hidden-3@db/orders",
        "header": "Authorization: Bearer hidden-4",
    }
    values = [
        SecretStr("hidden-5"),
        Login(user="ada", password="hidden-6"),
        Secret[str]("hidden-7"),
        SecretBytes(b"hidden-8"),
    ]
    builder = StateGraph(dict).add_node("put", lambda _: {"held": values}).add_edge(START, "put")
    recording.run(builder, {}, model="small", max_tokens="many", **secret_config)

    for options in ([], ["--json"]):
        masked = inspector("history", recording.target, "t", "--full", *options).stdout
        assert "hidden" not in masked
        assert "aGlkZGVu" not in masked
        assert all(plain in masked for plain in ("ada", "small", "many", "**********"))
    revealed = inspector("show", recording.target, "t", "--reveal").stdout
    assert all(f"hidden-{number}" in revealed for number in range(1, 9))
