"""Making a step runnable again whose writes LangGraph could not apply.

It would offer the same writes to the same reducers for ever. Under exit durability it has even
saved the step half applied, with its tasks marked as run, and would find nothing left to do.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from ...protocol.channels import GOTO, INTERRUPT, JOIN, NULL_TASK, RESUME, SENDS
from ...protocol.refusal import Refusal, Remedy
from ...protocol.requests import Unapplied
from ...protocol.rows import WriteRow
from .. import internals
from ..scene import Scene

_EMPTY: Any = object()


def take_back(scene: Scene, step: Unapplied) -> None:
    """Put a half applied checkpoint back as it was when its step began."""
    if not step.half_applied:
        return
    saved, view = scene.saver.at(*step.at), scene.view(step.at.ns)
    checkpoint, specs = saved.checkpoint, view.graph.channels if view else {}
    values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
    written = _by_channel(scene.saver.writes_at(step.at))
    failed = next((name for name in written if name not in step.early and name in specs), None)
    for name in (*step.early, *filter(None, [failed])):
        writes = [scene.saver.value(row) for row in written[name]]
        if name == failed and not (writes := _folded_in(specs[name], values.get(name), writes)):
            continue
        # A DeltaChannel takes a step's writes only in the next checkpoint.
        if name not in values or (name.startswith(GOTO) and name in step.spent):
            continue
        before = _before(name, specs.get(name), values[name], writes, step)
        if before is _EMPTY:
            del values[name]
        else:
            values[name] = before
        versions[name] = scene.saver.get_next_version(versions[name])
        if not internals.is_internal(name) and not internals.reducer_of(specs.get(name)):
            scene.link.notice(
                f"{name} was saved with the failed step's value: the earlier is lost."
            )
    fired = [name for name in step.spent if _fire_again(checkpoint, name, specs.get(name))]
    # A channel that is newer than the step's triggers would be taken for half applied again.
    newest = scene.saver.get_next_version(max(versions.values()))
    versions.update(dict.fromkeys([*fired, *([SENDS] if step.sent else [])], newest))
    for node in step.nodes.values():
        if checkpoint["versions_seen"].get(node) == {}:
            del checkpoint["versions_seen"][node]
    scene.saver.replace(step.at, checkpoint)
    if step.redo_all:
        _drop_results(scene, step, set(step.nodes), keep=())


def _folded_in(spec: Any, value: Any, writes: list[Any]) -> list[Any]:
    """Return the writes that a channel's reducer had taken before it raised."""
    if value is None or not internals.reducer_of(spec) or internals.is_delta_channel(spec):
        return []
    for count, write in enumerate(writes):
        if _applied(spec.from_checkpoint(deepcopy(value)), [write]) is _EMPTY:
            return writes[:count]
    # The reducer has been mended, so only the value can tell.
    if len(writes) > 1 and not isinstance(value, (list, str, dict)):
        raise _cannot_take_back(spec.key)
    starts = (writes[:count] for count in range(len(writes) - 1, 0, -1))
    return next((start for start in starts if _undone(spec, value, start) is not _EMPTY), [])


def _undone(spec: Any, value: Any, writes: Sequence[Any]) -> Any:
    guesses = _guesses(value, writes) if internals.reducer_of(spec) else [value]
    fitting = (g for g in guesses if _applied(spec.from_checkpoint(deepcopy(g)), writes) == value)
    return next(fitting, _EMPTY)


def _before(name: str, spec: Any, value: Any, writes: Sequence[Any], step: Unapplied) -> Any:
    if name.startswith(JOIN):
        deferred = internals.waits_for_finish(spec)
        arrived = set(value[0] if deferred else value) - set(writes)
        return (arrived, False) if deferred else arrived
    if name.startswith(GOTO) or (name == SENDS and not step.sent):
        return _EMPTY
    if spec is not None and name != SENDS:
        snapshot = internals.is_delta_snapshot(value)
        before = _undone(spec, value.value if snapshot else value, writes)
        if before is not _EMPTY:
            return internals.delta_snapshot(before) if snapshot else before
    raise _cannot_take_back(name)


def _cannot_take_back(name: str) -> Refusal:
    return Refusal(
        f"The failed step was saved half applied, and its writes cannot be taken out of {name}.",
        "Start from an earlier checkpoint, or start a new turn.",
        Remedy("at"),
        Remedy("input"),
    )


def _guesses(value: Any, writes: Sequence[Any]) -> Iterator[Any]:
    """Yield what a reducer may have started from. The caller checks each by applying the writes."""
    if isinstance(value, (list, str)):
        added = sum(len(each) if isinstance(each, type(value)) else 1 for each in writes)
        yield value[: max(len(value) - added, 0)]
    if all(type(each) in (int, float) for each in (value, *writes)):
        yield value - sum(writes)
    yield value


def _fire_again(checkpoint: Any, name: str, spec: Any) -> bool:
    """Make a trigger start its node again, and say whether it had fired in this step.

    `versions_seen` also names triggers that fired in earlier steps only.
    """
    values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
    newest_seen = max(v for each in checkpoint["versions_seen"].values() for v in each.values())
    deferred = internals.waits_for_finish(spec)
    if name.startswith(JOIN) or deferred:
        # Firing empties these, and gives them a version that no node has seen.
        if versions[name] <= newest_seen:
            return False
        sources = name.removeprefix(JOIN).rpartition(":")[0].split("+")
        held = set(getattr(spec, "names", sources)) if name.startswith(JOIN) else None
        values[name] = (held, True) if deferred else held
    return name in values


def run_refused_tasks_again(scene: Scene, step: Unapplied) -> None:
    """Forget the results that today's reducers still refuse, so that their tasks run again.

    Writes that today's reducers take are kept, so that their nodes do not act twice.
    """
    if step.redo_all:
        return
    view = scene.view(step.at.ns)
    refused = set(_refused_tasks(scene, view.graph, step) if view else step.nodes)
    if refused:
        _drop_results(scene, step, refused, keep=(INTERRUPT, RESUME))
        nodes = ", ".join(sorted({step.nodes[task] for task in refused}))
        scene.link.notice(
            f"The stored writes of {nodes} cannot be applied, so that work runs again."
        )


def _refused_tasks(scene: Scene, graph: Any, step: Unapplied) -> Iterator[str]:
    def accepts(name: str, rows: Sequence[WriteRow]) -> bool:
        # Read anew each time: a reducer may change its arguments.
        channel = internals.live_channels(graph, scene.saver.at(*step.at))[name]
        return _applied(channel, [scene.saver.value(row) for row in rows]) is not _EMPTY

    stored = [row for row in scene.saver.writes_at(step.at) if row.task in step.nodes]
    for name, rows in _by_channel(stored).items():
        if name in graph.channels and not internals.is_internal(name) and not accepts(name, rows):
            alone = [row for row in rows if not accepts(name, [row])]
            yield from (row.task for row in alone or rows)


def _applied(channel: Any, writes: Sequence[Any]) -> Any:
    try:
        channel.update(deepcopy(writes))
        return channel.get() if channel.is_available() else None
    except Exception:  # The user's reducer, which may raise anything.
        return _EMPTY


def _by_channel(rows: Sequence[WriteRow]) -> Mapping[str, list[WriteRow]]:
    grouped = defaultdict(list)
    for row in rows:
        if row.task != NULL_TASK:
            grouped[row.channel].append(row)
    return grouped


def _drop_results(scene: Scene, step: Unapplied, tasks: set[str], keep: Sequence[str]) -> None:
    for row in scene.saver.writes_at(step.at):
        if row.task in tasks and row.channel not in keep:
            scene.saver.drop(row)
