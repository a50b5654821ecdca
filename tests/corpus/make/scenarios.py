"""The Python scenarios. Usage: python scenarios.py OUT_DIR [--case NAME] [--postgres URL]"""

import asyncio
import datetime as dt
import operator
import sqlite3
import sys
import time
import uuid
from collections import deque
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import shop_models as shop
from harness import ScriptedModel, at_least, build, chain, exit_durability, reply, scenario
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.errors import GraphRecursionError, InvalidUpdateError
from langgraph.graph import END, START
from langgraph.graph.message import add_messages
from recording import main
from typing_extensions import TypedDict

if at_least("0.2.76"):
    from langgraph.types import Command, Send, interrupt
else:
    from langgraph.constants import Send

# Before 0.5 a node's writes are repeated in the metadata, and jsonb has no NaN.
WRITES_GO_INTO_JSONB = "--postgres" in sys.argv and not at_least("0.5")


class State(TypedDict, total=False):
    text: str
    count: int
    log: Annotated[list, operator.add]


class Chat(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    summary: str


def logs(line, **update):
    """A node that appends `line` to the log."""
    return lambda state: {"log": [line], **update}


def steps(*names):
    """Nodes that each log their own name."""
    return {name: logs(name) for name in names}


# ---------------------------------------------------------------- control flow


@scenario("linear", "done")
def linear(run):
    nodes = {
        "greet": lambda s: {"text": f"안녕하세요, {s['text']} 👋", "log": ["인사"]},
        "measure": lambda s: {"count": len(s["text"]), "log": ["길이 📏"]},
        "idle": lambda s: None,
        "finish": logs("끝 🎉", text="완료 ✅"),
    }
    run.compile(build(State, nodes, chain(START, *nodes, END)))
    run.invoke({"text": "세계"}, config={"metadata": {"user_id": "u-42"}})


@scenario("parallel_join_fast", "done", pause=0)
@scenario("parallel_join", "done", pause=0.2)
def parallel_join(run, pause):
    """The branches differ in length, so one checkpoint should hold a half-filled barrier.

    Without the pause it is usually stored full: see really_ran() in oracle.py.
    """

    def right_more(s):
        if pause:
            time.sleep(pause)
        return {"log": ["right_more"]}

    nodes = {**steps("split", "left", "right"), "right_more": right_more, "merge": logs("merge")}
    edges = [
        *chain(START, "split", "left"),
        *chain("split", "right", "right_more"),
        (["left", "right_more"], "merge"),
        ("merge", END),
    ]
    run.compile(build(State, nodes, edges))
    run.invoke({"text": "fan"})


@scenario("parallel_conflict", "pending")
def parallel_conflict(run):
    """Both tasks succeed; applying their writes fails, and that is recorded nowhere."""
    nodes = {
        "split": logs("split"),
        "red": logs("red", text="red"),
        "blue": logs("blue", text="blue"),
    }
    edges = [*chain(START, "split", "red", END), *chain("split", "blue", END)]
    run.compile(build(State, nodes, edges))
    run.invoke({"text": "colour"}, raises=InvalidUpdateError)


@scenario("send_fanout", "done")
def send_fanout(run):
    nodes = {
        "plan": logs("plan"),
        "worker": lambda s: {"log": [s["text"].upper()]},
        "collect": logs("collect"),
    }
    builder = build(State, nodes, [(START, "plan"), *chain("worker", "collect", END)])
    builder.add_conditional_edges(
        "plan", lambda s: [Send("worker", {"text": w}) for w in s["text"].split()], ["worker"]
    )
    run.compile(builder)
    run.invoke({"text": "ant bee cat"})


@scenario("command_goto", "done", since="0.2.76")
def command_goto(run):
    nodes = {
        "triage": lambda s: Command(goto="billing", update={"text": "routed", "log": ["triage"]}),
        "billing": lambda s: Command(
            goto=["close", Send("notify", {"text": "mail"})], update={"count": 1}
        ),
        **steps("notify", "close"),
    }
    builder = build(State, nodes, [(START, "triage")])
    if not at_least("0.3"):  # 0.2 refuses a node that no edge leads to
        builder.add_conditional_edges("triage", lambda s: [], ["billing", "notify", "close"])
    run.compile(builder)
    run.invoke({"text": "refund"})


@scenario("recursion_limit", "pending", target=1000, raises=GraphRecursionError)
@scenario("conditional_loop", "done", target=3, raises=None)
def loop(run, target, raises):
    nodes = {
        "work": lambda s: {"count": s["count"] + 1},
        "check": lambda s: {"log": [f"saw {s['count']}"]},
    }
    builder = build(State, nodes, chain(START, "work", "check"))
    builder.add_conditional_edges(
        "check", lambda s: END if s["count"] >= target else "work", ["work", END]
    )
    run.compile(builder)
    run.invoke({"count": 0}, config={"recursion_limit": 9}, raises=raises)


@scenario("deferred_waiting", "pending", since="0.4.10", stop=["slow_three"])
@scenario("deferred", "done", since="0.4.10", stop=[])
def deferred(run, stop):
    nodes = {
        **steps("fast", "slow_one", "slow_two", "slow_three"),
        "report": (logs("report"), {"defer": True}),
    }
    edges = [
        *chain(START, "fast", "report", END),
        *chain(START, "slow_one", "slow_two", "slow_three"),
    ]
    run.compile(build(State, nodes, edges), interrupt_before=stop)
    run.invoke({"text": "wait for all"})


# ---------------------------------------------------------------- messages


@scenario("chat_summary", "done")
def chat_summary(run):
    def respond(s):
        asked = s["messages"][-1]
        return {"messages": [AIMessage(f"draft for: {asked.content}", id=f"ai-{asked.id}")]}

    def polish(s):  # same id, so the draft is replaced
        draft = s["messages"][-1]
        return {"messages": [AIMessage(draft.content.replace("draft", "answer"), id=draft.id)]}

    def summarize(s):
        old = s["messages"][:-2]
        return {
            "summary": f"{len(old)}개 메시지 요약",
            "messages": [RemoveMessage(id=m.id) for m in old],
        }

    nodes = {"respond": respond, "polish": polish, "summarize": summarize}
    builder = build(Chat, nodes, [*chain(START, "respond", "polish"), ("summarize", END)])
    builder.add_conditional_edges(
        "polish", lambda s: "summarize" if len(s["messages"]) > 5 else END, ["summarize", END]
    )
    run.compile(builder)
    run.invoke(
        {"messages": [SystemMessage("Be brief.", id="sys"), HumanMessage("날씨 어때? ☀️", id="h1")]}
    )
    run.invoke({"messages": [("user", "a tuple, with no id")]})
    run.invoke({"messages": [{"role": "user", "content": "a dict", "id": "h3"}]})
    run.invoke({"messages": [HumanMessage([{"type": "text", "text": "content blocks"}], id="h4")]})


@tool
def get_weather(city: str) -> str:
    """Weather in a city."""
    return f"{city}: 21°C, clear"


@tool
def multiply(a: int, b: int) -> int:
    """a times b."""
    return a * b


def weather_model():
    calls = [("get_weather", {"city": "서울"}, "call_1"), ("multiply", {"a": 6, "b": 7}, "call_2")]
    return ScriptedModel(
        replies=[
            reply("", "ai-1", 52, 18, *calls),
            reply("Seoul is clear, and 6 x 7 = 42.", "ai-2", 96, 14),
            reply("You're welcome!", "ai-3", 118, 4),
        ]
    )


def two_turns(run):
    run.invoke({"messages": [HumanMessage("Weather in Seoul, and 6 x 7?", id="h1")]})
    run.invoke({"messages": [HumanMessage("Thanks", id="h2")]})


@scenario("react_agent", "done")
def react_agent(run):
    from langgraph.prebuilt import create_react_agent

    run.graph = create_react_agent(weather_model(), [get_weather, multiply], checkpointer=run.saver)
    two_turns(run)


@scenario("create_agent", "done", since="1.0")
def langchain_agent(run):
    from langchain.agents import create_agent

    run.graph = create_agent(weather_model(), [get_weather, multiply], checkpointer=run.saver)
    two_turns(run)


@scenario("create_agent_approval", "interrupted", since="1.0")
def langchain_agent_approval(run):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    middleware = [HumanInTheLoopMiddleware({"multiply": True})]
    run.graph = create_agent(
        weather_model(), [get_weather, multiply], middleware=middleware, checkpointer=run.saver
    )
    run.invoke({"messages": [HumanMessage("Weather in Seoul, and 6 x 7?", id="h1")]})


# ---------------------------------------------------------------- schemas and values


@scenario("io_private_schemas", "done")
def io_private_schemas(run):
    class Question(TypedDict):
        question: str

    class Answer(TypedDict):
        answer: str

    class Overall(Question, Answer):
        draft: str

    class Private(TypedDict):
        scratch: str

    def think(state: Question):
        return {"scratch": state["question"][::-1], "draft": "first try"}

    def conclude(state: Private):
        return {"answer": state["scratch"].upper()}

    nodes = {"think": think, "conclude": conclude}
    run.compile(build(Overall, nodes, chain(START, *nodes, END), input=Question, output=Answer))
    run.invoke({"question": "why?"})


def customer():
    return shop.Customer(
        name="김민지", address=shop.Address(city="부산", postcode="48058"), tags=["vip"]
    )


@scenario("pydantic_state", "done")
def pydantic_state(run):
    moved = shop.Address(city="Seoul", postcode="04524")
    nodes = {
        "price": lambda s: {"total": 19.5, "notes": ["priced"]},
        "move": lambda s: {
            "customer": s.customer.model_copy(update={"address": moved}),
            "coupon": "WELCOME",
        },
    }
    run.compile(build(shop.OrderState, nodes, chain(START, *nodes, END)))
    run.invoke(shop.OrderState(customer=customer()))


@scenario("dataclass_state", "done")
def dataclass_state(run):
    nodes = {
        "fill": lambda s: {"lines": [shop.Line("tea", 2), shop.Line("rice", 9)]},
        "weigh": lambda s: {"heaviest": max(s.lines, key=lambda line: line.quantity)},
    }
    run.compile(build(shop.CartState, nodes, chain(START, *nodes, END)))
    run.invoke(shop.CartState(owner="ana"))


@scenario("value_zoo", "done")
def value_zoo(run):
    zoo = {
        "when": dt.datetime(2024, 9, 15, 12, 30, 45, tzinfo=dt.timezone(dt.timedelta(hours=9))),
        "day": dt.date(2024, 11, 23),
        "span": dt.timedelta(days=37),
        "uid": uuid.UUID("1b4e28ba-2fa1-11d2-883f-b9a761bde3fb"),
        "price": Decimal("1234.5600"),
        "colours": {"red", "green"},
        "frozen": frozenset({701, 802}),
        "queue": deque(["first", "second"]),
        "pair": (1, "two", (3.5, None)),
        "point": shop.Point(311, 422),
        "blob": b"\x00\xffraw bytes",
        "priority": shop.Priority.URGENT,
        "buyer": customer(),
        "doc": Document(
            "LangGraph stores checkpoints.", metadata={"source": "guide.md", "page": 17}
        ),
        "floats": [0.1] if WRITES_GO_INTO_JSONB else [float("nan"), float("inf"), 0.1],
        "by_number": {404: "not found", 500: "server error"},
        "path": Path("reports/q3.csv"),
        "nothing": None,
        "empty": {"list": [], "dict": {}, "text": ""},
        "big": 2**62 + 1,
        "flag": False,
    }
    if at_least("0.5"):  # earlier, every write is also copied into the JSON metadata
        import numpy

        zoo["matrix"] = numpy.array([[101, 202], [303, 404]], dtype="int32")
    schema = TypedDict("Zoo", {**dict.fromkeys(zoo, Any), "keeper": str}, total=False)
    nodes = {"fill": lambda s: zoo, "rename": lambda s: {"keeper": "bo"}}
    run.compile(build(schema, nodes, chain(START, *nodes, END)))
    run.invoke({"keeper": "al"})


@scenario("root_channel", "done")
def root_channel(run):
    """The state is one list, not a mapping: the channel is called __root__."""
    nodes = {"one": lambda s: ["one"], "two": lambda s: ["two"]}
    run.compile(build(Annotated[list, operator.add], nodes, chain(START, *nodes, END)))
    run.invoke(["zero"])


@scenario("overwrite", "done", since="1.0.10")
def overwrite(run):
    from langgraph.types import Overwrite

    nodes = {
        "add": logs("added"),
        "reset": lambda s: {"log": Overwrite(["reset"])},
        "add_again": logs("added again"),
        "reset_by_dict": lambda s: {"log": {"__overwrite__": ["reset by dict"]}},
    }
    run.compile(build(State, nodes, chain(START, *nodes, END)))
    run.invoke({"log": ["start"]})


# ---------------------------------------------------------------- interrupts


def approval_graph():
    def review(s):
        return {
            "log": [f"reviewer said {interrupt({'question': '승인할까요?', 'draft': s['text']})}"]
        }

    nodes = {"write": logs("write", text="draft 1"), "review": review, "publish": logs("publish")}
    return build(State, nodes, chain(START, *nodes, END))


@scenario(
    "interrupt_answered_with_update",
    "done",
    since="0.2.76",
    answer={"resume": "yes", "update": {"log": ["edited"]}},
)
@scenario("interrupt_answered", "done", since="0.2.76", answer={"resume": "yes"})
@scenario("interrupt_pending", "interrupted", since="0.2.76", answer=None)
def interrupt_once(run, answer):
    run.compile(approval_graph())
    run.invoke({"count": 1})
    if answer:
        run.invoke(Command(**answer))


@scenario("node_interrupt", "interrupted", before="1.0")
def node_interrupt(run):
    """The exception that came before interrupt()."""
    from langgraph.errors import NodeInterrupt

    def guard(s):
        raise NodeInterrupt("input is too long")

    nodes = {"read": logs("read"), "guard": guard}
    run.compile(build(State, nodes, chain(START, *nodes, END)))
    run.invoke({"text": "x" * 40})


@scenario("parallel_interrupts_one_answered", "interrupted", since="0.2.76")
def parallel_interrupts(run):
    nodes = {
        "legal": lambda s: {"log": [interrupt("legal ok?")]},
        "finance": lambda s: {"log": [interrupt("finance ok?")]},
        "sign": logs("sign"),
    }
    run.compile(
        build(State, nodes, [(START, "legal"), (START, "finance"), (["legal", "finance"], "sign")])
    )
    run.invoke({"text": "contract"})
    run.invoke(Command(resume=run.answer(lambda v: v == "legal ok?", "legal: yes")))


@scenario("two_interrupts_both_answered", "done", since="0.2.76", answers=["Ada", "36"])
@scenario("two_interrupts_first_answered", "interrupted", since="0.2.76", answers=["Ada"])
def two_interrupts(run, answers):
    nodes = {
        "form": lambda s: {"log": [interrupt("name?"), interrupt("age?")]},
        "save": logs("save"),
    }
    run.compile(build(State, nodes, chain(START, *nodes, END)))
    run.invoke({"text": "signup"})
    for answer in answers:
        run.invoke(Command(resume=answer))


@scenario("interrupt_before_resumed", "done", resume=True)
@scenario("interrupt_before", "pending", resume=False)
def interrupt_before(run, resume):
    nodes = steps("prepare", "deploy", "announce")
    run.compile(build(State, nodes, chain(START, *nodes, END)), interrupt_before=["deploy"])
    run.invoke({"text": "v2"})
    if resume:
        run.invoke(None)


# ---------------------------------------------------------------- failures


@scenario("error_then_retry", "done", retry=True)
@scenario("error_in_parallel", "error", retry=False)
def error_in_parallel(run, retry):
    failures = [ValueError("upstream said 503 – 다시 시도")]

    def flaky(s):
        time.sleep(0.2)  # let the sibling finish first
        if failures:
            raise failures.pop()
        return {"log": ["flaky"]}

    nodes = {**steps("split", "steady", "merge"), "flaky": flaky}
    edges = [
        *chain(START, "split", "steady"),
        ("split", "flaky"),
        (["steady", "flaky"], "merge"),
        ("merge", END),
    ]
    run.compile(build(State, nodes, edges))
    run.invoke({"text": "fetch"}, raises=ValueError)
    if retry:
        run.invoke(None)


# ---------------------------------------------------------------- subgraphs


class Inner(TypedDict, total=False):
    text: str
    detail: str


@scenario("subgraph_nested", "done")
def subgraph_nested(run):
    leaf = build(
        Inner,
        {"polish": lambda s: {"text": s["text"] + " +leaf", "detail": "deep"}},
        chain(START, "polish", END),
    )
    nodes = {"tag": lambda s: {"text": s["text"] + " +middle"}, "leaf": leaf.compile()}
    middle = build(Inner, nodes, chain(START, *nodes, END))
    nodes = {"open": logs("open"), "middle": middle.compile(), "close": logs("close")}
    run.compile(build(State, nodes, chain(START, *nodes, END)))
    run.invoke({"text": "root"})


@scenario("subgraph_via_send", "done")
def subgraph_via_send(run):
    class Job(TypedDict, total=False):
        topic: str
        log: Annotated[list, operator.add]

    nodes = {
        "search": lambda s: {"log": [f"found {s['topic']}"]},
        "cite": lambda s: {"log": [f"cited {s['topic']}"]},
    }
    research = build(Job, nodes, chain(START, *nodes, END)).compile()
    builder = build(
        State,
        {**steps("plan", "report"), "research": research},
        [(START, "plan"), *chain("research", "report", END)],
    )
    builder.add_conditional_edges(
        "plan", lambda s: [Send("research", {"topic": t}) for t in ("owls", "bats")], ["research"]
    )
    run.compile(builder)
    run.invoke({"text": "night"})


@scenario("subgraph_interrupt_answered", "done", since="0.2.76", resume=True)
@scenario("subgraph_interrupt", "interrupted", since="0.2.76", resume=False)
def subgraph_interrupt(run, resume):
    nodes = {
        "look": lambda s: {"detail": "looked"},
        "ask": lambda s: {"text": interrupt({"confirm": s["text"]})},
    }
    inner = build(Inner, nodes, chain(START, *nodes, END)).compile()
    nodes = {"open": logs("open"), "inner": inner, "close": logs("close")}
    run.compile(build(State, nodes, chain(START, *nodes, END)))
    run.invoke({"text": "delete files"})
    if resume:
        run.invoke(Command(resume="confirmed"))


@scenario("subgraph_error", "error")
def subgraph_error(run):
    def parse(s):
        raise KeyError("missing_field")

    nodes = {"load": lambda s: {"detail": "loaded"}, "parse": parse}
    inner = build(Inner, nodes, chain(START, *nodes, END)).compile()
    run.compile(
        build(State, {"open": logs("open"), "inner": inner}, chain(START, "open", "inner", END))
    )
    run.invoke({"text": "{}"}, raises=KeyError)


@scenario("subgraph_called_twice", "done", since="0.2.76")
def subgraph_called_twice(run):
    """Two calls from one node: the second namespace ends in |1."""
    inner = build(
        Inner, {"shout": lambda s: {"text": s["text"] + "!"}}, chain(START, "shout", END)
    ).compile()
    nodes = {
        "caller": lambda s: {"log": [inner.invoke({"text": t})["text"] for t in ("one", "two")]}
    }
    run.compile(build(State, nodes, chain(START, "caller", END)))
    run.hidden_subgraphs["caller"] = inner
    run.invoke({"text": "twice"})


@scenario("subgraph_own_memory", "done", since="0.4.10")
def subgraph_own_memory(run):
    """checkpointer=True: one namespace, with no task id, shared by every call."""

    class Memo(TypedDict, total=False):
        text: str
        heard: Annotated[list, operator.add]

    memo = build(
        Memo, {"note": lambda s: {"heard": [s["text"]]}}, chain(START, "note", END)
    ).compile(checkpointer=True)
    run.compile(build(State, {"memo": memo}, chain(START, "memo", END)))
    run.invoke({"text": "first"})
    run.invoke({"text": "second"})


# ---------------------------------------------------------------- time travel, other APIs


@scenario("fork_and_replay", "done")
def fork_and_replay(run):
    nodes = {
        "pick": logs("pick", text="cats"),
        "joke": lambda s: {"log": [f"joke about {s['text']}"]},
        "rate": logs("rate"),
    }
    graph = run.compile(build(State, nodes, chain(START, *nodes, END)))
    run.invoke({"count": 0})
    before_joke, before_rate = run.before("joke"), run.before("rate")
    run.invoke(None, at=graph.update_state(before_joke, {"text": "dogs"}, as_node="pick"))
    graph.update_state(before_joke, {"text": "abandoned"}, as_node="pick")
    run.invoke(None, at=before_rate)


@scenario("functional_interrupt", "interrupted", since="0.2.76", resume=False)
@scenario("functional", "done", since="0.2.76", resume=True)
def functional(run, resume):
    from langgraph.func import entrypoint, task

    @task
    def square(n):
        return n * n

    @entrypoint(checkpointer=run.saver)
    def workflow(numbers, *, previous=None):
        total = sum(future.result() for future in [square(n) for n in numbers])
        verdict = interrupt({"total": total}) if previous is None else "no need to ask"
        return entrypoint.final(
            value={"total": total, "verdict": verdict}, save=(previous or 0) + total
        )

    run.graph = workflow
    run.invoke([2, 3])
    if resume:
        run.invoke(Command(resume="fine"))
        run.invoke([4])


@scenario("durability_exit_interrupt", "interrupted", since="0.4.10", finish=False)
@scenario("durability_exit", "done", since="0.4.10", finish=True)
def durability_exit(run, finish):
    run.compile(approval_graph())
    run.invoke({"count": 1}, **exit_durability())
    if finish:
        run.invoke(Command(resume="yes"), **exit_durability())


@scenario("cached_node", "done", since="0.4.10")
def cached_node(run):
    """The second turn takes the node's writes from the cache."""
    from langgraph.cache.memory import InMemoryCache
    from langgraph.types import CachePolicy

    nodes = {
        "lookup": (logs("looked up"), {"cache_policy": CachePolicy(key_func=lambda s: s["text"])}),
        "use": logs("use"),
    }
    run.compile(build(State, nodes, chain(START, *nodes, END)), cache=InMemoryCache())
    run.invoke({"text": "same"})
    run.invoke({"text": "same"})


# ---------------------------------------------------------------- current release only


def append(state, writes):
    return [*state, *(item for write in writes for item in write)]


@scenario("delta_exit", "done", since="1.3", durability="exit")
@scenario("delta_list", "done", since="1.3", durability="async")
def delta_list(run, durability):
    """Parallel writers, periodic snapshots, an Overwrite and a fork."""
    from langgraph.channels.delta import DeltaChannel
    from langgraph.types import Overwrite

    class Events(TypedDict, total=False):
        events: Annotated[list, DeltaChannel(append, snapshot_frequency=7)]
        turn: int

    def emit(name):
        return lambda s: {"events": [f"{name} {s['turn']}"]}

    nodes = {
        **{name: emit(name) for name in ("zebra", "apple", "mango")},
        "tidy": lambda s: {
            "events": Overwrite(["tidied"]) if s["turn"] == 4 else [f"tidy {s['turn']}"]
        },
    }
    edges = [
        (START, "zebra"),
        (START, "apple"),
        (START, "mango"),
        (["zebra", "apple", "mango"], "tidy"),
    ]
    graph = run.compile(build(Events, nodes, edges))
    for turn in range(1, 6):
        run.invoke({"turn": turn, "events": [f"input {turn}"]}, durability=durability)
    if durability != "exit":
        run.invoke(
            None, at=graph.update_state(run.before("tidy"), {"events": ["forked"]}, as_node="apple")
        )


@scenario("delta_messages", "done", since="1.3")
def delta_messages(run):
    from langgraph.channels.delta import DeltaChannel
    from langgraph.graph.message import _messages_delta_reducer

    class DeltaChat(TypedDict):
        messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]

    def edit(s):
        first, last = s["messages"][0], s["messages"][-1]
        removed = [RemoveMessage(id=first.id)] if len(s["messages"]) > 4 else []
        return {"messages": [AIMessage("final", id=last.id), *removed]}

    nodes = {"respond": lambda s: {"messages": AIMessage("draft")}, "edit": edit}
    run.compile(build(DeltaChat, nodes, chain(START, *nodes, END)))
    run.invoke({"messages": [HumanMessage("하나", id="h1")]})
    run.invoke({"messages": [{"role": "user", "content": "둘"}]})
    run.invoke({"messages": [HumanMessage("셋")]})


