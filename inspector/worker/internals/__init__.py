"""Every private name of LangGraph that we lean on. tests/replay/test_internals.py pins each."""

import inspect
import sys
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

from ...protocol.channels import JOIN, NULL_TASK, RETURN, SENDS, START

# `needs` says what is missing, and must be importable from this package when something is.
with suppress(ImportError):
    import langgraph.types
    from langchain_core.runnables import RunnableLambda
    from langgraph._internal import _constants as constants
    from langgraph.checkpoint.base import id as checkpoint_ids
    from langgraph.checkpoint.serde import types as serde_types
    from langgraph.graph import state as graph_state
    from langgraph.pregel import _checkpoint, _loop, _runner
    from langgraph.runtime import Runtime

DELTA_COUNTERS = "counters_since_delta_snapshot"

Write = tuple[str, Any]


def is_internal(channel: str) -> bool:
    return channel in (START, SENDS, "__previous__") or channel.startswith(
        ("branch:", "start:", JOIN)
    )


class StartingTask:
    """One execution of a node, at any depth, as LangGraph is about to start it."""

    def __init__(self, task: Any) -> None:
        self._task = task
        self._settings = task.config["configurable"]
        self.id: str = task.id
        self.name: str = task.name
        self.input: Any = task.input
        self.own_ns: str = self._settings["checkpoint_ns"]
        # An error handler's namespace lies under that of the task which failed.
        is_handler = "node_error_handler" in task.path[2:]
        self.ns = "|".join(self.own_ns.split("|")[: -2 if is_handler else -1])
        self.checkpoint: str = self._settings["checkpoint_map"].get(self.ns, "")
        self.step: int = task.config["metadata"]["langgraph_step"]
        self.saver = self._settings.get(constants.CONFIG_KEY_CHECKPOINTER)
        self.thread = str(self._settings.get("thread_id"))
        pushed = task.path[0] == constants.PUSH
        self.send_index: int | None = (
            task.path[1] if pushed and isinstance(task.path[1], int) else None
        )
        self.is_call = pushed and self.send_index is None and task.path[-1] is True
        """Whether it is a `@task` function and no node."""

    @property
    def path(self) -> list[str]:
        """The node's name, after those of the nodes that enclose it."""
        return [*node_path(self.ns), self.name]

    @property
    def answers(self) -> list[Any]:
        """What its calls of `interrupt()` will return, in order. This is LangGraph's own list."""
        answers: list[Any] = self._settings[constants.CONFIG_KEY_SCRATCHPAD].resume
        return answers

    def watch_questions(self, asking: Callable[[int, Any], None]) -> None:
        """Call `asking` with the number and the value of each question, before it is answered."""
        scratchpad = self._settings[constants.CONFIG_KEY_SCRATCHPAD]
        count = scratchpad.interrupt_counter

        def counted() -> int:
            index: int = count()
            asking(index, sys._getframe(1).f_locals["value"])
            return index

        object.__setattr__(scratchpad, "interrupt_counter", counted)

    def answer_with(self, answers: Sequence[Any]) -> None:
        """Have its calls of `interrupt()` return these, in order."""
        self.answers[:] = answers

    def finish_with(self, writes: Iterable[Write]) -> None:
        """Have these be its writes, in place of any that it made."""
        self._task.writes.clear()
        self._task.writes.extend(writes)


def node_path(ns: str) -> list[str]:
    return [part.partition(":")[0] for part in ns.split("|") if part and not part.isdigit()]


def supervise_tasks(around: Callable[[StartingTask], AbstractContextManager[bool]]) -> None:
    """Run every task of this process inside `around`, which yields whether to run it at all."""
    runner: Any = _runner
    run, arun = runner.run_with_retry, runner.arun_with_retry

    def supervised(task: Any, *args: Any, **kwargs: Any) -> Any:
        result = None
        with around(StartingTask(task)) as wanted:
            result = run(task, *args, **kwargs) if wanted else None
        return _result(task, result)

    async def asupervised(task: Any, *args: Any, **kwargs: Any) -> Any:
        result = None
        with around(StartingTask(task)) as wanted:
            result = await arun(task, *args, **kwargs) if wanted else None
        return _result(task, result)

    runner.run_with_retry, runner.arun_with_retry = supervised, asupervised


def _result(task: Any, own: Any) -> Any:
    """Return what a `@task` hands to its caller. It may have been given other writes."""
    return next((value for channel, value in task.writes if channel == RETURN), own)


class _NothingToWaitFor:
    def result(self) -> None:
        return None

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


