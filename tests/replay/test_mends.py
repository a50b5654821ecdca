"""What the user changed is what runs: edits reach work under way, and answers their question."""

import json
import os
import threading
import time

import pytest

from inspector.replay import (
    TO_THE_END,
    Cancel,
    Job,
    LocalRunner,
    Notice,
    RunOptions,
    SeveralGraphs,
    Where,
)
from inspector.storage import SqliteAddress

BILL = """
    class Bill(TypedDict, total=False):
        rate: float
        gross: float
        note: str

    class Payment(TypedDict, total=False):
        rate: float
        gross: float

    def total(state):
        called("total")
        return {"gross": 100 * state["rate"]}

    def charge(state):
        return {"gross": state["gross"] + interrupt("Charge?")}

    pay = chain(Payment, total=total, charge=charge).compile()
    builder = chain(Bill, find=lambda state: {"rate": 19}, pay=pay)
"""


def test_a_begun_subgraph_starts_again_if_it_reads_the_edit(make_app, tmp_path):
    app = make_app(BILL)
    app.record({})

    unread = app.resume("--set", "note=hi", "--answer", 1)
    assert (unread["values"]["gross"], app.calls()) == (1901, [])

    for where in ([], ["--into", tmp_path / "other.db"]):
        fork = app.command("fork", "--set", "rate=2", *where)
        assert "pay starts again" in fork.stderr
        app.db, home = where[1] if where else app.db, app.db
        assert app.resume(thread=fork.json["thread"])["status"] == "interrupted"
        assert app.resume("--answer", 1, thread=fork.json["thread"])["values"]["gross"] == 201
        app.db = home

    assert "drops the question" in app.refusal("resume", "--set", "rate=2", "--answer", 1)
    assert "on a fork" in app.refusal("resume", "--set", "rate=2", "--in-place")


def test_sends_are_sent_again_and_only_those_that_changed_are_repeated(make_app):
    app = make_app("""
        class Reviews(Log, total=False):
            reviews: list[str]

        def rate(text):
            called(text)
            if text == "rate:bad":
                interrupt(text)
            return {"log": [text]}

        builder = chain(Reviews, collect=lambda state: {}).add_node(rate)
        builder.add_conditional_edges(
            "collect", lambda state: [Send("rate", f"rate:{each}") for each in state["reviews"]]
        )
    """)
    app.record({"reviews": ["a", "b", "bad"]})

    mended = app.resume("--set", "reviews[2]=c", "--set", "reviews[0]=z", "--set", "reviews[3]=d")
    assert mended["values"]["log"] == ["rate:z", "rate:b", "rate:c", "rate:d"]
    assert sorted(app.calls()) == ["rate:c", "rate:d", "rate:z"]

    assert app.resume("--unset", "reviews[2]")["values"]["log"] == ["rate:a", "rate:b"]
    assert "another place" in app.refusal("resume", "--unset", "reviews[0]")
    assert "no task at all" in app.refusal("resume", "--set", "reviews=[]")


def test_sends_of_a_command_are_worked_out_again_or_the_edit_is_refused(make_app):
    app = make_app("""
        from langchain_core.language_models import FakeListChatModel

        class Trip(Log, total=False):
            city: str
            topic: str
            note: str
            plan: str

        def plan(state):
            reply = FakeListChatModel(responses=["Fly"]).invoke(state["topic"]).content
            if state["n"] == 9:
                Path(__file__).with_suffix(".acted").touch()
            sends = [Send("work", (n * 10, state["city"].upper())) for n in range(state["n"])]
            return Command(update={"plan": reply}, goto=sends)

        builder = chain(Trip, plan=plan).add_node("work", lambda arg: {"log": [list(arg)]})
    """)
    app.command("run", "--name", "t", "--input", '{"n": 1, "city": "Oslo", "topic": "a"}')

    def log_after(edit):
        return app.resume("--at", 1, "--set", edit)["values"]["log"]

    def refusal_of(edit, *more):
        return app.refusal("resume", "--at", 1, "--set", edit, *more)

    assert log_after("n=2") == [[0, "OSLO"], [10, "OSLO"]]
    assert log_after("note=unread") == [[0, "OSLO"]]
    fork = app.command("fork", "--at", 1, "--set", "city=Rome").json["thread"]
    assert app.resume(thread=fork)["values"]["log"] == [[0, "ROME"]]

    (trial,) = app.command("verify", "--node", "work", "--set", "city=Rome").json
    assert trial["changes"][0]["new"] == "ROME"

    assert "what it asks a model" in refusal_of("topic=b")
    assert "written in that same step" in refusal_of("plan=Walk")
    assert "no task at all" in refusal_of("n=0")
    assert "no router" in refusal_of("city=Rome", "--as-node", "plan")
    assert "cannot be run again" in refusal_of("n=9")
    assert not app.file.with_suffix(".acted").exists()