@scenario("delta_custom_reducer", "done", since="1.3")
def delta_custom_reducer(run):
    """Between snapshots, only the reducer knows these values."""
    from langgraph.channels.delta import DeltaChannel

    class Scores(TypedDict, total=False):
        best: Annotated[
            int, DeltaChannel(lambda state, writes: max(state, *writes), snapshot_frequency=3)
        ]
        files: Annotated[
            dict,
            DeltaChannel(
                lambda state, writes: {k: v for d in (state, *writes) for k, v in d.items()}
            ),
        ]

    nodes = {
        f"try_{n}": lambda s, n=n: {"best": n, "files": {f"{n}.txt": f"score {n}"}}
        for n in (5, 9, 2, 7)
    }
    run.compile(build(Scores, nodes, chain(START, *nodes, END)))
    run.custom_deltas = {"best", "files"}
    run.invoke({"files": {"readme.txt": "start"}})


@scenario("error_handler", "done", since="1.3")
def error_handler(run):
    def charge(s):
        raise ConnectionError("card network down")

    handler = {"error_handler": lambda s: Command(update={"log": ["handled"]}, goto="refund")}
    nodes = {"reserve": logs("reserve"), "charge": (charge, handler), **steps("ship", "refund")}
    run.compile(build(State, nodes, chain(START, "reserve", "charge", "ship", END)))
    run.invoke({"text": "order 7"})


