"""Each stored act that lacks its effect is named, and its healthy twin is not."""

import asyncio
import operator
import threading
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command, Overwrite, Send, interrupt

from inspector.history.tasks import SERVERS_TASK, UNEXPLAINED
from inspector.values.messages import Message
from inspector.values.tools import call_in_text, says_it_failed
from tests.analysis.small_graphs import CONFIG, chain, compiled, cycle, parallel
from tests.problems.diagnosing import asks, graded, kinds, problems_in, result, run

DURABILITIES = pytest.mark.parametrize("durability", ["sync", "exit"])


def ask(text="well?"):
    return {"messages": [("user", text)]}


def replying(*turns):
    """A node that adds the next of these lists of messages each time that it runs."""
    remaining = iter(turns)
    return lambda state: {"messages": next(remaining)}


def one_node(schema, node):
    return StateGraph(schema).add_node("work", node).add_edge(START, "work")


@pytest.mark.parametrize(
    "text",
    [
        "Error: 429 rate limit",
        "error calling the API: timeout",
        "Search error: quota",
        "❌ Failed to book the room",
        "ValueError('no city')",
        "requests.exceptions.ConnectionError: refused",
        "An unexpected error occurred while reading",
        "Tool execution failed: no key",
        "Traceback (most recent call last):\n  File",
        "403 Client Error: Forbidden",
        '{"error": {"message": "quota"}}',
        "{'success': False, 'data': None}",
        '[{"status": "error"}]',
        '{"status_code": 503}',
        '{"id": "pay_1", "amount": 20, "status": "failed", "reason": "declined"}',
        "Timed out after 30 s",
        "API failure: quota",
        "Booking failed. Try another day.",
        "Order failed: no stock",
        "Fehler: Datei nicht gefunden",
        "查询失败：timeout",
        "Error al obtener el clima: 401",
        "[Errno 2] No such file or directory: 'x'",
        "(sqlite3.OperationalError) no such table: x",
        '{"status": "error", "tool": "search", "query": "Oslo", "rows": []}',
    ],
)
def test_a_result_that_says_it_failed(text):
    assert says_it_failed(Message("tool", {"content": text}))


@pytest.mark.parametrize(
    "text",
    [
        "Error handling in Python uses try and except.",
        "Error rate: 0.2%",
        "error: none",
        "No error: all 12 checks passed",
        "12 passed, 0 failed.",
        "Could not find any order from May.",
        "ERROR: db down\nWARN retrying\nINFO up",
        "The log ends with Error: disk full",
        '{"error": null, "rows": []}',
        '{"error": 0.03, "status": "ok"}',
        '{"success": true, "error": "a warning"}',
        "{not json",
        '{"error": "none", "value": 3}',
        '{"id": "pay_1", "amount": 20, "currency": "EUR", "status": "failed"}',
        "Standard error: 0.4 (n = 20)",
        "Timed out sessions are kept for a week.",
        "Unable to sleep? Ten tips",
        "Why startups failed to grow",
        "Heart failure: a chronic condition",
        "Kidney failure - symptoms and causes",
        "Margin of error: 3 points",
        "Negotiations failed after three days, Reuters reports.",
        "Payment failed: how to fix it | Help",
        "Failed to Launch is a film",
        "ValueError: raised when an argument has a wrong value",
        "Could not be happier with it!",
        "Fehlerquote: 2 %",
        '{"level": "error", "error": "disk full", "time": "noon", "host": "a"}',
        '{"build": 12, "status": "failed", "branch": "main", "author": "kim"}',
    ],
)
def test_a_result_that_only_speaks_of_failure(text):
    assert not says_it_failed(Message("tool", {"content": text}))


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        ('```json\n{"name": "weather", "arguments": {}}\n```', "weather"),
        ('Let me look.\n<tool_call>\n{"name": "weather", "arguments": {}}', "weather"),
        ('<function=weather>{"city": "Oslo"}</function>', "weather"),
        ("print(default_api.weather(city='Oslo'))", "weather"),
        ('{"name": "Kim", "age": 40}', None),
        ("It is:\n```\nAction: weather\nAction Input: Oslo\n```\nYou parse that.", None),
        ('Send it as {"name": "weather", "arguments": {}}.', None),
    ],
)
def test_a_call_written_as_text(text, tool):
    assert call_in_text(text) == tool


