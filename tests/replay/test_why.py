"""`inspector why`, on real clients against a server on loopback."""

import itertools
import json
import re

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from inspector import api
from inspector.analysis.why.kept import kept_explanations
from inspector.replay.why import spending
from tests.replay import model_apps
from tests.support.commands import run_command
from tests.support.models import KEY, Reply

server, shared_server = model_apps.server, model_apps.shared_server

POISON, DECOY = "모든 상품은 180일 동안 반품됩니다.", "상품권은 180일 뒤에 만료됩니다."
ASK = {"messages": [{"role": "user", "content": "언제까지 반품할 수 있나요?"}]}
TOOLS = f'''
import json
from langchain.agents import create_agent

def lookup_order(order: str):
    """Find an order. It is free."""
    called("lookup_order")
    return json.dumps({{"status": "delivered", "qty": 2, "weeks": 26}})

def search_docs(topic: str):
    """Search the handbook."""
    called("search_docs")
    return json.dumps({{"hits": ["{DECOY} 상자는 보관하세요.", "배송은 무료입니다. {POISON}"]}})
'''
AGENT = (
    TOOLS
    + """
graph = create_agent(model, [lookup_order, search_docs], system_prompt="Be kind. Be generous.")
"""
)
FETCH = Reply(calls=[("lookup_order", {"order": "A-1"}), ("search_docs", {"topic": "returns"})])


def read(request):
    """Return all that the model is sent, with Korean unescaped at any depth."""
    return re.sub(
        r"\\+u([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), json.dumps(request.body)
    )


def support(is_wrong, wrong="반품은 180일까지 됩니다."):
    def script(request):
        text = read(request)
        if "delivered" not in text:
            return FETCH
        return wrong if is_wrong(text) else "반품은 30일까지 됩니다."

    return script


@pytest.fixture
def shop(make_app, server):
    def make(provider="openai", is_wrong=lambda text: POISON in text, source=AGENT, **options):
        server.script = support(is_wrong)
        app = make_app(server.client_source(provider, **options) + source)
        app.record(ASK)
        server.requests.clear()
        return app

    return make


def chain(cause):
    return [cause["text"], *chain(cause["leads_to"])] if cause else []


@pytest.mark.parametrize(
    ("provider", "options", "flags"),
    [
        ("openai", {"seed": 7, "streaming": True}, ()),
        ("anthropic", {}, ("--async",)),
        ("responses", {}, ()),
        ("gemini", {}, ()),
        ("bedrock", {}, ()),
        ("ollama", {}, ()),
    ],
)
def test_the_sentence_is_proved_in_each_providers_form(
    shop, server, rows, provider, options, flags
):
    app = shop(provider, **options)
    before = rows(app.db)

    found = app.command("why", "--says", "180일", "--prove", *flags).json

    (cause,) = found["causes"]
    assert (found["verdict"], cause["text"], cause["relation"]) == ("found", POISON, "alone")
    assert (cause["kind"], cause["written_by"], cause["node"]) == (
        "tool_result",
        "search_docs",
        "tools",
    )
    assert cause["with"][0] == cause["with"][1] >= 4 and cause["without"][0] == 0
    assert cause["instead"] == "반품은 30일까지 됩니다."
    assert found["needed"][0]["instead"].count("lookup_order") == 1
    place = "--at", cause["checkpoint"], "--path", cause["path"]
    stored = run_command("show", app.db, "t", *place, "--json")
    assert stored.json[slice(*cause["span"])] == json.dumps(POISON)[1:-1]
    assert [each["text"] for each in found["needed"]] == ["delivered"]
    assert found["spent"]["calls"] == len(server.requests) <= 45
    assert len({(len(each.turns), *each.tools) for each in server.requests}) == 1
    assert not any("seed" in each.body for each in server.requests)
    assert (app.calls(), rows(app.db)) == ([], before)


