import sqlite3
from contextlib import suppress
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from langgraph.types import Command

from inspector.analysis.problems import KINDS, database_problems, worst_problems
from inspector.history import list_threads
from inspector.sources import open_database
from tests.analysis.small_graphs import chain, compiled
from tests.problems.diagnosing import kinds, problems_in, run
from tests.support.corpus import CASES, expected


def test_the_samples_show_their_mistakes_and_nothing_else(inspector, demo_template):
    on_call = "6a0d94c8-2e71-4b3f-8d56-c1f7a92e0b43"
    outcome = inspector("problems", demo_template, "--json")
    assert outcome.status == 1
    assert [(p["thread"], p["kind"], p["nodes"], p["channels"]) for p in outcome.json] == [
        ("refund-4812", "error", ["pay"], []),
        (on_call, "swallowed-error", ["tools"], ["messages"]),
        (on_call, "swallowed-error", ["tools"], []),
        ("notice-7", "waiting", ["review"], []),
        ("contract-2", "waiting", ["finance"], []),
        ("contract-2", "waiting", ["security"], []),
        ("release-2", "waiting", ["promote"], []),
        ("shipping-3", "write-conflict", ["book_air", "book_sea"], ["courier"]),
        ("parcel-7", "loop", ["model", "tools"], ["messages"]),
        ("parcel-6", "unanswered-tool-call", [], ["messages"]),
        ("packing-2", "duplicated-items", ["add_charger"], ["bag"]),
        ("crawl-10", "bloat", [], ["pages"]),
    ]


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["refund-4812"], 1, "checkout › pay failed: ValueError"),
        (["notice-7"], 0, "review has waited for an answer since"),
        (["chat-3"], 0, "No problems found."),
        (["--kind", "waiting"], 0, "4 notes."),
        (["refnud-4812"], 2, "Did you mean 'refund-4812'"),
    ],
)
def test_the_command(inspector, demo_template, words, status, said):
    outcome = inspector("problems", demo_template, *words)
    assert outcome.status == status
    assert said in outcome.stdout + outcome.stderr


@pytest.mark.parametrize("case", CASES)
def test_nothing_untrue_is_said_of_the_corpus(case, corpus, inspector):
    kind_of = {"error": "error", "interrupted": "waiting"}
    # 0.2.20 did not store the second writer's rows.
    conflict = "error" if case == "py-0.2.20" else "write-conflict"
    unrecorded = {"parallel_conflict": conflict, "recursion_limit": "step-limit"}
    truth = [
        (name, kind)
        for name, thread in expected(case)["threads"].items()
        if (kind := unrecorded.get(name) or kind_of.get(thread["status"]))
    ]
    found = inspector("problems", corpus(case), "--json").json
    assert sorted((p["thread"], p["kind"]) for p in found) == sorted(truth)
    assert all(p["channels"] == ["text"] for p in found if p["kind"] == "write-conflict")


def test_a_scan_can_be_cancelled_inside_a_thread(demo_template):
    asked = count()
    with open_database(str(demo_template)) as db:
        assert list(database_problems(db, SimpleNamespace(is_set=lambda: next(asked) > 3))) == []


def test_a_fork_has_only_its_own_problems(inspector, demo_db):
    mend = ["--at", 3, "--set", "order.discount=0.2", "--graph", "sample_graphs.refund:graph"]
    inspector("resume", demo_db, "refund-4812", "--name", "mended", *mend)
    inspector("fork", demo_db, "refund-4812", "--name", "copy")
    inspector("fork", demo_db, "crawl-10", "--name", "light")
    found = {name: kinds(problems_in(demo_db, name)) for name in ("mended", "copy", "light")}
    assert found == {"mended": [], "copy": ["error"], "light": []}


def test_a_forks_past_is_reported_once(inspector, demo_db):
    for name in ("one", "two"):
        inspector("fork", demo_db, "packing-2", "--name", name)
    found = inspector("problems", demo_db, "--kind", "duplicated-items", "--json").json
    assert [problem["thread"] for problem in found] == ["packing-2"]
    assert kinds_of(inspector("problems", demo_db, "one", "--json")) == ["duplicated-items"]


def test_a_reply_at_the_step_that_a_fork_copied_is_reported_once(inspector, tmp_path):
    reply = {"role": "ai", "content": "It", "response_metadata": {"finish_reason": "length"}}
    path = run(tmp_path / "t.db", chain(think={"log": [reply]}))
    inspector("fork", path, "t", "--name", "copy")
    assert [problem["thread"] for problem in inspector("problems", path, "--json").json] == ["t"]


def kinds_of(outcome):
    return [problem["kind"] for problem in outcome.json]


def test_a_thread_too_long_to_read_ahead_gives_the_same(problems):
    def step(state):
        return Command(update={"total": 1}, goto="step" if state["total"] < 520 else "nowhere")

    assert kinds(problems(chain(step=step), {"total": 0}, limit=999)) == ["ended-early"]


