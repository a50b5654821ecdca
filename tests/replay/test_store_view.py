"""A view of a store answers as the store itself would, and leaves it as it was."""

import random
import sqlite3

import pytest
from langgraph.store.base import GetOp, ListNamespacesOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

from inspector.worker.seal.views import StoreView

NAMESPACES = [("a",), ("a", "b"), ("c",)]


def embed(texts):
    return [[random.Random(f"{text}{n}").random() for n in range(4)] for text in texts]


def random_put(dice):
    value = {"n": dice.randrange(2), "text": str(dice.random())}
    return PutOp(dice.choice(NAMESPACES), dice.choice("wxyz"), dice.choice([value, value, None]))


def random_op(dice):
    namespace = dice.choice(NAMESPACES)
    wanted = dice.choice([None, {"n": 1}])
    return dice.choice(
        [
            random_put(dice),
            GetOp(namespace, dice.choice("wxyz")),
            SearchOp(namespace, wanted, limit=100),
            SearchOp(namespace, wanted, limit=2, offset=dice.randrange(2), query="tea"),
        ]
    )


def plain(op, result):
    if not isinstance(op, SearchOp):
        return result and result.value
    found = [(item.namespace, item.key, item.value["text"]) for item in result]
    return found if op.query else sorted(found)


@pytest.fixture(params=["memory", "sqlite"])
def new_store(request):
    index, connections = {"dims": 4, "embed": embed, "fields": ["text"]}, []

    def make():
        if request.param == "memory":
            return InMemoryStore(index=index)
        connections.append(sqlite3.connect(":memory:", isolation_level=None))
        store = SqliteStore(connections[-1])
        store.setup()
        return store

    yield make
    for connection in connections:
        connection.close()


@pytest.mark.parametrize("seed", range(5))
def test_the_store_itself_is_the_oracle(new_store, seed):
    dice, real, oracle = random.Random(seed), new_store(), new_store()
    for put in [random_put(dice) for _ in range(15)]:
        real.batch([put])
        oracle.batch([put])
    everything = SearchOp((), limit=100)
    before, view = plain(everything, real.batch([everything])[0]), StoreView(real)

    for op in [random_op(dice) for _ in range(60)]:
        if getattr(op, "query", None) and not real.index_config:
            continue
        [seen] = view.batch(type(real).batch, real, [op])
        assert plain(op, seen) == plain(op, oracle.batch([op])[0]), op

    [listed] = view.batch(type(real).batch, real, [ListNamespacesOp()])
    assert {item.namespace for item in oracle.batch([everything])[0]} <= set(listed)
    assert plain(everything, real.batch([everything])[0]) == before
