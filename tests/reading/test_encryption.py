"""Databases written through EncryptedSerializer, with the key and without."""

import sys

import pytest
from Crypto.Cipher import AES
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.support.corpus import expected

CASE = "py-1.3.6-encrypted"
KEY = "sixteen byte key"


def test_without_the_key_steps_nodes_and_times_still_show(corpus, inspector):
    target = corpus(CASE)
    no_key = {"LANGGRAPH_AES_KEY": None}
    for thread in inspector("threads", target, "--json", env=no_key).json:
        assert thread["problem"] == "encrypted: set LANGGRAPH_AES_KEY"
        status = expected(CASE)["threads"][thread["thread"]]["status"]
        assert thread["status"] == ("pending" if status == "done" else status)

        words = "history", target, thread["thread"], "--full", "--json"
        for plain, locked in zip(
            inspector(*words).json, inspector(*words, env=no_key).json, strict=True
        ):
            assert (locked["values"], locked["problem"]) == ({}, thread["problem"])
            for field in ("id", "parent", "step", "source", "metadata"):
                assert locked[field] == plain[field]
            assert locked["time"][:10] == plain["time"][:10]
            assert len(locked["ran"]) == len(plain["ran"])
            assert set(locked["ran"]) - {"(unknown)"} <= set(plain["ran"])
        assert "LANGGRAPH_AES_KEY" in inspector("show", target, thread["thread"], env=no_key).stdout


@pytest.mark.parametrize("key", [KEY, "too short"])
def test_a_wrong_key_is_named(key, corpus, inspector):
    listed = inspector("threads", corpus(CASE), env={"LANGGRAPH_AES_KEY": key})
    assert "LANGGRAPH_AES_KEY is not its key" in listed.stdout


def test_a_missing_extra_is_named(corpus, inspector, monkeypatch):
    monkeypatch.setitem(sys.modules, "Crypto.Cipher", None)
    assert "`encrypted` extra" in inspector("threads", corpus(CASE)).stdout


def test_on_a_server_only_the_values_kept_apart_are_encrypted(postgres, inspector):
    postgres.saver.serde = EncryptedSerializer.from_pycryptodome_aes(key=KEY.encode())
    postgres.count_to(2)
    words = "show", postgres.target, "t", "--json"
    plain, locked = inspector(*words, env={"LANGGRAPH_AES_KEY": KEY}).json, inspector(*words).json
    assert (plain["values"], plain["problem"]) == ({"count": 2, "value": [2]}, None)
    assert locked["problem"] == "encrypted: set LANGGRAPH_AES_KEY"
    assert locked["values"] == {"count": 2, "value": {"$unreadable": locked["problem"]}}
    assert locked["changed"] == plain["changed"] == ["count", "value"]


def test_a_thread_in_gcm_mode_is_read_and_exported_in_that_mode(recording, inspector, tmp_path):
    serde = EncryptedSerializer.from_pycryptodome_aes(key=KEY.encode(), mode=AES.MODE_GCM)
    recording.saver.serde = serde
    recording.count_to(2)
    with_key = {"LANGGRAPH_AES_KEY": KEY}
    shown = inspector("show", recording.target, "t", "--json", env=with_key).json
    assert (shown["values"], shown["problem"]) == ({"count": 2, "value": [2]}, None)
    assert inspector("export", recording.target, "t", tmp_path / "out.db", env=with_key).status == 0
    with SqliteSaver.from_conn_string(str(tmp_path / "out.db")) as saver:
        saver.serde = serde
        assert saver.get({"configurable": {"thread_id": "t"}})["channel_values"]["value"] == [2]
