"""The public API, as a notebook or a test uses it."""

import pytest

from inspector import api


@pytest.fixture(scope="module")
def database(demo_template):
    with api.open(demo_template) as opened:
        yield opened


def test_walking_and_diffing_agree_with_the_commands(database, demo_template, inspector):
    def printed(command, *words):
        return inspector(command, demo_template, "refund-4812", *words, "--json").json

    thread = database.thread("refund-4812")
    step = thread.steps()[4]

    assert (database.threads("error"), thread.status) == (["refund-4812", "shipping-3"], "error")
    assert [each.id for each in thread.steps(everything=True)] == [
        row["id"] for row in printed("history")
    ]
    assert thread.values(step) == thread.values(3) == printed("show", "--at", 3)["values"]
    assert thread.diff(new=step) == [api.Change("order.discount", "changed", 0, 20, ("coupon",))]


def test_replaying_a_step(database):
    replayed = database.thread("refund-4812").replay("fraud")

    assert replayed.writes == replayed.recorded == {"risk": "low", "__goto__": ["checkout"]}
    assert replayed.changes == []


def test_a_node_that_raises(database):
    with pytest.raises(api.NodeFailed, match="the bank refused"):
        database.thread("refund-4812").replay("pay")


def test_a_node_that_ran_twice_needs_its_checkpoint(database):
    thread = database.thread("notice-6")

    with pytest.raises(api.Refusal, match="at="):
        thread.replay("review")
    assert thread.replay("review", at=1).changes == []


def test_an_unknown_status_is_refused(database):
    with pytest.raises(api.Refusal, match="Did you mean 'error'"):
        database.threads("errors")
