"""Seeing what a model was sent, and changing it on a fork."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from itertools import islice

from inspector.analysis.calls import ModelCall, ModelChanges, previous_call, request_changes
from inspector.analysis.diff.values import Change
from inspector.debugger.calls import CallsInFocus, as_changed, calls_in_focus, known_calls
from inspector.debugger.code import CodeLoader
from inspector.debugger.engine import Engine, Facts, finished
from inspector.debugger.position import Position
from inspector.debugger.runs import GraphRuns
from inspector.debugger.state import StateHolder
from inspector.errors import Refusal
from inspector.history.channels import START
from inspector.replay import Cancel, Fork
from inspector.replay.calls.rebuilding import rebuild_all

_REBUILDING: Facts = {
    "Runs": "this step's nodes, each up to its model call",
    "Sends": "nothing",
    "Stores": "nothing",
}


class Models:
    def __init__(
        self, board: StateHolder, code: CodeLoader, engine: Engine, runs: GraphRuns
    ) -> None:
        self._board, self._code, self._engine, self._runs = board, code, engine, runs

    def in_focus(self) -> CallsInFocus:
        state = self._board.state
        return calls_in_focus(state.here, state.rebuilt)

    def rebuild(self, start: Position) -> Future[Sequence[ModelCall]]:
        """Rebuild the requests that today's code makes from there.

        A node without a model is not run.
        """
        return self._engine.start(lambda: _REBUILDING, lambda cancel: self._rebuild(start, cancel))

    def _rebuild(self, start: Position, cancel: Cancel) -> Sequence[ModelCall]:
        history, at = start
        every = rebuild_all(self._code.runner, history, (), at, self._engine.job(cancel))
        # Those of its subgraphs follow, and belong to other steps.
        own = islice(every, sum(task.name != START for task in history.tasks(at)))
        calls = [call for rebuilt in own for call in rebuilt.calls]
        calls = [as_changed(call, start) if call.source == "rebuilt" else call for call in calls]
        self._keep(start, calls)
        return calls

    def _keep(self, start: Position, calls: Sequence[ModelCall]) -> None:
        self._board.update(lambda s: replace(s, rebuilt={**s.rebuilt, start.place: calls}))

    def earlier(self, start: Position, call: ModelCall) -> ModelCall:
        """Return the previous call of the same node."""
        together = known_calls(start, self._board.state.rebuilt)
        before = together[: together.index(call)] if call in together else ()
        own = [each for each in before if each.task == call.task]
        if found := own[-1] if own else previous_call(start.history, call):
            return found
        raise Refusal(f"This is the first call of {call.node}.", "Go to a later one.")

    def difference(self, start: Position, old: ModelCall, new: ModelCall) -> Future[list[Change]]:
        """Compare two requests of a thread. One that was not captured is rebuilt."""
        if old.request and new.request:
            return finished(request_changes(old.request, new.request))

        def work(cancel: Cancel) -> list[Change]:
            requests = []
            for call in (old, new):
                if not (request := call.request):
                    rebuilt = self._rebuild(start.to(call.checkpoint), cancel)
                    same = (c for c in rebuilt if (c.task, c.reply) == (call.task, call.reply))
                    request = next((c.request for c in same if c.request), None)
                if request is None:
                    raise Refusal(f"The request of step {call.step} could not be rebuilt.")
                requests.append(request)
            return request_changes(*requests)

        return self._engine.start(lambda: _REBUILDING, work)

    def change(
        self, start: Position, call: ModelCall, changes: ModelChanges, cancel: Cancel | None = None
    ) -> Fork:
        """Go to a new fork that stands before the call, and has these changes to its node."""
        changes = replace(changes, node=call.node, agent=call.agent)
        fork = self._runs.fork(start, models=changes, cancel=cancel)
        here = self._board.state.here
        if call.request and here.place == (fork.thread, start.checkpoint.id):
            unanswered = call._replace(reply=None, error=None, seconds=None, warnings=())
            self._keep(here, [as_changed(unanswered, here)])
        return fork
