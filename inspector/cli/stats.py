"""`inspector stats`."""

from collections.abc import Iterator

import click

from inspector.analysis.costs import Costs, bar, costs_document, database_costs, thread_costs
from inspector.analysis.prices import dollars
from inspector.analysis.sizes import size_text
from inspector.cli.options import complete_thread, database_argument, json_option, open_for_command
from inspector.cli.output import notice, print_json, print_lines, print_table
from inspector.cli.progress import Meter
from inspector.history import find_history
from inspector.history.wording import counted, duration
from inspector.values import printable

_BAR = 8
_WIDE_BAR = 24


@click.command("stats")
@database_argument
@click.argument("thread", required=False, shell_complete=complete_thread)
@json_option
def command(target: str, thread: str | None, as_json: bool) -> None:
    """Add up time, tokens and dollars by node, calls by tool, and bytes by channel.

    For one thread, or for all. A time marked * includes steps that the node shared with others.

    \b
    Example:
      inspector stats state.db refund-4812
    """
    db = open_for_command(target)
    if thread is None:
        with Meter() as meter:
            for costs, progress in database_costs(db):  # noqa: B007
                meter.show(progress)
    else:
        costs = thread_costs(find_history(db, thread))
    if as_json:
        print_json(costs_document(costs))
    elif not costs.threads:
        notice(f"{db.label} has no threads yet.")
    else:
        print_lines([_summary(costs), ""])
        header = "node", "visits", "waiting", "time", "", "cost", "tokens", ""
        print_table(header, _node_rows(costs))
        if any(node.shared_seconds for node in costs.nodes):
            print_lines(["* Includes parallel steps, whose time cannot be split among the nodes."])
        if costs.unpriced:
            print_lines([printable(costs.unpriced_text)])
        if costs.tools:
            print_lines([""])
            print_table(("tool", "calls", "failed", "repeated", "threads"), _tool_rows(costs))
        print_lines([""])
        print_table(("channel", "stored", "share", ""), _channel_rows(costs))


def _summary(costs: Costs) -> str:
    waiting = f" and {duration(costs.waiting_seconds)} waiting" if costs.waiting_seconds else ""
    cached = f" ({costs.cached_tokens:,} cached)" if costs.cached_tokens else ""
    return (
        f"{counted(costs.threads, 'thread')}, {counted(costs.checkpoints, 'checkpoint')},"
        f" {size_text(costs.bytes)}; {duration(costs.seconds)} running{waiting};"
        f" {costs.input_tokens:,} tokens in{cached}, {costs.output_tokens:,} out"
        + (f"; {costs.cost_text}" if costs.cost_text else "")
    )


def _node_rows(costs: Costs) -> Iterator[tuple[str, ...]]:
    slowest = max((node.seconds + node.shared_seconds for node in costs.nodes), default=0)
    dearest = max((node.tokens for node in costs.nodes), default=0)
    for node in costs.nodes:
        seconds = node.seconds + node.shared_seconds
        yield (
            node.label,
            f"{node.visits:,}",
            duration(node.waiting_seconds) if node.waiting_seconds else "",
            duration(seconds) + "*" * bool(node.shared_seconds) if seconds else "",
            bar(seconds, slowest, _BAR),
            dollars(node.cost),
            f"{node.tokens:,}" if node.tokens else "",
            bar(node.tokens, dearest, _BAR),
        )


def _tool_rows(costs: Costs) -> Iterator[tuple[str, ...]]:
    for row in costs.tools:
        counts = row.calls, row.failed, row.repeated, row.threads
        yield row.tool, *(f"{count:,}" for count in counts)


def _channel_rows(costs: Costs) -> Iterator[tuple[str, ...]]:
    sizes = [(cost.channel, cost.bytes) for cost in costs.channels]
    for name, size in [*sizes, ("(bookkeeping)", costs.other_bytes)]:
        share = size / (costs.bytes or 1)
        yield name, size_text(size), f"{share:.0%}", bar(share, 1, _WIDE_BAR)
