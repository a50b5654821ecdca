"""The Node worker, on the oldest and the newest LangGraph.js. Its own recording is the oracle."""

import json

import pytest

from inspector.replay import TO_THE_END, Attempt, Job, LocalRunner, RunOptions, Start
from inspector.values import to_json
from inspector.values.generated import no_ids
from inspector.values.sameness import essence

WITHOUT_MODELS = ["cycle", "fan", "join", "nested", "twice", "visits", "handoff", "functional"]
WITHOUT_MODELS += ["typed", "remembers"]
WITH_MODELS = ["price", "refund", "ways", "deep", "events"]
COUNTERS = "_privateState"
"""LangChain.js 1.0 counts an agent's calls there, over all the threads of a process."""


def threads_of(app, names):
    return [name for name in names if app.release == "newest" or name not in ("deep", "events")]


def final_state(runner, history, at, options):
    """Resume from a checkpoint, and answer each question as the recording did."""
    outcome = runner.run(Attempt(Start(history, at), TO_THE_END), Job(options))
    while outcome.status == "interrupted":
        answer = "approve" if history.thread == "refund" else "yes"
        with outcome.destination.open() as db:
            fork = Start(type(history)(db, outcome.thread))
            job = Job(RunOptions(answer=answer, recorded_replies=options.recorded_replies))
            outcome = runner.run(Attempt(fork, TO_THE_END), job)
    assert outcome.status == "done", outcome.failure
    with outcome.destination.open() as db:
        fork = type(history)(db, outcome.thread)
        return state_of(fork)


def state_of(history):
    values = history.values(history.head)
    return to_json(essence({name: values[name] for name in values.keys() - {COUNTERS}}, no_ids))


@pytest.mark.parametrize("thread", WITHOUT_MODELS + WITH_MODELS)
def test_a_resume_from_every_checkpoint_ends_as_the_recording_did(app, thread):
    if not threads_of(app, [thread]):
        pytest.skip("this release has no such thing")
    history = app.history(thread)
    options = RunOptions(recorded_replies=thread in WITH_MODELS)
    with LocalRunner() as runner:
        ends = {at.id: final_state(runner, history, at, options) for at in history.checkpoints}
    assert ends == dict.fromkeys(ends, state_of(history))
    assert not app.server.requests
    assert not (app.folder / "refunds.log").exists()


def test_each_task_does_again_what_it_did(app):
    for thread in threads_of(app, WITHOUT_MODELS + WITH_MODELS):
        verdicts = app.json("verify", thread, "--all", "--recorded-replies", "--ignore", COUNTERS)
        others = [(v["node"], v["result"]) for v in verdicts if v["result"] != "same"]
        assert verdicts and others == ([("tools", "recorded")] if thread == "refund" else []), (
            verdicts
        )
    assert not app.server.requests


def test_a_failure_has_its_line_and_the_task_that_it_aborted_is_not_blamed(app):
    verified = app.json("verify", "failing", "--all")
    assert [(each["node"], each["result"]) for each in verified] == [("price", "failed")]
    again = app.command("resume", "failing")
    assert again.status == 1
    assert "if (n < 0) throw new RangeError" in again.stderr
    assert "RangeError: No price for -1" in again.stderr
    mended = app.json("resume", "failing", "--set", "n=1")
    assert (mended["status"], sorted(mended["values"]["log"])) == ("done", ["price", "slow"])


def test_a_run_stops_where_it_is_told_to_and_goes_on_from_there(app):
    stepped = app.json("resume", "cycle", "--at", "0", "--steps", "2")
    assert (stepped["status"], stepped["values"]["n"], stepped["next"]) == ("pending", 2, ["count"])
    inside = app.json("resume", "nested", "--at", "0", "--until", "inner/ask")
    assert (inside["status"], inside["ran"]) == ("pending", ["before"])
    asking = app.json("resume", inside["thread"])
    assert [asked["value"] for asked in asking["interrupts"]] == [{"question": "Go on?", "n": 4}]

    # The edit reaches the subgraph, which had begun with its own copy.
    edited = app.json("resume", asking["thread"], "--set", "n=10")
    assert edited["interrupts"][0]["value"]["n"] == 20
    assert app.json("resume", edited["thread"], "--answer", "yes")["values"]["n"] == 21


def test_a_new_answer_replaces_the_recorded_one(app):
    assert app.json("resume", "nested", "--at", "1", "--answer", "no")["values"]["n"] == -1
    anew = app.json("resume", "twice", "--at", "0", "--answer", "Paris")
    assert anew["values"]["words"] == ["yes", "Paris"]


