"""The requests that the child answers, one at a time."""

import gc
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

from ..protocol.code import Description, Given
from ..protocol.questions import Ready
from ..protocol.refusal import Refusal
from ..protocol.reports import Broken, Failure, Result
from ..protocol.requests import (
    Answers,
    Choose,
    Departure,
    Describe,
    EditMade,
    EditRequest,
    ReadState,
    Request,
    RowChanges,
    Rows,
    RunRequest,
    RunResult,
    StateAt,
    TaskResult,
    Verify,
)
from ..protocol.rows import Blob
from . import internals, savers
from .edit import unapplied
from .edit.patch import Patch
from .edit.rerouting import reroute
from .edit.resending import resend
from .edit.restarting import restart_stale_work
from .graph import fit, importing, loading, losses, structure
from .internals import needs
from .link import Link
from .run import arguments, capture
from .run.failures import failure
from .run.lone_task import LoneTask
from .run.supervisor import LiveRun, around_task
from .run.watchdog import telling_whereabouts
from .scene import BoundGraph, Scene
from .seal import guards, views
from .seal.gate import SEAL

Handler = TypeVar("Handler", bound=Callable[[Link, Any], Any])
_handlers: dict[type, Callable[[Link, Any], Any]] = {}


def _answers(handler: Handler) -> Handler:
    _handlers[handler.__annotations__["request"]] = handler
    return handler


_answers(savers.list_threads)
_answers(savers.read_thread)


def serve(link: Link) -> None:
    capture.capture_output(link)
    importing.ignore_cached_bytecode_of_users_files()
    internals.supervise_tasks(around_task)
    internals.allow_sync_durability_without_a_saver()
    internals.switch_off_node_caches()
    guards.install()
    views.install()
    gc.freeze()  # Neither the collector nor the search for open files need look at all that again.
    gc.enable()
    while True:
        request = link.next_request()
        with SEAL.serving(link, request.setup.permit):
            _answer(link, request)


def _answer(link: Link, request: Request[Any]) -> None:
    try:
        debugged = isinstance(request, Verify) and (request.pdb or request.traced)
        with nullcontext() if debugged else telling_whereabouts(link):
            result = _handlers[type(request)](link, request)
        link.send(Result(type(request).__name__, result))
    except Refusal as refusal:
        link.refuse(refusal)
    except loading.LoadFailed as failed:
        if isinstance(failed.error, Refusal):
            link.refuse(failed.error, loading=True)
        else:
            link.send(Broken(failure(failed.error), loading=True))
    except Exception as error:
        link.send(Broken(failure(error)))


@_answers
def _choose(link: Link, request: Choose) -> dict[str, float]:
    likeness, failures = {}, []
    for name, target in request.graphs.items():
        try:
            loaded = loading.loaded_graph(request.setup._replace(graph=target))
            likeness[name] = fit.likeness(loaded.graph, request.recorded)
        except loading.LoadFailed as error:
            failures.append(error)
    if failures and 1 not in likeness.values():
        raise failures[0]
    return likeness


@_answers
def _describe(link: Link, request: Describe) -> Description:
    return structure.describe(loading.loaded_graph(request.setup))


@_answers
def _state(link: Link, request: ReadState) -> StateAt:
    scene = Scene(link, request.setup, request.rows)
    if (view := scene.view(request.at.ns)) is None:
        raise Refusal("This subgraph is built as its node runs, so it cannot be asked.")
    fit.check_fit(scene, [request.at.ns])
    snapshot = view.graph.get_state(view.at(request.at.id))
    return StateAt(_values(scene, view, snapshot), [task.name for task in snapshot.tasks])


def _values(scene: Scene, view: BoundGraph, snapshot: Any) -> dict[str, Blob]:
    channels = view.graph.stream_channels_asis
    values = {channels: snapshot.values} if isinstance(channels, str) else snapshot.values
    return {name: scene.export(value) for name, value in values.items()}