def test_a_list_learns_which_threads_are_not_clean(demo_template):
    with open_database(str(demo_template)) as db:
        threads = [t for t in list_threads(db) if t.id in ("packing-2", "chat-3", "notice-7")]
        marked = [(p.thread, p.kind) for p in worst_problems(db, threads)]
    assert len(threads) == 3 and marked == [("packing-2", "duplicated-items")]


def test_each_kind_is_documented():
    page = (Path(__file__).parents[2] / "docs/problems.md").read_text(encoding="utf-8")
    assert [kind for kind in KINDS if f"| `{kind}` |" not in page] == []


class TestGroups:
    @pytest.fixture
    def groups(self, tmp_path, inspector):
        def grouped(errors, *options):
            def pay(state):
                raise errors[state["count"]]

            with compiled(tmp_path / "t.db", chain(pay=pay)) as graph:
                for number in range(len(errors)):
                    with suppress(Exception):
                        graph.invoke(
                            {"count": number}, {"configurable": {"thread_id": f"t{number}"}}
                        )
            return inspector("problems", tmp_path / "t.db", "--group", *options)

        return grouped

    def test_the_commonest_cause_comes_first_with_its_newest_threads(self, groups):
        slow = [
            TimeoutError(f"order {10**n} of {uuid4()} got 504 after {n / 3} s") for n in range(7)
        ]
        outcome = groups([*slow, KeyError("card")], "--json")
        assert outcome.status == 1
        assert [(g["kind"], g["message"], g["count"], g["threads"]) for g in outcome.json] == [
            (
                "error",
                "pay failed: TimeoutError('order … of … got 504 after … s')",
                7,
                ["t6", "t5", "t4", "t3", "t2"],
            ),
            ("error", "pay failed: KeyError('card')", 1, ["t7"]),
        ]

    @pytest.mark.parametrize(
        ("one", "other", "count"),
        [
            ("req_011CSHoEeqs5C35K", "req_aZkQwErTyUiOpLmN", 1),
            ("at 0x7f3a9c at 2026-01-02T03:04:05Z", "at 0x55e1 at 2025-11-12T13:14:15Z", 1),
            ("refund of -20.50", "refund of 1,200", 1),
            ("no s3_bucket", "no s3_region", 2),
            ("S3Error(1)", "Ec2Error(1)", 2),
        ],
    )
    def test_only_ids_and_numbers_are_set_aside(self, groups, one, other, count):
        assert len(groups([ValueError(one), ValueError(other)], "--json").json) == count

    def test_as_a_table(self, groups):
        rows = groups([KeyError(1), KeyError(2)]).stdout.splitlines()
        assert rows[1].split("\t") == ["2", "error", "error", "pay failed: KeyError(…)", "t1, t0"]


class TestBloat:
    def test_a_large_value_that_never_changes(self, problems):
        (found,) = problems(chain(load={"text": "x" * 500_000}, a={}, b={}, c={}, d={}))
        assert (found.kind, found.channels) == ("bloat", ("text",))
        assert "3.0 MB, 100% of this thread. It stays at about 500.0 kB" in found.message

    def test_one_large_result_at_the_end_is_none(self, problems):
        assert problems(chain(a={}, report={"text": "x" * 1_500_000})) == []


class TestUnreadable:
    STEP = "thread_id = 'handbook-8' AND json_extract(CAST(metadata AS TEXT), '$.step')"

    @pytest.mark.parametrize(
        ("sql", "said"),
        [
            (f"UPDATE checkpoints SET checkpoint = x'87a176' WHERE {STEP} > 4", "2 checkpoints"),
            (f"UPDATE checkpoints SET type = 'novel' WHERE {STEP} = 2", "unknown type tag"),
            (f"UPDATE checkpoints SET metadata = '{{' WHERE {STEP} = 2", "metadata is damaged"),
            (f"DELETE FROM checkpoints WHERE {STEP} = 2", "its parent is not in the database"),
            (
                f"UPDATE checkpoints SET parent_checkpoint_id = checkpoint_id WHERE {STEP} = 2",
                "its own ancestor",
            ),
            ("UPDATE writes SET value = x'9181a16191d43700' WHERE channel = 'answer'", "code 55"),
        ],
    )
    def test_damage(self, demo_db, sql, said):
        with sqlite3.connect(demo_db) as connection:
            connection.execute(sql)
        (found,) = problems_in(demo_db, "handbook-8")
        assert found.kind == "unreadable" and said in found.message

    def test_a_pruned_past_is_none(self, demo_db):
        with sqlite3.connect(demo_db) as connection:
            old = f"SELECT checkpoint_id FROM checkpoints WHERE {self.STEP} < 3"
            for table in ("writes", "checkpoints"):
                connection.execute(f"DELETE FROM {table} WHERE checkpoint_id IN ({old})")
        assert problems_in(demo_db, "handbook-8") == []

    def test_without_the_key(self, corpus, monkeypatch):
        path = corpus("py-1.3.6-encrypted")
        monkeypatch.delenv("LANGGRAPH_AES_KEY")
        (found,) = problems_in(path, "react_agent")
        assert found.kind == "unreadable" and "set LANGGRAPH_AES_KEY" in found.message
