import os

import pytest

from sample_graphs.catalogue import SAMPLES


def test_it_records_under_a_free_name(inspector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = {"demo.db": "mine", "demo-2.db-wal": "a log", "json.py": "raise SystemExit(3)"}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    recorded = inspector("demo", "--json").json
    assert recorded["file"] == "demo-3.db"
    assert set(os.listdir()) == {*mine, "demo-3.db"}
    assert {name: (tmp_path / name).read_text() for name in mine} == mine
    threads = inspector("threads", "demo-3.db", "--json").json
    assert [(t["thread"], t["status"]) for t in threads] == [
        (sample.thread, sample.status) for sample in reversed(SAMPLES)
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mine.db", "never overwrites"),
        (".", "never overwrites"),
        ("missing/demo.db", "cannot be created"),
        ("postgresql:///shop", "in a SQLite file"),
    ],
)
def test_a_refusal_creates_nothing(inspector, tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.db").write_text("mine")
    outcome = inspector("demo", name, "--no-open")
    assert outcome.status == 2 and cause in outcome.stderr
    assert os.listdir() == ["mine.db"] and (tmp_path / "mine.db").read_text() == "mine"
