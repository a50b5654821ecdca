"""What is secret, how it is masked where it is quoted, and taking it out of stored bytes."""

import json
import operator
import pickle
import random
from typing import Annotated, TypedDict
from urllib.parse import quote

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from pydantic import SecretStr

from inspector.history import History
from inspector.sources import open_database
from inspector.values import preview, secrets
from inspector.values.masked_blobs import Masker
from inspector.values.redaction import Redactor
from inspector.values.secrets import WITHHELD, masked, masked_error, remember, secret_parts
from tests.support.corpus import POSTGRES_CASES
from tests.support.screen import opened
from tests.test_canaries import contents

KEY = 'k3y/with "all" \\ kinds+é'


@pytest.fixture(autouse=True)
def _afresh():
    secrets.start_afresh()
    yield
    secrets.start_afresh()


@pytest.mark.parametrize(
    ("name", "text", "parts"),
    [
        *((name, "price", []) for name in ("sort_key", "order_by_key", "key", "token_type")),
        *(
            (name, "a1b2c3d4", [])
            for name in ("cacheKey", "max_tokens", "secret_name", "tokenizer")
        ),
        *((name, "price", ["price"]) for name in ("api_key", "dbPassword", "X-Auth-Token", "dsn")),
        ("stripe_key", "rk_9f8e7d", ["rk_9f8e7d"]),
        ("token_url", "https://app:s3cret@example.com/", ["s3cret"]),
        ("", "pg://app:swordfish@db", ["app:swordfish@"]),
        ("", "GET /v1?api_key=a1b2-c3&n=1", ["a1b2-c3"]),
        ("", "Pass api_key=settings.key, or http://localhost:80/to/ann@example.com", []),
    ],
)
def test_what_is_secret(name, text, parts):
    assert secret_parts(name, text) == parts
    assert secrets.may_hold_a_secret("", json.dumps({name: text}).encode()) or not parts


def test_a_secret_is_masked_however_it_is_spelled_or_cut():
    remember([KEY, "messages", "1234"])
    spelled = [KEY, repr(KEY), json.dumps(repr(KEY)), quote(KEY, safe=""), KEY[:9] + "…"]
    spelled += [preview(f"Use {KEY}", width) for width in range(6, 30)]

    assert not any("k3" in masked(text) for text in spelled)
    assert masked({"messages": [f"1234 {KEY}{KEY}."]}) == {"messages": [f"1234 {'*' * 20}."]}
    assert masked_error("401 for sk-0123456789abcdefgh.") == "401 for **********."


@pytest.mark.parametrize(
    ("saved", "secret"),
    [
        ('"Hq8Zx3\\"Vn5Rt7"', 'Hq8Zx3"Vn5Rt7'),
        ("Hq8Zx3 Vn5Rt7 # live", "Hq8Zx3 Vn5Rt7"),
        ('"Hq8Zx3\nVn5Rt7"', "Hq8Zx3\nVn5Rt7"),
    ],
)
def test_the_env_file_is_read_as_an_app_reads_it(saved, secret, tmp_path, monkeypatch, caplog):
    (tmp_path / ".env").write_text(f"not a setting\nDB_PASSWORD={saved}\n")
    monkeypatch.chdir(tmp_path)
    secrets.start_afresh()

    assert "Vn5Rt7" not in masked(f"Wrong password {secret} for ann")
    assert not caplog.records


def test_many_secrets_with_one_start_are_each_masked():
    chance = random.Random(19)
    keys = [f"sk-proj-{chance.randbytes(chance.randrange(8, 12)).hex()}" for _ in range(500)]
    keys += [chance.randbytes(6).hex() + "-" for _ in range(500)]
    remember(keys)

    assert set(masked(" ".join([*keys, "sk-proj-other"])).split()) == {"*" * 10, "sk-proj-other"}


