"""A graph as plain data: inferred from a recording, completed by its code, written as Mermaid."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from inspector.history import Checkpoint, History, Task, graph_path
from inspector.history.channels import END, HANDLER, SENDS, START, edge_target
from inspector.history.wiring import Wiring, nodes_that_ran
from inspector.values import opened, printable

__all__ = [
    "END",
    "START",
    "Edge",
    "Node",
    "Shape",
    "is_hook",
    "mermaid",
    "observe",
    "observing",
    "with_code",
    "without_middleware",
]


_FIRST_REPORT = 500
_MODEL = "model"

_Targets = dict[str, bool]
"""Where one task led, and for each whether the recording proves that a router chose it."""


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    made: tuple[str, ...] = ()
    """The id of the checkpoint that each visit made, oldest first, on every branch."""
    subgraph: bool = False
    acted: bool = False
    """Of middleware: whether it ever wrote to the state, asked or failed."""

    @property
    def visits(self) -> int:
        return len(self.made)


@dataclass(frozen=True, slots=True)
class Edge:
    source: str
    target: str
    conditional: bool = False
    """Without the code, a router that always chose alike looks like a plain edge."""
    taken: bool = True


@dataclass(frozen=True, slots=True)
class Shape:
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    observed: bool = True
    """Whether it comes from the recording alone, and so lacks whatever never ran."""


def observe(history: History, path: tuple[str, ...] = ()) -> Shape:
    """Return the graph at `path`, which is `graph_path(checkpoint.ns)`, from all its runs in a
    thread.
    """
    return deque(observing(history, path), maxlen=1)[0]


def observing(history: History, path: tuple[str, ...] = ()) -> Iterator[Shape]:
    """Yield what is known so far, now and then. The last is what `observe` gives."""
    observer = _Observer(history, path)
    line = [checkpoint for checkpoint in history.checkpoints if graph_path(checkpoint.ns) == path]
    report_at = _FIRST_REPORT
    for count, checkpoint in enumerate(history.walk(line, writes=True)):
        if count == report_at:
            report_at += max(_FIRST_REPORT, count // 8)
            yield observer.shape()
        observer.visit(checkpoint)
    yield observer.shape()


class _Observer:
    def __init__(self, history: History, path: tuple[str, ...]) -> None:
        self._history = history
        inner = map(graph_path, {checkpoint.ns for checkpoint in history.checkpoints})
        self._subgraphs = {p[len(path)] for p in inner if p[: len(path)] == path and p != path}
        self._made: defaultdict[str, list[str]] = defaultdict(list)
        self._departures: Counter[str] = Counter()
        self._taken: Counter[tuple[str, str]] = Counter()
        self._acted: set[str] = set()
        self._routed: set[tuple[str, str]] = set()
        self._latest: tuple[Checkpoint | None, dict[str, set[str]]] = (None, {})

    def visit(self, checkpoint: Checkpoint) -> None:
        history = self._history
        record, parent = history.record(checkpoint), history.parent(checkpoint)
        before = history.record(parent) if parent else None
        ran = nodes_that_ran(record, before)
        for name in ran:
            self._made[name].append(checkpoint.id)
        tasks = history.tasks(checkpoint)
        due = [task.name for task in tasks if task.due]
        if parent and before and record.follows(before):
            self._explain_by_elimination(parent, ran, due)

        led_to: dict[str, set[str]] = {}
        for task in tasks:
            if is_hook(task.name) and _acted(task):
                self._acted.add(task.name)
            if task.due or task.name.startswith(HANDLER):
                self._made.setdefault(task.name, [])
            if task.due and task.due.triggers == (START,) and task.name != START:  # An entrypoint.
                self._add(START, {task.name: False})
            if (targets := self._targets(checkpoint, task)) is not None:
                self._add(task.name, targets)
                led_to.setdefault(task.name, set()).update(targets)
        self._latest = checkpoint, led_to

    def _targets(self, checkpoint: Checkpoint, task: Task) -> _Targets | None:
        if task.due and task.handled:
            return {HANDLER + task.name: True}
        if not task.finished or not (task.due or task.name.startswith(HANDLER)):
            return None
        history = self._history
        targets = _written_targets(task, history.wiring(checkpoint.ns))
        if targets or history.record(checkpoint).v >= 3:
            return targets
        # Before format 3, a plain edge shows only in the tasks that it started.
        children = history.children(checkpoint)
        later = [started for child in children for started in history.tasks(child)]
        targets = {t.name: False for t in later if t.due and task.name in t.due.triggers}
        return targets if children and (targets or all(t.due for t in later)) else None

    def _explain_by_elimination(self, parent: Checkpoint, ran: list[str], due: list[str]) -> None:
        """Credit a node that left no rows, as after a cache hit, with what no other node led to."""
        latest, led_to = self._latest
        if latest != parent:
            tasks = self._history.tasks(parent)
            found = ((task.name, self._targets(parent, task)) for task in tasks)
            led_to = {name: set(targets) for name, targets in found if targets is not None}
        silent = set(ran) - led_to.keys()
        unexplained = set(due).difference(*led_to.values())
        if len(silent) == 1 and (unexplained or not due):
            self._add(silent.pop(), dict.fromkeys(sorted(unexplained), False))

    def _add(self, source: str, targets: _Targets) -> None:
        self._departures[source] += 1
        self._made.setdefault(source, [])
        for target, routed in (targets or {END: False}).items():
            self._made.setdefault(target, [])
            self._taken[source, target] += 1
            if routed:
                self._routed.add((source, target))

    def shape(self) -> Shape:
        nodes = (
            Node(n, tuple(made), n in self._subgraphs, n in self._acted)
            for n, made in self._made.items()
        )
        edges = (
            Edge(*ends, conditional=ends in self._routed or times < self._departures[ends[0]])
            for ends, times in self._taken.items()
        )
        return Shape(_start_to_end(nodes), tuple(edges))


def is_hook(name: str) -> bool:
    """Whether a node is one that LangChain made of a hook of an agent's middleware."""
    return name.endswith((".before_agent", ".before_model", ".after_model", ".after_agent"))


