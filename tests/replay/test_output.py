"""What a graph prints arrives in order, within a bound, and with word of what was dropped."""

import random
import re
import sqlite3
from contextlib import closing

import pytest

from inspector.replay import Notice, Output, Started
from inspector.replay.process import inbox


def heard(messages):
    box = inbox.Inbox()
    for message in [*messages, Started("end")]:
        box.put(message)
    return list(iter(box.take, Started("end")))


def characters(messages):
    return [(c, m.stream, m.node) for m in messages if isinstance(m, Output) for c in m.text]


@pytest.mark.parametrize("seed", range(20))
def test_output_is_kept_from_its_end_and_the_rest_is_counted(monkeypatch, seed):
    monkeypatch.setattr(inbox, "BURST", 3000)
    monkeypatch.setattr(inbox, "TAIL", 500)
    pick = random.Random(seed).choice
    said = [
        Output(pick(["stdout"] * 5 + ["log"]), pick([f"{n} ", f"{n}\n"]) * pick([1, 9, 400]), "a")
        for n in range(pick([3, 40, 400]))
    ]

    messages = heard(said)

    notices = [m.text.replace(",", "") for m in messages if isinstance(m, Notice)]
    dropped = sum(int(text.split()[1]) for text in notices)
    assert characters(messages) == characters(said)[dropped:]
    assert 0 < len(characters(messages)) <= 3000


def test_a_notice_given_in_a_loop_is_heard_once():
    assert heard([Notice("again")] * 1000) == [Notice("again")]


def test_a_long_print_arrives_whole_and_a_flood_ends_with_its_last_line(make_app):
    app = make_app("""
        def much(state):
            for n in range(5000):
                print(n)
            for n in range(20_000):
                print("é", end="")

        def too_much(state):
            for n in range(100):
                print("x" * 99_999)
            print("the end")

        def past_python(state):
            os.write(1, b"past Python")

        builder = chain(much=much, too_much=too_much, past_python=past_python)
    """)

    printed = app.command("run", "--input", "{}").stderr

    assert re.findall(r"\[much\] (.*)", printed) == [*map(str, range(5000)), "é" * 20_000]
    assert re.search(r"Dropped [\d,]+ characters", printed)
    assert len(printed) < 5_000_000
    assert "[too_much] the end" in printed
    assert "past Python" in printed


def test_piped_output_is_utf8_in_any_locale(corpus, inspector, inspector_process):
    db = corpus("py-1.3.6-pickle")
    thread = inspector("threads", db, "--json").json[0]["thread"]
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(
            "UPDATE checkpoints SET thread_id = '→ 환불' WHERE thread_id = ?", [thread]
        )
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    assert "→ 환불" in inspector_process("threads", db, env=plain).stdout
