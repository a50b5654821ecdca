"""The requests that the child answers, one at a time."""

import json
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from . import internals
from .edit.patch import Patch
from .edit.rerouting import reroute
from .edit.tool_calls import warn_of_shared_questions
from .graph import fit, loading, structure
from .link import Json, Link, Refused
from .run import arguments, capture
from .run.lone_task import LoneTask
from .run.supervisor import LiveRun, around_task
from .scene import Scene, View

_graphs: dict[str, loading.Loaded] = {}


class _LoadFailed(Exception):
    def __init__(self, error: BaseException) -> None:
        self.error = error


def serve(link: Link) -> None:
    if int(version("langgraph").partition(".")[0]) < 1:
        link.next_request()
        cause = f"{sys.executable} has LangGraph {version('langgraph')}, and a run needs 1.0."
        link.send("refused", cause=cause, way_out="Upgrade it, or name another with --python.")
        return
    capture.capture_output(link)
    loading.ignore_cached_bytecode_of_users_files()
    internals.supervise_tasks(around_task)
    internals.allow_sync_durability_without_a_saver()
    while True:
        request = link.next_request()
        try:
            link.send("result", value=_HANDLERS[request["kind"]](link, request))
        except Refused as refused:
            link.send("refused", cause=refused.cause, way_out=refused.way_out, needs=refused.needs)
        except _LoadFailed as failed:
            if isinstance(why := failed.error, Refused):
                link.send("refused", cause=why.cause, way_out=why.way_out, loading=True)
            else:
                link.send("broken", failure=capture.failure(why), loading=True)
        except Exception as error:
            link.send("broken", failure=capture.failure(error), loading=False)


def _load(spec: Json, request: Json) -> loading.Loaded:
    sys.path[:0] = [folder for folder in request["import_path"] if folder not in sys.path]
    key = json.dumps(spec, sort_keys=True)
    if key not in _graphs or _graphs[key].config not in (None, request["config"]):
        try:
            _graphs[key] = loading.load(spec, request["config"])
        except BaseException as error:  # Also sys.exit() in a script.
            raise _LoadFailed(error) from None
    return _graphs[key]


def _scene(link: Link, request: Json) -> Scene:
    return Scene(link, _load(request["graph"], request) if request["graph"] else None, request)


def _choose(link: Link, request: Json) -> dict[str, float]:
    """For each graph that loads, the share of the recorded nodes and channels that it has."""
    likeness, failures = {}, []
    for name, spec in request["graphs"].items():
        try:
            likeness[name] = fit.likeness(_load(spec, request).graph, request["recorded"])
        except _LoadFailed as error:
            failures.append(error)
    if failures and 1 not in likeness.values():
        raise failures[0]
    return likeness


def _describe(link: Link, request: Json) -> Json:
    described = structure.describe(_load(request["graph"], request))
    return {**described, "langgraph": version("langgraph")}


def _state(link: Link, request: Json) -> Json:
    scene = _scene(link, request)
    ns, checkpoint_id = request["at"]
    if (view := scene.view(ns)) is None:
        raise Refused("This subgraph is built as its node runs, so it cannot be asked.")
    fit.check_fit(scene, ns, continues=False)
    snapshot = view.graph.get_state(view.at(checkpoint_id))
    return {"values": _values(scene, view, snapshot), "next": [t.name for t in snapshot.tasks]}


def _values(scene: Scene, view: View, snapshot: Any) -> Json:
    channels = view.graph.stream_channels_asis
    values = {channels: snapshot.values} if isinstance(channels, str) else snapshot.values
    return {name: scene.export(value) for name, value in values.items()}


def _fork(link: Link, request: Json) -> Json:
    """Check and edit the rows. For a run, have the parent store them, and then go on."""
    scene, run = _scene(link, request), request["run"]
    as_node, graph_input = request["as_node"], None
    if scene.loaded:
        scene.check_classes()
        for ns in request["live"]:
            replaced = (run and "input" in run) or (as_node and ns == request["at"][0])
            fit.check_fit(scene, ns, continues=not replaced)
        scene.context = arguments.choose_context(scene, required=bool(run))
    edits = _edit(scene)
    changes = {"edits": edits}
    if not run:
        return {**changes, **scene.saver.changes_from(request)}

    arguments.check_node_names(scene, list(filter(None, [run["until"], *run["reuse"]])))
    upcoming = []
    if "input" in run:
        graph_input = arguments.typed_input(scene, run["input"])
    elif run["answers"]:
        warn_of_shared_questions(scene, run["askers"])
        graph_input = arguments.answering(scene, run)
    elif run["until"]:
        upcoming = fit.upcoming(scene, request["live"])
    if "input" not in run and not as_node:
        fit.warn_of_skipped_nodes(scene, request["at"][0], request["ran"])
    reply = link.ask("ready", next=upcoming, **changes, **scene.saver.changes_from(request))
    scene.rename(reply["thread"])
    live = LiveRun(scene, run["reuse"])
    failure = live.execute(scene.root, graph_input) if reply["go"] else None
    return {"failure": failure, "ran": live.ran, "values": _final_values(scene)}


def _edit(scene: Scene) -> list[Json]:
    request, records = scene.request, []
    if request["edits"]:
        patch = Patch(scene, tuple(request["at"]))
        records = patch.apply_all(request["edits"], follow_in_sends=not request["as_node"])
        patch.store()
        if not request["as_node"]:
            patch.warn_of_copies()
    if request["as_node"]:
        reroute(scene, tuple(request["at"]), request["as_node"], request["last_step"])
    return records


def _final_values(scene: Scene) -> Json | None:
    try:
        return _values(scene, scene.root, scene.root.graph.get_state(scene.root.config))
    except Exception:  # What failed the run, such as a write conflict, also fails `get_state`.
        return None


def _verify(link: Link, request: Json) -> Json:
    scene = _scene(link, request)
    answers = [row for each in request["answers"] for row in (each["given"], *each["last"]) if row]
    scene.admit([*request["recorded"], *answers])
    fit.check_fit(scene, request["task"]["ns"], continues=False)
    scene.context = arguments.choose_context(scene, required=True)
    lone = LoneTask(scene)
    try:
        scene.check_classes()
        outcome = lone.run()
    except Refused as misfit:  # This task's own trouble: the others can still be run.
        failure = {"type": "DoesNotFit", "message": str(misfit), "frames": []}
        outcome = {"failure": failure, "writes": []}
    return {"recorded": lone.recorded(), **outcome}


_HANDLERS: dict[str, Callable[[Link, Json], Any]] = {
    "choose": _choose,
    "describe": _describe,
    "state": _state,
    "fork": _fork,
    "verify": _verify,
}
