"""What a frame shows: the state, what changed, and its task's input, model calls and writes."""

from collections.abc import Iterator, Sequence
from functools import partial

from inspector.analysis.calls import ModelCall
from inspector.analysis.diff.checkpoints import diff_step
from inspector.analysis.diff.values import Change
from inspector.dap.stage import Stage
from inspector.dap.values import Container, Listed, Variables
from inspector.dap.wire import Json
from inspector.debugger.calls import known_calls
from inspector.debugger.folding import past_idle_hooks
from inspector.debugger.frames import TaskFrame
from inspector.debugger.position import Position
from inspector.history.channels import SENDS
from inspector.history.wording import counted, names
from inspector.values import MISSING, Unreadable, format_path, preview, printable
from inspector.views.change import change_gist, worth_reading

_MOST_CHANGES = 1000


class Scopes:
    """Lists a frame's scopes. Their names are fixed, so that an editor highlights changes."""

    def __init__(self, stage: Stage, variables: Variables) -> None:
        self._stage, self._variables = stage, variables

    def of(self, frame: TaskFrame) -> list[Json]:
        position, task = frame
        history, at = position
        problem = None if history.record(at).readable else history.record(at).problem
        scopes: dict[str, Container | Listed] = {
            "State": Container({"checkpoint": Unreadable(problem)})
            if problem
            else Container(history.values(at), position),
            "Changed": partial(self._changes, position),
        }
        if task and task.due and task.due.send is not None:
            path = (SENDS, task.due.send, "arg")
            sent = history.value_at(at, path)
            is_map = isinstance(sent, dict)
            scopes["Sent"] = Container(sent, position, path) if is_map else Container({"arg": sent})
        if task and frame.recorded:
            known = known_calls(position, self._stage.session.state.rebuilt)
            if calls := [call for call in known if call.task == task.id]:
                scopes["Model request"] = partial(self._calls, calls)
        if task and task.interrupts:
            scopes["Question"] = Container({"asks": task.interrupts[0].value})
        if task and (writes := [write for write in task.writes if not write.internal]):
            scopes["Will write"] = lambda: (
                self._variables.variable(write.channel, write.cell.value) for write in writes
            )
        return [self.scope(name, content) for name, content in scopes.items()]

    def scope(self, name: str, content: Container | Listed) -> Json:
        reference = self._variables.handles.add(content)
        return {"name": name, "variablesReference": reference, "expensive": False}

    def _changes(self, position: Position) -> Iterator[Json]:
        diff = diff_step(position.history, past_idle_hooks(*position))
        if diff.problem:
            yield _note("unknown", diff.problem)
        changes = worth_reading(diff.changes)
        for change in changes[:_MOST_CHANGES]:
            by = f"  by {names(change.by)}" if change.by else ""
            sides = {"old": change.old, "new": change.new}
            known = {side: value for side, value in sides.items() if value is not MISSING}
            variable = self._variables.variable(format_path(change.path), known)
            yield variable | {"value": change_text(change) + by, "type": change.kind}
        if (rest := len(changes) - _MOST_CHANGES) > 0:
            yield _note("…", f"and {counted(rest, 'more change')}")
        if diff.rebuilt:
            yield _note("rebuilt from writes", names(diff.rebuilt))

    def _calls(self, calls: Sequence[ModelCall]) -> Iterator[Json]:
        if len(calls) == 1:
            yield from self._call(calls[0])
            return
        for number, call in enumerate(calls, 1):
            reference = self._variables.handles.add(partial(self._call, call))
            yield _note(f"call {number}", preview(call.reply)) | {"variablesReference": reference}

    def _call(self, call: ModelCall) -> Iterator[Json]:
        variable = self._variables.variable
        if request := call.request:
            yield _note("source", call.source)
            yield variable("messages", list(request.messages))
            yield variable("tools", {tool["name"]: tool for tool in request.tools})
            yield variable("parameters", request.parameters)
        else:
            yield _note("source", "only the reply is stored: type `request` in the console")
        parts = {"model": call.model, "reply": call.reply, "error": call.error}
        yield from (variable(name, part) for name, part in parts.items() if part is not None)
        yield from (_note("warning", warning) for warning in call.warnings)


def change_text(change: Change) -> str:
    return printable(change_gist(change))


def _note(name: str, text: str) -> Json:
    hint = {"kind": "virtual", "attributes": ["readOnly"]}
    return {"name": name, "value": printable(text), "variablesReference": 0} | {
        "presentationHint": hint
    }