@scenario("node_timeout", "error", since="1.3")
def node_timeout(run):
    """Written by the async saver. The Send carries its own timeout."""
    from langgraph.errors import NodeTimeoutError

    async def crawl(s):
        await asyncio.sleep(s["count"])
        return {"log": ["crawled"]}

    builder = build(State, {"plan": logs("plan"), "crawl": crawl}, [(START, "plan")])
    builder.add_conditional_edges(
        "plan", lambda s: [Send("crawl", {"count": n}, timeout=0.5) for n in (0, 30)], ["crawl"]
    )

    async def go():
        async with run.backend.async_saver() as saver:
            await builder.compile(checkpointer=saver).ainvoke({"text": "site"}, run.config)

    run.compile(builder)
    with run.expecting(NodeTimeoutError):
        asyncio.run(go())


@scenario("drained", "pending", since="1.3")
def drained(run):
    """A graceful shutdown between two steps."""
    from langgraph.errors import GraphDrained
    from langgraph.runtime import RunControl

    control = RunControl()

    def first(s):
        control.request_drain("deploy")
        return {"log": ["first"]}

    run.compile(
        build(
            State, {"first": first, "second": logs("second")}, chain(START, "first", "second", END)
        )
    )
    run.invoke({"text": "job"}, control=control, raises=GraphDrained)


