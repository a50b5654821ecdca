"""The pytest files that `verify --write-test` writes."""

import json
import shutil
import sys

import pytest

from tests.replay import model_apps
from tests.replay.model_apps import QUERY
from tests.support.commands import run_process
from tests.support.forking import run_pytest

agent, server, shared_server = model_apps.agent, model_apps.server, model_apps.shared_server

DINER = {"messages": ["I am allergic to crab.", "Where do I eat?"]}
FORGETS = """
from datetime import datetime
prompt = lambda: ("system", f"It is {datetime.now():%A, %B %d, %Y, %H:%M:%S.%f}.")
ask = lambda state: {"messages": [model.invoke([prompt(), *state["messages"][-1:]])]}
builder = chain(MessagesState, ask=ask)
"""


@pytest.fixture
def forgetful(make_app, server):
    """Its thread `t` has only stored replies, and `captured` has the requests too."""
    server.script = lambda r: "Try the salad bar." if r.turns[1:] else "Try the crab house."
    app = make_app(server.client_source("openai") + FORGETS)
    app.record(DINER)
    app.command("run", "--name", "captured", "--input", json.dumps(DINER))
    return app


def test_a_mended_request_is_asserted_offline_and_the_bug_is_caught(forgetful, server, tmp_path):
    mended = forgetful.changed("[-1:]", "")
    found, told, about_reply = (tmp_path / f"test_{name}.py" for name in ("a", "b", "c"))

    def write(file, *words, thread="captured"):
        return mended.command("verify", "--all", "--write-test", file, *words, thread=thread)

    write(found, "--accept")
    said = write(told, "--recorded-replies", "--expect", '"crab" in __request__', thread="t").stderr
    write(about_reply, "--expect", '"crab" not in messages[-1].content')
    server.requests.clear()

    assert 'assert "I am allergic to crab." in replayed.request' in found.read_text()
    assert "could not be tried against it" in said
    assert "3 passed" in run_pytest(found, told, about_reply)
    assert server.requests == []
    shutil.copy(forgetful.file, mended.file)
    assert "3 failed" in run_pytest(found, told, about_reply)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--accept"], "would also pass on the recorded behaviour"),
        (["--accept", "--expect", "len(messages) == 1"], "would also pass"),
        (["--expect", '"crab" in messages[-1].content'], "does not meet the expectation"),
    ],
)
def test_a_test_that_proves_nothing_is_not_written(forgetful, tmp_path, words, cause):
    file = tmp_path / "test_a.py"

    outcome = forgetful.changed("[-1:]", "").command(
        "verify", "--all", "--write-test", file, *words
    )

    assert (outcome.status, cause in outcome.stderr) == (2, True), outcome.stderr
    assert list(tmp_path.glob("test_a*")) == []


def test_a_test_that_would_fail_today_is_not_written(make_app, tmp_path):
    app = make_app("builder = chain(a=lambda state: {'n': time.perf_counter_ns()})")
    app.record({})
    words = "verify", "--all", "--write-test", tmp_path / "test_a.py"

    assert "--accept" in app.command(*words).stderr
    assert (
        "does not pass on today's code: test_a_from_step_0"
        in app.command(*words, "--accept").stderr
    )
    assert list(tmp_path.glob("test_a*")) == []


def test_a_model_is_asked_only_once_its_request_has_changed(agent, server, tmp_path):
    file = tmp_path / "test_a.py"
    agent.command("verify", "--node", "model", "--write-test", file)
    server.script = lambda request: "Reworded." if len(request.turns) > 1 else QUERY
    server.requests.clear()

    assert ("2 passed" in run_pytest(file), server.requests) == (True, [])
    agent.file.write_text(agent.file.read_text().replace("Page someone.", "Be calm."))
    printed = run_pytest(file)

    assert "FAILED test_a.py::test_model_from_step_0" in printed
    assert ("1 failed, 1 passed" in printed, len(server.requests)) == (True, 2)
    assert '{"name": "page_oncall", "args": {"message": "status?"}}' in file.read_text()
    assert "The tool said" not in file.read_text()


def test_a_recorded_script_and_its_context_move_to_another_folder(inspector, tmp_path, monkeypatch):
    project = tmp_path / "shop"
    project.mkdir()
    monkeypatch.chdir(project)
    (project / "main.py").write_text("""
from typing import TypedDict
from langgraph.graph import StateGraph
class Shop(TypedDict):
    rate: int
    api_key: str
def price(state, runtime):
    return {"n": state["n"] * runtime.context["rate"]}
def main():
    builder = StateGraph(dict, context_schema=Shop).add_node(price).set_entry_point("price")
    builder.compile().invoke({"n": 2}, context={"rate": 3, "api_key": "made-up-secret"})
    open("paid.log", "a").write("x")
main()
""")
    run_process("record", "--", sys.executable, "main.py")
    context = json.dumps({"api_key": "made-up-secret"})
    words = "--all", "--context", context, "--write-test", "tests/test_price.py"

    assert inspector("verify", "inspector-runs.db", "latest", *words).status == 0

    moved = tmp_path / "elsewhere"
    shutil.copytree(project, moved, ignore=shutil.ignore_patterns("inspector-runs*", "paid.log"))
    written = b"".join(file.read_bytes() for file in (moved / "tests").iterdir())
    for text in ("made-up-secret", str(tmp_path), sys.executable):
        assert text.encode() not in written
    assert "1 passed" in run_pytest(moved / "tests/test_price.py")
    assert not (moved / "paid.log").exists()


def test_a_secret_in_the_state_comes_from_the_environment(make_app, tmp_path):
    app = make_app("""
        from pydantic import SecretStr
        class Account(BaseModel):
            user: str
            pin: SecretStr
        class Order(TypedDict, total=False):
            auth_token: str
            account: Account
            price: str
        def log_in(state):
            account = Account(user="ann", pin="planted-pin-7")
            return {"auth_token": "planted9Xk2Lq7Zp4", "account": account}
        builder = chain(Order, log_in=log_in, price=lambda s: {"price": s["account"].user + " 10"})
    """)
    app.record({})
    mended, file = app.changed(" 10", " 20"), tmp_path / "test_price.py"

    mended.command("verify", "--node", "price", "--accept", "--write-test", file)

    assert 'os.environ.get("AUTH_TOKEN", "withheld")' in file.read_text()
    assert b"planted" not in file.read_bytes() + file.with_suffix(".db").read_bytes()
    shutil.copy(app.file, mended.file)
    assert "1 failed" in run_pytest(file)