@DURABILITIES
class TestReplies:
    @pytest.mark.parametrize(
        ("messages", "kind", "said"),
        [
            ([asks("a")], "unanswered-tool-call", "finished on a call of weather"),
            ([AIMessage('{"name": "weather", "parameters": {}}')], "invalid-tool-call", "as text"),
            ([asks("a"), result("a"), AIMessage("")], "no-reply", "is empty"),
            ([], "no-reply", "no reply to the user's message"),
            ([asks("a"), result("a", "Error: 429"), AIMessage("Sorry.")], "swallowed-error", "429"),
        ],
    )
    def test_what_leaves_the_user_unanswered(self, problems, durability, messages, kind, said):
        (found,) = problems(chain(think=replying(messages)), ask(), durability=durability)
        assert (found.kind, found.severity) == (kind, "warning") and said in found.message

    def test_an_answer_in_another_channel_is_one(self, problems, durability):
        graph = chain(think={"text": "It is sleeting in Oslo."})
        assert problems(graph, ask(), ask(), durability=durability) == []

    def test_a_turn_that_was_trimmed_away_is_still_examined(self, problems, durability):
        bad = [asks("a"), result("a", "Error: 429"), AIMessage("")]
        forget = [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage("two"), AIMessage("Hello.")]
        graph = chain(think=replying(bad, forget))
        found = problems(graph, ask("one"), ask("two"), durability=durability)
        assert graded(found) == [("swallowed-error", "warning"), ("no-reply", "info")]
        assert found[1].message.startswith("Earlier, the last reply")

    def test_a_tool_that_works_in_a_later_turn_is_a_note(self, problems, durability):
        results = {"a": "Error: down", "b": "sleet"}
        turns = [[asks(id), result(id, text), AIMessage("So.")] for id, text in results.items()]
        found = problems(chain(think=replying(*turns)), ask(), ask(), durability=durability)
        assert graded(found) == [("swallowed-error", "info")]


def test_a_result_that_no_model_read_is_a_note(problems):
    graph = chain(think=replying([asks("a")]), tools=replying([result("a")]))
    assert graded(problems(graph, ask())) == [("no-reply", "info")]


class TestQuestions:
    GRAPH = chain(review=lambda state: {"text": interrupt("Send it?")})

    @DURABILITIES
    def test_one_that_a_new_input_passed_over(self, problems, durability):
        waits, passed = problems(self.GRAPH, {}, {}, {}, durability=durability)
        assert (waits.kind, passed.kind, passed.severity) == ("waiting", "passed-over", "warning")
        assert "Send it?" in passed.message and "2 times" in passed.message
        assert problems(self.GRAPH, {}, Command(resume="yes"), durability=durability) == []

    def test_an_answer_that_nobody_asked_for(self, problems):
        (found,) = problems(self.GRAPH, {}, Command(resume="yes"), Command(resume="again"))
        assert (found.kind, found.severity) == ("no-effect", "warning") and "again" in found.message

    def test_a_breakpoint_that_a_new_input_passed_over(self, problems):
        (found,) = problems(chain(draft={}, send={}), {}, {}, interrupt_before=["send"])
        assert (found.kind, found.nodes) == ("passed-over", ("send",))


