"""Running one recorded task again, alone, and keeping what it writes."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import Any

from langgraph.errors import ParentCommand

from ...protocol.channels import (
    SENDS,
    START,
)
from ...protocol.refusal import Refusal, suggest
from ...protocol.requests import Questioned, TaskResult, Verify, Written
from ...protocol.rows import Blob, FullRow, WriteRow
from ..calls.finding import refers_to_a_model
from ..graph.places import node_code
from ..internals import StartingTask, numbers_questions, writes_of_command
from ..scene import Scene
from ..seal.gate import SEAL
from .debugging import Debugger, Stepper
from .supervisor import Halt, Supervisor


class LoneTask(Supervisor):
    def __init__(self, scene: Scene, request: Verify) -> None:
        super().__init__(scene)
        self._wanted, self._recorded = request.task, request.recorded
        self.top = request.task.at.ns
        self._answers = dict(enumerate(request.answers))
        self._questioned: list[Questioned] = []
        self._found: StartingTask | None = None
        self._caller: StartingTask | None = None
        self._handoff: Any = None
        self._only_a_model = request.only_a_model
        self._debugger = Debugger(scene.link) if request.pdb else None
        self._stepper = Stepper(scene.link) if request.traced else None

    def run(self) -> TaskResult:
        ns, name = self.top, self._wanted.name
        view = self.scene.view(ns)
        if view and name not in view.graph.nodes:
            raise Refusal(
                f"The graph has no node {name!r}.",
                suggest(name, sorted(view.graph.nodes.keys() - {START})),
            )
        if self._only_a_model and not (view and refers_to_a_model(view.graph.nodes[name])):
            return TaskResult((), skipped=True)
        if caller_at := self._wanted.caller_at:
            view = self.scene.view(caller_at.ns)
        elif view is None:
            self.link.notice(
                f"{name}'s subgraph is built as its node runs, so that node runs up to the call."
            )
        self._drop_other_sends()
        SEAL.patient = bool(self._debugger or self._stepper)
        started = time.perf_counter()
        failed = self.execute(view or self.scene.root, None)
        seconds = time.perf_counter() - started
        if self._debugger and self._debugger.abandoned:
            return TaskResult((), abandoned=True)
        if self._found is None and not failed:
            raise Refusal(
                f"Today's graph does not start {name} from this checkpoint.",
                "Its edges have changed since the recording.",
            )
        rows = self._rows_of(self._found)
        result = TaskResult(self.recorded(), self._written(), failed, rows=rows, seconds=seconds)
        result = result._replace(questioned=self._questioned)
        if self._stepper:
            errors = (error for error, _, task in self._raised[::-1] if task is self._found)
            self._stepper.finish(next(errors, None) if failed else None)
            return result._replace(by_hand=self._stepper.tracer.changed)
        return result

    def _written(self) -> list[Written]:
        if self._handoff and not self._caller:
            writes = writes_of_command(self._handoff)
            return [Written(channel, self.scene.export(value)) for channel, value in writes]
        return self._exported(self._rows_of(self._caller if self._handoff else self._found))

    def _rows_of(self, task: StartingTask | None) -> list[WriteRow]:
        if task is None:
            return []
        written = self.scene.saver.writes_at((task.ns, task.checkpoint))
        return [row for row in written if row.task == task.id]

    def _drop_other_sends(self) -> None:
        """Keep only the wanted Send: halting each of a thousand would take far longer than it."""
        saver, wanted = self.scene.saver, self._wanted
        place, index = wanted.at, wanted.send_index
        checkpoint = saver.at(*place).checkpoint
        if sends := checkpoint["channel_values"].get(SENDS):
            checkpoint["channel_values"][SENDS] = [] if index is None else [sends[index]]
            saver.replace(place, checkpoint)

    def recorded(self) -> list[Written]:
        return self._exported(self._recorded)

    def _exported(self, rows: Sequence[WriteRow]) -> list[Written]:
        export, value = self.scene.export, self.scene.saver.value
        return [Written(row.channel, export(value(row))) for row in rows]

    def _is_wanted(self, task: StartingTask) -> bool:
        # Not by id, which changes with the edges that lead to the node.
        wanted = self._wanted
        same_kind = (task.send_index is None) == (wanted.send_index is None) and not task.is_call
        return same_kind and (task.checkpoint, task.name) == (wanted.at.id, wanted.name)

    def admit(self, task: StartingTask) -> bool:
        if self._is_wanted(task):
            self._found = task
        elif not (self._is_inside(task.ns) or _holds(task, self.top)):
            raise Halt
        elif (task.ns, task.checkpoint) == self._wanted.caller_at:
            self._caller = task
        self._give_recorded_answers(task)
        return True

    def is_top(self, task: StartingTask) -> bool:
        return task is self._found

    def _is_inside(self, ns: str) -> bool:
        return self._found is not None and _holds(self._found, ns)

    def _give_recorded_answers(self, task: StartingTask) -> None:
        index = self._wanted.send_index if task is self._found else task.send_index
        key = tuple(task.path), task.step, index
        fitting = (
            number
            for number, each in self._answers.items()
            if (each.call == task.id if task.is_call else key == each[: len(key)])
        )
        if (asker := next(fitting, None)) is None:
            return
        recorded, value = self._answers.pop(asker), self.scene.saver.value
        given = value(recorded.given) if recorded.given else []
        task.answer_with([*given, *map(value, recorded.last)])
        asked: list[Blob] = []
        self._questioned.append(Questioned(asker, len(task.answers), asked, numbers_questions()))

        def note(index: int, question: Any) -> None:
            with contextlib.suppress(Exception):  # LangGraph says so if it has to store it.
                asked[index:] = [self.scene.export(question)]

        task.watch_questions(note)

    @contextlib.contextmanager
    def around(self, task: StartingTask) -> Iterator[bool]:
        with super().around(task) as wanted, self._noting_handoff(task):
            if (debugger := self._debugger or self._stepper) and task is self._found:
                view = self.scene.view(task.ns)
                code = node_code(view.graph.nodes[task.name]) if view else None
                with debugger.stopping_in(code):
                    yield wanted
            else:
                yield wanted

    @contextlib.contextmanager
    def _noting_handoff(self, task: StartingTask) -> Iterator[None]:
        try:
            yield
        except ParentCommand as handoff:
            if task is self._found:
                self._handoff = handoff.args[0]
                if not self._caller:  # It has no parent to take it.
                    raise Halt from None
            raise

    def checkpoint(self, row: FullRow, checkpoint: Any) -> None:
        if not self._is_inside(row.ns):
            raise Halt


def _holds(task: StartingTask, ns: str) -> bool:
    """Return whether a namespace is that of a subgraph which the task runs, at any depth."""
    # A subgraph with checkpointer=True leaves the task ids out of its namespace.
    return f"{ns}|".startswith((f"{task.own_ns}|", f"{'|'.join(task.path)}|"))