def test_a_channel_that_a_command_wrote_and_sent_whole_gets_the_edit(make_app):
    app = make_app("""
        plan = lambda state: Command(update={"n": 1}, goto=Send("work", {"n": 1}))
        builder = chain(plan=plan).add_node("work", lambda arg: {"log": [arg["n"]]})
    """)
    app.record({})

    assert app.resume("--at", 1, "--set", "n=2")["values"]["log"] == [2]


ASKING = """
    def ask(state):
        return {"log": [{question: interrupt(question) for question in ORDER}]}

    builder = chain(ask=ask)
    ORDER = ["Keep a backup?", "Delete it?"]
"""


def answered(app, thread, *answers):
    for answer in answers:
        result = app.resume("--answer", answer, thread=thread)
        thread = result["thread"]
    return result


def test_questions_that_changed_places_are_asked_anew(make_app):
    from langgraph.types import Command

    app = make_app(ASKING)
    app.record({}, Command(resume="yes"))
    right = [{"Keep a backup?": "yes", "Delete it?": "no"}]
    assert answered(app, "t", "no")["values"]["log"] == right

    swapped = app.changed('"Keep a backup?", "Delete it?"', '"Delete it?", "Keep a backup?"')
    again = answered(swapped, "t", "no")
    assert [question["value"] for question in again["interrupts"]] == ["Delete it?"]
    assert answered(swapped, again["thread"], "no", "yes")["values"]["log"] == right

    longer = app.changed('["Keep', '["Sure?", "Keep')
    failed = longer.resume("--answer", "no")
    assert "no longer asks what it asked" in failed["error"]
    assert longer.resume(thread=failed["thread"])["interrupts"][0]["value"] == "Sure?"


@pytest.mark.parametrize(
    "asks",
    [
        "said = [interrupt(question) for question in 'ABC']",
        "while len(said) < 3: said.append(interrupt('And then?'))",
        "for _ in range(3): said.append(interrupt('And then?'))",
        "said = [interrupt([q, str(uuid.uuid4()), f'{datetime.datetime.now()}']) for q in 'ABC']",
    ],
)
def test_a_copy_of_the_code_keeps_the_stored_answers(make_app, asks):
    from langgraph.types import Command

    app = make_app(f"""
        import datetime, uuid
        def ask(state):
            said = []
            {asks}
            return {{"log": said}}
        builder = chain(ask=ask)
    """)
    app.record({}, Command(resume="a"), Command(resume="b"))

    assert app.changed("said", "told").resume("--answer", "c")["values"]["log"] == list("abc")


def test_a_copy_of_the_code_takes_an_answer_with_an_edit_that_its_question_quotes(make_app):
    app = make_app('builder = chain(ask=lambda s: {"log": [interrupt(f"Pay {s[\'n\']}?")]})')
    app.record({"n": 1})

    resumed = app.changed("ask=", "ask= ").resume("--set", "n=2", "--answer", "yes")

    assert resumed["values"] == {"n": 2, "log": ["yes"]}


@pytest.mark.parametrize(
    ("then", "now", "result"),
    [
        ("A", "A", "same"),
        ("A", "X", "different"),
        ("A", "XA", "different"),
        ("A", "AX", "different"),
        ("AB", "AB", "same"),
        ("AB", "BA", "different"),
        ("AB", "B", "different"),
        ("AB", "AX", "different"),
        ("AA", "AA", "same"),
    ],
)
def test_verify_gives_a_recorded_answer_to_no_other_question(make_app, then, now, result):
    from langgraph.types import Command

    app = make_app(f"""
        builder = chain(ask=lambda state: {{"log": [all([interrupt(q) for q in "{then}"])]}})
    """)
    app.record({}, *[Command(resume="yes") for _ in then])
    today = app.changed(f'in "{then}"', f'in "{now}"')

    (row,) = today.command("verify", "--all").json

    assert row["result"] == result
    assert ("other questions" in str(row["reason"])) == (result == "different")
    assert today.command("verify", "--all", "--ignore", "__interrupt__").status == 0


def test_the_last_answer_of_a_step_goes_to_no_earlier_node_of_it(make_app):
    from langgraph.types import Command

    app = make_app("""
        twice = lambda state: {"log": [interrupt("A"), interrupt("B")]}
        builder = chain(sub=chain(twice=twice, once=lambda s: {"n": interrupt("C")}).compile())
    """)
    app.record({}, Command(resume="a"), Command(resume="b"), Command(resume=3))

    (row,) = app.command("verify", "--node", "twice").json

    assert row["error"].startswith("AnswerNotRecorded")


