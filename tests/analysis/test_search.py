import unicodedata
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph.message import add_messages
from pydantic import SecretStr

from inspector.analysis.search import Hit, search_database, search_thread
from inspector.analysis.sweep import Progress
from inspector.cancel import Cancel
from inspector.history import History
from inspector.sources import open_database
from tests.analysis.recording import damage, record, stages


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    note: Any


@pytest.fixture
def db(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture
def places(inspector):
    def of(db, *words):
        hits = inspector("search", db, *words, "--json").json
        return [(hit["thread"], hit["step"], hit["path"]) for hit in hits]

    return of


def test_each_place_is_told_once_where_the_text_first_appears(db, places):
    steps = (
        {"a": {"messages": [AIMessage("a Parcel", id="2")], "note": "no"}},
        {"b": {"messages": [RemoveMessage("1")], "note": "parcel"}},
        {"c": {"messages": [AIMessage("PARCELS", id="3")], "note": "parcel, late"}},
    )
    record(db, stages(State, *steps), {"messages": [AIMessage("hello", id="1")]})
    assert places(db, "parcel") == [
        ("t", 1, "messages[1].content"),
        ("t", 2, "note"),
        ("t", 3, "messages[1].content"),
    ]
    assert places(db, "hello") == [("t", 0, "messages[0].content")]


@pytest.mark.parametrize(
    ("value", "text", "match"),
    [
        ("Große STRASSE", "straße", "STRASSE"),
        ("ß" * 9000 + " the Needle", "needle", "Needle"),
        ("ΟΔΟΣ", "οδος", "ΟΔΟΣ"),
        ("Привет", "ПРИВЕТ", "Привет"),
        ("İstanbul", "istanbul", "İstanbul"),
        (unicodedata.normalize("NFD", "서울 여행"), "여행", "여행"),
        ("a [b].* c", "[b].*", "[b].*"),
        ("\x1b[2Jwipe", "\x1b[2j", "\\x1b[2J"),
        ({"order": 4812}, "4812", "4812"),
        ({"coupon_code": None}, "COUPON", "coupon"),
    ],
    ids=range(10),
)
def test_any_script_and_any_case(db, value, text, match):
    record(db, stages(State, {"a": {"note": value}}), {"note": ""})
    with open_database(str(db)) as opened:
        (hit,) = search_thread(History(opened, "t"), text)
    assert (hit.step, hit.match) == (1, match)
    assert len(hit.excerpt) < 100


def test_a_secret_is_found_only_when_revealed(db, places):
    record(db, stages(State, {"a": {"note": SecretStr("hunter2")}}), {"note": ""})
    assert places(db, "hunter") == []
    assert places(db, "hunter", "--reveal") == [("t", 1, "note")]


def test_errors_and_questions_are_searched(demo_template, places):
    assert places(demo_template, "bank refused") == [("refund-4812", 5, "__error__")]
    ((_, _, path),) = places(demo_template, "publish draft", "--thread", "notice-7")
    assert path.startswith("__interrupt__")


def test_a_subgraph_is_searched_and_comes_before_its_caller(db, inspector):
    inner = stages(State, {"a": {"note": "needle"}}).compile()
    record(db, stages(State, {"inner": inner}), {"note": ""})
    (hit,) = inspector("search", db, "needle", "--json").json
    assert hit["ns"].startswith("inner:")


def test_a_search_of_all_threads_reports_progress_and_can_be_cancelled(demo_template):
    with open_database(str(demo_template)) as opened:
        events = list(search_database(opened, "no such text"))
        total = len(opened.thread_keys())
        assert events[-1] == Progress(total, total)
        assert isinstance(next(search_database(opened, "refund")), Hit)
        (cancel := Cancel()).set()
        assert list(search_database(opened, "refund", cancel)) == []


def test_it_says_what_it_could_not_read(inspector, demo_db):
    damage(demo_db, "chat-3", 1)
    outcome = inspector("search", demo_db, "경복궁", "--json")
    assert [hit["step"] for hit in outcome.json] == [2]
    assert "not searched: 1" in outcome.stderr


@pytest.mark.parametrize("words", [("",), ("text", "--thread", "nowhere")])
def test_bad_input_is_refused(inspector, demo_template, words):
    outcome = inspector("search", demo_template, *words, "--json")
    assert (outcome.status, outcome.stdout) == (2, "")
