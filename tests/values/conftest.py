import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from inspector.values.decode import decode
from tests.support.models import ModelServer, Reply

REPLIES = {
    "text": Reply("It is on its way."),
    "call": Reply("One moment.", [("look_up", {"order": 4812}), ("ping", {})], "I need the order."),
    "other call": Reply(
        "One moment.", [("look_up", {"order": 1}), ("ping", {})], "I need the order."
    ),
    "broken": Reply(calls=[("look_up", '{"order": x4')]),
    "refusal": Reply(refusal="I cannot help with that."),
}


def look_up(order: int) -> str:
    """Find an order."""


def stored(value):
    """As LangGraph stores it and the inspector reads it."""
    return decode(*JsonPlusSerializer().dumps_typed(value))


@pytest.fixture(scope="session")
def ask():
    """The stored reply of a real client to the name of one of `REPLIES`, or to `stop:REASON`."""

    def script(request):
        asked = request.turns[-1].text
        return REPLIES.get(asked) or Reply("It is", stop=asked.removeprefix("stop:"))

    clients = {}

    def ask(api, name, **options):
        key = api, str(options)
        clients[key] = clients.get(key) or server.client(api, **options).bind_tools([look_up])
        return stored(clients[key].invoke(name))

    with ModelServer(script) as server:
        yield ask