def test_edits_keep_their_classes_and_reach_what_is_pending(app):
    sent = app.json("resume", "fan", "--at", "1", "--set", 'words=["pot"]')
    assert sent["values"]["log"] == ["split", "POT"]
    routed = app.json("resume", "cycle", "--at", "1", "--set", "n=9", "--as-node", "count")
    assert (routed["ran"], routed["values"]["n"]) == ([], 9)
    merged = app.json("resume", "join", "--at", "1", "--set", 'log=["x"]', "--as-node", "a")
    assert merged["values"]["log"] == ["a", "b1", "x", "b2", "both", "last"]
    fork = app.json("fork", "cycle", "--at", "1", "--set", 'words=["z"]')["thread"]
    assert app.history(fork).values(app.history(fork).head)["words"].type == "Set"

    called = app.json(
        "resume", "price", "--at", "2", "--set", "messages[1].tool_calls[0].args.item=tea"
    )
    assert called["values"]["messages"][-1]["content"] == "Answer: 3 dollars"
    [call] = app.server.requests[-1].body["messages"][2]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"item": "tea"}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("resume typed --at 0 --set team=biling", "does not fit the state's schema"),
        ("resume cycle --at 1 --set wrds=1", "Did you mean 'words'?"),
        ("resume cycle --at 1 --until cont", "Did you mean 'count'?"),
        ("resume price --at 3 --set messages[2].content=99", "makes the message invalid"),
        (
            "resume price --at 3 --set"
            " messages[1].additional_kwargs.tool_calls[0].function.name=refund",
            "is only a copy of a tool call",
        ),
        ("resume fan --at 1 --graph cycle", "'shout' is next at this checkpoint"),
        ("run --graph typed --input {}", "The graph takes a context"),
        ("run --graph cycle --input []", "The graph's input is a JSON object"),
        ("verify cycle --node count --pdb", "cannot stop in Python's debugger"),
        ("verify cycle --node count --write-test test_count.py", "cannot write a test"),
    ],
)
def test_what_cannot_be_done_is_refused_and_stores_nothing(app, words, said):
    before = app.json("threads")
    refused = app.command(*words.split())
    assert (refused.status, said in refused.stderr) == (2, True), refused
    assert app.json("threads") == before


def test_a_new_thread_prints_and_its_store_starts_empty_each_time(app):
    for _ in range(2):
        ran = app.command("run", "--graph", "remembers", "--input", '{"n": 5}', "--json")
        assert (ran.json["values"]["words"], "noted 5" in ran.stderr) == ([None, 1], True)


def test_a_models_call_is_changed_answered_and_rebuilt(app):
    changes = "--system", "Be brief.", "--param", "temperature=0.5"
    changed = app.json("resume", "price", "--at", "3", *changes)
    [request] = app.server.requests
    assert (request.system, request.body["temperature"]) == ("Be brief.", 0.5)
    assert app.json("calls", changed["thread"])[-1]["messages"][0]["content"] == "Be brief."

    by_hand = app.json("resume", "price", "--at", "3", "--reply", "Free.")
    assert by_hand["values"]["messages"][-1]["content"] == "Free."
    rebuilt = app.json("calls", "refund", "--rebuild")
    assert [(c["source"], c["messages"][0]["content"]) for c in rebuilt] == [
        ("rebuilt", "You work in a shop.")
    ] * 2
    assert len(app.server.requests) == 1
    assert not (app.folder / "refunds.log").exists()


def test_only_a_real_run_acts(app):
    verdicts = app.json("verify", "refund", "--node", "tools")
    assert [(v["result"], v["effect"]["kind"]) for v in verdicts] == [("stopped", "file")]
    assert not (app.folder / "refunds.log").exists()
    assert app.json("resume", "refund", "--at", "1", "--answer", "approve")["status"] == "done"
    assert (app.folder / "refunds.log").read_text() == "mug\n"


def test_trials_ask_the_model_each_time_and_later_turns_follow(app):
    tried = app.command(
        "verify", "price", "--at", "3", "--all", "--repeat", "3", "--ignore", COUNTERS
    )
    assert (tried.status, len(app.server.requests)) == (0, 3), tried
    chat = app.json("resume", "price", "--input", '{"messages": ["Price tea"]}')["thread"]
    turns = app.json("resume", chat, "--at", "head", "--later-turns")["turns"]
    assert [turn["now"] for turn in turns] == ["Answer: 3 dollars"]


def test_the_graph_is_described_with_the_users_own_lines(app):
    def source(file, line):
        return (app.folder / file).read_text().splitlines()[line - 1].strip()

    with LocalRunner() as runner:
        nested, agent = (runner.describe(app.history(t), Job()) for t in ("nested", "price"))
    ask = nested.shape.node_at(["inner", "ask"])
    assert source(ask.file, ask.line).startswith("ask: ({ n })")
    assert ("inner", "after") in [(edge.source, edge.target) for edge in nested.shape.edges]
    assert source(*agent.shape.nodes["tools"].tools["look_up"]).startswith("export const lookUp")
    assert app.folder / "agents.mjs" in agent.files
    assert agent.langgraph == {"newest": "1.7.5", "oldest": "1.0.0"}[app.release]


def test_why_sends_edited_copies_of_a_held_request(app):
    told = app.json("run", "--graph", "agent", "--input", '{"messages": ["Price kettle"]}')
    proved = app.command("why", told["thread"], "--says", "6 dollars", "--prove")
    assert (proved.status, "◆ the result of look_up" in proved.stdout) == (0, True), proved
    assert len({request.turns[-1].text for request in app.server.requests}) > 2


