"""LangGraph's own answers about a thread.

Nothing here decodes a stored blob: they come from get_state_history() and get_state().
"""

from langgraph.errors import InvalidUpdateError
from plain_json import plain

NULL_TASK = "00000000-0000-0000-0000-000000000000"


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