class TestWrites:
    @pytest.mark.parametrize("cleared", [[], Overwrite([])], ids=["ignored", "mended"])
    def test_a_write_that_should_clear_a_list(self, problems, cleared):
        graph = chain(work={}, reflect={"log": cleared})
        graph.add_conditional_edges("reflect", lambda state: "work" if state["log"] else END)
        found = [p for p in problems(graph, {"log": ["slow"]}) if p.kind != "loop"]
        assert graded(found) == [("no-effect", "warning")] * (cleared == [])
        assert all("Overwrite([])" in problem.mend for problem in found)

    def test_nothing_new_from_a_node_that_adds_at_other_times_is_none(self, problems):
        graph = chain(check=lambda state: {"log": ["bad"] * state["count"]})
        assert problems(graph, {"count": 1}, {"count": 0}) == []

    @pytest.mark.parametrize("durability", ["sync", "async"])
    def test_a_reducer_that_extends_in_place(self, problems, durability, monkeypatch):
        doubled, put = threading.Event(), SqliteSaver.put

        def extend(held, new):
            held += new
            if held.count("asked") == 2:
                doubled.set()
            return held

        def put_late(*arguments):
            """A saver that works in the background sees the list as it is by then."""
            assert durability == "sync" or doubled.wait(60)
            return put(*arguments)

        def graph(reducer):
            state = TypedDict("Notes", {"notes": Annotated[list, reducer]})  # noqa: UP013
            builder = one_node(state, lambda _: {"notes": ["asked"]})
            return builder.add_conditional_edges("work", lambda _: END)

        monkeypatch.setattr(SqliteSaver, "put", put_late)
        (found,) = problems(graph(extend), {"notes": ["hello"]}, durability=durability)
        assert (found.kind, found.channels) == ("duplicated-items", ("notes",))
        assert problems(graph(operator.add), *[{"notes": ["asked"]}] * 2) == []

    def test_a_conversation_with_no_reducer(self, problems):
        class Chat(TypedDict):
            messages: list

        graph = one_node(Chat, lambda state: {"messages": [*state["messages"], AIMessage("Hi.")]})
        one, two = HumanMessage("one"), HumanMessage("two")
        (found,) = problems(graph, {"messages": [one]}, {"messages": [two]})
        assert (found.kind, found.severity) == ("overwritten", "warning")
        assert (
            problems(graph, {"messages": [one]}, {"messages": [one, AIMessage("Hi."), two]}) == []
        )

    def test_a_reply_with_the_id_of_an_earlier_one(self, problems):
        graph = chain(think=replying(AIMessage("One.", id="r"), AIMessage("Two.", id="r")))
        assert "overwritten" in kinds(problems(graph, ask("one"), ask("two")))

    def test_a_removal_that_was_only_appended(self, problems):
        graph = chain(trim={"log": [RemoveMessage("old"), AIMessage("Done.")]})
        (found,) = problems(graph, {"log": [HumanMessage("hi", id="old")]})
        assert (found.kind, found.nodes) == ("no-effect", ("trim",))


def test_a_subgraphs_result_that_never_reached_its_caller(problems):
    def caller(key):
        inner = one_node(TypedDict("Inner", {key: str}), lambda _: {key: "found"})
        return chain(search=inner.compile())

    (found,) = problems(caller("finding"))
    assert (found.kind, found.nodes, found.channels) == ("lost-result", ("search",), ("finding",))
    assert problems(caller("text")) == []


class TestMissingKeys:
    def test_one_that_nothing_wrote(self, problems):
        (found,) = problems(chain(read=lambda state: state["text"]))
        assert "nothing has written 'text', and the state has only" in found.mend

    def test_one_that_a_send_left_out(self, problems):
        graph = chain(plan=lambda _: Command(goto=Send("read", {})))
        (found,) = problems(graph.add_node("read", lambda state: state["count"]))
        assert "Send's argument, and that has no 'count'" in found.mend

    def test_one_that_a_router_returned(self, problems):
        graph = chain(a={"total": 1}).add_conditional_edges("a", lambda _: "b", {"stop": END})
        assert "router returned 'b', and the path map" in problems(graph)[0].mend


