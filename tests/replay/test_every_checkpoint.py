"""A fork at any checkpoint of any sample reaches the result that the original reached."""

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.history import History
from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    OneTask,
    RunOptions,
    Start,
    Where,
    recorded_tasks,
)
from inspector.sources import open_database
from inspector.storage import SqliteAddress
from inspector.values import to_json
from sample_graphs.catalogue import SAMPLES
from sample_graphs.recorder import load_graph, run_and_answer

samples = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.thread)


def end_of_turn(history, checkpoint):
    """Where the original got to from there, before another turn or branch."""
    at = history.stack(checkpoint)[0]
    while steps := [c for c in history.children(at) if history.record(c).source == "loop"]:
        at = steps[0]
    return at


def limit(sample, history, checkpoint):
    """A recursion limit counts from where a run starts, which for a resumed one is a step later."""
    if sample.raises != "GraphRecursionError":
        return None
    left = history.record(history.head).step - history.record(checkpoint).step - 2
    return left if left > 0 else False


def result(graph, thread, checkpoint=None):
    settings = {"thread_id": thread}
    settings["checkpoint_id"] = (
        checkpoint or graph.checkpointer.get({"configurable": settings})["id"]
    )
    state = graph.get_state({"configurable": settings})
    return state.values, state.next


@samples
@pytest.mark.parametrize("elsewhere", [False, True], ids=["beside", "into"])
def test_resuming(sample, elsewhere, demo_db, tmp_path, warm, rows):
    before = rows(demo_db, sample.thread)
    stored_in = str(tmp_path / "other.db" if elsewhere else demo_db)
    history = History(open_database(str(demo_db)), sample.thread)
    reached = {}
    for checkpoint in history.checkpoints:
        if (steps := limit(sample, history, checkpoint)) is False:
            continue
        start = Start(history, checkpoint, where=Where(into=SqliteAddress(stored_in)))
        outcome = warm.run(Attempt(start, TO_THE_END), Job(RunOptions(recursion_limit=steps)))
        while answers := {
            asked.id: sample.answers[question]
            for asked in outcome.interrupts
            if (question := asked.value["question"]) in sample.answers
        }:
            with open_database(stored_in) as db:
                outcome = warm.run(
                    Attempt(Start(History(db, outcome.thread)), TO_THE_END),
                    Job(RunOptions(answers=answers)),
                )
        assert (outcome.failure and outcome.failure.type) == sample.raises
        assert outcome.status == ("error" if sample.raises else sample.status)
        reached[outcome.thread] = end_of_turn(history, checkpoint).id

    with (
        SqliteSaver.from_conn_string(str(demo_db)) as old,
        SqliteSaver.from_conn_string(stored_in) as new,
    ):
        original, forked = load_graph(sample.graph, old), load_graph(sample.graph, new)
        for thread, end in reached.items():
            assert result(forked, thread) == result(original, sample.thread, end)
    assert rows(demo_db, sample.thread) == before


@samples
def test_plain_langgraph_continues_a_fork(sample, demo_db, warm):
    history = History(open_database(str(demo_db)), sample.thread)
    with SqliteSaver.from_conn_string(str(demo_db)) as saver:
        saver.conn.execute("PRAGMA synchronous=OFF")
        graph = load_graph(sample.graph, saver)
        for checkpoint in history.checkpoints:
            if (steps := limit(sample, history, checkpoint)) is False:
                continue
            fork = warm.fork(Start(history, checkpoint), Job())
            assert list(fork.next) == history.step(checkpoint).next
            config = {"configurable": {"thread_id": fork.thread}, "recursion_limit": steps or 25}
            try:
                run_and_answer(graph, None, config, sample)
            except Exception as error:
                assert type(error).__name__ == sample.raises
            end = end_of_turn(history, checkpoint).id
            assert result(graph, fork.thread) == result(graph, sample.thread, end)


@samples
def test_a_fork_shows_its_whole_past(sample, demo_db, tmp_path, warm):
    with open_database(str(demo_db)) as db:
        history = History(db, sample.thread)
        for into in (demo_db, tmp_path / "other.db"):
            fork = warm.fork(Start(history, where=Where(into=SqliteAddress(into))), Job())
            forked = History(open_database(str(into)), fork.thread)
            assert forked.origin == (sample.thread, history.head.id)
            assert forked.status() == history.status()
            for mine, theirs in zip(forked.branch(), history.branch(), strict=True):
                assert to_json(forked.values(mine)) == to_json(history.values(theirs))


@samples
def test_every_task_verifies_on_the_code_that_recorded_it(sample, demo_template, warm):
    with open_database(str(demo_template)) as db:
        for task in recorded_tasks(History(db, sample.thread)):
            verdict = warm.run(OneTask(task).attempt(), Job())
            failed = task.task.error and not task.task.finished
            assert verdict.result == ("failed" if failed else "same"), (task.path, verdict.changes)