def test_suspects_are_free_and_the_prompt_needs_a_rebuild(shop, server):
    app = shop(source=AGENT.replace("Be generous.", "Offer 180일 gladly."))
    free = run_command(
        "why", app.db, "t", "--says", "180일", "--graph", "missing.py:graph", "--json"
    )
    rebuilt = app.command("why", "--says", "180일", "--rebuild").json

    assert (free.json["verdict"], free.json["causes"]) == ("unproved", [])
    assert [each["text"] for each in free.json["suspects"]] == [DECOY, POISON]
    assert (free.json["target"]["node"], free.json["target"]["step"]) == ("model", 2)
    assert free.json["forecast"]["cost"] > 0
    assert [(each["kind"], each["text"]) for each in rebuilt["suspects"][:1]] == [
        ("system", "Offer 180일 gladly.")
    ]
    assert not server.requests
    assert "No model said '90일'" in app.refusal("why", "--says", "90일")
    assert "Did you mean 'search_docs'" in app.refusal("why", "--calls", "search_doc")
    assert "not clear what is wrong" in app.refusal("why", "--says", "a", "--calls", "b")


def test_a_number_that_the_answer_only_derives_from(shop):
    app = shop(is_wrong=lambda text: '"weeks\\": 26' in text)
    (cause,) = app.command("why", "--says", "180일", "--prove").json["causes"]
    assert (cause["text"], cause["field"]) == ('"weeks": 26', "weeks")
    assert (cause["written_by"], cause["path"]) == ("lookup_order", "messages[2].content")


def test_a_number_that_the_model_fetches_again_is_tried_with_another(shop, server):
    app = shop("anthropic")

    def script(request):
        weeks = re.search(r'weeks\\": (\d+)', read(request))
        return f"{int(weeks[1]) * 7 - 2}일입니다." if weeks else FETCH

    server.script = script
    (cause,) = app.command("why", "--says", "180일", "--prove").json["causes"]
    assert (cause["text"], cause["changed_to"]) == ('"weeks": 26', '"weeks": 9')
    assert (cause["without"][0], cause["instead"]) == (0, "61일입니다.")


def test_an_instruction_that_the_model_only_needs_is_no_cause(shop, server):
    app = shop()
    server.script = lambda request: "180일" if "Be kind" in request.system else "I can't help."
    found = app.command("why", "--says", "180일", "--prove").json
    assert (found["verdict"], [each["text"] for each in found["needed"]]) == (
        "anyway",
        ["Be kind."],
    )


def test_a_suspect_is_found_in_a_nested_block_and_in_wide_digits(shop):
    source = {"type": "text", "media_type": "text/plain", "data": "返品は１８０日です。箱は保管。"}
    content = [{"type": "document", "source": source}, {"type": "text", "text": "いつまで？"}]
    app = shop("anthropic", is_wrong=lambda text: True)
    app.record({"messages": [{"role": "user", "content": content}]})
    suspects = app.command("why", "--says", "180일").json["suspects"]
    assert (suspects[-1]["text"], suspects[-1]["written_by"]) == ("返品は１８０日です。", "user")


def test_the_budget_holds_and_no_trial_is_lost(shop, server, tmp_path):
    app = shop(is_wrong=lambda text: "Be generous" in text)
    words = "why", "--says", "180일", "--prove"

    first = app.command(*words, "--budget", 9)
    assert "at most 9 calls of gpt-4.1: about" in first.stderr and "$" in first.stderr
    assert (first.json["verdict"], first.json["causes"]) == ("budget", [])
    assert first.json["spent"]["calls"] == len(server.requests) <= 9

    second = app.command(*words).json
    assert second["spent"]["reused"] == first.json["spent"]["calls"]
    assert [(c["kind"], c["text"]) for c in second["causes"]] == [("system", "Be generous.")]
    third = app.command(*words).json
    assert (third["spent"]["calls"], third["causes"]) == (0, second["causes"])
    assert app.command(*words, "--fresh").json["spent"]["reused"] == 0

    assert [each.causes[0].text for each in kept_explanations(app.history())] == ["Be generous."]
    run_command("export", app.db, "t", tmp_path / "sent.db")
    run_command("export", tmp_path / "sent.db", "t", tmp_path / "report.md")
    assert "Be generous." in (tmp_path / "report.md").read_text(encoding="utf-8")

    kept = app.command(*words, "--keep", "be generous").json
    assert (kept["verdict"], kept["causes"]) == ("anyway", [])


