"""Runs scenarios against a real checkpointer and records LangGraph's own answers.

The same file works on every langgraph release from 0.2.20 on. Nothing here decodes
a stored blob: expected.json is built from get_state_history() and get_state().
"""

import argparse
import contextlib
import dataclasses
import datetime as dt
import decimal
import enum
import importlib.metadata
import inspect
import itertools
import json
import logging
import math
import pathlib
import sqlite3
import subprocess
import uuid
import warnings
from collections import deque

from langchain_core.documents import Document
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.errors import InvalidUpdateError
from langgraph.graph import StateGraph
from pydantic import BaseModel

NULL_TASK = "00000000-0000-0000-0000-000000000000"
PACKAGES = [
    "langgraph",
    "langgraph-checkpoint",
    "langgraph-checkpoint-sqlite",
    "langgraph-checkpoint-postgres",
    "langgraph-prebuilt",
    "langchain-core",
    "langchain",
]


def at_least(version):
    """Whether the installed langgraph is `version` or newer."""
    installed = importlib.metadata.version("langgraph")
    return [int(n) for n in installed.split(".")] >= [int(n) for n in version.split(".")]


# ---------------------------------------------------------------- writing scenarios

SCENARIOS = []


def scenario(name, status, *, thread=None, since="0", before="99", case="main", **params):
    """Register one thread. `status` is asserted against what LangGraph reports.

    Stack the decorator to make several threads from one function; `params` are
    passed to it. `case` names the database that the thread goes into.
    """

    def register(fn):
        if at_least(since) and not at_least(before):
            SCENARIOS.append((case, name if thread is None else thread, name, status, fn, params))
        return fn

    return register


def build(schema, nodes, edges, *, input=None, output=None):
    """A StateGraph from {name: action | (action, add_node options)} and (from, to) pairs."""
    suffix = "_schema" if "input_schema" in inspect.signature(StateGraph).parameters else ""
    schemas = {k + suffix: v for k, v in (("input", input), ("output", output)) if v}
    builder = StateGraph(schema, **schemas)
    for name, action in nodes.items():
        action, options = action if isinstance(action, tuple) else (action, {})
        builder.add_node(name, action, **options)
    for source, target in edges:
        builder.add_edge(source, target)
    return builder


def chain(*names):
    """The edges a -> b -> c."""
    return list(itertools.pairwise(names))


def exit_durability():
    """invoke() options for 'save only when the run ends'."""
    return {"durability": "exit"} if at_least("0.6") else {"checkpoint_during": False}


class ScriptedModel(BaseChatModel):
    """A chat model that returns replies[n], n being the AI messages in the prompt."""

    replies: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        turn = sum(isinstance(m, AIMessage) for m in messages)
        reply = self.replies[turn].model_copy(deep=True)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def reply(content, id, tokens_in, tokens_out, *calls):
    """An AI message with usage; each call is (tool name, args, call id)."""
    return AIMessage(
        content,
        id=id,
        tool_calls=[{"name": n, "args": a, "id": i} for n, a, i in calls],
        response_metadata={"model_name": "scripted-1"},
        usage_metadata={
            "input_tokens": tokens_in,
            "output_tokens": tokens_out,
            "total_tokens": tokens_in + tokens_out,
        },
    )


class Run:
    """One thread being written."""

    def __init__(self, backend, thread_id):
        self.backend = backend
        self.saver = backend.saver
        self.config = {"configurable": {"thread_id": thread_id}}
        self.graph = None
        self.raised = None
        # Subgraphs that LangGraph cannot find by itself, by "node|node" path.
        self.hidden_subgraphs = {}
        # DeltaChannels whose reducer is neither list append nor the messages reducer.
        self.custom_deltas = set()
        # Interrupt values that were answered by a task that then failed. LangGraph goes
        # on listing these, so only the scenario can say that they were answered.
        self.answered = []

    def compile(self, builder, **options):
        self.graph = builder.compile(checkpointer=self.saver, **options)
        return self.graph

    def invoke(self, input, *, raises=None, at=None, config=None, **options):
        with self.expecting(raises):
            self.graph.invoke(input, {**(at or self.config), **(config or {})}, **options)

    @contextlib.contextmanager
    def expecting(self, error):
        self.raised = None
        expected = error or ()
        try:
            yield
        except expected as caught:
            self.raised = type(caught).__name__
        assert bool(error) == bool(self.raised), f"expected {error}"

    def before(self, node):
        """Config of the oldest root checkpoint at which `node` is next."""
        history = list(self.graph.get_state_history(self.config))
        return next(s.config for s in reversed(history) if node in s.next)

    def answer(self, matches, value):
        """A resume map answering the one interrupt whose value satisfies `matches`."""
        tasks = self.graph.get_state(self.config).tasks
        [(task, asked)] = [(t, i) for t in tasks for i in t.interrupts if matches(i.value)]
        if at_least("0.6"):
            return {asked.id: value}
        return {asked.interrupt_id if at_least("0.4") else task.id: value}


