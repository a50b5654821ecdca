"""Seeing that an answer goes only to the question that it was given for.

LangGraph matches answers to a task's questions by their order alone, and stores only the last
question. So that one is compared with what the task asks today, and the earlier answers hold
only while the code is as it was.
"""

import os
from typing import Any

from ...protocol.channels import INTERRUPT, RESUME
from ...protocol.requests import RunRequest
from .. import internals
from ..edit.call_copies import calls_of, messages_in
from ..graph.ownership import users_modules
from ..internals import StartingTask
from ..scene import Scene


class QuestionsChanged(ValueError):
    """A task's stored answers fit its questions no longer."""


def guard_answers(scene: Scene, task: StartingTask, request: RunRequest) -> None:
    """Watch a task that holds answers.

    A question may differ each time, as when a model words it. So while the code is older than the
    question, the same place in the task means the same question.
    """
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
    if place is not None:  # Or else the question is that of a subgraph, or of a @task.
        task.watch_questions(_Guard(scene, task, questions[0].value, place, request).asking)


class _Guard:
    def __init__(
        self, scene: Scene, task: StartingTask, stored: Any, place: int, request: RunRequest
    ) -> None:
        self._scene, self._task, self._asked_at = scene, task, request.asked_at or 0
        self._stored, self._place = self._bytes(stored), place
        self._shared = _runs_several_tools(scene, task) and not request.is_edited

    def _bytes(self, question: Any) -> object:
        """Return a value as it would be stored and read back, which makes a list of a tuple."""
        serde = self._scene.saver.serde
        return self._scene.export(serde.loads_typed(serde.dumps_typed(question)))

    def asking(self, index: int, question: Any) -> None:
        answers, name = self._task.answers, "/".join(self._task.path)
        if index > self._place or index >= len(answers):
            return
        is_stored = self._bytes(question) == self._stored
        if is_stored and index == self._place:
            return
        is_unknown = not is_stored and index < self._place
        # Tools that run side by side ask in any order.
        if self._shared and is_stored and self._place < len(answers):
            answers.insert(index, answers.pop(self._place))
            self._place = index
            return
        if (is_unknown or not self._shared) and not self._code_has_changed():
            return
        answers.clear()
        if index:
            self._task.finish_with([(RESUME, []), (INTERRUPT, [])])
            raise QuestionsChanged(
                f"{name} no longer asks what it asked when it was answered, so its answers are"
                " dropped. Resume it to be asked from its first question."
            )
        self._task.finish_with([(RESUME, [])])
        reason = (
            f"The code has changed, and LangGraph stores only the last question of {name}."
            if is_unknown
            else f"{name} does not ask the question that the answer was given for."
        )
        self._scene.link.notice(f"{reason} So no answer is used, and it asks anew.")

    def _code_has_changed(self) -> bool:
        files = (module.__file__ or "" for module in users_modules())
        return any(os.path.exists(f) and os.path.getmtime(f) > self._asked_at for f in files)


def _runs_several_tools(scene: Scene, task: StartingTask) -> bool:
    view = scene.view(task.ns)
    node = view.graph.nodes.get(task.name) if view and task.send_index is None else None
    if not (view and node and hasattr(node.bound, "tools_by_name")):
        return False
    values = view.graph.get_state(view.at(task.checkpoint)).values
    channels = values.values() if isinstance(values, dict) else [values]
    last = [value[-1:] for value in channels if isinstance(value, list)]
    return sum(len(calls_of(message)) for message in messages_in(last)) > 1