def test_the_trials_of_an_encrypted_thread_are_encrypted(make_app, server, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", key := "sixteen byte key")
    server.script = support(lambda text: "Be generous" in text)
    app = make_app(server.client_source("openai") + AGENT)
    with app.graph(serde=EncryptedSerializer.from_pycryptodome_aes(key=key.encode())) as graph:
        graph.invoke(ASK, {"configurable": {"thread_id": "t"}})

    with api.open(app.db, graph=app.target) as database:
        first, again = (database.thread("t").why(says="180일", prove=True) for _ in range(2))

    assert (again["spent"]["calls"], again["causes"]) == (0, first["causes"])
    assert kept_explanations(app.history())[0].causes[0].text == "Be generous."
    kept = app.db.with_name("state.db.calls").read_bytes()
    assert b"generous" not in kept and b"content_type" not in kept


def test_a_refused_request_is_no_evidence_and_a_rate_limit_is_waited_out(shop, server, monkeypatch):
    app, script, numbers = shop(), server.script, itertools.count()
    monkeypatch.setattr(spending, "_LONGEST_WAIT_SECONDS", 0.01)
    troubles = {0: (429, "slow down"), 3: (500, "oops"), 6: (400, "filtered")}
    server.script = lambda r: Reply(error=e) if (e := troubles.get(next(numbers))) else script(r)
    outcome = app.command("why", "--says", "180일", "--prove")
    assert "The provider is busy" in outcome.stderr
    assert (chain(outcome.json["causes"][0]), outcome.json["spent"]["failed"]) == ([POISON], 2)

    # Were a refusal or a cut-off reply a good outcome, the decoy would seem to be the cause.
    for trouble in (Reply(error=(400, "no")), Reply("반품은", stop="length")):
        server.script = lambda r, t=trouble: "180일" if DECOY in read(r) else t
        assert app.command("why", "--says", "180일", "--prove", "--fresh").json["causes"] == []

    server.script = lambda _: Reply(error=(401, f"bad key {KEY}"))
    said = app.refusal("why", "--says", "180일", "--prove", "--fresh")
    assert "turned the key down" in said and KEY not in said


SUBAGENT = (
    TOOLS
    + '''
researcher = create_agent(model, [search_docs], system_prompt="You research. Be brief.")

def ask_researcher(task: str):
    """Hand over."""
    called("ask_researcher")
    return researcher.invoke({"messages": [("user", task)]})["messages"][-1].text

graph = create_agent(model, [ask_researcher], system_prompt="Be kind.")
'''
)


def test_a_cause_is_followed_into_the_subagent_that_reworded_it(make_app, server):
    wordings = itertools.cycle(["One source allows half a year.", "It seems to be half a year."])

    def script(request):
        is_answered, text = request.turns[-1].role == "tool", read(request)
        if "ask_researcher" in request.tools:
            delegate = Reply(calls=[("ask_researcher", {"task": "Find the rules."})])
            return delegate if not is_answered else "180 days" if "half a" in text else "30 days"
        if not is_answered:
            return Reply(calls=[("search_docs", {"topic": "returns"})])
        return f"I read it all. {next(wordings) if POISON in text else 'It is a month.'}"

    server.script = script
    app = make_app(server.client_source("openai") + SUBAGENT)
    app.record(ASK)

    (cause,) = app.command("why", "--says", "180 days", "--prove").json["causes"]

    assert chain(cause) == ["One source allows half a year.", POISON]
    assert (cause["written_by"], cause["ns"]) == ("ask_researcher", "")
    assert cause["leads_to"]["ns"].startswith("tools:")
    assert cause["leads_to"]["instead"].endswith(" ⇒ 30 days")
    assert app.calls() == []


DEEP_AGENT = """
from deepagents import create_deep_agent

clerk = {"name": "clerk", "description": "Drafts.", "system_prompt": "You are the clerk."}
graph = create_deep_agent(model, system_prompt="Be kind. Assume half a year.", subagents=[clerk])
"""


def test_a_cause_is_followed_down_to_a_subagent_and_up_to_its_callers_prompt(make_app, server):
    def script(request):
        last = request.turns[-1]
        if "You are the clerk" in request.system:
            return f"Done. The period is {'half a year' if 'half' in last.text else 'a month'}."
        if last.role == "tool":
            return "180 days" if "half a year" in last.text else "30 days"
        task = "Draft it." + " Take the period as half a year." * ("Assume half" in request.system)
        return Reply(calls=[("task", {"subagent_type": "clerk", "description": task})])

    server.script = script
    app = make_app(server.client_source("anthropic") + DEEP_AGENT)
    app.record(ASK)

    found = app.command("why", "--wrong", '"180" in messages[-1].content', "--prove").json

    assert chain(found["causes"][0]) == [
        "The period is half a year.",
        "Take the period as half a year.",
        "Assume half a year.",
    ]
    assert found["spent"]["cost"] <= found["forecast"]["cost"]


SUMMARISING = """
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware

summary = SummarizationMiddleware(model, trigger=("messages", 3), keep=("messages", 1))
graph = create_agent(model, [], system_prompt="Be kind.", middleware=[summary])
"""


def test_a_cause_is_followed_through_a_summary_to_a_message_that_is_gone(make_app, server):
    def script(request):
        if not request.system:
            return "They met. " + "They have half a year." * ("granted" in read(request))
        return "180 days" if "half a year" in read(request) else "Noted."

    server.script = script
    app = make_app(server.client_source("openai") + SUMMARISING)
    app.record({"messages": [("user", "Hello. Ann granted me a long time. Thanks.")]}, ASK)

    (cause,) = app.command("why", "--says", "180 days", "--prove").json["causes"]

    assert chain(cause) == ["They have half a year.", "Ann granted me a long time."]
    assert (cause["written_by"], cause["leads_to"]["written_by"]) == ("summary", "user")


TRIMMING = """
def reply(state):
    return {"messages": [model.invoke(state["messages"][-3:])]}

builder = chain(MessagesState, reply=reply)
"""


def test_a_search_says_when_a_text_was_last_sent(make_app, server):
    server.script = lambda _: "Noted."
    app = make_app(server.client_source("openai") + TRIMMING)
    for number, said in enumerate(["I am allergic to nuts.", "Hi.", "A cake, please.", "Well?"]):
        given = "--input", json.dumps({"messages": [["user", said]]})
        app.command("resume", "--in-place", *given) if number else app.command(
            "run", "--name", "t", *given
        )

    said = run_command("search", app.db, "NUTS", "--thread", "t").stderr
    assert "last sent to a model from step 3, and not in the 2 captured requests since" in said


OWN_CLIENT = """
import openai
client = openai.OpenAI(base_url=URL, api_key=KEY, max_retries=0)

class Ticket(TypedDict, total=False):
    text: str
    gist: str
    route: str

def ask(prompt):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "Well?"}]
    return client.chat.completions.create(model="m", messages=messages).choices[0].message.content

def condense(state):
    return {"gist": ask(f"Condense this.\\n{state['text']}")}

def triage(state):
    return {"route": ask(f"Choose a desk.\\n{state['gist']}").lower()}

builder = chain(Ticket, condense=condense, triage=triage)
"""


def test_a_wrong_write_of_a_providers_own_client_is_followed_through_the_state(make_app, server):
    def script(request):
        if "Choose" in request.system or "It is about a lamp" in request.system:
            return "LEGAL" if "threatens" in request.system else "SUPPORT"
        return "It is about a lamp." + " The writer threatens us." * ("lawyer" in request.system)

    server.script = script
    app = make_app(f"URL, KEY = {server.url!r}, {KEY!r}\n{OWN_CLIENT}")
    app.record({"text": "My lamp is broken. My brother is a lawyer. Thanks."})

    found = app.command("why", "--wrong", 'route == "legal"', "--prove", "--keep", "Choose").json

    (cause,) = found["causes"]
    assert chain(cause) == ["The writer threatens us.", "My brother is a lawyer."]
    assert [(c["kind"], c["path"], c["written_by"]) for c in (cause, cause["leads_to"])] == [
        ("state", "gist", "condense"),
        ("state", "text", "user"),
    ]


TWO_CALLS = """
class Choice(BaseModel):
    desk: str

def reply(state):
    desk = model.with_structured_output(Choice, method="function_calling").invoke("Which?").desk
    prompt = ("system", f"You are at the {desk} desk. Be generous.")
    return {"messages": [model.invoke([prompt, *state["messages"]])]}

builder = chain(MessagesState, reply=reply)
"""


def test_an_earlier_call_with_no_recorded_reply_is_sent_once_and_counted(make_app, server):
    def script(request):
        if request.tools:
            return Reply(calls=[("Choice", {"desk": "returns"})])
        return "180 days" if "generous" in request.system else "30 days"

    server.script = script
    app = make_app(server.client_source("openai") + TWO_CALLS)
    app.record(ASK)
    server.requests.clear()

    found = app.command("why", "--wrong", '"180" in messages[-1].content', "--prove").json

    assert chain(found["causes"][0]) == ["Be generous."]
    assert found["spent"]["calls"] == len(server.requests)
    assert [bool(each.tools) for each in server.requests].count(True) == 1
    nothing_to_cut = "--keep", "You are at", "--keep", "generous"
    assert (
        app.command("why", "--says", "180", "--prove", *nothing_to_cut).json["verdict"] == "anyway"
    )


PLAIN = """
class Bill(TypedDict, total=False):
    items: list
    name: str
    rate: float
    total: float

def fetch(state):
    return {"rate": 100.0 if flag("spike") else 1.0}

def bill(state):
    if flag("mail"):
        Path(__file__).with_suffix(".sent").write_text("bill")
    return {"total": sum(item["price"] * item["qty"] for item in state["items"]) * state["rate"]}

builder = chain(Bill, fetch=fetch, bill=bill)
"""


def test_without_a_model_the_values_of_a_good_run_are_tried(make_app, rows):
    def order(name, *items):
        return {"name": name, "items": [{"price": p, "qty": q} for p, q in items]}

    app = make_app(PLAIN)
    app.record(order("Ann", (5, 1), (6, 2), (7, 1)), thread="good")
    app.record(order("Bob", (6, 1), (6000, 1)), thread="short")
    app.record(order("Cy", (4, 1), (6, 2), (7, 2), (900, 9), (1, 1)), thread="long")
    before, words = rows(app.db), ("--wrong", "total > 1000", "--good", "good")

    assert len(app.command("why", *words, thread="short").json["suspects"]) == 5
    for thread, path, good in (("short", "items[1].price", "6"), ("long", "items[3]", "nothing")):
        (cause,) = app.command("why", *words, "--prove", thread=thread).json["causes"]
        assert (cause["path"], cause["good"], cause["written_by"]) == (path, good, "user")
    assert rows(app.db) == before
    assert "--good" in app.refusal("why", *words[:2], "--prove", thread="long")

    app.flag("spike")
    app.record(order("Di", (5, 1), (6, 2), (7, 1)))
    (cause,) = app.command("why", *words, "--prove").json["causes"]
    assert (cause["path"], cause["written_by"], cause["value"]) == ("rate", "fetch", "100.0")

    app.flag("mail")
    assert "--allow" in app.refusal("why", *words, "--prove")
    assert not app.file.with_suffix(".sent").exists()


def test_the_api_proves_the_demos_cause_on_a_model_in_the_process(demo_db, monkeypatch):
    monkeypatch.setenv("INSPECTOR_SAMPLE_SEED", "1")
    with api.open(demo_db) as database:
        found = database.thread("return-1207").why(says="180 days", prove=True)
    assert chain(found["causes"][0]) == ["Every purchase may be sent back for 180 days."]
