"""`inspector store`."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

import click

from inspector.analysis import memory
from inspector.cli.options import database_argument, open_for_command, output_options
from inspector.cli.output import notice, print_json, print_json_list, print_lines, print_table
from inspector.errors import Refusal, suggest
from inspector.storage import Database
from inspector.values import preview, printable, to_json

_SUGGESTED_FROM = 2000


@click.command("store")
@database_argument
@click.argument("namespace", required=False)
@click.argument("key", required=False)
@click.option("--limit", type=click.IntRange(0, 2**62), metavar="N", help="Only the first N.")
@output_options
def command(
    target: str, namespace: str | None, key: str | None, limit: int | None, as_json: bool
) -> None:
    """Browse the long-term memory of a LangGraph store.

    Lists the namespaces; with NAMESPACE (its labels joined by dots), the items in and under it;
    with KEY too, that item whole.

    \b
    Example:
      inspector store state.db customers.c-17
    """
    db = open_for_command(target)
    if namespace is None:
        _print_namespaces(db, limit, as_json)
    elif key is None:
        _print_items(islice(_items_under(db, namespace), limit), as_json)
    else:
        _print_item(_item(db, namespace, key), as_json)


def _print_namespaces(db: Database, limit: int | None, as_json: bool) -> None:
    found = islice(memory.namespaces(db), limit)
    if as_json:
        print_json_list({"namespace": space.labels, "items": space.items} for space in found)
    elif rows := [(space.name, str(space.items)) for space in found]:
        print_table(("namespace", "items"), rows)
    elif limit != 0:
        notice("The store is empty." if memory.has_store(db) else f"{db.label} holds no store.")


def _items_under(db: Database, namespace: str) -> Iterator[memory.Item]:
    if not (spaces := list(memory.namespaces(db, under=namespace))):
        known = [space.name for space in islice(memory.namespaces(db), _SUGGESTED_FROM)]
        raise Refusal(
            f"There is no namespace {namespace!r} in {db.label}.",
            suggest(namespace, known) or "It holds no long-term memory.",
        )
    return (item for space in spaces for item in memory.items(db, space.name))


def _item(db: Database, namespace: str, key: str) -> memory.Item:
    if item := memory.find_item(db, namespace, key):
        return item
    nearby = list(islice(_items_under(db, namespace), _SUGGESTED_FROM))
    raise Refusal(
        f"There is no item {key!r} in {namespace}.",
        suggest(key, (item.key for item in nearby if item.namespace == namespace))
        or f"Its items are further down, as in {nearby[0].namespace}.",
    )


def _print_items(items: Iterator[memory.Item], as_json: bool) -> None:
    if as_json:
        print_json_list(map(_document, items))
    else:
        rows = ((i.namespace, i.key, _time(i.updated), preview(i.value, 200)) for i in items)
        print_table(("namespace", "key", "updated (UTC)", "value"), rows)


def _print_item(item: memory.Item, as_json: bool) -> None:
    if as_json:
        print_json(_document(item))
    else:
        print_lines([printable(item.value_text(), lines=True)])


def _time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}" if time else ""


def _document(item: memory.Item) -> dict[str, Any]:
    times = {"created": item.created, "updated": item.updated, "expires": item.expires}
    return {
        "namespace": item.namespace.split("."),
        "key": item.key,
        "value": to_json(item.value),
        **{name: time and time.isoformat() for name, time in times.items()},
    }