# ---------------------------------------------------------------- plain JSON


def contains(*parts):
    return {"$contains": [str(p) for p in parts]}


def leaves(value):
    """The scalars inside `value`, for a $contains list."""
    if isinstance(value, dict):
        return leaves(list(value.items()))
    if isinstance(value, (list, tuple, set, frozenset, deque)):
        return [leaf for item in value for leaf in leaves(item)]
    if isinstance(value, bool) or value is None:
        return []
    rendered = plain(value)
    return rendered["$contains"] if isinstance(rendered, dict) else [str(value)]


def plain(value):
    """A value that LangGraph returned, in the form described in README.md."""
    if isinstance(value, enum.Enum):
        return contains(value.value)
    if isinstance(value, float) and not math.isfinite(value):
        return contains("NaN" if math.isnan(value) else "Inf")
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, BaseMessage):
        message = {"type": value.type, "content": plain(value.content), "id": value.id}
        if calls := getattr(value, "tool_calls", None):
            message["tool_calls"] = [
                {k: plain(c[k]) for k in ("name", "args", "id")} for c in calls
            ]
        return message
    if isinstance(value, Document):  # which of its fields are stored differs by release
        return contains(value.page_content, *leaves(value.metadata))
    if isinstance(value, BaseModel):
        return {name: plain(getattr(value, name)) for name in type(value).model_fields}
    if dataclasses.is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        if all(isinstance(k, str) for k in value):
            return {k: plain(v) for k, v in value.items()}
        return contains(*leaves(value))
    if isinstance(value, (set, frozenset)):
        return contains(*sorted(leaves(value)))
    if isinstance(value, deque) or hasattr(value, "_asdict"):
        return contains(*leaves(value))
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, dt.datetime):
        return contains(value.strftime("%Y-%m-%d"), value.strftime("%H:%M:%S"))
    if isinstance(value, dt.date):
        return contains(value.year, value.month, value.day)
    if isinstance(value, dt.timedelta):
        return contains(value.days)
    if isinstance(value, uuid.UUID):  # with or without dashes
        return contains(*str(value).split("-"))
    if isinstance(value, decimal.Decimal):
        return contains(value)
    if isinstance(value, pathlib.PurePath):
        return contains(*value.parts)
    if isinstance(value, (bytes, bytearray)):  # hex, base64 and text are all faithful
        return contains()
    if type(value).__name__ == "ndarray":
        return contains(*value.flatten().tolist())
    return contains(*leaves(list(vars(value).values())))


# ---------------------------------------------------------------- the oracle


def history(run, ns):
    """(graph, its snapshots oldest first) for one namespace."""
    configurable = {**run.config["configurable"], "checkpoint_ns": ns}
    path = "|".join(p.split(":")[0] for p in ns.split("|") if not p.isdigit())
    if path in run.hidden_subgraphs:
        graph = asked = run.hidden_subgraphs[path]
        configurable["__pregel_checkpointer"] = run.saver
    else:
        asked = run.graph
        graph = dict(asked.get_subgraphs(recurse=True))[path] if ns else asked
    return graph, list(asked.get_state_history({"configurable": configurable}))[::-1]


def id_of(config):
    return config["configurable"]["checkpoint_id"] if config else None


def follows(child, parent):
    """Whether `child` is the checkpoint made by running `parent`'s tasks."""
    return (
        child.metadata.get("source") == "loop"
        and id_of(child.parent_config) == id_of(parent.config)
        and child.metadata["step"] == parent.metadata["step"] + 1
    )


def is_delta(graph, channel):
    return type(graph.channels.get(channel)).__name__ == "DeltaChannel"


def really_ran(graph, task, snapshot, parent_writes):
    """Whether a task that the history lists at the parent made `snapshot`.

    A checkpoint is serialized in the background, so it can hold a join barrier that the
    next step has already filled. The history then lists the joining node a step early.
    """
    return (
        not any(c.startswith("join:") for c in graph.nodes[task.name].triggers)
        or any(w[0] == task.id for w in parent_writes)
        or task.name in (snapshot.metadata.get("writes") or {})
    )


