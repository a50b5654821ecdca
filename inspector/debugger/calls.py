"""The model calls that the user means by "this step"."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspector.analysis.calls import ModelCall, ModelChanges, calls_from, noted_changes
from inspector.analysis.calls.bodies import read_request, with_parameter, with_system
from inspector.debugger.position import Position
from inspector.debugger.stepping import previous

RebuiltCalls = Mapping[tuple[str, str], Sequence[ModelCall]]
"""By the place that their tasks start from."""

_MOST_IDLE_STEPS = 20


class CallsInFocus(NamedTuple):
    start: Position
    """Where the tasks start from."""
    calls: Sequence[ModelCall]


def calls_in_focus(position: Position, rebuilt: RebuiltCalls) -> CallsInFocus:
    """Return the calls that failed or are due here, or else those of the last step that acted.

    With none, `start` is where to look for one.
    """
    history, at = position
    is_end = not history.children(at)
    if is_end and ((ahead := known_calls(position, rebuilt)) or is_due(position)):
        return CallsInFocus(position, ahead)
    for _ in range(_MOST_IDLE_STEPS):
        if (parent := previous(history, at)) is None:
            break
        calls = known_calls(position.to(parent), rebuilt)
        if calls or history.step(at).changed:
            return CallsInFocus(position.to(parent), calls)
        at = parent
    return CallsInFocus(position.to(previous(*position) or position.checkpoint), ())


def is_due(position: Position) -> bool:
    """Whether "this step" is the next one: it has failed, or a fork was made to try it."""
    history, at = position
    is_fork_point = history.origin is not None and history.origin.checkpoint == at.id
    if history.children(at):
        return False
    return is_fork_point or any(task.failed for task in history.tasks(at))


def known_calls(start: Position, rebuilt: RebuiltCalls) -> Sequence[ModelCall]:
    """Return the calls from a checkpoint: rebuilt if the user asked for that, or else recorded."""
    return rebuilt.get(start.place) or calls_from(*start)


def as_changed(call: ModelCall, start: Position) -> ModelCall:
    """Return a request of today's code with a fork's changes to the model applied."""
    for _, changes in noted_changes(*start):
        if changes.node in (None, call.node) and changes.agent in (None, call.agent):
            call = _changed(call, changes)
    return call


def _changed(call: ModelCall, changes: ModelChanges) -> ModelCall:
    if (request := call.request) is None or not call.is_chat:
        return call
    changed, http = [*call.changed], request.http
    if changes.system is not None and not call.purpose:
        prompt = [{"role": "system", "content": changes.system}] if changes.system else []
        request = request._replace(messages=[*prompt, *request.messages[request.system_count :]])
        http = http and with_system(http, changes.system)
        changed.append("system")
    if changes.parameters:
        given = {"model": request.model, **request.parameters, **changes.parameters}
        kept = {name: value for name, value in given.items() if value is not None}
        request = request._replace(model=kept.pop("model", None), parameters=kept)
        for name, value in changes.parameters.items():
            http = http and with_parameter(http, name, value)
        changed.append("parameters")
    return call._replace(
        request=read_request(http) if http else request._replace(http=None), changed=changed
    )