@scenario("interrupt_response_schema", "interrupted", since="1.3")
def interrupt_response_schema(run):
    nodes = {
        "ask": lambda s: {"text": interrupt("ship it?", response_schema=shop.Approval).comment}
    }
    run.compile(build(State, nodes, chain(START, "ask", END)))
    run.invoke({"count": 1})


@scenario("special_channels", "done", since="1.3")
def special_channels(run):
    from langgraph.channels import EphemeralValue, Topic, UntrackedValue

    class Special(TypedDict, total=False):
        hint: Annotated[str, EphemeralValue]  # gone after one step
        client: Annotated[str, UntrackedValue]  # never stored
        news: Annotated[list, Topic(str, accumulate=True)]
        text: str

    nodes = {
        "open": lambda s: {"hint": "short-lived", "client": "connection", "news": "opened"},
        "use": lambda s: {"text": s["hint"], "news": "used"},
    }
    run.compile(build(Special, nodes, chain(START, *nodes, END)))
    run.invoke({"text": "start"})


# ---------------------------------------------------------------- small separate databases

AES_KEY = "corpus-test-key-0123456789abcdef"  # public on purpose

scenario("linear", "done", case="encrypted")(linear)
scenario("react_agent", "done", case="encrypted")(react_agent)
scenario("interrupt_pending", "interrupted", since="1.3", case="encrypted", answer=None)(
    interrupt_once
)