def leaves_no_name(run, graph, task, stored):
    """Whether nothing in the database names this task."""
    if task.path[0] != "__pregel_pull" or task.name == "__start__" or task.state:
        return False
    held = stored.checkpoint["channel_values"]
    fired = [c for c in graph.nodes[task.name].triggers if c in held]
    namespace = {k: stored.config["configurable"][k] for k in ("thread_id", "checkpoint_ns")}
    seen = {
        channel
        for other in run.saver.list({"configurable": namespace})
        for channel in other.checkpoint["versions_seen"].get(task.name, {})
    }
    wrote = [w[1] for w in stored.pending_writes if w[0] == task.id]
    return not (
        # The other triggers are __start__ (an @entrypoint) and, before checkpoint
        # format 3, the channel that a plain edge names after its source node.
        any(c in seen or c.startswith(("start:", "branch:", "join:")) for c in fired)
        or task.name in wrote
        or (wrote and run.backend.stores_task_path())
        or any(getattr(i, "ns", None) for i in task.interrupts)
    )


def describe(run, graph, ns, snapshot, snapshots):
    """One entry of "checkpoints"."""
    stored = run.saver.get_tuple(snapshot.config)
    held, versions = stored.checkpoint["channel_values"], stored.checkpoint["channel_versions"]
    # Writes made by a Command given as input. LangGraph folds them into the values
    # that it reports for the checkpoint that they were sent to.
    from_command = {w[1] for w in stored.pending_writes if w[0] == NULL_TASK}

    single = graph.stream_channels_asis  # "__end__" or "__root__" when state is one value
    values = {single: snapshot.values} if isinstance(single, str) else snapshot.values
    values = {
        k: plain(v)
        for k, v in values.items()
        if k in held or k in from_command or (is_delta(graph, k) and k in versions)
    }
    entry = {
        "id": id_of(snapshot.config),
        "ns": ns,
        "parent": id_of(snapshot.parent_config),
        "step": snapshot.metadata["step"],
        "source": snapshot.metadata.get("source"),
        "next": list(snapshot.next),
    }
    for parent in snapshots:
        if follows(snapshot, parent):
            # The history leaves out error handlers, and nodes started by Command input.
            writes = run.saver.get_tuple(parent.config).pending_writes
            if not any(
                channel == "__error_source_node__"
                or (task == NULL_TASK and channel.startswith(("branch:", "__pregel_tasks")))
                for task, channel, _ in writes
            ):
                ran = [t for t in parent.tasks if really_ran(graph, t, snapshot, writes)]
                entry["ran"] = sorted(t.name for t in ran)
    entry["values"] = values
    entry["interrupts"] = [plain(i.value) for t in snapshot.tasks for i in t.interrupts]
    entry["errors"] = [str(t.error) for t in snapshot.tasks if t.error]
    entry["tasks"] = {t.id: t.name for t in snapshot.tasks}

    needs = [
        f"values.{k}"
        for k in values
        if k in from_command or (k in run.custom_deltas and k not in held)
    ]
    if not isinstance(single, str):  # old releases do not report a channel that holds None
        needs += [f"values.{k}" for k in single if k in held and k not in values]
    if any(leaves_no_name(run, graph, t, stored) for t in snapshot.tasks):
        needs += ["next", "tasks"]
        # An @entrypoint's own error cannot then be told from those of its @task calls.
        if any(w[1] == "__error__" and w[0] not in entry["tasks"] for w in stored.pending_writes):
            needs.append("errors")
    entry["needs_graph"] = needs
    return entry