def allow_sync_durability_without_a_saver() -> None:
    """Keep sync durability from failing in a subgraph that has `checkpointer=False`."""
    loop: Any = _loop.PregelLoop
    loop._put_checkpoint_fut = _NothingToWaitFor()


def switch_off_node_caches() -> None:
    """Have no graph of this process read or write its cache, whoever calls it and on any thread."""
    loop: Any = _loop.PregelLoop
    loop.cache = property(lambda _: None, lambda *_: None)


def make_ids_after(checkpoint_id: str) -> None:
    """Have new checkpoints sort after this one, even if its clock ran ahead."""
    ids: Any = checkpoint_ids
    ids._last_v6_timestamp = ids.UUID(checkpoint_id).time


def start_afresh(config: Mapping[str, Any]) -> None:
    """Have the subgraph that is loading its state with `config` take its input, and not resume."""
    if constants.CONFIG_KEY_RESUMING in config["configurable"]:
        config["configurable"][constants.CONFIG_KEY_RESUMING] = False


def subgraph_settings(saver: Any, ns: str, parents: Mapping[str, str]) -> dict[str, Any]:
    """Return the config that has a subgraph, called on its own, use the namespace `ns`."""
    return {
        "checkpoint_ns": ns,
        "checkpoint_map": dict(parents),
        constants.CONFIG_KEY_CHECKPOINTER: saver,
        constants.CONFIG_KEY_TASK_ID: NULL_TASK,
    }


def runtime_settings(context: Any, store: Any) -> dict[str, Any]:
    """Return the config that lets a router read `runtime` during `update_state`."""
    return {constants.CONFIG_KEY_RUNTIME: Runtime(context=context, store=store)}


def typed_context(graph: Any, context: Any) -> Any:
    return import_module("langgraph.pregel.main")._coerce_context(graph.context_schema, context)


def serializer_for(graph: Any, saver: Any) -> Any:
    """Return the saver's serializer, which in strict mode may load the graph's own classes."""
    allow = getattr(graph, "_apply_checkpointer_allowlist", None)
    return (allow(saver) if allow else saver).serde


def live_channels(graph: Any, saved: Any) -> Mapping[str, Any]:
    """Return the graph's channels at a checkpoint. Unlike `get_state`, this validates nothing."""
    restore: Any = _checkpoint.channels_from_checkpoint
    replays = "saver" in inspect.signature(restore).parameters
    extra = {"saver": graph.checkpointer, "config": saved.config} if replays else {}
    channels: Mapping[str, Any] = restore(graph.channels, saved.checkpoint, **extra)[0]
    return channels


def reducer_of(channel: Any) -> Any:
    """Return a channel's reducer, or None if it keeps the last value."""
    return getattr(channel, "operator", None) or getattr(channel, "reducer", None)


def waits_for_finish(channel: Any) -> bool:
    """Return whether a channel starts a deferred node. It is stored as a value and a flag."""
    return hasattr(channel, "finished")


def is_delta_channel(channel: Any) -> bool:
    """Tell a `DeltaChannel` by its methods, since LangGraph 1.0 has no such class."""
    return hasattr(channel, "replay_writes")


def delta_snapshot(value: Any) -> Any:
    return serde_types._DeltaSnapshot(value)


def numbers_questions() -> bool:
    """Return whether each of a task's questions gets an id of its own."""
    return hasattr(langgraph.types, "_interrupt_id")


def answers_before(interrupt_id: str, task_ns: str, answers: int) -> int | None:
    """Return how many questions the task asked before this one, where the id tells."""
    identify = getattr(langgraph.types, "_interrupt_id", None)
    asked = range(answers + 1) if identify else ()
    return next((n for n in asked if identify and identify(task_ns, n) == interrupt_id), None)


def with_extra_writes(node: Any, writes: Sequence[Write]) -> Any:
    """Return a copy of a compiled node whose output also makes these writes."""

    def write(output: Any, config: Any) -> Any:
        config["configurable"][constants.CONFIG_KEY_SEND](writes)
        return output

    return node.copy({"writers": [*node.writers, RunnableLambda(write)]})


def is_delta_snapshot(value: Any) -> bool:
    return isinstance(value, getattr(serde_types, "_DeltaSnapshot", ()))


def writes_of_command(command: Any) -> list[tuple[str, Any]]:
    """Return what a command for the parent graph would write there."""
    own = replace(command, graph=None)
    return [*own._update_as_tuples(), *graph_state._control_branch(own)]