def test_a_question_that_is_worded_anew_each_time_can_be_answered(make_app):
    app = make_app('builder = chain(ask=lambda state: {"log": [interrupt(time.time())]})')
    app.record({})
    assert answered(app, "t", "yes")["status"] == "done"

    os.utime(app.file)
    assert answered(app, "t", "lost", "yes")["values"]["log"] == ["yes"]


def test_reuse_counts_the_config_as_input(make_app):
    app = make_app("""
        builder = chain(a=lambda state, config: {"n": config["configurable"]["rate"]})
    """)
    app.record({}, config={"rate": 7})

    assert app.resume("--at", 0, "--reuse", "a", "--config", "rate=7")["reused"]
    assert app.resume("--at", 0, "--reuse", "a", "--config", "rate=2")["values"]["n"] == 2


@pytest.mark.parametrize(
    "hang",
    [
        "def hang(state):\n    time.sleep(600)",
        "async def hang(state):\n    await asyncio.sleep(600)",
    ],
)
def test_a_stopped_run_says_where_it_stood(make_app, warm, hang, monkeypatch):
    app = make_app(f"{hang}\nbuilder = chain(hang=hang)")
    cancel, events = Cancel(), []

    def stop_once_it_is_known():
        while not any(
            child._whereabouts.frames[0].function == "hang"
            for child in warm._pool._busy
            if child._whereabouts.frames
        ):
            time.sleep(0.05)
        cancel.set()

    threading.Thread(target=stop_once_it_is_known, daemon=True).start()
    job = Job(RunOptions(input={}), events.append, cancel)
    warm.start_thread(SqliteAddress(app.db), Where(), TO_THE_END, job)

    (said,) = [
        event.text for event in events if isinstance(event, Notice) and "stopped" in event.text
    ]
    assert app.file.name in said
    assert "sleep(600)" in said


def test_of_several_agents_the_one_with_the_threads_tools_is_taken(make_app, tmp_path):
    app = make_app("""
        from langgraph.prebuilt import ToolNode

        def agent(name):
            def tool():
                "A tool."

            tool.__name__ = name
            call = lambda state: [dict(name=name, args={}, id="1")][: len(state["messages"]) - 1]
            model = lambda state: {"messages": [AIMessage("", tool_calls=call(state))]}
            return chain(MessagesState, model=model, tools=ToolNode([tool]))

        mailer, builder = agent("mail"), agent("track")
    """)
    app.record({"messages": ["a", "b"]})
    app.record({"messages": ["a"]}, thread="no-call")
    graphs = {"mailer": f"{app.file}:mailer", "support": app.target}
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": graphs}))

    with LocalRunner(folder=tmp_path) as runner:
        assert runner.describe(app.history(), Job()).label.endswith(":builder")
        with pytest.raises(SeveralGraphs) as several:
            runner.describe(app.history("no-call"), Job())
        assert several.value.names == ["mailer", "support"]
        runner.choose(app.history("no-call"), "mailer")
        assert runner.describe(app.history("no-call"), Job()).label.endswith(":mailer")
        assert runner.describe(app.history(), Job()).label.endswith(":builder")


def test_a_thread_and_a_fork_keep_the_context_that_they_were_run_with(make_app, rows):
    app = make_app("""
        def rate(state, runtime, config):
            return {"log": [[runtime.context["rate"], *config["configurable"].get("tags", ())]]}

        builder = chain(a=rate, b=rate, c=rate)
    """)
    given = "--context", '{"rate": 7}', "--config", 'tags=["x"]'
    app.command("run", "--name", "ours", "--input", "{}", *given, "--steps", 1)
    assert app.resume(thread="ours")["values"]["log"] == [[7, "x"]] * 3
    assert app.command("verify", "--all", thread="ours").status == 0

    app.record({}, context={"rate": 1})
    fork = app.resume("--at", 0, "--context", '{"rate": 2}', "--steps", 1)["thread"]
    app.resume("--steps", 1, thread=fork)
    assert app.resume("--context", '{"rate": 3}', thread=fork)["values"]["log"] == [[2], [2], [3]]
    assert app.command("verify", "--all", thread=fork).status == 0

    secret = '{"rate": 7, "api_key": "sk-0123456789abcdefghij"}'
    app.command("run", "--name", "keyed", "--input", "{}", "--context", secret)
    assert "0123456789abc" not in str(rows(app.db))
    assert "context.api_key" in app.refusal("verify", "--all", thread="keyed")
    assert app.command("verify", "--all", "--context", secret, thread="keyed").status == 0
