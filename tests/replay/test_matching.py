"""Which recorded reply a call gets, and what may be concluded from it."""

import json

import pytest

from tests.replay.model_apps import ASK

ECHO = """
from langchain_core.language_models import SimpleChatModel
class Echo(SimpleChatModel):
    _llm_type = "echo"
    def _call(self, messages, *_, **__):
        return "about " + messages[-1].content.split()[-1]
model = Echo()
"""
GATHERS = """
def ask(state):
    docs = ["cats", "dogs"]
    return {"log": sorted([doc, model.invoke(f"Sum up {doc}").text] for doc in docs)}
builder = chain(ask=ask)
"""
SENDS = """
class Docs(Log):
    docs: list
builder = chain(Docs, load=lambda _: {}, plan=lambda _: {})
builder.add_node("sum", lambda doc: {"log": [[doc, model.invoke(f"{time.time()} {doc}").text]]})
builder.add_conditional_edges("plan", lambda state: [Send("sum", doc) for doc in state["docs"]])
"""
RIGHT = [["cats", "about cats"], ["dogs", "about dogs"]]


def captured(make_app, source, given=None):
    app = make_app(ECHO + source)
    assert app.command("run", "--name", "t", "--input", json.dumps(given or {})).status == 0
    return app


def replay(app, *words):
    return app.command("resume", "--recorded-replies", *(words or ("--at", "0")))


def test_a_reply_follows_its_request_and_an_unclear_one_is_not_guessed(make_app):
    app = captured(make_app, GATHERS).changed('"cats", "dogs"', '"dogs", "cats"')

    reordered, reworded = replay(app), replay(app.changed("Sum up", "Describe"))
    unclear = replay(app.changed('"dogs", "cats"', '"cows", "pigs"'))

    assert (reordered.json["values"]["log"], "by its place" in reordered.stderr) == (RIGHT, False)
    assert (reworded.json["values"]["log"], "by its place" in reworded.stderr) == (RIGHT, True)
    assert "any of 2 recorded replies could be meant" in unclear.json["error"]


def test_a_call_that_is_no_longer_made_is_reported(make_app):
    source = """
def write(state):
    letter = model.invoke("Write to Ann").text
    model.invoke("Is this safe? " + letter)
    return {"log": [letter]}
builder = chain(write=write)
"""
    app = captured(make_app, source).changed('model.invoke("Is this safe? " + letter)', "pass")

    (row,) = app.command("verify", "--all", "--recorded-replies").json

    assert (row["result"], row["changes"]) == ("different", [])
    for said in (row["reason"], replay(app).stderr):
        assert 'no longer makes a call that it made from step 0: "Is this safe?' in said


def test_a_send_keeps_its_reply_when_another_is_dropped(make_app):
    app = captured(make_app, SENDS, {"docs": ["eels", "cats", "dogs"]})

    dropped = replay(app, "--at", "1", "--unset", "docs[0]")
    new = replay(app, "--at", "1", "--set", 'docs=["cows"]')

    assert dropped.json["values"]["log"] == RIGHT
    assert new.json["error"].startswith("NoRecordedReply")


def test_a_reply_to_another_prompt_meets_no_expectation_but_the_request_can(make_app):
    source = """
ask = lambda state: {"messages": [model.invoke([("system", "Be kind."), *state["messages"]])]}
builder = chain(MessagesState, ask=ask)
"""
    app = captured(make_app, source, ASK)
    changed = app.changed("Be kind.", "Be curt.")

    def met(app, expect, *words):
        return app.command("verify", "--all", "--expect", expect, *words).json[0]["expected"]

    says = '"slow" in messages[-1].content'
    assert met(app, says, "--recorded-replies")
    assert not met(changed, says, "--recorded-replies")
    assert not met(app, says, "--recorded-replies", "--system", "Be curt.")
    assert not met(app, says, "--reply", "slow")
    assert met(changed, '"curt" in __request__', "--recorded-replies")
    assert not met(app, '"curt" in __request__', "--recorded-replies")


def test_the_request_is_known_where_no_reply_is_recorded(make_app):
    app = make_app(ECHO + GATHERS)
    app.record({})

    outcome = app.command(
        "verify", "--all", "--recorded-replies", "--expect", '"cats" in __request__'
    )

    assert (outcome.status, outcome.json[0]["result"]) == (0, "failed")