@_answers
def _edit(link: Link, request: EditRequest) -> RowChanges:
    scene = Scene(link, request.setup, request.rows)
    if scene.loaded:
        _check(scene, request.rows, request.departure, new_turn=False)
        scene.context = arguments.choose_context(scene, required=False)
    return scene.saver.changes_from(request.rows, _apply(scene, request.departure))


@_answers
def _run(link: Link, request: RunRequest) -> RunResult:
    """Check and edit the rows, have the parent store them, and go on from there."""
    if request.changes_models or not request.setup.permit.acts:
        needs.require(needs.Feature.MODELS)
    elif blind := needs.why_off(needs.Feature.MODELS):
        link.notice(blind)
    scene = Scene(link, request.setup, request.rows)
    departure, given = request.departure, request.given
    if departure:
        _check(scene, request.rows, departure, new_turn=isinstance(given, Given))
    scene.context = arguments.choose_context(scene, required=True)
    edits = _apply(scene, departure, given) if departure else []

    if departure and not isinstance(given, Given):
        for step in request.rows.unapplied:
            if scene.saver.holds(step.at.ns) and not (
                departure.as_node and step.at == departure.at
            ):
                unapplied.run_refused_tasks_again(scene, step)

    graph_input, upcoming = None, []
    if isinstance(given, Given) and request.stored_input:
        graph_input = scene.load(request.stored_input)
    elif isinstance(given, Given):
        graph_input = arguments.typed_input(scene, given.value)
    elif isinstance(given, Answers):
        graph_input = arguments.answering(scene, given)
    elif departure and request.until:
        upcoming = fit.upcoming(scene, [ns for ns in departure.live if scene.saver.holds(ns)])

    nodes = arguments.known_nodes(scene, request.named_nodes)
    go = link.unless_refused(Ready(scene.saver.changes_from(request.rows, edits), upcoming, *nodes))
    scene.rename(go.thread)
    live = LiveRun(scene, request)
    failed = live.execute(scene.root, graph_input) if go.run else None
    return RunResult(failed, live.ran, _final_values(scene))


def _check(scene: Scene, rows: Rows, departure: Departure, *, new_turn: bool) -> None:
    losses.check_losses(scene, departure, new_turn=new_turn)
    scene.check_classes(departure)
    for step in () if new_turn else rows.unapplied:
        unapplied.take_back(scene, step)
    fit.check_fit(scene, departure.live)


def _apply(
    scene: Scene, departure: Departure, given: Given | Answers | None = None
) -> list[EditMade]:
    made = []
    if departure.edits:
        patch, unedited = Patch(scene, departure.at), scene.saver.rows[departure.at]
        made = patch.apply_all(departure.edits)
        patch.store()
        if not (departure.as_node or isinstance(given, Given)):  # Both drop the work that is due.
            resend(scene, departure, patch, unedited)
            restart_stale_work(scene, departure, patch, unedited)
    if departure.as_node:
        reroute(scene, departure, departure.as_node)
    return made


def _final_values(scene: Scene) -> dict[str, Blob] | None:
    try:
        return _values(scene, scene.root, scene.root.graph.get_state(scene.root.config))
    except Exception:  # What failed the run, such as a write conflict, also fails `get_state`.
        return None


@_answers
def _verify(link: Link, request: Verify) -> TaskResult:
    needs.require(needs.Feature.MODELS)
    scene = Scene(link, request.setup, request.rows)
    answers = [row for each in request.answers for row in (each.given, *each.last) if row]
    scene.admit([*request.recorded, *answers])
    fit.check_fit(scene, [request.task.at.ns])
    scene.context = arguments.choose_context(scene, required=True)
    lone = LoneTask(scene, request)
    if request.edited:  # An edit that is refused is the user's mistake, and no result.
        _apply(scene, request.edited)
    try:
        losses.check_losses(scene, None)
        scene.check_classes()
        for step in request.rows.unapplied:
            unapplied.take_back(scene, step)
        return lone.run()
    except Refusal as misfit:  # This task's own trouble: the others can still be run.
        return TaskResult(lone.recorded(), failure=Failure("DoesNotFit", str(misfit)))
