"""The requests that only our VS Code extension makes: its timeline, diff and graph."""

import json
from functools import lru_cache

from inspector.analysis.shape import Shape, observe, without_middleware
from inspector.analysis.story.outline import OutlineEntry
from inspector.dap.listing import ThreadListing
from inspector.dap.loop import Handler, Later
from inspector.dap.stack import thread_name
from inspector.dap.stage import Stage, trouble_at
from inspector.dap.wire import Arguments, Json
from inspector.debugger.folding import past_idle_hooks
from inspector.debugger.position import Position
from inspector.debugger.source import agents_on_the_way, shape_of
from inspector.errors import Refusal
from inspector.history import History, short_ids
from inspector.history.wording import step_place
from inspector.values import printable, to_json

_ROWS_AROUND = 50
_MOST_NODES = 300


class ExtensionRequests:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._observe = lru_cache(maxsize=8)(observe)
        stage.on_stop.append(self._announce)
        self.handlers: dict[str, Handler] = {
            "inspector/timeline": self._timeline,
            "inspector/state": self._state,
            "inspector/graph": self._graph,
            "inspector/visit": self._visit,
        }

    def _announce(self) -> None:
        here = self._stage.here
        status = trouble_at(here)
        self._stage.wire.event(
            "inspector/position",
            title=thread_name(here.history),
            isFork=here.history.origin is not None,
            step=_step(here),
            previous=_before(here.to(past_idle_hooks(*here))),
            asks=bool(status and status.interrupts),
            failed=bool(status and not status.interrupts),
        )

    def _timeline(self, _: Arguments) -> Later:
        """Return the rows around the cursor, and the first and the last."""
        listing, here = self._stage.listing(), self._stage.here.checkpoint
        entries, at = listing.entries, listing.line_of(here) - 1
        near = range(max(at - _ROWS_AROUND, 0), min(at + _ROWS_AROUND + 1, len(entries)))
        shown = sorted({0, *near, len(entries) - 1})

        def rows(_: object) -> Json:
            found = [
                _row(listing, entries[index])
                | {"current": index == at, "skipped": index - last - 1}
                for last, index in zip([-1, *shown], shown, strict=False)
            ]
            return {"rows": found}

        return Later(rows)

    def _state(self, arguments: Arguments) -> Later:
        db, known = self._stage.session.state.db, self._stage.session.state.family
        thread, id = arguments["thread"], arguments["checkpoint"]

        def read(_: object) -> Json:
            history = next((h for h in known if h.thread == thread), None) or History(db, thread)
            if not (at := history.by_id.get(id)) or not history.record(at).readable:
                raise Refusal("That step cannot be read.")
            values = dict(sorted(history.values(at).items()))
            return {"text": json.dumps(to_json(values), ensure_ascii=False, indent=2) + "\n"}

        return Later(read)

    def _shape(self, here: Position) -> Shape:
        observed = self._observe(here.history, here.path)
        graph = self._stage.session.state.graph
        return shape_of(graph, here.path, observed, agents_on_the_way(here))

    def _graph(self, _: Arguments) -> Later:
        here = self._stage.here

        def draw(_: object) -> Json:
            step, status = here.history.step(here.checkpoint), trouble_at(here)
            marks = dict.fromkeys(step.ran, "ran") | dict.fromkeys(step.next, "next")
            if status and status.node:
                marks[status.node] = "asks" if status.interrupts else "failed"
            shape = without_middleware(self._shape(here), marks.__contains__)
            if len(shape.nodes) > _MOST_NODES:
                raise Refusal(f"This graph has over {_MOST_NODES} nodes, too many to draw.")
            nodes = [
                {"name": n.name, "visits": n.visits, "subgraph": n.subgraph}
                | {"label": printable(n.name), "mark": marks.get(n.name, "")}
                for n in shape.nodes
            ]
            edges = [
                {"from": e.source, "to": e.target, "conditional": e.conditional, "taken": e.taken}
                for e in shape.edges
            ]
            title = printable(" › ".join([*short_ids([here.thread]).values(), *here.path]))
            return {"title": title, "observed": shape.observed, "nodes": nodes, "edges": edges}

        return Later(draw)

    def _visit(self, arguments: Arguments) -> Later:
        """Go to where a node is next, on its following visit, or into its subgraph."""
        stage, here, name = self._stage, self._stage.here, arguments["node"]

        def go(shape: Shape) -> None:
            stage.require_rest()
            node = next((node for node in shape.nodes if node.name == name), None)
            if not (node and stage.session.cursor.visit(node, before=True)[1]):
                raise Refusal(f"{name} never finished in this thread.")
            stage.jump()

        return Later(lambda _: self._shape(here), go)


def _step(position: Position) -> Json:
    history, at = position
    name = printable(step_place(at, history.record(at).step))
    return {"thread": history.thread, "checkpoint": at.id, "name": name}


def _before(position: Position) -> Json | None:
    parent = position.history.parent(position.checkpoint)
    return _step(position.to(parent)) if parent else None


def _row(listing: ThreadListing, entry: OutlineEntry) -> Json:
    position = Position(listing.history, entry.checkpoint)
    status, (text, ahead) = trouble_at(position), listing.row(entry)
    return _step(position) | {
        "previous": _before(position),
        "text": text.lstrip(),
        "ahead": ahead,
        "depth": entry.depth,
        "status": status.name if status else "",
    }