def test_a_reused_node_does_not_run(app):
    reused = app.json("resume", "price", "--at", "0", "--reuse", "model_request")
    assert (reused["status"], len(reused["reused"]), app.server.requests) == ("done", 2, [])


MENDED = """\
import { Annotation, interrupt, START, StateGraph } from "@langchain/langgraph";
export const graph = new StateGraph(Annotation.Root({ n: Annotation(%s), said: Annotation() }))
  .addNode("a", () => ({ n: 1 })).addNode("b", () => ({ n: 2 }))
  .addNode("ask", () => ({ said: interrupt("%s") }))
  .addEdge(START, "a").addEdge(START, "b").addEdge("a", "ask").compile();
"""


def test_a_mend_takes_the_stored_writes_and_no_answer_goes_to_another_question(app):
    def with_code(name, reducer, question, *words):
        (app.folder / name).write_text(MENDED % (reducer, question))
        return app.json(*words, "--graph", name)

    adding = "{ reducer: (a, b) => a + b, default: () => 0 }"
    conflict = with_code("one.mjs", "", "Ship?", "run", "--input", '{"said": ""}')
    assert conflict["status"] == "error"
    asking = with_code("two.mjs", adding, "Ship?", "resume", conflict["thread"])
    assert (asking["ran"], asking["values"]["n"]) == ([], 3)
    anew = with_code("three.mjs", adding, "Delete?", "resume", asking["thread"], "--answer", "yes")
    assert [asked["value"] for asked in anew["interrupts"]] == ["Delete?"]

    done = app.json("resume", anew["thread"], "--answer", "yes", "--graph", "three.mjs")
    words = "verify", done["thread"], "--node", "ask", "--graph"
    results = [app.json(*words, name)[0]["result"] for name in ("three.mjs", "two.mjs")]
    assert results == ["same", "different"]


def test_later_turns_follow_the_recording_from_a_fork_in_another_file(app, tmp_path):
    first = app.json("run", "--graph", "agent", "--input", '{"messages": ["Price tea"]}')["thread"]
    app.json("resume", first, "--in-place", "--input", '{"messages": ["Refund pot"]}')
    app.json("resume", first, "--in-place", "--answer", "approve")
    app.server.requests.clear()

    words = "--at", "0", "--later-turns", "--recorded-replies", "--into", tmp_path / "forks.db"
    replayed = app.command("resume", first, *words, "--json")

    turns = [(turn["turn"], turn["now"]) for turn in replayed.json["turns"]]
    assert turns == [(1, "Answer: 3 dollars"), (2, "Answer: refunded pot")]
    assert "no longer makes" not in replayed.stderr
    assert (app.server.requests, (app.folder / "refunds.log").read_text()) == ([], "pot\n")


ODDITIES = """\
import { Annotation, Command, MessagesAnnotation, Send } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { chain } from "./graphs.mjs";

export const values = chain({
  bytes: () => ({ n: Buffer.from("tea") }),
  plan: ({ words }) => new Command({ goto: words.map((w) => new Send("shout", `${w}!`)) }),
}).addNode("shout", (word) => ({ log: [word] })).addConditionalEdges("plan", () => []).compile();
export const huge = chain({ bytes: () => ({ n: 1n }) }).compile();

const configuration = { baseURL: process.env.MODEL_URL };
const model = new ChatOpenAI({ apiKey: "none", useResponsesApi: true, cache: true, configuration });
const say = async ({ messages }) => ({ messages: [await model.invoke(messages)] });
export const talk = chain({ first: say, second: say }, MessagesAnnotation).compile();
"""


def test_bytes_are_compared_and_what_cannot_be_stored_is_not_called_the_same(app):
    (app.folder / "odd.mjs").write_text(ODDITIES)
    ran = app.json("run", "--graph", "odd.mjs:values", "--input", '{"words": ["a"]}')["thread"]

    def verify(graph):
        return app.json("verify", ran, "--node", "bytes", "--graph", f"odd.mjs:{graph}")[0]

    assert verify("values")["result"] == "same"
    assert "cannot store this state" in verify("huge")["error"]

    words = "--graph", "odd.mjs:values", "--at", "2", "--set", 'words=["b"]'
    assert app.json("resume", ran, *words)["values"]["log"] == ["b!"]


def test_neither_a_cache_nor_the_providers_own_copy_hides_a_change(app):
    (app.folder / "odd.mjs").write_text(ODDITIES)
    graph = "--graph", "odd.mjs:talk"
    ran = app.json("run", *graph, "--input", '{"messages": ["Hi"]}')["thread"]

    by_hand = app.json("resume", ran, *graph, "--at", "0", "--steps", "1", "--reply", "Bye.")
    app.json("resume", ran, *graph, "--at", "1", "--set", "messages[1].content=Edited.")

    assert by_hand["values"]["messages"][-1]["content"] == "Bye."
    assert app.server.requests[-1].turns[-1].text == "Edited."
