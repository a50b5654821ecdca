"""Showing a task's questions to the parent's rules, so that none takes another's answer."""

import os
import re
from typing import Any

from ...protocol.call_copies import calls_of
from ...protocol.channels import INTERRUPT, RESUME
from ...protocol.questions import Answering
from ...protocol.requests import RunRequest
from .. import internals
from ..edit.call_copies import messages_in
from ..graph.ownership import users_modules
from ..internals import StartingTask
from ..scene import Scene
from .repeating import is_asked_in_a_loop

_TIME_OR_ID = re.compile(
    rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+|[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}"
)


class QuestionsChanged(ValueError):
    """A task's stored answers fit its questions no longer."""


def guard_answers(scene: Scene, task: StartingTask, request: RunRequest) -> None:
    """Watch a task that holds answers."""
    if request.asked_at is None or not task.answers:
        return
    saver = scene.saver
    rows = {w.channel: w for w in saver.writes_at((task.ns, task.checkpoint)) if w.task == task.id}
    questions = saver.value(rows[INTERRUPT]) if INTERRUPT in rows else ()
    if not questions:
        return
    earlier = len(saver.value(rows[RESUME])) if RESUME in rows else 0
    is_new = len(task.answers) > earlier
    place = earlier if is_new else internals.answers_before(questions[0].id, task.own_ns, earlier)
    if place is None:  # The question is that of a subgraph, or of a @task.
        return
    asked = Answering(
        "/".join(task.path), len(task.answers), place, _runs_several_tools(scene, task)
    )
    rules = {(rule.number, rule.is_stored): rule for rule in scene.link.ask(asked)}
    stored, asked_at = _as_stored(scene, questions[0].value), request.asked_at

    def asking(number: int, question: Any) -> None:
        is_watched = any(rule.number == number for rule in rules.values())
        rule = is_watched and rules.get((number, _as_stored(scene, question) == stored))
        if not rule or (rule.on_new_code and not _code_is_newer(asked_at)):
            return
        if rule.is_doubt:
            scene.link.notice(rule.words or "")
            return
        if rule.is_stored and rule.on_new_code and is_asked_in_a_loop():
            return
        rules.clear()
        if rule.words is None:
            task.answers.insert(number, task.answers.pop(place))
            return
        task.answers.clear()
        if number:
            task.finish_with([(RESUME, []), (INTERRUPT, [])])
            raise QuestionsChanged(rule.words)
        task.finish_with([(RESUME, [])])
        scene.link.notice(rule.words)

    task.watch_questions(asking)


def _as_stored(scene: Scene, question: Any) -> object:
    """Return a value as it would be stored and read back, less what is new in every run."""
    serde = scene.saver.serde
    return _TIME_OR_ID.sub(b"", scene.export(serde.loads_typed(serde.dumps_typed(question))).data)


def _code_is_newer(moment: float) -> bool:
    files = (module.__file__ or "" for module in users_modules())
    return any(os.path.exists(file) and os.path.getmtime(file) > moment for file in files)


def _runs_several_tools(scene: Scene, task: StartingTask) -> bool:
    view = scene.view(task.ns)
    node = view.graph.nodes.get(task.name) if view and task.send_index is None else None
    if not (view and node and hasattr(node.bound, "tools_by_name")):
        return False
    values = view.graph.get_state(view.at(task.checkpoint)).values
    channels = values.values() if isinstance(values, dict) else [values]
    last = [value[-1:] for value in channels if isinstance(value, list)]
    return sum(len(calls_of(message)) for message in messages_in(last)) > 1