def _acted(task: Task) -> bool:
    wrote = any(not internal and cell.value is not None for _, cell, internal in task.writes)
    return wrote or bool(task.interrupts) or task.error is not None


def _written_targets(task: Task, wiring: Wiring) -> _Targets:
    targets: _Targets = {}
    for channel, cell, internal in task.writes:
        if channel == SENDS:
            sends = cell.value if isinstance(cell.value, list) else [cell.value]
            for send in map(opened, sends):
                if isinstance(send, dict) and isinstance(send.get("node"), str):
                    targets[send["node"]] = True
        elif target := edge_target(channel):
            names_a_router = channel.startswith("branch:") and not channel.startswith("branch:to:")
            targets[target] = targets.get(target, False) or names_a_router
        elif internal and channel == task.name:  # A plain edge, before format 3.
            targets = dict.fromkeys(wiring.listeners(channel), False) | targets
    return targets


def _start_to_end(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(sorted(nodes, key=lambda node: (node.name != START, node.name == END)))


def with_code(
    seen: Shape,
    nodes: Iterable[str],
    edges: Iterable[tuple[str, str, bool]],
    subgraphs: Iterable[str] = (),
) -> Shape:
    """Return the true graph, whose `edges` are (source, target, conditional), marked with what ran.

    What ran but is not declared stays: a `Command(goto=…)`, or a node that has since been removed.
    """
    taken = {(edge.source, edge.target) for edge in seen.edges if edge.taken}
    links = {(a, b): Edge(a, b, conditional, (a, b) in taken) for a, b, conditional in edges}
    for edge in seen.edges:
        links.setdefault((edge.source, edge.target), replace(edge, conditional=True))
    known = {node.name: node for node in seen.nodes}
    # What was seen keeps its order, which is what places it in a drawing.
    links = {ends: links[ends] for ends in (*((e.source, e.target) for e in seen.edges), *links)}
    names = dict.fromkeys([*known, *nodes, *(end for ends in links for end in ends)])
    nested = set(subgraphs)
    merged = (known.get(name) or Node(name) for name in names)
    return Shape(
        _start_to_end(replace(n, subgraph=n.subgraph or n.name in nested) for n in merged),
        tuple(links.values()),
        observed=False,
    )


def without_middleware(shape: Shape, keep: Callable[[str], bool]) -> Shape:
    """Return the shape without the hooks that never acted, but for those to `keep`."""
    hidden = {n.name for n in shape.nodes if is_hook(n.name) and not (n.acted or keep(n.name))}
    if not hidden:
        return shape
    leaving = defaultdict(list)
    for edge in shape.edges:
        leaving[edge.source].append(edge)
    links: dict[tuple[str, str], bool] = {}
    nodes = tuple(node for node in shape.nodes if node.name not in hidden)
    for node in nodes:
        waiting, passed = deque((edge, edge.taken) for edge in leaving[node.name]), set()
        while waiting:
            edge, taken = waiting.popleft()
            if edge.target in hidden and (edge.target, taken) not in passed:
                passed.add((edge.target, taken))
                waiting += ((on, taken and on.taken) for on in leaving[edge.target])
            # A hook may always send the model round again, which says nothing of this agent.
            elif edge.target not in hidden and (taken or edge.target != node.name):
                links[node.name, edge.target] = taken or links.get((node.name, edge.target), False)
    if shape.observed and _MODEL in leaving and all(node.name != END for node in nodes):
        # An agent can always end after its model, so the code will add no box for that.
        nodes, links[_MODEL, END] = (*nodes, Node(END)), False
    order = {node.name: at for at, node in enumerate(nodes)}
    ways = Counter(source for source, _ in links)
    edges = (
        Edge(source, target, ways[source] > 1, links[source, target])
        for source, target in sorted(links, key=lambda ends: (order[ends[0]], order[ends[1]]))
    )
    return Shape(nodes, tuple(edges), shape.observed)


# Mermaid reads Markdown and HTML even between quotes.
_MERMAID_SYNTAX = re.compile(r"[^\w ]|(?<![^\W_])_|_(?![^\W_])")


def mermaid(shape: Shape) -> str:
    """Return a flowchart. Conditional edges are dotted, and those not taken are grey."""
    ids = {node.name: f"n{number}" for number, node in enumerate(shape.nodes)}
    lines = ["%% As observed: whatever never ran is missing."] if shape.observed else []
    for node in shape.nodes:
        text = _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", printable(node.name))
        if node.name in (START, END):
            lines.append(f'{ids[node.name]}(["{node.name.strip("_")}"])')
        else:
            label = f'["{text or " "}"]'
            lines.append(ids[node.name] + (f"[{label}]" if node.subgraph else label))
    for edge in shape.edges:
        lines.append(
            f"{ids[edge.source]} {'-.->' if edge.conditional else '-->'} {ids[edge.target]}"
        )
    if untaken := [str(number) for number, edge in enumerate(shape.edges) if not edge.taken]:
        lines.append(f"linkStyle {','.join(untaken)} stroke:#bbb")
    return "flowchart TD\n" + "".join(f"    {line}\n" for line in lines)
