"""The databases that real LangGraph releases wrote, with those releases' own answers."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.postgres import run_sql

CORPUS = Path(__file__).parents[1] / "corpus"
CASES = sorted(path.parent.name for path in CORPUS.glob("*/expected.json"))
SQLITE_CASES = [case for case in CASES if (CORPUS / case / "state.db").exists()]
POSTGRES_CASES = [case for case in CASES if case not in SQLITE_CASES]


def expected(case):
    """What LangGraph reports. corpus/make/README.md describes it."""
    return json.loads((CORPUS / case / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture
def corpus(request, tmp_path, monkeypatch):
    """`corpus("py-1.3.6")` is the path or URL of a fresh copy, with its key in the environment."""

    def copy(case):
        if case in POSTGRES_CASES:
            url = request.getfixturevalue("postgres_server").new_database()
            run_sql(url, (CORPUS / case / "dump.sql").read_text(encoding="utf-8"))
            return url
        if key := expected(case).get("aes_key"):
            monkeypatch.setenv("LANGGRAPH_AES_KEY", key)
        return str(shutil.copyfile(CORPUS / case / "state.db", tmp_path / f"{case}.db"))

    return copy