def oracle(run, name, intended):
    """One entry of "threads"."""
    namespaces = {t.config["configurable"]["checkpoint_ns"] for t in run.saver.list(run.config)}
    checkpoints, subgraphs = [], {}
    for ns in sorted(namespaces):
        graph, snapshots = history(run, ns)
        for snapshot in snapshots:
            checkpoints.append(describe(run, graph, ns, snapshot, snapshots))
            for task in snapshot.tasks:
                child = task.state and task.state["configurable"]["checkpoint_ns"]
                if child in namespaces:
                    subgraphs[child] = {
                        "ns": ns,
                        "checkpoint": id_of(snapshot.config),
                        "node": task.name,
                    }
    checkpoints.sort(key=lambda c: c["id"])
    assert len(checkpoints) == len(list(run.saver.list(run.config)))

    try:
        head = run.graph.get_state(run.config)
    except InvalidUpdateError:  # get_state() applies the conflicting writes again
        head = next(run.graph.get_state_history(run.config))
    # Older releases still list an answered interrupt; its task then has a result.
    open_tasks = [t for t in head.tasks if not getattr(t, "result", None)]
    unanswered = [
        plain(i.value) for t in open_tasks for i in t.interrupts if i.value not in run.answered
    ]
    if unanswered:
        status = "interrupted"
    elif any(t.error for t in open_tasks):
        status = "error"
    else:
        status = "pending" if head.tasks else "done"
    assert status == intended, f"{name}: LangGraph reports {status}"

    stored = run.saver.get_tuple(head.config)
    looks_done = status == "pending" and all(
        leaves_no_name(run, run.graph, t, stored) for t in head.tasks
    )
    return {
        "scenario": name,
        "status": status,
        "raised": run.raised,
        "unanswered": unanswered,
        "subgraphs": subgraphs,
        "needs_graph": ["status"] if looks_done else [],
        "checkpoints": checkpoints,
    }


# ---------------------------------------------------------------- databases


class Sqlite:
    unused = "langgraph-checkpoint-postgres"

    def __init__(self, out, serde):
        self.path = out / "state.db"
        for suffix in ("", "-wal", "-shm"):
            (out / f"state.db{suffix}").unlink(missing_ok=True)
        self.conn = sqlite3.connect(self.path, check_same_thread=False)
        self.saver = SqliteSaver(self.conn, serde=serde)

    def stores_task_path(self):
        return any(
            row[1] == "task_path"
            for row in self.conn.execute("PRAGMA table_info(writes)").fetchall()
        )

    def async_saver(self):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        return AsyncSqliteSaver.from_conn_string(str(self.path))

    def finish(self):
        self.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.conn.close()


class Postgres:
    unused = "langgraph-checkpoint-sqlite"

    def __init__(self, out, url):
        import psycopg
        from langgraph.checkpoint.postgres import PostgresSaver

        self.path, self.url = out / "dump.sql", url
        self.conn = psycopg.connect(url, autocommit=True, row_factory=psycopg.rows.dict_row)
        self.saver = PostgresSaver(self.conn)
        self.saver.setup()
        assert not list(self.saver.list(None, limit=1)), "the database must be empty"

    def stores_task_path(self):
        column = "SELECT 1 FROM information_schema.columns WHERE column_name = 'task_path'"
        return bool(self.conn.execute(column).fetchone())

    def async_saver(self):
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

        return AsyncPostgresSaver.from_conn_string(self.url)

    def finish(self):
        self.conn.close()
        dump = subprocess.check_output(["pg_dump", "--no-owner", "--inserts", self.url])
        lines = dump.splitlines(keepends=True)
        self.path.write_bytes(
            b"".join(x for x in lines if not x.startswith((b"\\restrict", b"\\unrestrict")))
        )


def installed_versions(skip):
    found = {}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            if package != skip:
                found[package] = importlib.metadata.version(package)
    return found


def main(cases=None):
    """Command line. `cases` maps a case name to a function giving (serde, extra keys)."""
    parser = argparse.ArgumentParser()
    parser.add_argument("out", type=pathlib.Path)
    parser.add_argument("--case", default="main")
    parser.add_argument("--postgres", metavar="URL", help="an empty database")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    args.out.mkdir(parents=True, exist_ok=True)
    serde, extra = cases[args.case]() if args.case in (cases or {}) else (None, {})
    backend = Postgres(args.out, args.postgres) if args.postgres else Sqlite(args.out, serde)
    threads = {}
    for case, thread_id, name, status, fn, params in SCENARIOS:
        if case == args.case:
            run = Run(backend, thread_id)
            fn(run, **params)
            threads[str(thread_id)] = oracle(run, name, status)
    backend.finish()

    expected = {"writer": installed_versions(backend.unused), **extra, "threads": threads}
    text = json.dumps(expected, ensure_ascii=False, allow_nan=False, indent=1)
    (args.out / "expected.json").write_text(text + "\n", encoding="utf-8")
    total = sum(len(t["checkpoints"]) for t in threads.values())
    print(f"{args.out.name}: {len(threads)} threads, {total} checkpoints")