def encrypted_case():
    from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

    return EncryptedSerializer.from_pycryptodome_aes(key=AES_KEY.encode()), {"aes_key": AES_KEY}


@scenario("pickled_object", "done", case="pickle")
def pickled_object(run):
    class Checkout(Chat, total=False):
        voucher: Any

    nodes = {
        "issue": lambda s: {"voucher": shop.Voucher("SPRING-SALE", 35)},
        "tell": lambda s: {"messages": [AIMessage("Voucher issued.", id="ai-1")]},
    }
    run.compile(build(Checkout, nodes, chain(START, *nodes, END)))
    run.invoke({"messages": [HumanMessage("Any discount?", id="h1")]})


def pickle_case():
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    return JsonPlusSerializer(pickle_fallback=True), {}


@scenario("with_store", "done", case="store")
def with_store(run):
    """The file also holds SqliteStore's tables and a table of the application's own."""
    from langgraph.store.sqlite import SqliteStore

    conn = sqlite3.connect(run.backend.path, check_same_thread=False, isolation_level=None)
    conn.execute("CREATE TABLE invoices (id INTEGER PRIMARY KEY, thread_id TEXT, amount REAL)")
    conn.execute("INSERT INTO invoices VALUES (1, 'not-a-langgraph-thread', 12.5)")
    store = SqliteStore(conn)
    store.setup()
    store.put(("users", "u-42"), "drink", {"likes": "녹차"})

    nodes = {"recall": lambda s: {"text": store.get(("users", "u-42"), "drink").value["likes"]}}
    run.compile(build(State, nodes, chain(START, "recall", END)), store=store)
    run.invoke({"count": 1})
    conn.close()


if __name__ == "__main__":
    main({"encrypted": encrypted_case, "pickle": pickle_case})