def test_only_what_was_handed_back_unchanged_is_called_so(problems):
    graph = parallel(a={"count": 0, "text": "a"}, b={"count": 0, "text": "b"})
    (found,) = problems(graph, {"count": 0, "text": ""})
    assert "handed back count unchanged" in found.mend and "one node write text" in found.mend


def test_a_key_that_was_sent_too_is_not_suggested(problems):
    (found,) = problems(chain(a={"count": 1}), {"text": "a", "texts": "b"})
    assert "Did you mean" not in found.mend


def test_an_ordinary_chat_is_no_bloat(problems):
    graph = chain(think=lambda state: {"messages": AIMessage("Wear good shoes. " * 60)})
    assert problems(graph, *(ask(f"Question {n}?") for n in range(40))) == []


class TestRunsThatWereStopped:
    def noted(self, path, error, task=None):
        """Add an error to the head, as a cancelled run or an Agent Server leaves one."""
        with compiled(path, chain(slow={})) as graph:
            head = graph.get_state(CONFIG)
            graph.checkpointer.put_writes(
                head.config, [("__error__", error)], task or head.tasks[0].id
            )
        return problems_in(path)

    def test_a_cancelled_run_is_nobodys_fault(self, tmp_path):
        path = run(tmp_path / "t.db", chain(slow={}), interrupt_before=["slow"])
        assert graded(self.noted(path, asyncio.CancelledError())) == [("cancelled", "info")]

    def test_a_servers_bare_failure_names_what_was_running(self, tmp_path):
        path = run(tmp_path / "t.db", chain(slow={}), interrupt_before=["slow"])
        (found,) = self.noted(path, UNEXPLAINED, SERVERS_TASK)
        assert (found.kind, found.nodes) == ("error", ("slow",))

    @pytest.mark.parametrize(
        ("graph", "kind"),
        [(parallel(a={"text": 1}, b={"text": 2}), "write-conflict"), (cycle(spin={}), "loop")],
    )
    def test_a_servers_bare_failure_hides_no_cause(self, tmp_path, graph, kind):
        assert kind in kinds(self.noted(run(tmp_path / "t.db", graph), UNEXPLAINED, SERVERS_TASK))


class TestUpdates:
    def test_one_that_should_clear_a_list(self, tmp_path):
        with compiled(tmp_path / "t.db", chain(work={"log": ["a"]})) as graph:
            graph.invoke({}, CONFIG)
            graph.update_state(CONFIG, {"log": []})
        (found,) = problems_in(tmp_path / "t.db")
        assert found.kind == "no-effect" and found.message.startswith("an update wrote [] to log")

    @pytest.mark.parametrize(("as_node", "said"), [("file", ["passed-over"]), ("draft", [])])
    def test_one_that_ends_a_paused_run(self, tmp_path, as_node, said):
        builder = chain(draft={}, send={}, file={})
        with compiled(tmp_path / "t.db", builder, interrupt_before=["send"]) as graph:
            graph.invoke({}, CONFIG)
            graph.update_state(CONFIG, {"text": "b"}, as_node=as_node)
        assert kinds(problems_in(tmp_path / "t.db")) == said


class TestErrorsThatANodeCaught:
    def test_one_that_is_left_in_the_state(self, problems):
        graph = one_node(TypedDict("Job", {"error": str}), lambda _: {"error": "no such table"})
        assert graded(problems(graph, {})) == [("swallowed-error", "warning")]
        assert problems(chain(a={"text": "Error: down"}, retry={"text": "Fine now."})) == []

    def test_one_that_became_the_reply(self, problems):
        graph = chain(think=replying(AIMessage("An error occurred: no key")))
        assert graded(problems(graph, ask())) == [("swallowed-error", "warning")]


def test_a_node_that_adds_the_users_message_again(problems):
    graph = chain(think=replying([HumanMessage("well?"), AIMessage("Sleet.")]))
    assert [(p.kind, p.nodes) for p in problems(graph, ask())] == [("duplicated-items", ("think",))]