def test_a_stored_reply_is_not_shown_beside_an_earlier_calls_request(make_app):
    source = """
def rag(state):
    query = model.invoke("Write a query").text
    return {"messages": [model.invoke("Answer from pages " + query + " now")]}
builder = chain(MessagesState, rag=rag)
"""
    app = make_app(ECHO + source)
    app.record(ASK)

    first, stored = app.command("calls", "--rebuild").json

    assert (first["reply"], stored["source"]) == (None, "stored")
    assert "more calls than it stored replies" in first["warnings"][0]


def test_a_stored_reply_is_in_doubt_where_the_task_cannot_run_on(make_app):
    source = """
def rag(state):
    model.invoke("Write a query")
    Path(__file__).with_suffix(".searched").touch()
    return {"messages": [model.invoke("Answer")]}
builder = chain(MessagesState, rag=rag)
"""
    app = make_app(ECHO + source)
    app.record(ASK)

    outcome = app.command("calls", "--rebuild")

    assert outcome.status == 0
    assert "the stored reply may belong to that" in outcome.json[0]["warnings"][0]


@pytest.mark.parametrize(
    "asks",
    [
        "Counts(cache=InMemoryCache()).invoke",
        "functools.cache(Counts().invoke)",
        "lambda text, ask=functools.cache(Counts().invoke): Echo().invoke(ask(text).text)",
        "lambda text, ask=functools.cache(Counts().invoke): Echo().invoke('Hi') and ask(text)",
    ],
)
def test_trials_go_past_a_cache(make_app, asks):
    source = f"""
import functools
from langchain_core.caches import InMemoryCache
class Counts(Echo):
    def _call(self, *_, **__):
        return str(time.perf_counter_ns())
asks = {asks}
builder = chain(ask=lambda state: {{"log": [asks("Now?").text]}})
"""
    rows = captured(make_app, source).command("verify", "--all", "--repeat", "2").json

    assert len({row["outcome"] for row in rows}) == 2


@pytest.mark.parametrize("is_captured", [True, False])
def test_a_reply_from_the_apps_cache_on_disk_is_no_trial(make_app, is_captured):
    source = """
import pickle
def ask(state):
    if not (kept := Path(__file__).with_suffix(".kept")).exists():
        kept.write_bytes(pickle.dumps(model.invoke("Tell me of cats")))
    return {"messages": [pickle.loads(kept.read_bytes())]}
builder = chain(MessagesState, ask=ask)
"""
    app = captured(make_app, source) if is_captured else make_app(ECHO + source)
    if not is_captured:
        app.record({"messages": []})

    for more in ([], ["--expect", '"cats" in messages[0].content']):
        outcome = app.command("verify", "--all", *more)
        assert (outcome.status, outcome.json[0]["result"]) == (1, "different")
        assert "No model was asked" in outcome.json[0]["reason"]


@pytest.mark.parametrize(
    "votes",
    [
        "list(ThreadPoolExecutor(3).map(vote, range(3)))",
        "RunnableLambda(vote).batch(list(range(3)))",
        "[each.result() for each in [task(vote)(n) for n in range(3)]]",
    ],
)
def test_parallel_jobs_that_ask_the_same_each_get_their_own_reply(make_app, votes):
    source = f"""
import threading
from concurrent.futures import ThreadPoolExecutor
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnableLambda
from langgraph.func import task
model, ORDER = FakeListChatModel(responses=list("abc")), [2, 0, 1]
done = [threading.Event() for _ in range(4)]
def vote(n):
    done[0].set()
    done[ORDER.index(n)].wait()
    said = model.invoke("Yes or no?").text
    done[ORDER.index(n) + 1].set()
    return said
builder = chain(ask=lambda state: {{"log": {votes}}})
"""
    app = captured(make_app, source).changed("[2, 0, 1]", "[1, 2, 0]")

    assert replay(app).json["values"]["log"] == list("bca")


def test_a_stored_reply_goes_to_the_parallel_task_call_that_returned_it(make_app):
    source = """
import threading
from langgraph.func import task
first_is_done = threading.Event()
@task
def sum_up(doc):
    if doc != "cats":
        first_is_done.wait()
    reply = model.invoke(doc)
    first_is_done.set()
    return reply
def ask(state):
    return {"log": [each.result().text for each in [sum_up("cats"), sum_up("dogs")]]}
builder = chain(ask=ask)
"""
    app = make_app(ECHO + source)
    app.record({})

    replayed = replay(app.changed('!= "cats"', '!= "dogs"'))

    assert replayed.json["values"]["log"] == ["about cats", "about dogs"]
