"""Time and tokens by node, and bytes by channel, as bars."""

from collections.abc import Iterator, Sequence

from inspector.analysis.costs import Costs, bar
from inspector.analysis.prices import dollars
from inspector.analysis.sizes import size_text
from inspector.analysis.tool_counts import ToolCount
from inspector.history.wording import duration, shortened
from inspector.views.rows import BLANK, Row, heading, note

_BAR = 24
_LONGEST_LABEL = 36


def cost_rows(costs: Costs) -> Iterator[Row]:
    tokens_in_all = f"{costs.input_tokens:,} tokens in, {costs.output_tokens:,} out"
    stored = size_text(costs.bytes)
    facts = f"{duration(costs.seconds)} running", tokens_in_all, costs.cost_text, f"{stored} stored"
    yield note("; ".join(filter(None, facts)), "")
    if costs.unpriced:
        yield note(costs.unpriced_text)
    nodes = costs.nodes
    timed = [(n, n.seconds + n.shared_seconds) for n in nodes]
    times = [
        (f"{n.label} ×{n.visits:,}", s, duration(s) + "*" * bool(n.shared_seconds))
        for n, s in timed
    ]
    yield from _bars("Time", times, "accent")
    if any(node.shared_seconds for node in nodes):
        yield note("* Includes parallel steps, whose time cannot be split among the nodes.")
    waits = [(n.label, s, duration(s)) for n in nodes if (s := n.waiting_seconds)]
    yield from _bars("Waiting for an answer or a retry", waits, "warn")
    tokens = [(n.label, n.tokens, f"{n.tokens:,}") for n in nodes if n.tokens]
    yield from _bars("Tokens", tokens, "good")
    prices = [(n.label, n.cost, dollars(n.cost)) for n in nodes if n.cost]
    yield from _bars("Cost", prices, "good")
    yield from _bars(
        "Tool calls", [(_tool(t), t.calls, f"{t.calls:,}") for t in costs.tools], "key"
    )
    sizes = [*((c.channel, c.bytes) for c in costs.channels), ("(bookkeeping)", costs.other_bytes)]
    yield from _bars("Stored", [(name, n, size_text(n)) for name, n in sizes], "keyword")


def _tool(count: ToolCount) -> str:
    troubles = {"failed": count.failed, "repeated": count.repeated}
    said = ", ".join(f"{times:,} {what}" for what, times in troubles.items() if times)
    return (
        f"{shortened(count.tool, _LONGEST_LABEL - len(said) - 2)}: {said}" if said else count.tool
    )


def _bars(title: str, items: Sequence[tuple[str, float, str]], role: str) -> Iterator[Row]:
    if not items:
        return
    yield from (BLANK, heading(title))
    most = max(amount for _, amount, _ in items)
    for name, amount, text in items:
        label = shortened(name, _LONGEST_LABEL).ljust(_LONGEST_LABEL)
        yield Row(
            [(label, ""), (f"{text:>9} ", "dim"), (bar(amount, most, _BAR), role)], value=text
        )