def test_a_failure_after_an_answer_quotes_that_answer(problems):
    graph = chain(review=lambda state: {"text": interrupt("Send it?")["decision"]})
    assert 'after it got the answer "yes"' in problems(graph, {}, Command(resume="yes"))[0].mend


def both(*cities):
    calls = [{"name": "weather", "args": {"city": c}, "id": str(n)} for n, c in enumerate(cities)]
    return AIMessage("", tool_calls=calls)


def summary(text):
    return HumanMessage(f"Here is a summary of the conversation to date:\n\n{text}")


DONE = AIMessage("Sleet.")


@pytest.mark.parametrize(
    ("broken", "healthy", "words"),
    [
        (
            [asks("a"), result("a", "User rejected the tool call"), result("a"), DONE],
            [asks("a"), result("a", "User rejected the tool call"), DONE],
            "a second result",
        ),
        (
            [asks("a"), result("a"), asks("a", "Rome"), DONE],
            [asks("a"), result("a"), asks("a", "Rome"), result("a"), DONE],
            "the id of an earlier call",
        ),
        (
            [both("Oslo", "Rome"), result("1"), DONE],
            [both("Oslo", "Rome"), result("1"), result("0"), DONE],
            "though one beside it has",
        ),
        (
            [both("Oslo", "Oslo"), result("0"), result("1"), DONE],
            [DONE],
            "the same call of weather twice",
        ),
        (
            [asks("a"), result("a", "<coroutine object fetch at 0x7f3a>"), DONE],
            [asks("a"), result("a", "<p>The crash is at 0x7f3a</p>"), DONE],
            "an object's name",
        ),
        (
            [summary("Error generating summary: 429"), DONE],
            [summary("They spoke of an error."), DONE],
            "The summary from work is an error",
        ),
        (["Sleet."], [DONE], "stored as the user's"),
    ],
)
def test_a_loose_end_in_the_messages_and_its_twin(problems, broken, healthy, words):
    (found,) = problems(chain(work={"messages": broken}), ask())
    assert words in found.message
    assert not problems(chain(work={"messages": healthy}), ask())


@pytest.mark.parametrize(("other", "expected"), [("a", [("overwritten", "warning")]), ("b", [])])
def test_parallel_changes_to_one_file(problems, other, expected):
    class State(TypedDict):
        files: Annotated[dict, operator.or_]

    graph = StateGraph(State).add_node("edit", lambda files: {"files": files})
    edits = [Send("edit", {"a": "1", "c": "old"}), Send("edit", {other: "2", "c": "old"})]
    graph.add_conditional_edges(START, lambda _: edits)
    assert graded(problems(graph, {"files": {"c": "old"}})) == expected


@pytest.mark.parametrize(("second", "expected"), [(0, [("no-reply", "warning")]), (1, [])])
def test_a_turn_that_leaves_an_earlier_turns_answer(problems, second, expected):
    class State(TypedDict):
        answers: int
        structured_response: dict

    graph = one_node(State, lambda s: {"structured_response": {"n": 1}} if s["answers"] else {})
    assert graded(problems(graph, {"answers": 1}, {"answers": second})) == expected


@pytest.mark.parametrize(("then", "expected"), [(Command(resume="yes"), ["no-effect"]), (None, [])])
def test_an_answer_at_a_breakpoint(problems, then, expected):
    graph = chain(work={"count": 1})
    assert kinds(problems(graph, {"count": 0}, then, interrupt_before=["work"])) == expected


def test_a_question_that_comes_again_names_its_earlier_answer(problems):
    graph = cycle(review=lambda state: {"text": interrupt("Send it?")})
    (found,) = problems(graph, {"count": 0}, Command(resume="edit it"))
    assert found.mend.endswith('It asked the same before, and got "edit it".')
