"""`inspector stats`."""

from collections.abc import Iterator

import click

from inspector.analysis.costs import Costs, bar, costs_document, database_costs, thread_costs
from inspector.analysis.sizes import size_text
from inspector.cli.options import complete_thread, database_argument, json_option, open_for_command
from inspector.cli.output import notice, print_json, print_lines, print_table
from inspector.cli.progress import Meter
from inspector.history import History, find_thread
from inspector.history.wording import counted, duration

_BAR = 8
_WIDE_BAR = 24


@click.command("stats")
@database_argument
@click.argument("thread", required=False, shell_complete=complete_thread)
@json_option
def command(target: str, thread: str | None, as_json: bool) -> None:
    """Add up time and tokens by node, and bytes by channel.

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
        costs = thread_costs(History(db, find_thread(db, thread)))
    if as_json:
        print_json(costs_document(costs))
    elif not costs.threads:
        notice(f"{db.label} has no threads yet.")
    else:
        print_lines([_summary(costs), ""])
        print_table(("node", "visits", "waiting", "time", "", "tokens", ""), _node_rows(costs))
        if any(node.shared_seconds for node in costs.nodes):
            print_lines(["* Includes parallel steps, whose time cannot be split among the nodes."])
        print_lines([""])
        print_table(("channel", "stored", "share", ""), _channel_rows(costs))


def _summary(costs: Costs) -> str:
    waiting = f" and {duration(costs.waiting_seconds)} waiting" if costs.waiting_seconds else ""
    return (
        f"{counted(costs.threads, 'thread')}, {counted(costs.checkpoints, 'checkpoint')},"
        f" {size_text(costs.bytes)}; {duration(costs.seconds)} running{waiting};"
        f" {costs.input_tokens:,} tokens in, {costs.output_tokens:,} out"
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
            f"{node.tokens:,}" if node.tokens else "",
            bar(node.tokens, dearest, _BAR),
        )


def _channel_rows(costs: Costs) -> Iterator[tuple[str, ...]]:
    sizes = [(cost.channel, cost.bytes) for cost in costs.channels]
    for name, size in [*sizes, ("(bookkeeping)", costs.other_bytes)]:
        share = size / (costs.bytes or 1)
        yield name, size_text(size), f"{share:.0%}", bar(share, 1, _WIDE_BAR)
