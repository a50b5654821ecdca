"""Graphs made from a seed, each with one planted fault that can be switched off.

    raised = record(path, seed, durability="exit")    # The faulty graph's run, in the thread "t".
    write_module(folder / "app.py", seed)             # `graph` there is the mended one.
    clean_result(seed)                                # What the mended graph reaches in one go.

It imports nothing of the project's, so that a copy of it loads in any child process.
"""

import asyncio
import operator
import random
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

FAULTS = ("node", "router", "reducer", "conflict")
DURABILITIES = ("sync", "async", "exit")
INPUT = {"log": [], "laps": 0}
CONFIG = {"configurable": {"thread_id": "t"}}

_POISON = "poison"


class Boom(Exception):
    pass


def _add_unless_poisoned(held, added):
    if _POISON in added:
        raise Boom("reducer")
    return held + added


def fault_of(seed):
    return FAULTS[seed % len(FAULTS)]


def build(seed, *, faulty=False, stops=False):
    """A builder. With `stops`, some nodes ask or fail once, and none is async."""
    return _Maker(seed, faulty, stops).graph(0, holds_fault=True)


class _Maker:
    def __init__(self, seed, faulty, stops):
        self.chance, self.fault = random.Random(seed), fault_of(seed)
        self.faulty, self.stops = faulty, stops

    def state(self, holds_fault):
        broken = self.fault if self.faulty and holds_fault else None
        fields = {
            "log": Annotated[list, _add_unless_poisoned if broken == "reducer" else operator.add],
            "laps": Annotated[int, operator.add],
            "mark": int
            if broken == "conflict"
            else Annotated[int, lambda held, new: max(held, new)],
        }
        return TypedDict("State", fields, total=False)

    def graph(self, depth, *, holds_fault=False):
        """Layers of parallel nodes, joined by edges, barriers or Sends, and perhaps a loop."""
        chance, levels = self.chance, self.chance.randint(1, 3)
        faulty_level = chance.randrange(levels) if holds_fault else None
        is_deeper = holds_fault and depth < 2 and chance.random() < 0.35
        builder, before = StateGraph(self.state(holds_fault and not is_deeper)), [START]
        for level in range(levels):
            layer = [f"n{depth}{level}{mark}" for mark in chance.sample(["", "+x", " 가"], k=2)]
            layer = layer[: chance.randint(1, 2)]
            for name in layer:
                if level == faulty_level and name == layer[0]:
                    self.plant(builder, name, depth, is_deeper)
                else:
                    self.add_node(builder, name, depth)
                self.connect(builder, before, name)
            before = layer
        if chance.random() < 0.3:
            builder.add_node("lap", lambda _: {"laps": 1}).add_edge(before[0], "lap")
            builder.add_conditional_edges("lap", lambda s: before[0] if s["laps"] < 2 else END)
        return builder

    def connect(self, builder, before, name):
        source, way = self.chance.choice(before), self.chance.choice(["edge", "join", "send"])
        if way == "send":

            def send_twice(state):
                return [Send(name, state)] * 2

            send_twice.__name__ = name
            builder.add_conditional_edges(source, send_twice)
        else:
            builder.add_edge(before if way == "join" and len(before) > 1 else source, name)

    def add_node(self, builder, name, depth):
        kinds = ["log", "log", "log", "idle", "handled", "handoff"]
        kinds += ["ask", "flaky"] if self.stops else []
        kinds += ["graph", "graph" if self.stops else "gather"] if depth < 2 else []
        kind, defer = self.chance.choice(kinds), self.chance.random() < 0.15
        if kind in ("graph", "gather"):
            calls = 2 if kind == "gather" else 1
            builder.add_node(name, self.caller(self.graph(depth + 1), calls), defer=defer)
        elif kind == "handoff":
            builder.add_node(name, self.handing_off(name), defer=defer)
            builder.add_node(f"{name} heir", lambda _: {"log": [f"{name} heir"]})
        elif kind == "handled":
            builder.add_node(name, _fail, error_handler=lambda _: {"log": [f"{name} handled"]})
        else:
            builder.add_node(name, _plain(name, kind), defer=defer)

    def caller(self, builder, calls=1):
        inner = builder.compile()

        async def gather(_):
            results = await asyncio.gather(*(inner.ainvoke(INPUT) for _ in range(calls)))
            return {"log": [f"{len(result['log'])} inside" for result in results]}

        return (lambda _: {"log": inner.invoke(INPUT)["log"][-1:]}) if self.stops else gather

    def handing_off(self, name):
        handoff = Command(graph=Command.PARENT, goto=f"{name} heir", update={"log": [name]})
        inner = StateGraph(self.state(holds_fault=False)).add_node("leave", lambda _: handoff)
        return inner.add_edge(START, "leave").compile()

    def plant(self, builder, name, depth, is_deeper):
        broken = self.fault if self.faulty else None
        if is_deeper:
            builder.add_node(name, self.caller(self.graph(depth + 1, holds_fault=True)))
            return
        item = _POISON if self.fault == "reducer" else name
        builder.add_node(name, _fail if broken == "node" else lambda _: {"log": [item]})
        heirs = [f"{name} {side}" for side in "ab"[: 1 + (self.fault == "conflict")]]
        for heir in heirs:
            builder.add_node(heir, lambda _, heir=heir: {"log": [heir], "mark": len(heirs)})
        if self.fault != "router":
            for heir in heirs:
                builder.add_edge(name, heir)
            return

        def route(state):
            return _fail(state) if broken else heirs

        builder.add_conditional_edges(name, route, heirs)


def _fail(_):
    raise Boom("planted")


def _plain(name, kind):
    failures = [Boom(name)] if kind == "flaky" else []

    def node(_):
        if failures:
            raise failures.pop()
        return None if kind == "idle" else {"log": [interrupt(name) if kind == "ask" else name]}

    return node


def record(path, seed, *, durability, faulty=True):
    """Runs it once in a SQLite file. Returns what it raised, or None."""
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async def run():
        async with AsyncSqliteSaver.from_conn_string(str(path)) as saver:
            await saver.conn.execute("PRAGMA synchronous = OFF")
            graph = build(seed, faulty=faulty).compile(saver)
            try:
                await graph.ainvoke(INPUT, CONFIG, durability=durability)
            except Exception as error:
                return error
            finally:
                # A failed run may leave a write between its INSERT and its COMMIT. SQLite would
                # keep that lock after `close`, until the collector finds the write's cursor.
                await saver.lock.acquire()
                await saver.conn.rollback()

    return asyncio.run(run())


def clean_result(seed):
    return asyncio.run(build(seed).compile().ainvoke(INPUT))


def write_module(path, seed, *, faulty=False):
    source = Path(__file__).read_text(encoding="utf-8")
    path.write_text(f"{source}\n\ngraph = build({seed}, faulty={faulty})\n", encoding="utf-8")
