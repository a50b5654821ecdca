"""The Costs tab: time and tokens by node, and bytes by channel, as bars."""

from collections.abc import Iterator, Sequence
from threading import Event
from typing import TYPE_CHECKING

from inspector.history import History
from inspector.history.wording import duration
from inspector.storage import Database
from inspector.tui.lanes import Lane
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View, hint, paragraph
from inspector.tui.spans import fit

if TYPE_CHECKING:
    from inspector.analysis.costs import Costs

_SCOPE = "scope"


class CostsPane(Pane):
    label = "Costs"

    def __init__(self) -> None:
        super().__init__("costs")
        self._all_threads = False
        self._counted: History | Database | None = None
        self._costs: tuple[Costs, str] | None = None

    def prepare(self, view: View) -> None:
        history, everything = view.position.history, self._all_threads
        subject = history.opened_in if everything else history
        if subject == self._counted:
            return
        self._counted, self._costs = subject, None

        def work(stop: Event) -> Iterator[tuple["Costs", str]]:
            from inspector.analysis.costs import database_costs, thread_costs

            if not everything:
                yield thread_costs(history, stop.is_set), ""
                return
            for costs, (done, total) in database_costs(history.opened_in, stop.is_set):
                yield costs, f"{done:,} of {total:,} so far…" if done < total else ""

        def counted(results: list[tuple["Costs", str]]) -> None:
            self._costs = results[-1]
            self.host.rebuild()

        self.host.jobs.stream(Lane.COSTS, work, counted)

    def build(self, view: View, width: int) -> list[Row]:
        shown, other = ("This thread", "all threads")
        if self._all_threads:
            shown, other = "All threads", "this thread"
        rows = [Row([(shown, "bold"), (f"  Enter shows {other}", "dim")], item=_SCOPE)]
        if not (result := self._costs):
            return rows + hint("Counting…", width)
        return [*rows, *(hint(result[1], width) if result[1] else ()), *_sections(result[0], width)]

    def chosen(self, row: Row) -> None:
        if row.item == _SCOPE:
            self._all_threads = not self._all_threads
            self.host.rebuild()


def _sections(costs: "Costs", width: int) -> Iterator[Row]:
    from inspector.analysis.sizes import size_text

    tokens_in_all = f"{costs.input_tokens:,} tokens in, {costs.output_tokens:,} out"
    totals = f"{duration(costs.seconds)} running; {tokens_in_all}; {size_text(costs.bytes)} stored"
    yield from paragraph([(totals, "")], width)
    nodes = costs.nodes
    timed = [(n, n.seconds + n.shared_seconds) for n in nodes]
    times = [
        (f"{n.label} ×{n.visits:,}", s, duration(s) + "*" * bool(n.shared_seconds))
        for n, s in timed
    ]
    yield from _bars("Visits and time", times, "accent", width)
    if any(node.shared_seconds for node in nodes):
        yield from hint(
            "* Includes parallel steps, whose time is the step's, not one node's.", width
        )
    waits = [
        (n.label, n.waiting_seconds, duration(n.waiting_seconds))
        for n in nodes
        if n.waiting_seconds
    ]
    yield from _bars("Waiting for an answer or a retry", waits, "warn", width)
    tokens = [(n.label, n.tokens, f"{n.tokens:,}") for n in nodes if n.tokens]
    yield from _bars("Tokens", tokens, "good", width)
    sizes = [*((c.channel, c.bytes) for c in costs.channels), ("(bookkeeping)", costs.other_bytes)]
    yield from _bars("Stored", [(name, n, size_text(n)) for name, n in sizes], "keyword", width)


def _bars(
    title: str, items: Sequence[tuple[str, float, str]], role: str, width: int
) -> Iterator[Row]:
    from inspector.analysis.costs import bar

    if items:
        yield from (Row(()), Row([(title, "bold")]))
    most, label_width = max((amount for _, amount, _ in items), default=0), min(width * 2 // 5, 32)
    for name, amount, text in items:
        drawn = bar(amount, most, width - label_width - 11)
        yield Row(
            [*fit([(name, "")], label_width), (f"{text:>9} ", "dim"), (drawn, role)], value=text
        )