def holding(secret, typed, name):
    call = {"name": "mail", "args": {name: f"to {name}"}, "id": "Ann-1"}
    reply = AIMessage(f"{secret} {name}", id="Ann-2", tool_calls=[call])
    return {"m": [reply, Send("Ann", {secret})], 7: (SecretStr(typed), secret.encode(), 1.5)}


def test_langgraph_reads_what_is_left_of_a_value():
    remember([KEY])
    serde, value = JsonPlusSerializer(), holding(KEY, "pin", "Ann")
    tag, data = serde.dumps_typed(value)

    redacted = Masker(Redactor(["Ann"])).value(tag, data)
    unpickled = pickle.loads(Masker().value("pickle", pickle.dumps(value)))

    assert redacted == serde.dumps_typed(holding(WITHHELD, WITHHELD, "[redacted 1]"))[1]
    assert unpickled == holding(WITHHELD, WITHHELD, "Ann")


@pytest.mark.parametrize(
    "case", [*POSTGRES_CASES, "py-0.2.20", "py-1.3.6-encrypted", "py-1.3.6-pickle", "js-1.7.5"]
)
def test_a_quoted_secret_leaves_every_kind_of_database(case, corpus, inspector, tmp_path):
    source, file = corpus(case), tmp_path / "bug.db"
    thread, said = next(
        (row["thread"], row["title"])
        for row in inspector("threads", source, "--json").json
        if len(row["title"] or "") > 12
        and row["title"] in inspector("show", source, row["thread"], "--json").stdout
    )

    inspector("export", source, thread, file, env={"APP_PASSWORD": said})

    shown = inspector("history", file, thread, "--full", "--json", "--reveal").stdout
    assert (WITHHELD in shown, said in shown, "$unreadable" in shown) == (True, False, False)
    assert not any(said.encode() in data for data in contents(file))
    with open_database(source) as before, open_database(str(file)) as after:
        assert History(after, thread).checkpoints == History(before, thread).checkpoints


PASSING = {
    "sent": "sent-1d2e3f4a5b6c",
    "cleared": "cleared-7a8b9c0d1e",
    "nested": "nested-2f3a4b5c6d",
}


class Quoting(TypedDict):
    said: Annotated[list, operator.add]
    access_token: str
    account: dict


@pytest.fixture
def passing(tmp_path):
    """A thread whose last state quotes secrets that only its early steps held."""

    def sign_in(_):
        return {"access_token": PASSING["cleared"], "account": {"password": PASSING["nested"]}}

    def sign_out(state):
        said = [f"with {state['access_token']}", f"with {state['account']['password']}"]
        return {"said": said, "access_token": "", "account": {}}

    builder = StateGraph(Quoting).add_sequence([sign_in, sign_out]).add_edge(START, "sign_in")
    builder.add_conditional_edges("sign_out", lambda _: Send("work", {"api_key": PASSING["sent"]}))
    builder.add_node("work", lambda job: {"said": [f"with {job['api_key']}"]})
    builder.add_node("rest", lambda _: {}).add_edge("work", "rest")
    with SqliteSaver.from_conn_string(file := str(tmp_path / "state.db")) as saver:
        builder.compile(saver).invoke({"said": []}, {"configurable": {"thread_id": "t"}})
    return file


@pytest.mark.parametrize(
    "words",
    [
        "show {} t",
        "show {} t --at 2 --internal",
        "history {} t --full",
        "diff {} t --from 0",
        "blame {} t said",
        "eval {} t said",
        "search {} with --thread t",
    ],
)
def test_a_secret_that_only_an_earlier_step_held_is_masked(passing, words, inspector):
    words = [word.format(passing) for word in words.split()]

    shown = inspector(*words).stdout

    assert "with **********" in shown
    assert [name for name, secret in PASSING.items() if secret[:8] in shown] == []


async def test_the_screen_masks_a_secret_that_only_an_earlier_step_held(passing):
    async with opened(passing, "t") as screen:
        await screen.press("2")

        assert "with **********" in screen.text
        assert [name for name, secret in PASSING.items() if secret[:8] in screen.text] == []
